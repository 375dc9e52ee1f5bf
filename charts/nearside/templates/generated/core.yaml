{{- /* Generated from config/ by `make chart`. */}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: numaresources-controller-manager
  namespace: {{ quote .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nearside-manager
  namespace: {{ quote .Release.Namespace }}
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  - resourcequotas
  - serviceaccounts
  - services
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - endpoints
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - create
  - delete
  - get
  - patch
- apiGroups:
  - ""
  resources:
  - pods/status
  verbs:
  - patch
- apiGroups:
  - apps
  resources:
  - daemonsets
  - deployments
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - nearside-manager
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - numa-scheduler-leader
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
  - watch
- apiGroups:
  - monitoring.coreos.com
  resources:
  - prometheusrules
  - servicemonitors
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - networkpolicies
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  - roles
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nearside-manager
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  - namespaces
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - nodes/configz
  verbs:
  - get
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - nearside-routing
  resources:
  - mutatingadmissionpolicies
  - mutatingadmissionpolicybindings
  verbs:
  - create
  - delete
  - get
  - patch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingadmissionpolicies
  - mutatingadmissionpolicybindings
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  verbs:
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - nearside-tokens
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - delete
  - get
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - nearside-disks
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  verbs:
  - delete
  - get
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - nearside-disks
  resources:
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  verbs:
  - create
  - delete
  - get
  - patch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - nearside-exporter-own-node
  - nearside-exporter-selinux
  resources:
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  verbs:
  - create
  - delete
  - get
  - patch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - noderesourcetopologies.topology.node.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - create
  - get
  - list
  - patch
  - watch
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - config.openshift.io
  resourceNames:
  - cluster
  resources:
  - apiservers
  - infrastructures
  verbs:
  - get
- apiGroups:
  - config.openshift.io
  resourceNames:
  - openshift-apiserver
  resources:
  - clusteroperators
  verbs:
  - get
- apiGroups:
  - config.openshift.io
  resourceNames:
  - version
  resources:
  - clusterversions
  verbs:
  - get
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - 0e2a6bd3.openshift-kni.io
  resources:
  - leases
  verbs:
  - list
  - watch
- apiGroups:
  - discoblocks.ondat.io
  resources:
  - diskconfigs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - discoblocks.ondat.io
  resources:
  - diskconfigs/status
  verbs:
  - patch
- apiGroups:
  - discovery.k8s.io
  resourceNames:
  - kubernetes
  resources:
  - endpointslices
  verbs:
  - list
  - watch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - inmemoryclusters
  - inmemorymachines
  verbs:
  - list
  - watch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - inmemoryclusters/status
  - inmemorymachines/status
  verbs:
  - patch
- apiGroups:
  - machineconfiguration.openshift.io
  resources:
  - kubeletconfigs
  - machineconfigpools
  verbs:
  - list
  - watch
- apiGroups:
  - machineconfiguration.openshift.io
  resources:
  - machineconfigs
  verbs:
  - create
  - delete
  - list
  - watch
- apiGroups:
  - nodetopology.openshift.io
  resources:
  - numaresourcesoperators
  - numaresourcesschedulers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - nodetopology.openshift.io
  resources:
  - numaresourcesoperators/finalizers
  - numaresourcesschedulers/finalizers
  verbs:
  - update
- apiGroups:
  - nodetopology.openshift.io
  resources:
  - numaresourcesoperators/status
  - numaresourcesschedulers/status
  verbs:
  - patch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - nearside-scheduler-mover
  - nearside-scheduler-planner
  resources:
  - clusterrolebindings
  verbs:
  - create
  - delete
  - get
  - patch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - topology-aware-scheduler-as-kube-scheduler
  - topology-aware-scheduler-as-volume-scheduler
  resources:
  - clusterrolebindings
  verbs:
  - create
  - delete
  - get
  - patch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterrolebindings
  - clusterroles
  verbs:
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - rte
  - topology-aware-scheduler
  resources:
  - clusterrolebindings
  - clusterroles
  verbs:
  - create
  - delete
  - get
  - patch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - nearside-scheduler-mover
  - nearside-scheduler-planner
  resources:
  - clusterroles
  verbs:
  - bind
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - system:kube-scheduler
  - system:volume-scheduler
  resources:
  - clusterroles
  verbs:
  - bind
- apiGroups:
  - resource.k8s.io
  resources:
  - deviceclasses
  verbs:
  - list
  - watch
- apiGroups:
  - scheduling.k8s.io
  - scheduling.volcano.sh
  - scheduling.x-k8s.io
  resources:
  - podgroups
  verbs:
  - list
  - watch
- apiGroups:
  - security.openshift.io
  resources:
  - securitycontextconstraints
  verbs:
  - list
  - watch
- apiGroups:
  - security.openshift.io
  resourceNames:
  - resource-topology-exporter
  - resource-topology-exporter-v2
  resources:
  - securitycontextconstraints
  verbs:
  - create
  - delete
  - get
  - patch
- apiGroups:
  - spp.spp
  resources:
  - spps
  verbs:
  - list
  - watch
- apiGroups:
  - spp.spp
  resources:
  - spps/status
  verbs:
  - patch
- apiGroups:
  - storage.k8s.io
  resources:
  - volumeattachments
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - topology.node.k8s.io
  resources:
  - noderesourcetopologies
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
---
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nearside-scheduler-planner
rules:
- apiGroups:
  - ""
  resources:
  - resourcequotas
  verbs:
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - list
  - watch
- apiGroups:
  - resource.k8s.io
  resources:
  - resourceclaimtemplates
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: numaresources-metrics-reader
rules:
- nonResourceURLs:
  - /metrics
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nearside-manager
  namespace: {{ quote .Release.Namespace }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nearside-manager
subjects:
- kind: ServiceAccount
  name: numaresources-controller-manager
  namespace: {{ quote .Release.Namespace }}
---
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
  namespace: {{ quote .Release.Namespace }}
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: metrics-service-cert
  labels:
    control-plane: controller-manager
  name: numaresources-controller-manager-metrics-service
  namespace: {{ quote .Release.Namespace }}
spec:
  ports:
  - name: https
    port: 8080
    protocol: TCP
    targetPort: 8080
  selector:
    app: numaresources-operator
    control-plane: controller-manager
