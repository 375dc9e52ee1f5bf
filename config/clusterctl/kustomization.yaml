# The whole installation with the inmemory module on, as `clusterctl init` wants a provider.
resources:
- ../default
- role_binding.yaml
labels:
- pairs:
    cluster.x-k8s.io/provider: infrastructure-nearside
patches:
- target: {kind: Deployment}
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/env/-
      value: {name: MODULES, value: inmemory}
