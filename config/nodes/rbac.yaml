apiVersion: v1
kind: ServiceAccount
metadata:
  name: nearside-nodes
  namespace: nearside
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nearside-nodes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nearside-nodes
subjects:
- kind: ServiceAccount
  name: nearside-nodes
  namespace: nearside
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nearside-nodes
  namespace: nearside
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [nearside-nodes]
  verbs: [get, update]
# Each pod shows the module's health in its own conditions.
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nearside-nodes
  namespace: nearside
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nearside-nodes
subjects:
- kind: ServiceAccount
  name: nearside-nodes
  namespace: nearside
