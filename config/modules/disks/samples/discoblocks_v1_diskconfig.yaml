apiVersion: discoblocks.ondat.io/v1
kind: DiskConfig
metadata:
  name: data
  namespace: default
spec:
  storageClassName: standard
  podSelector:
    app: database
  availabilityMode: ReadWriteOrdinal
  mountPointPattern: /data/disk-%d
  capacity: 10Gi
  policy:
    extendCapacity: 5Gi
    maximumCapacityOfDisk: 100Gi
    maximumNumberOfDisks: 2
