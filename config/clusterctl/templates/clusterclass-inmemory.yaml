apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: InMemoryClusterTemplate
metadata:
  name: inmemory
spec:
  template:
    spec:
      failureDomains: [{name: zone-a}, {name: zone-b}, {name: zone-c}]
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: inmemory-control-plane
spec:
  template:
    spec:
      kubeadmConfigSpec:
        clusterConfiguration:
          encryptionAlgorithm: ${INMEMORY_KEY_ALGORITHM:=ECDSA-P256}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: InMemoryMachineTemplate
metadata:
  name: inmemory-control-plane
spec:
  template:
    spec:
      behaviour:
        vm:
          provisioning: {startupDuration: "${INMEMORY_STARTUP_DURATION:=5s}", startupJitter: "0.2"}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: InMemoryMachineTemplate
metadata:
  name: inmemory-workers
spec:
  template:
    spec:
      behaviour:
        vm:
          provisioning: {startupDuration: "${INMEMORY_STARTUP_DURATION:=5s}", startupJitter: "0.2"}
      shape:
        zones: 2
        coresPerZone: 9
        threadsPerCore: 2
        memoryPerZone: 64Gi
        kubelet:
          topologyManagerPolicy: single-numa-node
          cpuManagerPolicy: static
          reservedSystemCPUs: "0,9,18,27"
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: inmemory-workers
spec:
  template:
    spec:
      format: cloud-config
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: inmemory
spec:
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
      kind: InMemoryClusterTemplate
      name: inmemory
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: KubeadmControlPlaneTemplate
      name: inmemory-control-plane
    machineInfrastructure:
      templateRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
        kind: InMemoryMachineTemplate
        name: inmemory-control-plane
    healthCheck:
      checks:
        nodeStartupTimeoutSeconds: 600
        unhealthyNodeConditions:
        - {type: Ready, status: "False", timeoutSeconds: 10}
        - {type: Ready, status: Unknown, timeoutSeconds: 10}
        unhealthyMachineConditions:
        - {type: EtcdPodHealthy, status: "False", timeoutSeconds: 30}
  workers:
    machineDeployments:
    - class: worker
      bootstrap:
        templateRef:
          apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
          kind: KubeadmConfigTemplate
          name: inmemory-workers
      infrastructure:
        templateRef:
          apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
          kind: InMemoryMachineTemplate
          name: inmemory-workers
      healthCheck:
        checks:
          nodeStartupTimeoutSeconds: 600
          unhealthyNodeConditions:
          - {type: Ready, status: "False", timeoutSeconds: 10}
          - {type: Ready, status: Unknown, timeoutSeconds: 10}
