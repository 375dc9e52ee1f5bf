apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nearside-module-inmemory
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nearside-module-inmemory
subjects:
- kind: ServiceAccount
  name: numaresources-controller-manager
  namespace: nearside
