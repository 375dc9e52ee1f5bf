apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  annotations:
    alm-examples: '[]'
    capabilities: Seamless Upgrades
    categories: OpenShift Optional
    description: Schedules pods only where the kubelet can align their CPUs, memory
      and devices.
    features.operators.openshift.io/cnf: "false"
    features.operators.openshift.io/cni: "false"
    features.operators.openshift.io/csi: "false"
    features.operators.openshift.io/disconnected: "true"
    features.operators.openshift.io/fips-compliant: "false"
    features.operators.openshift.io/proxy-aware: "false"
    features.operators.openshift.io/tls-profiles: "true"
    features.operators.openshift.io/token-auth-aws: "false"
    features.operators.openshift.io/token-auth-azure: "false"
    features.operators.openshift.io/token-auth-gcp: "false"
    olm.properties: '[{"type": "olm.maxOpenShiftVersion", "value": "5.0"}]'
    operatorframework.io/cluster-monitoring: "true"
    operatorframework.io/suggested-namespace: nearside
    operatorframework.io/suggested-namespace-template: |-
      {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {
          "name": "nearside",
          "labels": {
            "pod-security.kubernetes.io/enforce": "privileged",
            "pod-security.kubernetes.io/audit": "privileged",
            "pod-security.kubernetes.io/warn": "privileged",
            "security.openshift.io/scc.podSecurityLabelSync": "false",
            "openshift.io/cluster-monitoring": "true"
          },
          "annotations": {
            "workload.openshift.io/allowed": "management",
            "openshift.io/node-selector": ""
          }
        }
      }
    repository: https://github.com/nearside-operator/nearside
    support: The Nearside project
  labels:
    operatorframework.io/arch.amd64: supported
    operatorframework.io/arch.arm64: supported
    operatorframework.io/os.linux: supported
  name: nearside.v0.0.0
  namespace: placeholder
spec:
  apiservicedefinitions: {}
  customresourcedefinitions:
    owned:
    - description: InMemoryClusterTemplate is what a ClusterClass makes InMemoryClusters
        from.
      displayName: In-Memory Cluster Template
      kind: InMemoryClusterTemplate
      name: inmemoryclustertemplates.infrastructure.cluster.x-k8s.io
      resources:
      - kind: InMemoryCluster
        name: ""
        version: v1alpha1
      specDescriptors:
      - description: Template is copied to each InMemoryCluster. Its spec cannot be
          changed.
        displayName: Template
        path: template
      version: v1alpha1
    - description: |-
        DiskConfig gives the pods that it selects a volume, grows that volume before it fills,
        and adds another when it can grow no more. With claimSelector it only grows claims that exist.
      displayName: Disk Config
      kind: DiskConfig
      name: diskconfigs.discoblocks.ondat.io
      resources:
      - kind: PersistentVolumeClaim
        name: discoblocks
        version: v1
      - kind: MutatingWebhookConfiguration
        name: nearside-disks
        version: v1
      specDescriptors:
      - description: AccessModes are copied to each claim.
        displayName: Access modes
        path: accessModes
      - description: |-
          AvailabilityMode says which pods share disks: none (ReadWriteOnce), all (ReadWriteSame), those of
          one DaemonSet on one node (ReadWriteDaemon), or those of one StatefulSet ordinal (ReadWriteOrdinal).
          It cannot be changed.
        displayName: Availability mode
        path: availabilityMode
      - description: Capacity is the size of each new disk. Raising it leaves existing
          disks alone.
        displayName: Capacity
        path: capacity
      - description: |-
          ClaimSelector, in place of podSelector, picks claims that exist, such as a StatefulSet's, and has
          them grown by the policy. Their pods are left as they are. {} selects every claim of the namespace.
        displayName: Claim selector
        path: claimSelector
      - description: |-
          MountPointPattern is where the disks are mounted. %d stands for a disk's index, and <name> for
          the name of this object. Without %d, every disk but the first gets -1, -2 and so on appended.
        displayName: Mount point pattern
        path: mountPointPattern
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: NodeSelector becomes required node affinity of the selected pods.
        displayName: Node selector
        path: nodeSelector
      - description: |-
          PodSelector lists the labels that a pod must have. {} selects every pod of the namespace.
          It cannot be changed while there are disks.
        displayName: Pod selector
        path: podSelector
      - description: Policy says when and how far the disks grow.
        displayName: Policy
        path: policy
      - description: StorageClassName is the class of every claim. It cannot be changed.
        displayName: Storage class
        path: storageClassName
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes:StorageClass
      statusDescriptors:
      - description: Conditions say whether pods get their disks and the disks grow,
          and what to change if not.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: DiskCount counts all disks, listed or not.
        displayName: Number of disks
        path: diskCount
      - description: 'Disks lists up to 100 disks: those in trouble first, then the
          fullest.'
        displayName: Disks
        path: disks
      - description: HighestUsedPercent is that of the fullest disk, in bytes or in
          inodes.
        displayName: Highest usage
        path: highestUsedPercent
      - description: |-
          Served is true once the module has taken this DiskConfig on. From then on, a pod that it
          selects is refused unless it has its disks, also while the module is off.
        displayName: Served
        path: served
      - description: ShortestTimeUntilFull is that of the disk that would fill first.
        displayName: Shortest time until full
        path: shortestTimeUntilFull
      version: v1
    - description: InMemoryCluster is the infrastructure of a workload cluster that
        exists only in the manager's memory.
      displayName: In-Memory Cluster
      kind: InMemoryCluster
      name: inmemoryclusters.infrastructure.cluster.x-k8s.io
      resources:
      - kind: Secret
        name: inmemory-state
        version: v1
      specDescriptors:
      - description: |-
          ControlPlaneEndpoint is set by the provider, and changes when the manager moves to another address.
          A port that is given here is used if it is free and in the provider's range.
        displayName: Control plane endpoint
        path: controlPlaneEndpoint
      - description: FailureDomains are offered to Cluster API, which spreads control-plane
          machines over them.
        displayName: Failure domains
        path: failureDomains
      statusDescriptors:
      - description: Conditions are Ready, Paused and StateSaved.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: Initialization is what Cluster API waits for.
        displayName: Initialization
        path: initialization
      version: v1alpha1
    - description: InMemoryMachine is a machine that exists only in the manager's
        memory.
      displayName: In-Memory Machine
      kind: InMemoryMachine
      name: inmemorymachines.infrastructure.cluster.x-k8s.io
      resources:
      - kind: InMemoryCluster
        name: ""
        version: v1alpha1
      specDescriptors:
      - description: Behaviour says how long each part takes to start.
        displayName: Behaviour
        path: behaviour
      - description: Faults act as soon as they are set, and end when they are removed.
        displayName: Faults
        path: faults
      - description: ProviderID is set by the provider, to in-memory:// and the machine's
          name.
        displayName: Provider ID
        path: providerID
      - description: |-
          Shape is the hardware and the kubelet's settings. With one, the node has a NodeResourceTopology.
          It cannot be changed.
        displayName: Shape
        path: shape
      statusDescriptors:
      - description: Conditions are Ready, Paused, and one for each part, such as
          VMProvisioned.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: Initialization is what Cluster API waits for.
        displayName: Initialization
        path: initialization
      version: v1alpha1
    - description: InMemoryMachineTemplate is what control planes and MachineDeployments
        make InMemoryMachines from.
      displayName: In-Memory Machine Template
      kind: InMemoryMachineTemplate
      name: inmemorymachinetemplates.infrastructure.cluster.x-k8s.io
      resources:
      - kind: InMemoryMachine
        name: ""
        version: v1alpha1
      specDescriptors:
      - description: Template is copied to each InMemoryMachine. Its spec cannot be
          changed.
        displayName: Template
        path: template
      - description: Behaviour says how long each part takes to start.
        displayName: Behaviour
        path: template.spec.behaviour
      - description: Faults act as soon as they are set, and end when they are removed.
        displayName: Faults
        path: template.spec.faults
      - description: ProviderID is set by the provider, to in-memory:// and the machine's
          name.
        displayName: Provider ID
        path: template.spec.providerID
      - description: |-
          Shape is the hardware and the kubelet's settings. With one, the node has a NodeResourceTopology.
          It cannot be changed.
        displayName: Shape
        path: template.spec.shape
      statusDescriptors:
      - description: Capacity is that of each Node.
        displayName: Capacity
        path: capacity
      - description: Conditions has Ready, which is False if no machine can start
          with the template's shape.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      version: v1alpha1
    - description: NUMAResourcesOperator runs the topology exporter on groups of nodes.
      displayName: NUMA Resources Operator
      kind: NUMAResourcesOperator
      name: numaresourcesoperators.nodetopology.openshift.io
      resources:
      - kind: Service
        name: numaresources-rte-metrics-service
        version: v1
      - kind: ConfigMap
        name: numaresourcesoperator-worker
        version: v1
      - kind: DaemonSet
        name: numaresourcesoperator-worker
        version: v1
      specDescriptors:
      - description: |-
          ExporterImage replaces the exporter's image. It is deprecated, and refused unless the
          manager runs with EXPORTER_IMAGE_RESTRICTION=false.
        displayName: Exporter image
        path: imageSpec
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:hidden
      - description: LogLevel is the exporter's verbosity.
        displayName: Log level
        path: logLevel
      - description: NodeGroups are the sets of nodes that run the exporter.
        displayName: Node groups
        path: nodeGroups
      - description: Config tunes the group's exporter.
        displayName: Exporter settings
        path: nodeGroups[0].config
      - description: Kubelet says how the exporter reaches the kubelet of these nodes.
        displayName: Kubelet access
        path: nodeGroups[0].kubelet
      - description: MachineConfigPoolSelector picks a MachineConfigPool by its labels.
          OpenShift only.
        displayName: MachineConfigPool selector
        path: nodeGroups[0].machineConfigPoolSelector
      - description: NodeSelector picks nodes by their labels, on any platform. An
          empty selector picks every node.
        displayName: Node selector
        path: nodeGroups[0].nodeSelector
      - description: PoolName names a MachineConfigPool on OpenShift, or a NodePool
          on HyperShift.
        displayName: Pool name
        path: nodeGroups[0].poolName
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: |-
          Untuned says that these kubelets align nothing on purpose, so that the KubeletAligned
          condition and `kubectl numa doctor` do not ask for more. It changes no verdict.
        displayName: Untuned on purpose
        path: nodeGroups[0].untuned
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: |-
          PodExcludes are pods to leave out of the fingerprint and of the standard zone figures.
          Nearside's own prediction still counts what they hold.
        displayName: Excluded pods
        path: podExcludes
      statusDescriptors:
      - description: Conditions say whether the exporters work, and what to change
          if they do not.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: DaemonSets are the exporter DaemonSets that are ready, in the
          order of the node groups.
        displayName: Ready DaemonSets
        path: daemonsets
      - description: MachineConfigPools are the pools that the node groups select.
          OpenShift only.
        displayName: MachineConfigPools
        path: machineconfigpools
      - description: NodeGroups has an entry for each pool whose exporter is ready.
        displayName: Ready pools
        path: nodeGroups
      - description: RelatedObjects are what support tools should collect.
        displayName: Related objects
        path: relatedObjects
      - description: |-
          SelectedNodes matches the nodes of all node groups, whether or not their exporter runs.
          The scheduler leaves the others to the stock rules. While it is absent, every node counts as selected.
        displayName: Selected nodes
        path: selectedNodes
      version: v1
    - description: NUMAResourcesOperator runs the topology exporter on groups of nodes.
      displayName: NUMA Resources Operator
      kind: NUMAResourcesOperator
      name: numaresourcesoperators.nodetopology.openshift.io
      resources:
      - kind: Service
        name: numaresources-rte-metrics-service
        version: v1
      - kind: ConfigMap
        name: numaresourcesoperator-worker
        version: v1
      - kind: DaemonSet
        name: numaresourcesoperator-worker
        version: v1
      specDescriptors:
      - description: |-
          ExporterImage replaces the exporter's image. It is deprecated, and refused unless the
          manager runs with EXPORTER_IMAGE_RESTRICTION=false.
        displayName: Exporter image
        path: imageSpec
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:hidden
      - description: LogLevel is the exporter's verbosity.
        displayName: Log level
        path: logLevel
      - description: NodeGroups are the sets of nodes that run the exporter.
        displayName: Node groups
        path: nodeGroups
      - description: |-
          PodExcludes are pods to leave out of the fingerprint and of the standard zone figures.
          Nearside's own prediction still counts what they hold.
        displayName: Excluded pods
        path: podExcludes
      statusDescriptors:
      - description: Conditions say whether the exporters work, and what to change
          if they do not.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: DaemonSets are the exporter DaemonSets that are ready, in the
          order of the node groups.
        displayName: Ready DaemonSets
        path: daemonsets
      - description: MachineConfigPools are the pools that the node groups select.
          OpenShift only.
        displayName: MachineConfigPools
        path: machineconfigpools
      - description: NodeGroups has an entry for each pool whose exporter is ready.
        displayName: Ready pools
        path: nodeGroups
      - description: RelatedObjects are what support tools should collect.
        displayName: Related objects
        path: relatedObjects
      - description: |-
          SelectedNodes matches the nodes of all node groups, whether or not their exporter runs.
          The scheduler leaves the others to the stock rules. While it is absent, every node counts as selected.
        displayName: Selected nodes
        path: selectedNodes
      version: v1alpha1
    - description: NUMAResourcesScheduler runs a scheduler that binds a pod only where
        the kubelet will admit it.
      displayName: NUMA Resources Scheduler
      kind: NUMAResourcesScheduler
      name: numaresourcesschedulers.nodetopology.openshift.io
      resources:
      - kind: Service
        name: numaresources-scheduler-metrics-service
        version: v1
      - kind: Deployment
        name: secondary-scheduler
        version: v1
      - kind: ConfigMap
        name: topo-aware-scheduler-config
        version: v1
      specDescriptors:
      - description: CacheResyncDebug makes an imageSpec scheduler dump its fingerprints.
          The default is DumpJSONFile.
        displayName: Cache debugging
        path: cacheResyncDebug
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: |-
          CacheResyncDetection says which pods of other schedulers make an imageSpec scheduler
          distrust a node's report. The default is Relaxed.
        displayName: Foreign pod detection
        path: cacheResyncDetection
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: |-
          CacheResyncPeriod is how often an imageSpec scheduler checks its reservations, in whole
          seconds; 0 turns them off. The default is 5s. Nearside's own scheduler has no timer.
        displayName: Cache resync period
        path: cacheResyncPeriod
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: |-
          SchedulerImage names a scheduler-plugins image to run instead of Nearside's own scheduler.
          Leave it empty for exact prediction.
        displayName: Scheduler image
        path: imageSpec
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: LogLevel is the scheduler's verbosity.
        displayName: Log level
        path: logLevel
      - description: |-
          MakeRoom says what happens when a pod or a gang has waited a while only because free
          capacity is split. By default nothing does. An imageSpec scheduler ignores it.
        displayName: Making room
        path: makeRoom
      - description: PreemptionMode, when Enabled, lets a pod evict pods of lower
          priority to free a zone.
        displayName: Preemption
        path: preemptionMode
      - description: |-
          Replicas is the number of scheduler pods, of which one leads. By default it follows the
          number of control-plane nodes.
        displayName: Replicas
        path: replicas
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:podCount
      - description: |-
          SchedulerInformer says whether an imageSpec scheduler keeps a second pod cache.
          The default is Shared from OpenShift 4.20, and Dedicated elsewhere.
        displayName: Pod informer
        path: schedulerInformer
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: SchedulerName is what pods put in spec.schedulerName. The default
          is topo-aware-scheduler.
        displayName: Scheduler name
        path: schedulerName
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: ScoringStrategy ranks the nodes on which a pod fits.
        displayName: Scoring strategy
        path: scoringStrategy
      statusDescriptors:
      - description: CacheResyncPeriod is spec.cacheResyncPeriod, defaulted and rounded.
        displayName: Cache resync period
        path: cacheResyncPeriod
      - description: Conditions say whether the scheduler works, and what to change
          if it does not.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: Deployment runs the scheduler.
        displayName: Deployment
        path: deployment
      - description: RelatedObjects are what support tools should collect.
        displayName: Related objects
        path: relatedObjects
      - description: SchedulerName is what pods must put in spec.schedulerName.
        displayName: Scheduler name
        path: schedulerName
      version: v1
    - description: NUMAResourcesScheduler runs a scheduler that binds a pod only where
        the kubelet will admit it.
      displayName: NUMA Resources Scheduler
      kind: NUMAResourcesScheduler
      name: numaresourcesschedulers.nodetopology.openshift.io
      resources:
      - kind: Service
        name: numaresources-scheduler-metrics-service
        version: v1
      - kind: Deployment
        name: secondary-scheduler
        version: v1
      - kind: ConfigMap
        name: topo-aware-scheduler-config
        version: v1
      specDescriptors:
      - description: CacheResyncDebug makes an imageSpec scheduler dump its fingerprints.
          The default is DumpJSONFile.
        displayName: Cache debugging
        path: cacheResyncDebug
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: |-
          CacheResyncDetection says which pods of other schedulers make an imageSpec scheduler
          distrust a node's report. The default is Relaxed.
        displayName: Foreign pod detection
        path: cacheResyncDetection
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: |-
          CacheResyncPeriod is how often an imageSpec scheduler checks its reservations, in whole
          seconds; 0 turns them off. The default is 5s. Nearside's own scheduler has no timer.
        displayName: Cache resync period
        path: cacheResyncPeriod
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: |-
          SchedulerImage names a scheduler-plugins image to run instead of Nearside's own scheduler.
          Leave it empty for exact prediction.
        displayName: Scheduler image
        path: imageSpec
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: LogLevel is the scheduler's verbosity.
        displayName: Log level
        path: logLevel
      - description: |-
          MakeRoom says what happens when a pod or a gang has waited a while only because free
          capacity is split. By default nothing does. An imageSpec scheduler ignores it.
        displayName: Making room
        path: makeRoom
      - description: PreemptionMode, when Enabled, lets a pod evict pods of lower
          priority to free a zone.
        displayName: Preemption
        path: preemptionMode
      - description: |-
          Replicas is the number of scheduler pods, of which one leads. By default it follows the
          number of control-plane nodes.
        displayName: Replicas
        path: replicas
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:podCount
      - description: |-
          SchedulerInformer says whether an imageSpec scheduler keeps a second pod cache.
          The default is Shared from OpenShift 4.20, and Dedicated elsewhere.
        displayName: Pod informer
        path: schedulerInformer
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: SchedulerName is what pods put in spec.schedulerName. The default
          is topo-aware-scheduler.
        displayName: Scheduler name
        path: schedulerName
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: ScoringStrategy ranks the nodes on which a pod fits.
        displayName: Scoring strategy
        path: scoringStrategy
      statusDescriptors:
      - description: CacheResyncPeriod is spec.cacheResyncPeriod, defaulted and rounded.
        displayName: Cache resync period
        path: cacheResyncPeriod
      - description: Conditions say whether the scheduler works, and what to change
          if it does not.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: Deployment runs the scheduler.
        displayName: Deployment
        path: deployment
      - description: RelatedObjects are what support tools should collect.
        displayName: Related objects
        path: relatedObjects
      - description: SchedulerName is what pods must put in spec.schedulerName.
        displayName: Scheduler name
        path: schedulerName
      version: v1alpha1
    - description: |-
        Spp is a DPDK switch on one node: a controller, a primary, the secondaries that move packets,
        and the applications attached to them.
      displayName: Soft Patch Panel
      kind: Spp
      name: spps.spp.spp
      resources:
      - kind: NetworkPolicy
        name: spp
        version: v1
      - kind: Pod
        name: spp
        version: v1
      - kind: Service
        name: spp
        version: v1
      specDescriptors:
      - description: Apps are DPDK programs that start, in order, once the switch
          forwards.
        displayName: Applications
        path: apps
      - description: Ctl is spp-ctl, through which the other processes are driven.
        displayName: Controller
        path: ctl
      - description: ImagePullSecrets are given to each new pod.
        displayName: Image pull secrets
        path: imagePullSecrets
      - description: Mirrors copy packets to a second port.
        displayName: Mirroring processes
        path: mirrors
      - description: Nfvs patch ports to one another.
        displayName: Patching processes
        path: nfvs
      - description: NodeSelector has the labels that the node must have. Without
          any, control-plane nodes are passed over.
        displayName: Node selector
        path: nodeSelector
      - description: Pcaps write packets to files.
        displayName: Capturing processes
        path: pcaps
      - description: Pinning is Host, the default, or Exclusive. Changing it restarts
          the switch.
        displayName: Pinning
        path: pinning
      - description: Primary is spp_primary, which owns the huge pages, the NICs and
          the rings.
        displayName: Primary
        path: primary
      - description: PriorityClassName is given to each new pod.
        displayName: Priority class
        path: priorityClassName
      - description: Tolerations are given to each new pod, and count in the choice
          of the node.
        displayName: Tolerations
        path: tolerations
      - description: Vfs forward, merge and classify.
        displayName: Classifying processes
        path: vfs
      statusDescriptors:
      - description: Conditions are Available, Upgradeable, Progressing, Degraded,
          Placed and Aligned.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: Node is the hostname label of the chosen node.
        displayName: Node
        path: node
      - description: ServiceVIP is the address at which the processes reach spp-ctl.
        displayName: Service address
        path: service-vip
      - description: Status is the last step that is complete, such as "Primary is
          ready".
        displayName: Last step
        path: status
      - description: Zones lists the NUMA zones of the switch's CPUs and huge pages,
          such as "0" or "0-1".
        displayName: NUMA zones
        path: zones
      version: v1
  description: |
    On a machine with several NUMA zones, the kubelet fails a pod with `TopologyAffinityError` when it cannot
    align the pod's CPUs, memory and devices. The default scheduler sees only node totals, so it keeps binding such pods.
    Nearside reports each node's zones, predicts the kubelet's verdict, and makes the pod wait, with a reason, until there is room.

    ## Before you start

    The kubelets need a Topology Manager policy such as `single-numa-node`, with the static CPU and memory managers.
    Nearside does not configure them. The install namespace must allow privileged pods, because the exporter
    mounts the kubelet's socket from the host.

    ## Getting started

    1. Create a **NUMAResourcesOperator** named `numaresourcesoperator`. Its node groups say where the exporter runs.
    2. Create a **NUMAResourcesScheduler** named `numaresourcesscheduler`.
    3. Set `schedulerName: topo-aware-scheduler` in your pods.

    ## Modules

    The other kinds belong to modules that are off until you run `kubectl numa enable NAME`: `disks` grows volumes before they fill,
    `nodes` labels nodes from their cloud, `inmemory` is a Cluster API provider for rehearsals, `spp` runs a DPDK patch panel,
    `kueue` lets a queued job start only if it fits by zones, `tokens` steers pinned CPUs to the zones of free DRA devices,
    and `autoscaling` has the Cluster Autoscaler or Karpenter add and keep the nodes that zones call for.

    ## Coming from the NUMA Resources Operator

    Nearside serves the API of the NUMA Resources Operator, so the two cannot be installed together.
    The [manual](https://github.com/nearside-operator/nearside/tree/main/docs) has the steps to switch.
  displayName: Nearside
  icon:
  - base64data: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciIHZpZXdCb3g9IjAgMCA2NCA2NCI+PHJlY3Qgd2lkdGg9IjY0IiBoZWlnaHQ9IjY0IiByeD0iMTIiIGZpbGw9IiMxMjMyNGEiLz48cmVjdCB4PSI4IiB5PSIxNCIgd2lkdGg9IjIyIiBoZWlnaHQ9IjM2IiByeD0iNCIgZmlsbD0iIzJlYzRhNiIvPjxyZWN0IHg9IjM1IiB5PSIxNSIgd2lkdGg9IjIwIiBoZWlnaHQ9IjM0IiByeD0iMyIgZmlsbD0ibm9uZSIgc3Ryb2tlPSIjN2Y5YmIwIiBzdHJva2Utd2lkdGg9IjIiLz48cGF0aCBkPSJNMTkgMjFsNyA0djhsLTcgNC03LTR2LTh6IiBmaWxsPSIjZmZmIi8+PHBhdGggZD0iTTEyIDQzaDE0IiBzdHJva2U9IiNmZmYiIHN0cm9rZS13aWR0aD0iMyIgc3Ryb2tlLWxpbmVjYXA9InJvdW5kIi8+PC9zdmc+
    mediatype: image/svg+xml
  install:
    spec:
      deployments: null
    strategy: ""
  installModes:
  - supported: true
    type: OwnNamespace
  - supported: true
    type: SingleNamespace
  - supported: false
    type: MultiNamespace
  - supported: true
    type: AllNamespaces
  keywords:
  - numa
  - topology
  - scheduler
  - topology-manager
  - telco
  - hpc
  - gpu
  links:
  - name: Source
    url: https://github.com/nearside-operator/nearside
  - name: Manual
    url: https://github.com/nearside-operator/nearside/tree/main/docs
  maturity: alpha
  minKubeVersion: 1.31.0
  provider:
    name: The Nearside project
    url: https://github.com/nearside-operator/nearside
  version: 0.0.0
