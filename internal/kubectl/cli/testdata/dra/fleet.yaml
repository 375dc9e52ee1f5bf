- name: gpu
  zones: 2
  coresPerZone: 24
  threadsPerCore: 2
  memoryPerZone: 256Gi
  draDevices: [{driver: gpu.nvidia.com, perZone: 4, extendedResourceName: nvidia.com/gpu}]
  kubelet: {topologyManagerPolicy: single-numa-node, cpuManagerPolicy: static, reservedSystemCPUs: "0"}
