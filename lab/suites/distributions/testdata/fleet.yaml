# Each node has two zones with 8 CPUs for pods.
- &node
  name: kubeadm
  zones: 2
  coresPerZone: 9
  memoryPerZone: 16Gi
  kubelet: &aligned
    topologyManagerPolicy: single-numa-node
    topologyManagerScope: pod
    cpuManagerPolicy: static
    reservedSystemCPUs: "0,9"
  host:
    selfSigned: true
    configDir: /etc/kubernetes/kubelet.conf.d
    inDropIn: [topologyManagerPolicy]
    inFlags: [topologyManagerScope]

- <<: *node
  name: talos
  host: {selfSigned: true, configFile: /etc/kubernetes/kubelet.yaml}

# A managed cluster's GPU node, whose certificate is the cluster's.
- <<: *node
  name: gpu
  taints: [{key: example.com/gpu, effect: NoSchedule}]
  host: {configFile: /etc/kubernetes/kubelet/config.json}

- <<: *node
  name: windows
  host: {os: windows}

# This one cannot be asked. A spec adds it.
- <<: *node
  name: hardened
  count: 0
  kubelet: {<<: *aligned, enableDebuggingHandlers: false}
  host:
    configFile: /etc/kubernetes/kubelet.yaml
    configDir: /etc/kubernetes/kubelet.conf.d
    inDropIn: [topologyManagerPolicy]
