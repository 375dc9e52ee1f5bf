{{- with .Values.monitoring.scrapers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nearside-metrics-scrapers
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: numaresources-metrics-reader}
subjects:
{{- range . }}
- {kind: ServiceAccount, namespace: {{ quote .namespace }}, name: {{ quote .name }}}
{{- end }}
{{- end }}
{{- if and (dig "disks" "enabled" false .Values.modules) (dig "disks" "hotAdd" false .Values.modules) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nearside-module-disks-hot-add
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nearside-module-disks-hot-add}
subjects:
- {kind: ServiceAccount, namespace: {{ quote .Release.Namespace }}, name: numaresources-controller-manager}
{{- end }}
