{{- /* Generated from config/ by `make chart`. */}}
{{- if dig "spp" "enabled" false .Values.modules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nearside-module-spp
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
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
  - resourcequotas
  verbs:
  - list
- apiGroups:
  - ""
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - nearside-spp
  resources:
  - validatingwebhookconfigurations
  verbs:
  - create
  - get
  - patch
- apiGroups:
  - networking.k8s.io
  resources:
  - networkpolicies
  verbs:
  - create
  - get
  - list
  - patch
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - nearside-module-spp
  resources:
  - clusterrolebindings
  verbs:
  - get
- apiGroups:
  - spp.spp
  resources:
  - spps
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - spp.spp
  resources:
  - spps/finalizers
  verbs:
  - update
- apiGroups:
  - spp.spp
  resources:
  - spps/status
  verbs:
  - patch
- apiGroups:
  - topology.node.k8s.io
  resources:
  - noderesourcetopologies
  verbs:
  - get
{{- end }}
