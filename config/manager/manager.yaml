apiVersion: apps/v1
kind: Deployment
metadata:
  name: numaresources-controller-manager
  namespace: nearside
  labels:
    app: numaresources-operator
    control-plane: controller-manager
spec:
  replicas: 1
  selector:
    matchLabels:
      control-plane: controller-manager
  template:
    metadata:
      labels:
        app: numaresources-operator
        control-plane: controller-manager
      annotations:
        kubectl.kubernetes.io/default-container: manager
        target.workload.openshift.io/management: '{"effect": "PreferredDuringScheduling"}'
    spec:
      serviceAccountName: numaresources-controller-manager
      nodeSelector:
        kubernetes.io/os: linux
      # The manager gives its modules 20 seconds to stop, and then releases its lease. If it is killed first, its successor waits for minutes.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            preference:
              matchExpressions:
              - key: node-role.kubernetes.io/control-plane
                operator: Exists
      tolerations:
      - key: node-role.kubernetes.io/control-plane
        operator: Exists
        effect: NoSchedule
      - key: node-role.kubernetes.io/master
        operator: Exists
        effect: NoSchedule
      containers:
      - name: manager
        image: controller:latest
        imagePullPolicy: IfNotPresent
        command:
        - /bin/nearside
        args:
        - -v=2
        - --metrics-bind-address=[$(POD_IP)]:8080
        - --metrics-cert-dir=/certs
        - --health-probe-bind-address=[$(POD_IP)]:8081
        env:
        - name: NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: PODNAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        ports:
        - name: https
          containerPort: 8080
          protocol: TCP
        # On a busy node the manager can take minutes to reach the API server, and a restart only sets it back.
        startupProbe:
          httpGet:
            path: /healthz
            port: 8081
          periodSeconds: 5
          timeoutSeconds: 10
          failureThreshold: 60
        livenessProbe:
          httpGet:
            path: /healthz
            port: 8081
          periodSeconds: 20
          timeoutSeconds: 10
        readinessProbe:
          httpGet:
            path: /readyz
            port: 8081
          periodSeconds: 5
          timeoutSeconds: 10
        resources:
          requests:
            cpu: 100m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - name: metrics-cert
          mountPath: /certs
          readOnly: true
      volumes:
      - name: metrics-cert
        secret:
          secretName: metrics-service-cert
          optional: true
