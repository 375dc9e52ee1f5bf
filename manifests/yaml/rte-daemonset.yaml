# The exporter of one pool. The operator adds placement, image and the group's settings.
apiVersion: apps/v1
kind: DaemonSet
spec:
  selector:
    matchLabels: {name: resource-topology} # immutable, and shared with earlier installations
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 25%}
  template:
    metadata:
      labels: {name: resource-topology}
      annotations:
        kubectl.kubernetes.io/default-container: resource-topology-exporter
        target.workload.openshift.io/management: '{"effect": "PreferredDuringScheduling"}'
    spec:
      os: {name: linux}
      serviceAccountName: rte
      automountServiceAccountToken: false # only the exporter gets the token
      enableServiceLinks: false
      priorityClassName: system-node-critical
      securityContext:
        runAsUser: 0 # the kubelet's socket and files are root's
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
      readinessGates:
      - conditionType: PodresourcesFetched
      - conditionType: NodeTopologyUpdated
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {name: resource-topology}
            mismatchLabelKeys: [nearside.dev/pool] # a new pod may start beside the one that it replaces
      initContainers:
      - name: prepare
        command: [/bin/resource-topology-exporter]
        args:
        - prepare
        - --kubelet-root=/host-kubelet
        - --pin-dir=/run/kubelet-pin
        - --mask-dir=/run/masks
        resources:
          requests: {memory: 16Mi}
        securityContext: &unprivileged
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: host-kubelet, mountPath: /host-kubelet, readOnly: true}
        # This has the kubelet make pki where there is none, since the mirror's mask needs a mount point.
        - {name: host-kubelet-pki, mountPath: /host-kubelet/pki, readOnly: true}
        - {name: mask-plugins, mountPath: /host-kubelet/plugins, readOnly: true}
        - {name: mask-pods, mountPath: /host-kubelet/pods, readOnly: true}
        - {name: kubelet-pin, mountPath: /run/kubelet-pin}
        - {name: masks, mountPath: /run/masks}
      # No CPU request: any would cost each node one CPU that pods could pin, and would let this
      # node-critical pod preempt a workload that fits exactly.
      containers:
      - name: resource-topology-exporter
        command: [/bin/resource-topology-exporter]
        args:
        - --sysfs=/host-sys
        - --podresources-socket=unix:///host-podresources/kubelet.sock
        - --config=/etc/resource-topology-exporter/config.yaml
        - --metrics-mode=httptls
        - --metrics-ip=$(POD_IP)
        - --metrics-port=2112
        - --metrics-certs-dir=/etc/secrets/rte
        - --metrics-authorize
        env:
        - {name: NODE_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}
        - {name: POD_IP, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.podIP}}}
        - {name: REFERENCE_NAMESPACE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}}
        - {name: REFERENCE_POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
        ports:
        - {name: metrics-port, protocol: TCP, containerPort: 2112}
        resources:
          requests: {memory: 32Mi}
        securityContext: *unprivileged
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: host-sys, mountPath: /host-sys, readOnly: true}
        - {name: host-podresources, mountPath: /host-podresources}
        - {name: rte-config-volume, mountPath: /etc/resource-topology-exporter, readOnly: true}
        - {name: rte-metrics-service-cert, mountPath: /etc/secrets/rte, readOnly: true}
        - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      - name: kubelet-state
        command: [/bin/resource-topology-exporter]
        args:
        - mirror
        - --kubelet-root=/host-kubelet
        - --state-dir=/run/kubelet-state
        resources:
          requests: {memory: 16Mi}
        securityContext: *unprivileged
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: host-kubelet, mountPath: /host-kubelet, readOnly: true, mountPropagation: HostToContainer}
        - {name: mask-pki, mountPath: /host-kubelet/pki, readOnly: true}
        - {name: mask-plugins, mountPath: /host-kubelet/plugins, readOnly: true}
        - {name: mask-pods, mountPath: /host-kubelet/pods, readOnly: true}
        # The init container links each of these three mount points to the node's file of that name,
        # if there is one. The runtime follows the link, and so mounts the empty file over the secret.
        - {name: masks, mountPath: /run/masks, readOnly: true}
        - {name: masks, subPath: empty, mountPath: /run/masks/bootstrap-kubeconfig, readOnly: true}
        - {name: masks, subPath: empty, mountPath: /run/masks/config.json, readOnly: true}
        - {name: masks, subPath: empty, mountPath: /run/masks/kubeconfig, readOnly: true}
        - {name: kubelet-state, mountPath: /run/kubelet-state}
      volumes: # those that no container mounts are dropped
      - {name: host-sys, hostPath: {path: /sys, type: Directory}}
      - {name: host-device-plugins, hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}}
      - {name: host-default-pki, hostPath: {path: /var/lib/kubelet/pki, type: DirectoryOrCreate}}
      - {name: masks, emptyDir: {}}
      - {name: mask-pki, emptyDir: {}}
      - {name: mask-pods, emptyDir: {}}
      - {name: mask-plugins, emptyDir: {}}
      - {name: kubelet-pin, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
      - {name: kubelet-state, emptyDir: {medium: Memory, sizeLimit: 8Mi}}
      - {name: run-pfpstatus, emptyDir: {medium: Memory, sizeLimit: 8Mi}}
      - {name: rte-metrics-service-cert, secret: {secretName: rte-metrics-service-cert, optional: true}}
      - {name: kubelet-ca, configMap: {name: rte-kubelet-serving-ca}}
      - name: token
        projected:
          sources:
          - serviceAccountToken: {path: token, expirationSeconds: 3600}
          - configMap:
              name: kube-root-ca.crt
              items: [{key: ca.crt, path: ca.crt}]
          - downwardAPI:
              items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]
