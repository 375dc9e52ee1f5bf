# Three nodes, each with two zones of 8 CPUs for pods. Of pods with 5 CPUs, 9 fit by totals and 6 by zones.
- name: gpu
  count: 3
  zones: 2
  coresPerZone: 9
  memoryPerZone: 32Gi
  devicesPerZone: {nvidia.com/gpu: 2}
  kubelet:
    topologyManagerPolicy: single-numa-node
    cpuManagerPolicy: static
    reservedSystemCPUs: "0,9"
