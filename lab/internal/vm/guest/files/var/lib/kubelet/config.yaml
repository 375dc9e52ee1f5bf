apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509: {clientCAFile: /etc/kubernetes/ca.crt}
cgroupDriver: cgroupfs
resolvConf: ""
# Emulated, runc needs seconds of CPU time, which a quota would charge to the pod.
cpuCFSQuota: false
serializeImagePulls: false

# A drop-in overrides the policy and a flag the scope, so only the kubelet knows what it runs.
topologyManagerPolicy: none
topologyManagerScope: pod
cpuManagerPolicy: static
reservedSystemCPUs: 0-1
memoryManagerPolicy: Static
systemReserved: {memory: 412Mi}
evictionHard: {memory.available: 100Mi}
reservedMemory:
- numaNode: 0
  limits: {memory: 512Mi}
