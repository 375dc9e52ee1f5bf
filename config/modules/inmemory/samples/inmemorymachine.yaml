apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: InMemoryMachine
metadata:
  name: slow-and-sick
spec:
  behaviour:
    vm:
      provisioning: {startupDuration: 30s, startupJitter: "0.2"}
    node:
      provisioning: {startupDuration: 10s, startupJitter: "0.2"}
  faults:
    node: NotReady
