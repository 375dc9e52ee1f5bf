apiVersion: discoblocks.ondat.io/v1
kind: DiskConfig
metadata: {name: db, namespace: existing}
spec:
  claimSelector:
    matchLabels: {app: db}
  policy: {extendPercentage: 50, extendCapacity: 8Mi, maximumCapacityOfDisk: 96Mi, coolDown: 10s}
