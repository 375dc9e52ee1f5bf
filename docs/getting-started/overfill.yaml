# More pinned pods than the zones of fleet.yaml have room for, though the node's total has.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: overfill
spec:
  replicas: 4
  selector:
    matchLabels: {app: overfill}
  template:
    metadata:
      labels: {app: overfill}
    spec:
      schedulerName: topo-aware-scheduler
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: app
        image: registry.k8s.io/pause:3.10
        resources:
          requests: {cpu: 6, memory: 1Gi}
          limits: {cpu: 6, memory: 1Gi}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
