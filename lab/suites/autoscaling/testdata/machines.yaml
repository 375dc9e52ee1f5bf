# The types that the autoscalers can buy. Each costs as much as it has CPUs, and keeps one CPU of each zone for the system.
# The lab starts with one node of the first type, which no autoscaler owns.
- name: small
  count: 1
  labels: {node.kubernetes.io/instance-type: small}
  zones: 2
  coresPerZone: 9
  memoryPerZone: 32Gi
  kubelet: {topologyManagerPolicy: single-numa-node, cpuManagerPolicy: static, reservedSystemCPUs: "0,9"}
# Only this type has a zone for a pod of 10 CPUs.
- name: wide
  count: 0
  zones: 2
  coresPerZone: 17
  memoryPerZone: 32Gi
  kubelet: {topologyManagerPolicy: single-numa-node, cpuManagerPolicy: static, reservedSystemCPUs: "0,17"}
# These are larger by totals, and there are more of them than the cap lets the module try.
- name: split-a
  count: 0
  zones: 4
  coresPerZone: 10
  memoryPerZone: 32Gi
  kubelet: {topologyManagerPolicy: single-numa-node, cpuManagerPolicy: static, reservedSystemCPUs: "0,10,20,30"}
- name: split-b
  count: 0
  zones: 4
  coresPerZone: 10
  memoryPerZone: 32Gi
  kubelet: {topologyManagerPolicy: single-numa-node, cpuManagerPolicy: static, reservedSystemCPUs: "0,10,20,30"}
- name: split-c
  count: 0
  zones: 4
  coresPerZone: 10
  memoryPerZone: 32Gi
  kubelet: {topologyManagerPolicy: single-numa-node, cpuManagerPolicy: static, reservedSystemCPUs: "0,10,20,30"}
- name: split-d
  count: 0
  zones: 4
  coresPerZone: 10
  memoryPerZone: 32Gi
  kubelet: {topologyManagerPolicy: single-numa-node, cpuManagerPolicy: static, reservedSystemCPUs: "0,10,20,30"}
