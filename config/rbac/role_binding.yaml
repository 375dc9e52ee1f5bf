apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nearside-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nearside-manager
subjects:
- kind: ServiceAccount
  name: numaresources-controller-manager
  namespace: nearside
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nearside-manager
  namespace: nearside
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nearside-manager
subjects:
- kind: ServiceAccount
  name: numaresources-controller-manager
  namespace: nearside
