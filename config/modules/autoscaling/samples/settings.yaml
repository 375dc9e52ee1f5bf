apiVersion: v1
kind: ConfigMap
metadata:
  name: nearside-autoscaling
  namespace: nearside
data:
  config.yaml: |
    startTimeout: 10m
    maxUnfitNodes: 3
  machines.yaml: |
    - name: two-sockets
      labels: {node.kubernetes.io/instance-type: c6i.metal}
      zones: 2
      coresPerZone: 32
      threadsPerCore: 2
      memoryPerZone: 128Gi
      kubelet:
        topologyManagerPolicy: single-numa-node
        cpuManagerPolicy: static
        reservedSystemCPUs: "0,64"
