apiVersion: discoblocks.ondat.io/v1
kind: DiskConfig
metadata: {name: data}
spec:
  storageClassName: standard
  podSelector: {app: db}
  nodeSelector: {matchLabels: {disks: "yes"}}
  availabilityMode: ReadWriteOrdinal
  mountPointPattern: /data/disk-%d
  capacity: 1Gi
  policy: {maximumCapacityOfDisk: 2Gi, maximumNumberOfDisks: 2, coolDown: 10s}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: db, image: db}]
