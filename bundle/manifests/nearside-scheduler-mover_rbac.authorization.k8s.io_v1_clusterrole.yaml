apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nearside-scheduler-mover
rules:
- apiGroups:
  - ""
  resources:
  - pods/eviction
  verbs:
  - create
