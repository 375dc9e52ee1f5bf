# Each Deployment stands for `replicas` bare pods, so that a refused pod is
# counted once and not replaced. Requests default to the limits.
- metadata: {name: radio, annotations: {about: "10 CPUs, huge pages and a NIC"}}
  spec:
    replicas: 6
    template:
      spec:
        containers:
        - name: app
          image: example.com/radio
          resources:
            limits: {cpu: 10, memory: 8Gi, hugepages-1Gi: 4Gi, example.com/nic: 1}

- metadata: {name: gateway, annotations: {about: "8 CPUs and a NIC"}}
  spec:
    replicas: 3
    template:
      spec:
        containers:
        - name: app
          image: example.com/gateway
          resources:
            limits: {cpu: 8, memory: 4Gi, example.com/nic: 1}

- metadata: {name: tuning, annotations: {about: "8 CPUs and 3 GPUs"}}
  spec:
    replicas: 1
    template:
      spec:
        containers:
        - name: app
          image: example.com/tuning
          resources:
            limits: {cpu: 8, memory: 16Gi, example.com/gpu: 3}

- metadata: {name: training, annotations: {about: "12 CPUs and 2 GPUs"}}
  spec:
    replicas: 4
    template:
      spec:
        containers:
        - name: app
          image: example.com/training
          resources:
            limits: {cpu: 12, memory: 32Gi, example.com/gpu: 2}

- metadata: {name: solver, annotations: {about: "3 CPUs, which is not whole cores"}}
  spec:
    replicas: 6
    template:
      spec:
        containers:
        - name: app
          image: example.com/solver
          resources:
            limits: {cpu: 3, memory: 2Gi}

- metadata: {name: router, annotations: {about: "an init container, a sidecar, 2 CPUs and a NIC"}}
  spec:
    replicas: 3
    template:
      spec:
        initContainers:
        - name: setup
          image: example.com/router
          resources:
            limits: {cpu: 2, memory: 1Gi}
        - name: agent
          image: example.com/agent
          restartPolicy: Always
          resources:
            limits: {cpu: 200m, memory: 256Mi}
        containers:
        - name: app
          image: example.com/router
          resources:
            limits: {cpu: 2, memory: 1Gi, example.com/nic: 1}

- metadata: {name: web, annotations: {about: "250m of shared CPU"}}
  spec:
    replicas: 5
    template:
      spec:
        containers:
        - name: app
          image: example.com/web
          resources:
            requests: {cpu: 250m, memory: 256Mi}
