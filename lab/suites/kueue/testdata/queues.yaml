# Beside the sample's: a queue without the check, one with topology-aware scheduling, and one whose check a spec answers.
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
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata: {name: manual}
spec: {controllerName: example.com/manual}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: manual}
spec:
  namespaceSelector: {}
  admissionChecksStrategy:
    admissionChecks:
    - name: manual
  resourceGroups:
  - coveredResources: [cpu, memory, nvidia.com/gpu]
    flavors:
    - name: default
      resources: [{name: cpu, nominalQuota: 5}, {name: memory, nominalQuota: 1Gi}, {name: nvidia.com/gpu, nominalQuota: 1}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: manual}
spec: {clusterQueue: manual}
