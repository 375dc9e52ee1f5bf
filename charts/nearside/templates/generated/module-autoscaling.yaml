{{- /* Generated from config/ by `make chart`. */}}
{{- if dig "autoscaling" "enabled" false .Values.modules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nearside-module-autoscaling
rules:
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
  - namespaces
  - persistentvolumes
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
  - patch
  - watch
- apiGroups:
  - karpenter.sh
  resources:
  - nodeclaims
  verbs:
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - nearside-module-autoscaling
  resources:
  - clusterrolebindings
  verbs:
  - get
- apiGroups:
  - topology.node.k8s.io
  resources:
  - noderesourcetopologies
  verbs:
  - list
  - watch
---
apiVersion: scheduling.k8s.io/v1
description: For the placeholder pods of Nearside's module autoscaling, which ask
  for a node and never preempt.
kind: PriorityClass
metadata:
  name: nearside-placeholder
preemptionPolicy: Never
value: 0
{{- end }}
