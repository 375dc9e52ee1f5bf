# One on every node.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: metrics, labels: {app: metrics}}
spec:
  selector: {matchLabels: {app: metrics}}
  template:
    metadata: {labels: {app: metrics}}
    spec:
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
      - name: metrics
        image: registry.example/metrics:1
        resources: {requests: {cpu: 250m, memory: 256Mi}}
---
# One GPU each, on the training machines.
apiVersion: apps/v1
kind: Deployment
metadata: {name: notebook, labels: {app: notebook}}
spec:
  replicas: 4
  selector: {matchLabels: {app: notebook}}
  template:
    metadata: {labels: {app: notebook}}
    spec:
      schedulerName: topo-aware-scheduler
      nodeSelector: {node-role.kubernetes.io/hgx: ""}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
      - name: notebook
        image: registry.example/notebook:1
        resources: {limits: {cpu: 8, memory: 64Gi, nvidia.com/gpu: 1}}
---
# One socket each.
apiVersion: batch/v1
kind: Job
metadata: {name: finetune, labels: {app: finetune}}
spec:
  parallelism: 3
  completions: 3
  template:
    metadata: {labels: {app: finetune}}
    spec:
      schedulerName: topo-aware-scheduler
      restartPolicy: Never
      nodeSelector: {node-role.kubernetes.io/hgx: ""}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
      - name: finetune
        image: registry.example/finetune:1
        resources: {limits: {cpu: 40, memory: 256Gi, nvidia.com/gpu: 4}}
---
# One machine each.
apiVersion: batch/v1
kind: Job
metadata: {name: pretrain, labels: {app: pretrain}}
spec:
  parallelism: 2
  completions: 2
  template:
    metadata: {labels: {app: pretrain}}
    spec:
      schedulerName: topo-aware-scheduler
      restartPolicy: Never
      nodeSelector: {node-role.kubernetes.io/hgx: ""}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
      - name: pretrain
        image: registry.example/pretrain:1
        resources: {limits: {cpu: 88, memory: 768Gi, nvidia.com/gpu: 8}}
---
# One GPU each, with most of the CPUs of its zone.
apiVersion: apps/v1
kind: Deployment
metadata: {name: serve, labels: {app: serve}}
spec:
  replicas: 6
  selector: {matchLabels: {app: serve}}
  template:
    metadata: {labels: {app: serve}}
    spec:
      schedulerName: topo-aware-scheduler
      nodeSelector: {node-role.kubernetes.io/l40s: ""}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
      - name: serve
        image: registry.example/serve:1
        resources: {limits: {cpu: 12, memory: 48Gi, nvidia.com/gpu: 1}}
---
# Pinned CPUs and no GPU.
apiVersion: apps/v1
kind: Deployment
metadata: {name: tokenize, labels: {app: tokenize}}
spec:
  replicas: 6
  selector: {matchLabels: {app: tokenize}}
  template:
    metadata: {labels: {app: tokenize}}
    spec:
      schedulerName: topo-aware-scheduler
      containers:
      - name: tokenize
        image: registry.example/tokenize:1
        resources: {limits: {cpu: 18, memory: 32Gi}}
---
# Shared CPUs, and never two on a node.
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway, labels: {app: gateway}}
spec:
  replicas: 2
  selector: {matchLabels: {app: gateway}}
  template:
    metadata: {labels: {app: gateway}}
    spec:
      schedulerName: topo-aware-scheduler
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: gateway}}}
      containers:
      - name: gateway
        image: registry.example/gateway:1
        resources: {requests: {cpu: 2, memory: 4Gi}}
