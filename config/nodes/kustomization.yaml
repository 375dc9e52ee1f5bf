# Module nodes in pods of its own, on the host network of the control plane. It needs neither the manager nor OLM.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: nearside
resources:
- ../modules/nodes
- rbac.yaml
- daemonset.yaml
patches:
# Under a name of its own, the role is not shared with an installation of the manager.
- target: {kind: ClusterRole}
  patch: |
    - {op: replace, path: /metadata/name, value: nearside-nodes}
