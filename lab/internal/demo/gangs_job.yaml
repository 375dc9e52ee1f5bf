apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completions: 4
  parallelism: 4
  completionMode: Indexed
  template:
    metadata:
      labels:
        pod-group.scheduling.sigs.k8s.io/name: train
        pod-group.scheduling.sigs.k8s.io/min-available: "4"
    spec:
      schedulerName: topo-aware-scheduler
      restartPolicy: Never
      containers:
      - name: worker
        image: example.com/training
        resources:
          limits: {cpu: 8, memory: 32Gi, example.com/gpu: 4}
