# `kubectl numa enable inmemory` binds this in each namespace of rehearsals, with a policy that limits which Secrets are written.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nearside-module-inmemory-namespace
rules:
# OpenShift asks for delete before it lets the manager give a restored Secret its owner again.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, patch, delete]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [patch]
