# The scheduler's rights while it plans moves. The ClusterRole is installed with the manager.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nearside-scheduler-planner
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nearside-scheduler-planner}
subjects:
- {kind: ServiceAccount, name: secondary-scheduler}
