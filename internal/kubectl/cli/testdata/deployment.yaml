apiVersion: apps/v1
kind: Deployment
metadata:
  name: du
spec:
  replicas: 2
  selector:
    matchLabels:
      app: du
  template:
    metadata:
      labels:
        app: du
    spec:
      schedulerName: topo-aware-scheduler
      containers:
      - name: app
        image: registry.example/du:1
        resources:
          limits:
            cpu: "8"
            memory: 4Gi
