# A pod that gets CPUs of its own, and its memory, in one NUMA zone.
apiVersion: v1
kind: Pod
metadata:
  name: pinned
spec:
  schedulerName: topo-aware-scheduler
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containers:
  - name: app
    image: registry.k8s.io/pause:3.10
    resources: # the kubelet pins whole CPUs, where every container's requests equal its limits
      requests: {cpu: 4, memory: 1Gi}
      limits: {cpu: 4, memory: 1Gi}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
