# Two nodes, each with two zones of 8 CPUs for pods.
- name: cnf
  count: 2
  pool: worker-cnf
  zones: 2
  coresPerZone: 9
  memoryPerZone: 32Gi
  hugepagesPerZone: {hugepages-1Gi: 8Gi}
  devicesPerZone: {example.com/nic: 2}
  kubelet:
    topologyManagerPolicy: single-numa-node
    cpuManagerPolicy: static
    reservedSystemCPUs: "0,9"
