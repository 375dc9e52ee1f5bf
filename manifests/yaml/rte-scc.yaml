apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: resource-topology-exporter
allowHostDirVolumePlugin: true
runAsUser: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seLinuxContext:
  type: MustRunAs
  seLinuxOptions: {type: rte.process, level: s0}
seccompProfiles: [runtime/default]
volumes: [configMap, downwardAPI, emptyDir, hostPath, projected, secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: resource-topology-exporter-v2
allowHostDirVolumePlugin: true
runAsUser: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seLinuxContext:
  type: RunAsAny # MustRunAs allows one type for the whole pod, so an admission policy names the types
seccompProfiles: [runtime/default]
volumes: [configMap, downwardAPI, emptyDir, hostPath, projected, secret]
