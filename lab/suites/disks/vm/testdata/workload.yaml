apiVersion: v1
kind: Namespace
metadata:
  name: writer
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: discoblocks.ondat.io/v1
kind: DiskConfig
metadata: {name: data, namespace: writer}
spec:
  storageClassName: loop
  podSelector: {app: writer}
  availabilityMode: ReadWriteOrdinal
  mountPointPattern: /data/disk-%d
  capacity: 64Mi
  policy: {extendCapacity: 32Mi, maximumCapacityOfDisk: 96Mi, maximumNumberOfDisks: 2, coolDown: 10s, hotAdd: true}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: writer, namespace: writer}
spec:
  selector:
    matchLabels: {app: writer}
  template:
    metadata:
      labels: {app: writer}
    spec:
      securityContext: {runAsNonRoot: true, fsGroup: 2000, seccompProfile: {type: RuntimeDefault}}
      containers:
      - name: writer
        image: ${REGISTRY}/busybox:e2e
        command: [sh, -c, "trap 'exit 0' TERM; sleep 2147483647 & wait"]
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
