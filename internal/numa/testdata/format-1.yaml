# A report as format 1 was first published. Every later release must read it; do not regenerate it.
apiVersion: topology.node.k8s.io/v1alpha2
attributes:
- name: nodeTopologyPodsFingerprint
  value: pfp0v0010123456789abcdef
- name: nodeTopologyPodsFingerprintMethod
  value: all
- name: topologyManagerPolicy
  value: single-numa-node
- name: topologyManagerScope
  value: container
- name: nearside.dev/format
  value: "1"
- name: nearside.dev/origin
  value: '{"exporter":"v0.1.0","epoch":"1","sequence":7}'
- name: nearside.dev/kubelet
  value: '{"version":"v1.37.2","topologyManagerPolicy":"single-numa-node","cpuManagerPolicy":"static","cpuManagerPolicyOptions":{"full-pcpus-only":"true"},"memoryManagerPolicy":"Static"}'
- name: nearside.dev/zones
  value: '[{"id":0,"distances":[10,21],"cores":[{"socket":0,"cache":0,"threads":["0-1","2-3","4-5","6-7","8-9","10-11","12-13","14-15"]}],"memory":[{"type":"memory","capacity":35433480192,"allocatable":34359738368,"free":31138512896}],"cells":"0","assignments":2},{"id":1,"distances":[21,10],"cores":[{"socket":1,"cache":1,"threads":["16-17","18-19","20-21","22-23","24-25","26-27","28-29","30-31"]}],"memory":[{"type":"memory","capacity":35433480192,"allocatable":34359738368,"free":34359738368}]}]'
- name: nearside.dev/reserved-cpus
  value: '"0-1,16-17"'
- name: nearside.dev/devices
  value: '[{"resource":"example.com/gpu","groups":[{"zones":"0","healthy":2},{"zones":"1","healthy":1,"unhealthy":1}]}]'
- name: nearside.dev/unmanaged
  value: '["example.com/licence"]'
- name: nearside.dev/pods
  value: '["0b6f;~init cpu=2-5 memory@0=1Gi;app cpu=2-3 example.com/gpu@0=1 memory@0=2Gi","51c2;?
    cpu@1=2","!9e01"]'
kind: NodeResourceTopology
metadata:
  name: worker
zones:
- costs:
  - name: node-0
    value: 10
  - name: node-1
    value: 21
  name: node-0
  resources:
  - allocatable: "14"
    available: "10"
    capacity: "16"
    name: cpu
  - allocatable: "2"
    available: "1"
    capacity: "2"
    name: example.com/gpu
  - allocatable: "34359738368"
    available: "31138512896"
    capacity: "35433480192"
    name: memory
  type: Node
- costs:
  - name: node-0
    value: 21
  - name: node-1
    value: 10
  name: node-1
  resources:
  - allocatable: "14"
    available: "12"
    capacity: "16"
    name: cpu
  - allocatable: "1"
    available: "1"
    capacity: "1"
    name: example.com/gpu
  - allocatable: "34359738368"
    available: "34359738368"
    capacity: "35433480192"
    name: memory
  type: Node
