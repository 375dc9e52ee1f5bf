apiVersion: v1
kind: Namespace
metadata: {name: existing}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: existing}
spec:
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      securityContext: {fsGroup: 2000}
      containers:
      - name: db
        image: ${REGISTRY}/busybox:e2e
        command: [sh, -c, "trap 'exit 0' TERM; sleep 2147483647 & wait"]
        volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      storageClassName: loop
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 64Mi}}
