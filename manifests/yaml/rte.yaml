# What all exporters share. The operator fills in namespaces.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rte
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rte
rules:
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [delete] # its own, when the kubelet has a new certificate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rte
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rte}
subjects:
- {kind: ServiceAccount, name: rte}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rte
rules:
- apiGroups: [topology.node.k8s.io]
  resources: [noderesourcetopologies]
  verbs: [get, list, watch, create, update, patch]
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [nodes/configz]
  verbs: [get]
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rte
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rte}
subjects:
- {kind: ServiceAccount, name: rte}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rte-default-deny-all
spec:
  podSelector:
    matchLabels: {name: resource-topology}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rte-egress-to-api-server
spec:
  podSelector:
    matchLabels: {name: resource-topology}
  policyTypes: [Egress]
  egress:
  - ports:
    - protocol: TCP # narrowed to the API server's and the kubelets' ports where they are known
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ingress-to-rte-metrics
spec:
  podSelector:
    matchLabels: {name: resource-topology}
  policyTypes: [Ingress]
  ingress:
  - ports:
    - {protocol: TCP, port: 2112}
---
apiVersion: v1
kind: Service
metadata:
  name: numaresources-rte-metrics-service
  labels: {name: resource-topology}
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: rte-metrics-service-cert
spec:
  selector: {name: resource-topology}
  ports:
  - {name: metrics-port, protocol: TCP, port: 2112, targetPort: 2112}
---
# GKE admits pods of this class only where a quota names it. This one limits nothing.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: rte-critical-pods
spec:
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [system-node-critical]}
