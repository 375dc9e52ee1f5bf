{{- /* Generated from config/ by `make chart`. */}}
{{- if dig "nodes" "enabled" false .Values.modules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nearside-module-nodes
rules:
- apiGroups:
  - ""
  resourceNames:
  - coredns
  resources:
  - configmaps
  verbs:
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resourceNames:
  - nearside-nodes
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resourceNames:
  - nearside-nodes-last-valid
  resources:
  - configmaps
  verbs:
  - create
  - delete
  - get
  - patch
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
  - list
  - patch
  - watch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machines
  verbs:
  - list
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
  - watch
{{- end }}
