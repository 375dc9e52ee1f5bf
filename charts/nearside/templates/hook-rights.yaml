{{- /* The hooks' account and its rights exist only while a hook runs. */}}
{{- define "nearside.hookMetadata" -}}
name: nearside-chart-hook
annotations:
  helm.sh/hook: pre-install,post-install,pre-upgrade,post-upgrade,pre-rollback,post-rollback,pre-delete
  helm.sh/hook-weight: "-1"
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}
{{- $names := .Files.Get "files/names.yaml" | fromYaml }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ quote .Release.Namespace }}
  {{- include "nearside.hookMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "nearside.hookMetadata" . | nindent 2 }}
rules:
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: {{ toJson $names.crds }}, verbs: [create, patch]}
- {apiGroups: [""], resources: [namespaces], resourceNames: [{{ quote .Release.Namespace }}], verbs: [patch]}
# Turning modules on and off.
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: {{ toJson $names.moduleRoles }}, verbs: [get, bind]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], verbs: [get, create, patch, delete]}
# Seeing whether a module is in use.
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [discoblocks.ondat.io], resources: [diskconfigs], verbs: [list]}
- {apiGroups: [infrastructure.cluster.x-k8s.io], resources: [inmemoryclusters, inmemorymachines], verbs: [list]}
- {apiGroups: [kueue.x-k8s.io], resources: [admissionchecks], verbs: [list]}
# Taking module autoscaling's marks off nodes.
- {apiGroups: [""], resources: [nodes], verbs: [list, patch]}
# Module inmemory's namespaces and policy.
- {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], resourceNames: [nearside-module-inmemory-namespace], verbs: [list, patch, delete]}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [nearside-module-inmemory-namespace]
  verbs: [get, patch, delete]
{{- if dig "inmemory" "enabled" false .Values.modules }}
- {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [create]}
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingadmissionpolicies, validatingadmissionpolicybindings], verbs: [create]}
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
# A namespace that holds an account's token is refused.
- {apiGroups: [""], resources: [secrets], verbs: [list]}
{{- end }}
# Uninstalling.
- {apiGroups: [nodetopology.openshift.io], resources: [numaresourcesoperators, numaresourcesschedulers], verbs: [get, delete]}
- {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [list]}
- {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: {{ quote .Release.Namespace }}
  {{- include "nearside.hookMetadata" . | nindent 2 }}
rules:
- {apiGroups: [apps], resources: [deployments], resourceNames: [numaresources-controller-manager], verbs: [get, list, patch]}
# Module autoscaling's placeholders.
- {apiGroups: [""], resources: [pods], verbs: [delete]}
{{- range list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}Binding
metadata:
  {{- if eq . "Role" }}
  namespace: {{ quote $.Release.Namespace }}
  {{- end }}
  {{- include "nearside.hookMetadata" $ | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ . }}, name: nearside-chart-hook}
subjects:
- {kind: ServiceAccount, namespace: {{ quote $.Release.Namespace }}, name: nearside-chart-hook}
{{- end }}
