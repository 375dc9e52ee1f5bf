# The machine of docs/getting-started.md: two zones of 16 CPUs and 32Gi, with that page's kubelet.
- name: worker
  count: 1
  pool: workers
  zones: 2
  coresPerZone: 8
  threadsPerCore: 2
  memoryPerZone: 32Gi
  kubelet:
    topologyManagerPolicy: single-numa-node
    cpuManagerPolicy: static
    reservedSystemCPUs: "0,16"
    memoryManagerPolicy: Static
    kubeReserved: {memory: 512Mi}
    systemReserved: {memory: 512Mi}
    evictionHard: {memory.available: 100Mi}
    reservedMemory:
    - numaNode: 0
      limits: {memory: 1124Mi}
