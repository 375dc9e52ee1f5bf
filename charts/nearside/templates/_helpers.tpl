{{/* The plugin and the hooks know a release's objects by these labels. */}}
{{- define "nearside.labels" -}}
helm.sh/chart: {{ printf "nearside-%s" .Chart.Version | replace "+" "_" | trunc 63 | trimAll "-._" }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The default is not among the values, where --reuse-values would carry it into the next release. */}}
{{- define "nearside.image" -}}
{{- $packaged := index .Chart.Annotations "nearside.dev/image" }}
{{- $version := regexFind "(:[^:/@]+)?(@.*)?$" $packaged }}
{{- with .Values.image }}
{{- .repository | default (trimSuffix $version $packaged) }}
{{- with .tag }}:{{ . }}{{ end }}
{{- with .digest }}@{{ . }}{{ end }}
{{- if not (or .tag .digest) }}{{ $version }}{{ end }}
{{- end }}
{{- end }}

{{/* The names of the modules that are on, as a JSON list. */}}
{{- define "nearside.modules" -}}
{{- $on := list }}
{{- range $name, $module := .Values.modules }}
{{- if $module.enabled }}{{ $on = append $on $name }}{{ end }}
{{- end }}
{{- toJson $on }}
{{- end }}

{{/* The manager's Deployment. It has no MODULES, which the hooks set in the order that each module needs. */}}
{{- define "nearside.manager" -}}
{{- $values := .Values.manager }}
{{- $manager := .Files.Get "files/manager.yaml" | fromYaml }}
{{- $_ := mergeOverwrite $manager.metadata (dict "namespace" .Release.Namespace "labels" (include "nearside.labels" . | fromYaml)) }}
{{- $_ = set $manager.spec "replicas" $values.replicas }}

{{- $pod := $manager.spec.template.spec }}
{{- $_ = mergeOverwrite $pod.nodeSelector ($values.nodeSelector | default dict) }}
{{- $_ = set $pod "tolerations" (concat $pod.tolerations ($values.tolerations | default list)) }}
{{- range .Values.image.pullSecrets }}
{{- $_ = set $pod "imagePullSecrets" (append ($pod.imagePullSecrets | default list) (dict "name" .)) }}
{{- end }}

{{- $container := first $pod.containers }}
{{- $_ = set $container "image" (include "nearside.image" .) }}
{{- $_ = set $container "imagePullPolicy" .Values.image.pullPolicy }}
{{- $_ = set $container "resources" ($values.resources | default $container.resources) }}
{{- $_ = set $container "env" (concat $container.env ($values.env | default list)) }}
{{- $_ = set $container "args" (concat $container.args ($values.args | default list)) }}
{{- $labels := list }}
{{- range $key, $value := .Values.monitoring.labels }}{{ $labels = append $labels (printf "%s=%s" $key $value) }}{{ end }}
{{- if $labels }}
{{- $_ = set $container "args" (append $container.args (printf "--monitoring-labels=%s" (join "," $labels))) }}
{{- end }}
{{- toYaml $manager }}
{{- end }}

{{/* The specs of the custom resources that the release has, by kind. */}}
{{- define "nearside.specs" -}}
{{- $specs := dict }}
{{- if .Values.nodeGroups }}
{{- $_ := set $specs "NUMAResourcesOperator" (merge (dict "nodeGroups" .Values.nodeGroups) (.Values.exporter | default dict)) }}
{{- end }}
{{- if .Values.scheduler.enabled }}
{{- $_ := set $specs "NUMAResourcesScheduler" (omit .Values.scheduler "enabled") }}
{{- end }}
{{- toYaml $specs }}
{{- end }}
