{{- range $kind, $spec := include "nearside.specs" . | fromYaml }}
---
apiVersion: nodetopology.openshift.io/v1
kind: {{ $kind }}
metadata:
  name: {{ lower $kind }}
  labels: {{- include "nearside.labels" $ | nindent 4 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
