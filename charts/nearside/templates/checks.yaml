{{- /* These refusals come before Helm records a release, whose uninstallation would delete what it had failed to adopt. */}}

{{- if and .Values.labelNamespace (or (eq .Release.Namespace "default") (hasPrefix "kube-" .Release.Namespace)) }}
{{- fail (printf "the chart would allow privileged pods in the shared namespace %s; add --namespace nearside --create-namespace, or set labelNamespace=false"
  .Release.Namespace) }}
{{- end }}

{{- $manager := lookup "apps/v1" "Deployment" .Release.Namespace "numaresources-controller-manager" }}
{{- if and $manager (not (dig "metadata" "labels" "helm.sh/chart" "" $manager)) }}
{{- $on := include "nearside.modules" . | fromJsonArray }}
{{- range (first $manager.spec.template.spec.containers).env }}
{{- if eq .name "MODULES" }}
{{- range regexFindAll "[^,\\s]+" (lower (.value | default "")) -1 }}
{{- if not (has . $on) }}
{{- fail (printf "the manager that is already installed runs module %s; set modules.%s.enabled=true, or first run `kubectl numa disable %s`" . . .) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- /* Other node groups could reboot a pool, and another scheduler's name would strand pods. */}}
{{- $leave := dict "NUMAResourcesOperator" "nodeGroups to []" "NUMAResourcesScheduler" "scheduler.enabled to false" }}
{{- if .Capabilities.APIVersions.Has "nodetopology.openshift.io/v1" }}
{{- range $kind, $spec := include "nearside.specs" . | fromYaml }}
{{- $live := lookup "nodetopology.openshift.io/v1" $kind "" (lower $kind) }}
{{- if and $live (not (dig "metadata" "labels" "helm.sh/chart" "" $live)) }}
{{- range $field, $value := $spec }}
{{- if ne (toJson $value) (toJson (dig "spec" $field nil $live)) }}
{{- fail (printf "a %s exists whose spec.%s the chart would change; copy its spec into the values, or set %s to leave it alone"
  $kind $field (get $leave $kind)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
