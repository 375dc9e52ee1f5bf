# Radio and packet workloads: two zones, each with 16 CPUs for pods.
- name: cnf
  count: 3
  pool: worker-cnf
  zones: 2
  coresPerZone: 9
  threadsPerCore: 2
  memoryPerZone: 64Gi
  hugepagesPerZone: {hugepages-1Gi: 16Gi}
  devicesPerZone: {example.com/nic: 4}
  kubelet:
    topologyManagerPolicy: single-numa-node
    cpuManagerPolicy: static
    cpuManagerPolicyOptions: {full-pcpus-only: "true"}
    reservedSystemCPUs: "0,9,18,27"
    memoryManagerPolicy: Static
    systemReserved: {memory: 924Mi}
    reservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}]

# Training jobs: two zones, each with 24 CPUs for pods and two GPUs.
- name: gpu
  count: 2
  pool: worker-gpu
  zones: 2
  coresPerZone: 13
  threadsPerCore: 2
  memoryPerZone: 128Gi
  devicesPerZone: {example.com/gpu: 2}
  kubelet:
    topologyManagerPolicy: restricted
    topologyManagerScope: pod
    cpuManagerPolicy: static
    reservedSystemCPUs: "0,13,26,39"
