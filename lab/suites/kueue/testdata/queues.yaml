# Beside the sample's: a queue without the check, and one with topology-aware scheduling.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: unchecked}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory, nvidia.com/gpu]
    flavors:
    - name: default
      resources:
      - {name: cpu, nominalQuota: 40}
      - {name: memory, nominalQuota: 64Gi}
      - {name: nvidia.com/gpu, nominalQuota: 12}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: unchecked}
spec: {clusterQueue: unchecked}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata: {name: hosts}
spec:
  levels:
  - nodeLabel: kubernetes.io/hostname
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: hosts}
spec:
  nodeLabels: {node-role.kubernetes.io/worker: ""}
  topologyName: hosts
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: topology}
spec:
  namespaceSelector: {}
  admissionChecksStrategy:
    admissionChecks:
    - name: numa-zones
  resourceGroups:
  - coveredResources: [cpu, memory, nvidia.com/gpu]
    flavors:
    - name: hosts
      resources:
      - {name: cpu, nominalQuota: 40}
      - {name: memory, nominalQuota: 64Gi}
      - {name: nvidia.com/gpu, nominalQuota: 12}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: topology}
spec: {clusterQueue: topology}
