apiVersion: v1
kind: ServiceAccount
metadata:
  name: numaresources-controller-manager
  namespace: nearside
