# Room for six workers: each zone has four GPUs, and 16 CPUs for pods.
- name: gpu
  count: 3
  zones: 2
  coresPerZone: 17
  memoryPerZone: 128Gi
  devicesPerZone: {example.com/gpu: 4}
  kubelet:
    topologyManagerPolicy: single-numa-node
    cpuManagerPolicy: static
    reservedSystemCPUs: "0,17"
