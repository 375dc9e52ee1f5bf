# Zone 1 has no memory and zone 2 no CPUs. The kubelet picks its own reserved CPUs.
- name: odd
  pool: odd
  labels: {example.com/rack: r1}
  zones: 3
  coresPerZone: [6, 4, 0]
  threadsPerCore: 2
  singleThreadCoresPerZone: 2
  cpuNumbering: threadsTogether
  memoryPerZone: [32Gi, 0, 96Gi]
  hugepagesPerZone: {hugepages-1Gi: [4Gi, 0, 0]}
  devicesPerZone: {example.com/nic: [2, 0, 1]}
  devicesWithoutZone: {example.com/fpga: 1}
  kubelet:
    topologyManagerPolicy: restricted
    cpuManagerPolicy: static
    memoryManagerPolicy: Static
    kubeReserved: {cpu: 1500m, memory: 924Mi}
    reservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}]

- name: dra
  pool: dra
  taints: [{key: example.com/dra, effect: PreferNoSchedule}]
  zones: 2
  coresPerZone: 9
  memoryPerZone: 32Gi
  draDevices:
  - {driver: dra.net, perZone: [0, 1], withoutZone: 1, zoneAttribute: older}
  - {driver: gpu.nvidia.com, perZone: 1, zoneAttribute: list, extendedResourceName: nvidia.com/gpu}
  kubelet: {topologyManagerPolicy: single-numa-node, cpuManagerPolicy: static, reservedSystemCPUs: "0,9"}
