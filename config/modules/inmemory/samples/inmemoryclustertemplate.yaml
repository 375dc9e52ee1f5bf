apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: InMemoryClusterTemplate
metadata:
  name: rehearsal
spec:
  template:
    spec: {}
