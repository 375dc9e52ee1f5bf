---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  creationTimestamp: "2026-12-31T20:58:40Z"
  generation: 2
  name: released
  namespace: default
  resourceVersion: "299"
  uid: 31fa918f-a8fa-417e-87f9-ec792ab299da
spec:
  controlPlaneEndpoint:
    host: 127.32.50.67
    port: 20000
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: InMemoryCluster
    name: released
status:
  initialization:
    infrastructureProvisioned: true
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: InMemoryCluster
metadata:
  annotations:
    inmemorycluster.infrastructure.cluster.x-k8s.io/listener: default/released
  creationTimestamp: "2026-12-31T20:58:40Z"
  finalizers:
  - inmemorycluster.infrastructure.cluster.x-k8s.io
  generation: 2
  name: released
  namespace: default
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    name: released
    uid: 31fa918f-a8fa-417e-87f9-ec792ab299da
  resourceVersion: "298"
  uid: 24dc2eae-30b4-4764-b97e-2560c8a3c257
spec:
  controlPlaneEndpoint:
    host: 127.32.50.67
    port: 20000
status:
  conditions:
  - lastTransitionTime: "2026-12-31T20:58:40Z"
    message: ""
    observedGeneration: 2
    reason: NotPaused
    status: "False"
    type: Paused
  - lastTransitionTime: "2026-12-31T20:58:40Z"
    message: ""
    observedGeneration: 2
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T20:58:40Z"
    message: ""
    observedGeneration: 2
    reason: Saved
    status: "True"
    type: StateSaved
  initialization:
    provisioned: true
---
apiVersion: v1
data:
  state.json.gz: H4sIAAAAAAAA/+xZTXPcuBG9769Q4UyMCRL8vCV2sqtK7FJZ3hyy1gEkGiNGJMACQMcTFf97CuBwPmSNRGfk7B7ki4cg0UA/vn6vQd0joXTHLCpJgASrrUHlPWqksaxtgaPS6gHG8ad7dNdIjkr0QXFAAWJ98w/QplESlegLQQHqwDLOLHPzJesAlUhDC8wAx6xtsQYD+gtwFKChcZHCLKUiIjEGwgFTWlW4yKMER1kGLI55waBAAdJg1KBr2C9HsiLPkjCLQkLTJIpQgNYgQTPr75MA1Rr8xaemA2NZ16MSRWGUYhLhmHyKwjLJSxr+EwWoZRW0Pum7oQItwYJZNeoN0/UtKhHreEpR8ODmrTL2mRyPJyiDStQ2cviKxgAxKZX1G/QL1+1gLOjVV3yX+6c7Vt828nT0cQyQ6aF2k3utvjQc9OU7VKJG4g46pTflmzcnpgbIWGaHaWHWs7qxG/+7HxxIKEDQ30IHmrXYWKXZ2u0jCcOfG/+SXXT3Dvxlr7hLjJDQp9W2qmaWVS3sI4YnItLkQcQiou+/jVkryZstUr/dI7vp3eT3ftKVBmMG7eg454T+yloD/rUa+wswbStg1tHgKQYY+0kzaZqZMqeeHYPdDt415u73XP/q8t3vufxHYHxzuPAnPfywdZ0GMONL/29DBS3YafnxJkCMcwcDHNHjUlrQkrWXV2j3hA8ekpJXeVkmKY3KmIm6pFGcl5DHcJjdL3N5H84+UU83AeIMOiX/InmvGml3WtKCncfc0JXSFpWhq12pOFxKodzwttZ9+TpAN8ZC9+uv83WllJ1/3zlBafc6iAKkzGU31RPytWJZI0F/HKRtOjh6crujQ9Fexekq3N660urr5jh07xVVrq/9lnb6FSAnjY2F2jryzRI5nm0SbvtatbhvmYSdS5AkjHKaCVzwOsY0iwFXIGJcJYKGGRVFIaolLhH/MVziYZInbWJiCdaqhdXxQ8chSvQ/OspxmO+zlIdZONrZqQTvwIn5sr0HCISA2nrGXNe3wIcW0HjzjEnRxSaVLnWpUyG/cSmSRvmrT7361P/Hp7I8I2VVcChpGpMyymq+3KceFPirUb2UUf1b6TvQO4dKszjLBeUY8jrHlHGKi1TkmJOEsypORMjSJQ5F/xgOtcvuhU8w27jfZzTzpKcNgaRLHSEm4fxvmTGQZKkzxGFeJIRG9JHQr+7w6g4v7w4kTIpSAKlLwVhUZlUaL3eHubJebeERW7hSfKkr9I2U/oOPuzY9q90gB8GG1u4sgooir3ghcJbQAtO6ILgQSY1TzrMoTbIKYlhiEekZFnGguzugJ75tM2F9jwLUbN/HdDXvyJOibbpmose+aT76IDSOjk6OHR8eN5UjHe9vmfFVOEjZyDU6JZNXis9nA36iWK+0qmAqPjm07Q+Qg3NWuPEh9TNKsnsp1355eOTduI15b9JbyMr7KTLwP9mTy4/TZq+3k0cvRHwzfdr1r9iFeKsGV+fhQwb4q6mCx5vDGnmrpGjW71m/tFKksvBcnUSiytJaYFHFBFMWE1zQqMBZLMKMJTQrYrakTpLz6mTeuNDK6UYFQml3RD4j+Vpp4NI8yN8pF54kc/9ZnIqcRmGOEyAZppwkuGIiw6KusoLncZ1QsQCDMHsZDN4qDaJxLRFalUl8cf9ZXlxcXOybw4u5+XPdU/tZjp/leVC50Ix37vwimvUCxCKISCyAYQJZgSlJOWY8qnAYASVhnkWpWPKHhPBMdd0hNuEx5T3MwdARKO+85V6DfQgK63vz5ilkcO+cbgEqCSt4kkcVZlkFmBLBcFEkCU55xGNKYsppsgSV/GU8x0ALtVV66hlsffv3/YElN9iJzVGCTrYsdH27lbxDONrnpz5tdUdAznqnYd0Yqzer7Rlm/1C57zUODXF0ghigoefMwrXVzMJ648ePjiuD1iDth6GrQO+NzCmt9GPvG2OOhjmYRgM/PWMyKteLHTAK+lZtOpDfR6nluiSSvChYVOEsCiNMY5HjXKQEszAmIcS8KihZwqfiZfikoW+bmhlURsEycs2pfi+zDuc9Tas9mKc4tX1i/t8Ri4Qr8jixzAlKHanrJDYfVfvNdwxdsXrFBnurdPMfj++8i2eUt1yDxa6LMwdikseJe++QiRRTKGJcZBHFNdCkTtKMVmJJAxue843DNS5Du+2LvoCu3C+0BotufOY/azX0fswNHOD5G5qSuRlvHkfuz43kUwf6wwCMQADUFcckTxJMQ8Yxy4jAYVowWgGBha5+ZmdjhupfUM+f6icgPG5oD+FTmW91ApXbg17pzneOp30P2pRz/tu+zmOArboD6btgrVr4CMIBtnCxR1l+Euxx/Om/AQAA//8Ivs6P0CAAAA==
kind: Secret
metadata:
  creationTimestamp: "2026-12-31T20:58:40Z"
  labels:
    app.kubernetes.io/managed-by: nearside
  name: inmemory-state-24dc2eae-30b4-4764-b97e-2560c8a3c257
  namespace: default
  ownerReferences:
  - apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
    controller: true
    kind: InMemoryCluster
    name: released
    uid: 24dc2eae-30b4-4764-b97e-2560c8a3c257
  resourceVersion: "314"
  uid: b6f28640-2953-420e-ba96-9f0983d0b037
type: nearside.dev/inmemory-state
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  creationTimestamp: "2026-12-31T20:58:40Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: released
    cluster.x-k8s.io/control-plane: ""
  name: released-control-plane
  namespace: default
  resourceVersion: "302"
  uid: 6e353494-748c-4a0c-9c75-a55eaa268aa7
spec:
  bootstrap:
    dataSecretName: unread
  clusterName: released
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: InMemoryMachine
    name: released-control-plane
  version: v1.36.0
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: InMemoryMachine
metadata:
  creationTimestamp: "2026-12-31T20:58:40Z"
  finalizers:
  - inmemorymachine.infrastructure.cluster.x-k8s.io
  generation: 2
  labels:
    cluster.x-k8s.io/cluster-name: released
    cluster.x-k8s.io/control-plane: ""
  name: released-control-plane
  namespace: default
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Machine
    name: released-control-plane
    uid: 6e353494-748c-4a0c-9c75-a55eaa268aa7
  resourceVersion: "305"
  uid: 99b9d739-d332-4fe6-822e-9f83318ddc87
spec:
  providerID: in-memory://released-control-plane
status:
  addresses:
  - address: 2001:db8::7871:b9de:4631:27cd
    type: InternalIP
  - address: released-control-plane
    type: Hostname
  conditions:
  - lastTransitionTime: "2026-12-31T20:58:40Z"
    message: ""
    observedGeneration: 2
    reason: NotPaused
    status: "False"
    type: Paused
  - lastTransitionTime: "2026-12-31T20:58:40Z"
    message: ""
    observedGeneration: 2
    reason: Provisioned
    status: "True"
    type: VMProvisioned
  - lastTransitionTime: "2026-12-31T20:58:40Z"
    message: ""
    observedGeneration: 2
    reason: Provisioned
    status: "True"
    type: NodeProvisioned
  - lastTransitionTime: "2026-12-31T20:58:40Z"
    message: ""
    observedGeneration: 2
    reason: Provisioned
    status: "True"
    type: EtcdProvisioned
  - lastTransitionTime: "2026-12-31T20:58:40Z"
    message: ""
    observedGeneration: 2
    reason: Provisioned
    status: "True"
    type: APIServerProvisioned
  - lastTransitionTime: "2026-12-31T20:58:40Z"
    message: ""
    observedGeneration: 2
    reason: Ready
    status: "True"
    type: Ready
  initialization:
    provisioned: true
  startedAt: "2026-12-31T20:58:40.268660Z"
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  creationTimestamp: "2026-12-31T20:58:40Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: released
  name: released-worker
  namespace: default
  resourceVersion: "306"
  uid: 0948b027-5f3a-446f-9049-1c1512591e8f
spec:
  bootstrap:
    dataSecretName: unread
  clusterName: released
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: InMemoryMachine
    name: released-worker
  version: v1.36.0
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: InMemoryMachine
metadata:
  creationTimestamp: "2026-12-31T20:58:40Z"
  finalizers:
  - inmemorymachine.infrastructure.cluster.x-k8s.io
  generation: 2
  labels:
    cluster.x-k8s.io/cluster-name: released
  name: released-worker
  namespace: default
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Machine
    name: released-worker
    uid: 0948b027-5f3a-446f-9049-1c1512591e8f
  resourceVersion: "309"
  uid: baa60157-866b-4cc6-8ae3-555790ff6815
spec:
  providerID: in-memory://released-worker
  shape:
    coresPerZone: 8
    kubelet:
      cpuManagerPolicy: static
      reservedSystemCPUs: "0"
      topologyManagerPolicy: single-numa-node
    memoryPerZone: 15.5G
    threadsPerCore: 1
    zones: 2
status:
  addresses:
  - address: 2001:db8::1059:fe1c:faa2:7b63
    type: InternalIP
  - address: released-worker
    type: Hostname
  conditions:
  - lastTransitionTime: "2026-12-31T20:58:40Z"
    message: ""
    observedGeneration: 2
    reason: NotPaused
    status: "False"
    type: Paused
  - lastTransitionTime: "2026-12-31T20:58:40Z"
    message: ""
    observedGeneration: 2
    reason: Provisioned
    status: "True"
    type: VMProvisioned
  - lastTransitionTime: "2026-12-31T20:58:40Z"
    message: ""
    observedGeneration: 2
    reason: Provisioned
    status: "True"
    type: NodeProvisioned
  - lastTransitionTime: "2026-12-31T20:58:40Z"
    message: ""
    observedGeneration: 2
    reason: Ready
    status: "True"
    type: Ready
  initialization:
    provisioned: true
  startedAt: "2026-12-31T20:58:40.327540Z"
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  creationTimestamp: "2026-12-31T20:58:40Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: released
  name: released-all-reserved
  namespace: default
  resourceVersion: "310"
  uid: 85201d68-e22b-4ef5-9378-a06e28b63921
spec:
  bootstrap:
    dataSecretName: unread
  clusterName: released
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: InMemoryMachine
    name: released-all-reserved
  version: v1.36.0
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: InMemoryMachine
metadata:
  creationTimestamp: "2026-12-31T20:58:40Z"
  finalizers:
  - inmemorymachine.infrastructure.cluster.x-k8s.io
  generation: 2
  labels:
    cluster.x-k8s.io/cluster-name: released
  name: released-all-reserved
  namespace: default
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Machine
    name: released-all-reserved
    uid: 85201d68-e22b-4ef5-9378-a06e28b63921
  resourceVersion: "313"
  uid: 4a3a796f-63e9-4bbc-9df7-20e9bd2780ee
spec:
  providerID: in-memory://released-all-reserved
  shape:
    coresPerZone: 2
    kubelet:
      cpuManagerPolicy: static
      reservedSystemCPUs: 0-1
    memoryPerZone: 1Gi
    threadsPerCore: 1
    zones: 1
status:
  addresses:
  - address: 2001:db8::5642:3afc:4238:e83e
    type: InternalIP
  - address: released-all-reserved
    type: Hostname
  conditions:
  - lastTransitionTime: "2026-12-31T20:58:40Z"
    message: ""
    observedGeneration: 2
    reason: NotPaused
    status: "False"
    type: Paused
  - lastTransitionTime: "2026-12-31T20:58:40Z"
    message: ""
    observedGeneration: 2
    reason: Provisioned
    status: "True"
    type: VMProvisioned
  - lastTransitionTime: "2026-12-31T20:58:40Z"
    message: ""
    observedGeneration: 2
    reason: Provisioned
    status: "True"
    type: NodeProvisioned
  - lastTransitionTime: "2026-12-31T20:58:40Z"
    message: ""
    observedGeneration: 2
    reason: Ready
    status: "True"
    type: Ready
  initialization:
    provisioned: true
  startedAt: "2026-12-31T20:58:40.388238Z"
