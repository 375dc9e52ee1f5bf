# An exporter on every Linux node, and the scheduler. It works on every platform.
apiVersion: nodetopology.openshift.io/v1
kind: NUMAResourcesOperator
metadata:
  name: numaresourcesoperator
spec:
  nodeGroups:
  - name: workers
    nodeSelector:
      matchExpressions: # virtual nodes run no DaemonSet
      - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
      - {key: type, operator: NotIn, values: [virtual-kubelet]}
    config:
      tolerations: # any taint, such as that of a GPU node
      - operator: Exists
---
apiVersion: nodetopology.openshift.io/v1
kind: NUMAResourcesScheduler
metadata:
  name: numaresourcesscheduler
spec:
  preemptionMode: Enabled
