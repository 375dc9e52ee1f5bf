# All that the reading commands of kubectl numa use. Only the first two rules are required:
# without one of the others, an answer has a note that says what it lacks.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nearside-plugin-reader
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [list]
- apiGroups: [topology.node.k8s.io]
  resources: [noderesourcetopologies]
  verbs: [list]
- apiGroups: [""]
  resources: [pods, namespaces, limitranges, resourcequotas, persistentvolumeclaims, persistentvolumes]
  verbs: [list]
- apiGroups: [nodetopology.openshift.io]
  resources: [numaresourcesoperators, numaresourcesschedulers]
  verbs: [list]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [list]
- apiGroups: [resource.k8s.io]
  resources: [resourceslices, deviceclasses]
  verbs: [list]
- apiGroups: [machineconfiguration.openshift.io]
  resources: [machineconfigpools]
  verbs: [list]
