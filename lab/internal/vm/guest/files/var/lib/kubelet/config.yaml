apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509: {clientCAFile: /etc/kubernetes/ca.crt}
tlsCertFile: /etc/kubernetes/kubelet.crt
tlsPrivateKeyFile: /etc/kubernetes/kubelet.key
cgroupDriver: cgroupfs
resolvConf: ""
# Emulated, runc needs seconds of CPU time, which a quota would charge to the pod.
cpuCFSQuota: false
serializeImagePulls: false

topologyManagerPolicy: single-numa-node
topologyManagerScope: container
cpuManagerPolicy: static
reservedSystemCPUs: 0-1
memoryManagerPolicy: Static
systemReserved: {memory: 412Mi}
evictionHard: {memory.available: 100Mi}
reservedMemory:
- numaNode: 0
  limits: {memory: 512Mi}
