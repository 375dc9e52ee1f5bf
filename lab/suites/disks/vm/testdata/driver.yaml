apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: loop.lab.nearside.dev}
spec: {attachRequired: false, fsGroupPolicy: File}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: loop}
provisioner: loop.lab.nearside.dev
allowVolumeExpansion: true
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: loopcsi, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: loopcsi}
rules:
- {apiGroups: [""], resources: [persistentvolumes, persistentvolumeclaims, persistentvolumeclaims/status, events], verbs: ["*"]}
- {apiGroups: ["", storage.k8s.io], resources: [nodes, pods, storageclasses, csinodes, volumeattributesclasses], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: loopcsi}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: loopcsi}
subjects: [{kind: ServiceAccount, name: loopcsi, namespace: kube-system}]
---
apiVersion: v1
kind: Pod
metadata: {name: loopcsi, namespace: kube-system}
spec:
  serviceAccountName: loopcsi
  containers:
  - name: driver
    image: ${REGISTRY}/loopcsi:e2e
    command: [sh, -c, modprobe loop && exec loopcsi]
    securityContext: {privileged: true}
    volumeMounts:
    - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
    - {name: dev, mountPath: /dev}
    - {name: modules, mountPath: /lib/modules, readOnly: true}
    - {name: volumes, mountPath: /volumes}
  - name: provisioner
    image: ${REGISTRY}/loopcsi:e2e
    command: [csi-provisioner, --csi-address=/sockets/loop.lab.nearside.dev.sock, --timeout=2m, --default-fstype=ext4, --feature-gates=Topology=false]
    env: [{name: GOMAXPROCS, value: "1"}]
    volumeMounts: [{name: sockets, mountPath: /sockets}]
  - name: resizer
    image: ${REGISTRY}/loopcsi:e2e
    command: [csi-resizer, --csi-address=/sockets/loop.lab.nearside.dev.sock, --timeout=2m]
    env: [{name: GOMAXPROCS, value: "1"}]
    volumeMounts: [{name: sockets, mountPath: /sockets}]
  volumes:
  - {name: kubelet, hostPath: {path: /var/lib/kubelet}}
  - {name: sockets, hostPath: {path: /var/lib/kubelet/plugins_registry}}
  - {name: dev, hostPath: {path: /dev}}
  - {name: modules, hostPath: {path: /lib/modules}}
  - {name: volumes, hostPath: {path: /var/lib/loopcsi, type: DirectoryOrCreate}}
