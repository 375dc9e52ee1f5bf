# Generated from config/ by `make chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
  name: inmemorymachinetemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: InMemoryMachineTemplate
    listKind: InMemoryMachineTemplateList
    plural: inmemorymachinetemplates
    singular: inmemorymachinetemplate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: InMemoryMachineTemplate is what control planes and MachineDeployments
          make InMemoryMachines from.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: InMemoryMachineTemplateSpec holds the template.
            properties:
              template:
                description: Template is copied to each InMemoryMachine. Its spec
                  cannot be changed.
                properties:
                  metadata:
                    description: TemplateMetadata is given to each object that is
                      made from a template.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations are copied to each object.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels are copied to each object.
                        type: object
                    type: object
                  spec:
                    default: {}
                    description: InMemoryMachineSpec says what the machine is like,
                      and what is wrong with it.
                    properties:
                      behaviour:
                        description: Behaviour says how long each part takes to start.
                        properties:
                          apiServer:
                            description: PartBehaviour is the behaviour of one part
                              of a machine.
                            properties:
                              provisioning:
                                description: Provisioning delays the part's start.
                                  Without it there is no wait.
                                properties:
                                  startupDuration:
                                    description: StartupDuration is the least wait.
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: want a duration from 0s to 24h, such
                                        as 500ms or 1m30s
                                      rule: self == '0' || self.matches('^([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                        && duration(self) <= duration('24h')
                                  startupJitter:
                                    description: |-
                                      StartupJitter is the most that is added, as a fraction of the duration, such as "0.2".
                                      The draw depends only on the machine's namespace and name.
                                    maxLength: 20
                                    type: string
                                    x-kubernetes-validations:
                                    - message: want a decimal from 0 to 10 in quotes,
                                        such as "0.2"
                                      rule: self == '' || self.matches('^([0-9]+([.][0-9]*)?|[.][0-9]+)$')
                                        && double(self) <= 10.0
                                required:
                                - startupDuration
                                type: object
                            type: object
                          etcd:
                            description: PartBehaviour is the behaviour of one part
                              of a machine.
                            properties:
                              provisioning:
                                description: Provisioning delays the part's start.
                                  Without it there is no wait.
                                properties:
                                  startupDuration:
                                    description: StartupDuration is the least wait.
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: want a duration from 0s to 24h, such
                                        as 500ms or 1m30s
                                      rule: self == '0' || self.matches('^([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                        && duration(self) <= duration('24h')
                                  startupJitter:
                                    description: |-
                                      StartupJitter is the most that is added, as a fraction of the duration, such as "0.2".
                                      The draw depends only on the machine's namespace and name.
                                    maxLength: 20
                                    type: string
                                    x-kubernetes-validations:
                                    - message: want a decimal from 0 to 10 in quotes,
                                        such as "0.2"
                                      rule: self == '' || self.matches('^([0-9]+([.][0-9]*)?|[.][0-9]+)$')
                                        && double(self) <= 10.0
                                required:
                                - startupDuration
                                type: object
                            type: object
                          node:
                            description: PartBehaviour is the behaviour of one part
                              of a machine.
                            properties:
                              provisioning:
                                description: Provisioning delays the part's start.
                                  Without it there is no wait.
                                properties:
                                  startupDuration:
                                    description: StartupDuration is the least wait.
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: want a duration from 0s to 24h, such
                                        as 500ms or 1m30s
                                      rule: self == '0' || self.matches('^([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                        && duration(self) <= duration('24h')
                                  startupJitter:
                                    description: |-
                                      StartupJitter is the most that is added, as a fraction of the duration, such as "0.2".
                                      The draw depends only on the machine's namespace and name.
                                    maxLength: 20
                                    type: string
                                    x-kubernetes-validations:
                                    - message: want a decimal from 0 to 10 in quotes,
                                        such as "0.2"
                                      rule: self == '' || self.matches('^([0-9]+([.][0-9]*)?|[.][0-9]+)$')
                                        && double(self) <= 10.0
                                required:
                                - startupDuration
                                type: object
                            type: object
                          vm:
                            description: PartBehaviour is the behaviour of one part
                              of a machine.
                            properties:
                              provisioning:
                                description: Provisioning delays the part's start.
                                  Without it there is no wait.
                                properties:
                                  startupDuration:
                                    description: StartupDuration is the least wait.
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: want a duration from 0s to 24h, such
                                        as 500ms or 1m30s
                                      rule: self == '0' || self.matches('^([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                        && duration(self) <= duration('24h')
                                  startupJitter:
                                    description: |-
                                      StartupJitter is the most that is added, as a fraction of the duration, such as "0.2".
                                      The draw depends only on the machine's namespace and name.
                                    maxLength: 20
                                    type: string
                                    x-kubernetes-validations:
                                    - message: want a decimal from 0 to 10 in quotes,
                                        such as "0.2"
                                      rule: self == '' || self.matches('^([0-9]+([.][0-9]*)?|[.][0-9]+)$')
                                        && double(self) <= 10.0
                                required:
                                - startupDuration
                                type: object
                            type: object
                        type: object
                      faults:
                        description: Faults act as soon as they are set, and end when
                          they are removed.
                        properties:
                          apiServer:
                            description: APIServerFaults are those of a control-plane
                              machine's API server. A cluster's API servers take requests
                              in turn.
                            properties:
                              errorPercent:
                                description: ErrorPercent is the share of requests
                                  that get status 500, evenly spaced.
                                format: int32
                                maximum: 100
                                minimum: 0
                                type: integer
                              latency:
                                description: Latency delays each request.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: want a duration from 0s to 24h, such as
                                    500ms or 1m30s
                                  rule: self == '0' || self.matches('^([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                    && duration(self) <= duration('24h')
                            type: object
                          etcd:
                            description: EtcdFaults are those of a control-plane machine's
                              etcd member.
                            properties:
                              alarm:
                                description: Alarm is raised for the member.
                                enum:
                                - NOSPACE
                                - CORRUPT
                                type: string
                              down:
                                description: Down stops the member. It stays in the
                                  member list, and counts against the quorum.
                                type: boolean
                              latency:
                                description: Latency delays each call to the member.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: want a duration from 0s to 24h, such as
                                    500ms or 1m30s
                                  rule: self == '0' || self.matches('^([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                    && duration(self) <= duration('24h')
                            type: object
                          node:
                            description: Node makes the node's Ready condition False
                              (NotReady) or Unknown (Unreachable).
                            enum:
                            - NotReady
                            - Unreachable
                            type: string
                          provisioning:
                            description: Provisioning names a part that fails at the
                              end of its timer. A part that has started is not affected.
                            enum:
                            - VM
                            - Node
                            - Etcd
                            - APIServer
                            type: string
                        type: object
                      providerID:
                        description: ProviderID is set by the provider, to in-memory://
                          and the machine's name.
                        maxLength: 512
                        minLength: 1
                        type: string
                      shape:
                        description: |-
                          Shape is the hardware and the kubelet's settings. With one, the node has a NodeResourceTopology.
                          It cannot be changed.
                        properties:
                          coresPerL3:
                            description: CoresPerL3 defaults to one cache for each
                              socket.
                            x-kubernetes-preserve-unknown-fields: true
                          coresPerZone:
                            description: CoresPerZone counts physical cores. A 0 in
                              a list gives a zone without CPUs.
                            x-kubernetes-preserve-unknown-fields: true
                          devicesPerZone:
                            description: DevicesPerZone counts the devices of each
                              extended resource, such as example.com/gpu.
                            maxProperties: 32
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          hugepagesPerZone:
                            description: 'HugepagesPerZone gives the size of each
                              pool: hugepages-2Mi or hugepages-1Gi.'
                            maxProperties: 2
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          kubelet:
                            default: {}
                            description: Kubelet is the part of a KubeletConfiguration
                              that decides which pods fit. Names and defaults are
                              the kubelet's.
                            properties:
                              cpuManagerPolicy:
                                description: CPUManagerPolicy is static to give Guaranteed
                                  pods CPUs of their own. The default is none.
                                enum:
                                - none
                                - static
                                type: string
                              cpuManagerPolicyOptions:
                                additionalProperties:
                                  description: Option is the value of a policy option.
                                  maxLength: 5
                                  type: string
                                description: CPUManagerPolicyOptions tunes the static
                                  policy, with options such as full-pcpus-only.
                                maxProperties: 4
                                type: object
                                x-kubernetes-validations:
                                - message: want "true" or "false" for full-pcpus-only,
                                    distribute-cpus-across-numa, prefer-align-cpus-by-uncorecache
                                    or strict-cpu-reservation
                                  rule: self.all(k, k in ['full-pcpus-only', 'distribute-cpus-across-numa',
                                    'prefer-align-cpus-by-uncorecache', 'strict-cpu-reservation']
                                    && self[k] in ['true', 'false'])
                                - message: a kubelet takes only one of distribute-cpus-across-numa
                                    and prefer-align-cpus-by-uncorecache
                                  rule: '![''distribute-cpus-across-numa'', ''prefer-align-cpus-by-uncorecache''].all(k,
                                    k in self && self[k] == ''true'')'
                              kubeReserved:
                                description: Reservation is kept from pods.
                                properties:
                                  cpu:
                                    description: CPU is an amount such as "2" or 500m.
                                    maxLength: 8
                                    pattern: ^([0-9]{1,4}([.][0-9]{1,3})?|[0-9]{1,7}m)$
                                    type: string
                                  memory:
                                    description: Size is an amount of memory, such
                                      as 64Gi.
                                    maxLength: 10
                                    type: string
                                    x-kubernetes-validations:
                                    - message: want a number and a unit, such as 64Gi
                                      rule: self.matches('^[0-9]{1,6}([.][0-9]{1,3})?([KMGT]i|[kMGT])$')
                                type: object
                              maxPods:
                                description: MaxPods is the most pods that the node
                                  runs. The default is 110.
                                format: int32
                                maximum: 4096
                                minimum: 1
                                type: integer
                              memoryManagerPolicy:
                                description: MemoryManagerPolicy is Static to tie
                                  the memory of Guaranteed pods to zones. The default
                                  is None.
                                enum:
                                - None
                                - Static
                                type: string
                              reservedMemory:
                                description: ReservedMemory says in which zones the
                                  Static policy keeps the memory that pods may not
                                  have.
                                items:
                                  description: MemoryReservation is the memory that
                                    the memory manager keeps in one zone.
                                  properties:
                                    limits:
                                      description: MemoryLimits is an amount of plain
                                        memory.
                                      properties:
                                        memory:
                                          description: Size is an amount of memory,
                                            such as 64Gi.
                                          maxLength: 10
                                          type: string
                                          x-kubernetes-validations:
                                          - message: want a number and a unit, such
                                              as 64Gi
                                            rule: self.matches('^[0-9]{1,6}([.][0-9]{1,3})?([KMGT]i|[kMGT])$')
                                      required:
                                      - memory
                                      type: object
                                    numaNode:
                                      description: NUMANode is the number of the zone,
                                        from 0.
                                      format: int32
                                      minimum: 0
                                      type: integer
                                  required:
                                  - limits
                                  - numaNode
                                  type: object
                                maxItems: 16
                                type: array
                                x-kubernetes-list-map-keys:
                                - numaNode
                                x-kubernetes-list-type: map
                              reservedSystemCPUs:
                                description: ReservedSystemCPUs replaces the cpu of
                                  systemReserved and kubeReserved.
                                maxLength: 256
                                type: string
                                x-kubernetes-validations:
                                - message: want a CPU list, such as "0-1,16"
                                  rule: self.matches('^[0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*$')
                                    && self.findAll('[0-9]+-[0-9]+').all(r, int(r.split('-')[0])
                                    <= int(r.split('-')[1]))
                              systemReserved:
                                description: Reservation is kept from pods.
                                properties:
                                  cpu:
                                    description: CPU is an amount such as "2" or 500m.
                                    maxLength: 8
                                    pattern: ^([0-9]{1,4}([.][0-9]{1,3})?|[0-9]{1,7}m)$
                                    type: string
                                  memory:
                                    description: Size is an amount of memory, such
                                      as 64Gi.
                                    maxLength: 10
                                    type: string
                                    x-kubernetes-validations:
                                    - message: want a number and a unit, such as 64Gi
                                      rule: self.matches('^[0-9]{1,6}([.][0-9]{1,3})?([KMGT]i|[kMGT])$')
                                type: object
                              topologyManagerPolicy:
                                description: TopologyManagerPolicy says how strictly
                                  resources must share zones. The default is none.
                                enum:
                                - none
                                - best-effort
                                - restricted
                                - single-numa-node
                                type: string
                              topologyManagerPolicyOptions:
                                additionalProperties:
                                  description: Option is the value of a policy option.
                                  maxLength: 5
                                  type: string
                                description: TopologyManagerPolicyOptions takes prefer-closest-numa-nodes
                                  and max-allowable-numa-nodes.
                                maxProperties: 2
                                type: object
                                x-kubernetes-validations:
                                - message: want prefer-closest-numa-nodes, "true"
                                    or "false", or max-allowable-numa-nodes, "8" or
                                    more
                                  rule: 'self.all(k, k == ''prefer-closest-numa-nodes''
                                    ? self[k] in [''true'', ''false''] : k == ''max-allowable-numa-nodes''
                                    && self[k].matches(''^([89]|[1-9][0-9])$''))'
                              topologyManagerScope:
                                description: TopologyManagerScope says what is aligned
                                  as a whole. The default is container.
                                enum:
                                - container
                                - pod
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .reservedSystemCPUs
                              message: cpuManagerPolicy static needs some, such as
                                "0"
                              rule: self.?cpuManagerPolicy.orValue('none') != 'static'
                                || has(self.reservedSystemCPUs)
                            - fieldPath: .cpuManagerPolicyOptions
                              message: only cpuManagerPolicy static has options
                              rule: self.?cpuManagerPolicy.orValue('none') == 'static'
                                || !has(self.cpuManagerPolicyOptions) || size(self.cpuManagerPolicyOptions)
                                == 0
                            - fieldPath: .reservedMemory
                              message: with memoryManagerPolicy Static it must add
                                up to systemReserved, kubeReserved and 100Mi for eviction
                              rule: 'self.?memoryManagerPolicy.orValue(''None'') !=
                                ''Static'' || has(self.reservedMemory) && self.reservedMemory.map(r,
                                quantity(r.limits.memory).asApproximateFloat()).sum()
                                == (has(self.systemReserved) && has(self.systemReserved.memory)
                                ? quantity(self.systemReserved.memory).asApproximateFloat()
                                : 0.0) + (has(self.kubeReserved) && has(self.kubeReserved.memory)
                                ? quantity(self.kubeReserved.memory).asApproximateFloat()
                                : 0.0) + 104857600.0'
                          labels:
                            additionalProperties:
                              description: LabelValue is the value of a label or a
                                taint.
                              maxLength: 63
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                              type: string
                            description: Labels are given to the node when it registers.
                            maxProperties: 32
                            type: object
                            x-kubernetes-validations:
                            - message: want label keys, such as example.com/rack
                              rule: self.all(k, size(k) <= 253 && k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                          memoryPerZone:
                            description: MemoryPerZone includes the huge pages, and
                              is from 256Mi to 64Ti. A 0 in a list gives a zone without
                              memory.
                            x-kubernetes-preserve-unknown-fields: true
                          singleThreadCoresPerZone:
                            description: SingleThreadCoresPerZone counts the last
                              of a zone's cores, which have one thread whatever the
                              others have.
                            x-kubernetes-preserve-unknown-fields: true
                          sockets:
                            description: Sockets defaults to one for each zone that
                              has CPUs.
                            format: int32
                            minimum: 1
                            type: integer
                          taints:
                            description: Taints are given to the node when it registers.
                            items:
                              description: Taint keeps pods off a node.
                              properties:
                                effect:
                                  description: Effect is what happens to pods that
                                    do not tolerate the taint.
                                  enum:
                                  - NoSchedule
                                  - PreferNoSchedule
                                  - NoExecute
                                  type: string
                                key:
                                  description: Key is what a toleration must name.
                                  maxLength: 253
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                                value:
                                  description: LabelValue is the value of a label
                                    or a taint.
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                  type: string
                              required:
                              - effect
                              - key
                              type: object
                            maxItems: 32
                            type: array
                            x-kubernetes-list-map-keys:
                            - key
                            - effect
                            x-kubernetes-list-type: map
                          threadsPerCore:
                            default: 1
                            description: ThreadsPerCore is the number of CPUs that
                              each core gives, from 1 to 8.
                            x-kubernetes-preserve-unknown-fields: true
                          zones:
                            description: Zones is the number of NUMA zones.
                            format: int32
                            maximum: 16
                            minimum: 1
                            type: integer
                        required:
                        - coresPerZone
                        - memoryPerZone
                        - zones
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .zones
                          message: a kubelet aligns at most 8 zones; raise max-allowable-numa-nodes
                            in kubelet.topologyManagerPolicyOptions
                          rule: self.zones <= 8 || self.kubelet.?topologyManagerPolicy.orValue('none')
                            == 'none' || has(self.kubelet.topologyManagerPolicyOptions)
                            && 'max-allowable-numa-nodes' in self.kubelet.topologyManagerPolicyOptions
                            && int(self.kubelet.topologyManagerPolicyOptions['max-allowable-numa-nodes'])
                            >= self.zones
                    type: object
                type: object
                x-kubernetes-validations:
                - fieldPath: .spec.providerID
                  message: each machine gets its own; leave it out
                  rule: '!has(self.spec.providerID)'
            required:
            - template
            type: object
          status:
            description: InMemoryMachineTemplateStatus describes the template's nodes,
              so that an autoscaler can scale a group up from zero.
            properties:
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Capacity is that of each Node.
                type: object
              conditions:
                description: Conditions has Ready, which is False if no machine can
                  start with the template's shape.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nodeInfo:
                description: NodeInfo is the platform of a node.
                properties:
                  architecture:
                    description: Architecture is amd64, unless the shape has the label
                      kubernetes.io/arch.
                    type: string
                  operatingSystem:
                    description: OperatingSystem is linux, unless the shape has the
                      label kubernetes.io/os.
                    type: string
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
