apiVersion: apps/v1
kind: Deployment
metadata:
  name: secondary-scheduler
  labels: {app: secondary-scheduler}
spec:
  selector:
    matchLabels: {app: secondary-scheduler}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}
  template:
    metadata:
      labels: {app: secondary-scheduler}
      annotations:
        target.workload.openshift.io/management: '{"effect": "PreferredDuringScheduling"}'
    spec:
      serviceAccountName: secondary-scheduler
      enableServiceLinks: false
      priorityClassName: system-node-critical
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      nodeSelector: {kubernetes.io/os: linux}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            preference:
              matchExpressions:
              - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
      # Spread within one revision only: anti-affinity would stall a rollout with a replica on every node.
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        labelSelector:
          matchLabels: {app: secondary-scheduler}
        matchLabelKeys: [pod-template-hash]
      containers:
      - name: secondary-scheduler
        args:
        - --config=/etc/kubernetes/config.yaml
        - --bind-address=$(POD_IP)
        - --secure-port=10259
        - --authentication-skip-lookup=true
        env:
        - {name: NAMESPACE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}}
        - {name: POD_IP, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.podIP}}}
        ports:
        - {name: https, protocol: TCP, containerPort: 10259}
        livenessProbe:
          httpGet: {path: /livez, port: 10259, scheme: HTTPS}
          initialDelaySeconds: 15
          timeoutSeconds: 15
          failureThreshold: 8
        readinessProbe:
          httpGet: {path: /readyz, port: 10259, scheme: HTTPS}
          periodSeconds: 2
          timeoutSeconds: 15
        resources:
          requests: {cpu: 150m, memory: 500Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: config, mountPath: /etc/kubernetes, readOnly: true}
      volumes: # those that no container mounts are dropped
      - name: config
        downwardAPI:
          items:
          - path: config.yaml
            fieldRef: {apiVersion: v1, fieldPath: "metadata.annotations['nearside.dev/scheduler-config']"}
      - {name: runpfpstatus, emptyDir: {medium: Memory, sizeLimit: 64Mi}}
      - {name: serving-cert, secret: {secretName: scheduler-metrics-service-cert}}
