apiVersion: discoblocks.ondat.io/v1
kind: DiskConfig
metadata:
  name: postgres
  namespace: default
spec:
  claimSelector:
    matchLabels:
      app: postgres
  policy:
    extendPercentage: 20
    maximumCapacityOfDisk: 500Gi
    keepSameSize: true
