apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: InMemoryMachineTemplate
metadata:
  name: cnf
spec:
  template:
    spec:
      behaviour:
        vm:
          provisioning: {startupDuration: 30s, startupJitter: "0.2"}
      shape:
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
