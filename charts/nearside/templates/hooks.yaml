{{- /*
A release's own objects cannot do these things. Helm takes a custom resource only if its CRD came from crds/, which it never updates,
it cannot label the namespace that it makes, and it would take a module's rights away before the module has stopped.
*/}}

{{- /* A Job that fails stays for a day, with its log. */}}
{{- define "nearside.hookJob" -}}
{{- $pod := (include "nearside.manager" .root | fromYaml).spec.template.spec }}
apiVersion: batch/v1
kind: Job
metadata:
  name: nearside-{{ .name }}
  namespace: {{ quote .root.Release.Namespace }}
  annotations:
    helm.sh/hook: {{ .events }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      serviceAccountName: nearside-chart-hook
      restartPolicy: Never
      {{- pick $pod "nodeSelector" "tolerations" "securityContext" "imagePullSecrets" | toYaml | nindent 6 }}
      containers:
      - name: hook
        command: [/bin/kubectl-numa, chart-hook]
        args: {{ append .args (printf "--namespace=%s" .root.Release.Namespace) | toJson }}
        {{- pick (first $pod.containers) "image" "imagePullPolicy" "resources" "securityContext" "terminationMessagePolicy" | toYaml | nindent 8 }}
      {{- with .configMaps }}
        volumeMounts:
        - {name: manifests, mountPath: /manifests, readOnly: true}
      volumes:
      - name: manifests
        projected:
          sources:
          {{- range . }}
          - configMap: {name: {{ . }}}
          {{- end }}
      {{- end }}
{{- end }}

{{- $on := include "nearside.modules" . | fromJsonArray }}
{{- $modules := printf "--modules=%s" (join "," $on) }}

{{- /* Each module has a ConfigMap of its own, which keeps them all far below the limit of size. */}}
{{- $manifests := dict "core" ((.Files.Glob "crds/*.yaml").AsConfig | fromYaml) }}
{{- if .Values.labelNamespace }}
{{- $namespace := .Files.Get "files/namespace.yaml" | fromYaml }}
{{- $_ := set $namespace.metadata "name" .Release.Namespace }}
{{- $_ = set $manifests.core "namespace.yaml" (toYaml $namespace) }}
{{- end }}
{{- range $name := $on }}
{{- with $.Files.Glob (printf "files/modules/%s/*.yaml" $name) }}
{{- $_ := set $manifests $name (.AsConfig | fromYaml) }}
{{- end }}
{{- end }}

{{- $configMaps := list }}
{{- range $name, $files := $manifests }}
{{- $configMaps = append $configMaps (printf "nearside-manifests-%s" $name) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ last $configMaps }}
  namespace: {{ quote $.Release.Namespace }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
data: {{- toYaml $files | nindent 2 }}
{{- end }}
---
{{ include "nearside.hookJob" (dict "root" . "name" "prepare" "events" "pre-install,pre-upgrade"
  "args" (list "prepare" $modules "--manifests=/manifests") "configMaps" $configMaps) }}
{{- /* A rollback keeps the newer CRDs, since older ones would drop fields from stored objects. */}}
---
{{ include "nearside.hookJob" (dict "root" . "name" "rollback" "events" "pre-rollback" "args" (list "prepare" $modules)) }}
{{- if $on }}
{{- $args := list "enable" $modules }}
{{- if has "inmemory" $on }}
{{- range .Values.modules.inmemory.rehearsalNamespaces }}{{ $args = append $args (printf "--rehearsal-namespace=%s" .) }}{{ end }}
{{- end }}
---
{{ include "nearside.hookJob" (dict "root" . "name" "enable" "events" "post-install,post-upgrade,post-rollback" "args" $args) }}
{{- end }}
---
{{ include "nearside.hookJob" (dict "root" . "name" "uninstall" "events" "pre-delete" "args" (list "uninstall")) }}
