# The machines on offer. `kubectl numa plan` works out their counts.

# Training: two sockets, each with 46 CPUs for pods and four GPUs.
- name: hgx
  pool: hgx
  taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
  zones: 2
  coresPerZone: 48
  memoryPerZone: 512Gi
  devicesPerZone: {nvidia.com/gpu: 4}
  kubelet:
    topologyManagerPolicy: restricted
    topologyManagerScope: pod
    cpuManagerPolicy: static
    reservedSystemCPUs: "0,1,48,49"

# Inference: one socket split into four zones, of which two have GPUs.
- name: l40s
  pool: l40s
  taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
  zones: 4
  sockets: 1
  coresPerZone: 16
  memoryPerZone: 96Gi
  devicesPerZone: {nvidia.com/gpu: [2, 0, 2, 0]}
  kubelet:
    topologyManagerPolicy: single-numa-node
    cpuManagerPolicy: static
    reservedSystemCPUs: "16,48"

# Everything else: two sockets, each with 30 CPUs for pods.
- name: cpu
  pool: cpu
  zones: 2
  coresPerZone: 16
  threadsPerCore: 2
  memoryPerZone: 128Gi
  kubelet:
    topologyManagerPolicy: single-numa-node
    cpuManagerPolicy: static
    reservedSystemCPUs: "0,16,32,48"
