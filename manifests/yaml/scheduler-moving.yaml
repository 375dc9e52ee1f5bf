# The scheduler's rights while it moves pods. The ClusterRole is installed with the manager.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nearside-scheduler-mover
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nearside-scheduler-mover}
subjects:
- {kind: ServiceAccount, name: secondary-scheduler}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nearside-scheduler-moves
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [nearside-scheduler-moves]
  verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nearside-scheduler-moves
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nearside-scheduler-moves}
subjects:
- {kind: ServiceAccount, name: secondary-scheduler}
