# The scheduler's objects. The operator fills in namespaces.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: secondary-scheduler
---
# The built-in roles follow the server's version, as the scheduler's needs do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: topology-aware-scheduler-as-kube-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
- {kind: ServiceAccount, name: secondary-scheduler}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: topology-aware-scheduler-as-volume-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
- {kind: ServiceAccount, name: secondary-scheduler}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: topology-aware-scheduler
rules:
- apiGroups: [topology.node.k8s.io]
  resources: [noderesourcetopologies]
  verbs: [get, list, watch]
- apiGroups: [nodetopology.openshift.io]
  resources: [numaresourcesoperators]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io, scheduling.x-k8s.io, scheduling.volcano.sh]
  resources: [podgroups]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io] # missing from the built-in role of Kubernetes 1.31
  resources: [volumeattachments]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: topology-aware-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: topology-aware-scheduler}
subjects:
- {kind: ServiceAccount, name: secondary-scheduler}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: topology-aware-scheduler-leader-elect
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [numa-scheduler-leader]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: topology-aware-scheduler-leader-elect
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: topology-aware-scheduler-leader-elect}
subjects:
- {kind: ServiceAccount, name: secondary-scheduler}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: scheduler-default-deny-all
spec:
  podSelector:
    matchLabels: {app: secondary-scheduler}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: scheduler-egress-to-api-server
spec:
  podSelector:
    matchLabels: {app: secondary-scheduler}
  policyTypes: [Egress]
  egress:
  - ports:
    - protocol: TCP # narrowed to the API server's ports where they are known
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ingress-to-scheduler-metrics
spec:
  podSelector:
    matchLabels: {app: secondary-scheduler}
  policyTypes: [Ingress]
  ingress:
  - ports:
    - {protocol: TCP, port: 10259}
---
apiVersion: v1
kind: Service
metadata:
  name: numaresources-scheduler-metrics-service
  labels: {app: secondary-scheduler}
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: scheduler-metrics-service-cert
spec:
  selector: {app: secondary-scheduler}
  ports:
  - {name: https, protocol: TCP, port: 10259, targetPort: 10259}
---
# GKE admits pods of this class only where a quota names it. This one limits nothing.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: secondary-scheduler-critical-pods
spec:
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [system-node-critical]}
