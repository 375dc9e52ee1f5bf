apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nearside-nodes
  namespace: nearside
spec:
  selector:
    matchLabels:
      nearside.dev/module: nodes
  template:
    metadata:
      labels:
        nearside.dev/module: nodes
    spec:
      serviceAccountName: nearside-nodes
      priorityClassName: system-cluster-critical
      # Only from here can a pod start without a pod network, and reach the instance's credentials.
      # The process opens no port, so it has no probes.
      hostNetwork: true
      dnsPolicy: Default
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: node-role.kubernetes.io/control-plane
                operator: Exists
      # A node that waits for its pod CIDRs is not ready, and network plugins add taints of their own.
      tolerations:
      - operator: Exists
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: nodes
        image: controller:latest
        imagePullPolicy: IfNotPresent
        command:
        - /bin/nearside
        - nodes
        env:
        # The Service's address may depend on the network plugin. Under kOps, the node's own API server answers here.
        - name: KUBERNETES_SERVICE_HOST
          value: 127.0.0.1
        - name: NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: PODNAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        resources:
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        terminationMessagePolicy: FallbackToLogsOnError
