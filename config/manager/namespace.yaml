apiVersion: v1
kind: Namespace
metadata:
  name: nearside
  labels:
    # The exporter mounts host paths.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
    security.openshift.io/scc.podSecurityLabelSync: "false"
    openshift.io/cluster-monitoring: "true"
  annotations:
    workload.openshift.io/allowed: management
    openshift.io/node-selector: ""
