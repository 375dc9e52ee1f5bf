# Generated from config/ by `make chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: diskconfigs.discoblocks.ondat.io
spec:
  group: discoblocks.ondat.io
  names:
    kind: DiskConfig
    listKind: DiskConfigList
    plural: diskconfigs
    singular: diskconfig
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.storageClassName
      name: Class
      type: string
    - jsonPath: .status.diskCount
      name: Disks
      type: integer
    - jsonPath: .status.highestUsedPercent
      name: Used%
      type: integer
    - jsonPath: .status.shortestTimeUntilFull
      name: Full in
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="CanGrow")].status
      name: Can grow
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          DiskConfig gives the pods that it selects a volume, grows that volume before it fills,
          and adds another when it can grow no more. With claimSelector it only grows claims that exist.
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
            description: DiskConfigSpec says which pods get which disks.
            properties:
              accessModes:
                default:
                - ReadWriteOnce
                description: AccessModes are copied to each claim.
                items:
                  type: string
                type: array
                x-kubernetes-validations:
                - message: list some of ReadWriteOnce, ReadWriteMany and ReadOnlyMany,
                    or ReadWriteOncePod alone
                  rule: size(self) in [1, 2, 3] && (self == ['ReadWriteOncePod'] ||
                    sets.contains(['ReadWriteOnce', 'ReadWriteMany', 'ReadOnlyMany'],
                    self))
              availabilityMode:
                default: ReadWriteOnce
                description: |-
                  AvailabilityMode says which pods share disks: none (ReadWriteOnce), all (ReadWriteSame), those of
                  one DaemonSet on one node (ReadWriteDaemon), or those of one StatefulSet ordinal (ReadWriteOrdinal).
                  It cannot be changed.
                enum:
                - ReadWriteOnce
                - ReadWriteSame
                - ReadWriteDaemon
                - ReadWriteOrdinal
                type: string
                x-kubernetes-validations:
                - message: availabilityMode cannot be changed, since pods would get
                    other disks than they have, and leaving it out means ReadWriteOnce;
                    keep the stored mode, or make another DiskConfig
                  rule: self == oldSelf
              capacity:
                anyOf:
                - type: integer
                - type: string
                default: 1Gi
                description: Capacity is the size of each new disk. Raising it leaves
                  existing disks alone.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: capacity must be from 1Mi to 1Ei; give it a unit, as in
                    10Gi
                  rule: '!quantity(string(self)).isLessThan(quantity(''1Mi'')) &&
                    !quantity(string(self)).isGreaterThan(quantity(''1Ei''))'
                - message: capacity cannot be lowered
                  rule: '!quantity(string(self)).isLessThan(quantity(string(oldSelf)))'
              claimSelector:
                description: |-
                  ClaimSelector, in place of podSelector, picks claims that exist, such as a StatefulSet's, and has
                  them grown by the policy. Their pods are left as they are. {} selects every claim of the namespace.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              mountPointPattern:
                default: /media/discoblocks/<name>-%d
                description: |-
                  MountPointPattern is where the disks are mounted. %d stands for a disk's index, and <name> for
                  the name of this object. Without %d, every disk but the first gets -1, -2 and so on appended.
                type: string
                x-kubernetes-validations:
                - message: the pattern must be an absolute path of letters, digits
                    and _@=,~- with, optionally, %d and <name>
                  rule: self.matches(r'^(/([\pL\pN_@=,~-]|%d|<name>)+)+/?$')
                - message: the pattern takes at most one %d and 190 characters
                  rule: size(self) <= 190 && !self.matches('%d.*%d')
                - message: mountPointPattern cannot be changed, since pods would not
                    find their data; make another DiskConfig
                  rule: self == oldSelf
              nodeSelector:
                description: NodeSelector becomes required node affinity of the selected
                  pods.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              podSelector:
                additionalProperties:
                  type: string
                description: |-
                  PodSelector lists the labels that a pod must have. {} selects every pod of the namespace.
                  It cannot be changed while there are disks.
                type: object
              policy:
                default: {}
                description: Policy says when and how far the disks grow.
                properties:
                  coolDown:
                    default: 5m
                    description: CoolDown is how long a disk is left alone after a
                      change, and after its pod was created.
                    type: string
                    x-kubernetes-validations:
                    - message: coolDown must be from 10s to 8760h, in the units s,
                        m and h
                      rule: duration(self) >= duration('10s') && duration(self) <=
                        duration('8760h')
                  extendCapacity:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 1Gi
                    description: ExtendCapacity is the step. A disk that would fill
                      before it may grow again gets a multiple of it.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: extendCapacity must be from 1Mi to 1Ei; give it a unit,
                        as in 10Gi
                      rule: '!quantity(string(self)).isLessThan(quantity(''1Mi''))
                        && !quantity(string(self)).isGreaterThan(quantity(''1Ei''))'
                  extendPercentage:
                    description: ExtendPercentage makes the step this part of the
                      disk's size, rounded up to a multiple of extendCapacity.
                    format: int32
                    maximum: 1000
                    minimum: 0
                    type: integer
                  hotAdd:
                    default: false
                    description: |-
                      HotAdd mounts an added disk into running pods that were created while it was set. It covers the
                      disks' parent directory with a read-only volume, and needs the consent of the cluster's administrator.
                    type: boolean
                  keepSameSize:
                    description: KeepSameSize grows the disks of a workload's replicas
                      to the size of the largest.
                    type: boolean
                  maximumAbandonedClaims:
                    default: 20
                    description: MaximumAbandonedClaims is how many claims may be
                      left by pods that never started. Further pods wait for theirs.
                    format: int32
                    maximum: 10000
                    minimum: 1
                    type: integer
                  maximumCapacityOfDisk:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 1000Gi
                    description: MaximumCapacityOfDisk is the most that is requested
                      for one disk. 0 means no limit.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: maximumCapacityOfDisk must be from 0, for no limit,
                        to 1Ei
                      rule: sign(quantity(string(self))) >= 0 && !quantity(string(self)).isGreaterThan(quantity('1Ei'))
                  maximumNumberOfDisks:
                    default: 1
                    description: MaximumNumberOfDisks limits one family, its first
                      disk included.
                    format: int32
                    maximum: 150
                    minimum: 1
                    type: integer
                  maximumResizesPerDay:
                    description: |-
                      MaximumResizesPerDay is how often the provider lets one disk change in any 24 hours.
                      The default is 4 for Amazon EBS, and otherwise 0, which means no limit.
                    format: int32
                    maximum: 24
                    minimum: 0
                    type: integer
                  pause:
                    default: false
                    description: Pause stops measuring and growing. New pods still
                      get their disks.
                    type: boolean
                  recommendOnly:
                    default: false
                    description: RecommendOnly measures, and says in status and events
                      what would be done, but does not do it.
                    type: boolean
                  upscaleTriggerPercentage:
                    default: 80
                    description: UpscaleTriggerPercentage is how full, in bytes or
                      in inodes, a disk must be to grow.
                    format: int32
                    maximum: 100
                    minimum: 50
                    type: integer
                type: object
              storageClassName:
                description: StorageClassName is the class of every claim. It cannot
                  be changed.
                type: string
                x-kubernetes-validations:
                - message: no StorageClass can have this name; see kubectl get storageclasses
                  rule: self.matches('^[a-z0-9.-]*$') && size(self) <= 253
                - message: storageClassName cannot be changed, since a claim keeps
                    its class; make another DiskConfig
                  rule: self == oldSelf
            type: object
            x-kubernetes-validations:
            - fieldPath: .storageClassName
              message: name the StorageClass of the disks
              rule: has(self.claimSelector) || has(self.storageClassName) && size(self.storageClassName)
                > 0
            - fieldPath: .capacity
              message: capacity is above policy.maximumCapacityOfDisk; raise that,
                or set it to 0 for no limit
              rule: has(self.claimSelector) || sign(quantity(string(self.policy.maximumCapacityOfDisk)))
                == 0 || !quantity(string(self.capacity)).isGreaterThan(quantity(string(self.policy.maximumCapacityOfDisk)))
            - fieldPath: .mountPointPattern
              message: with policy.hotAdd the disks need a parent directory of their
                own, as in /data/disk-%d
              rule: '!self.policy.hotAdd || self.mountPointPattern.matches(''^/[^%]+/[^/]+$'')'
            - fieldPath: .podSelector
              message: give either podSelector, to give pods disks, or claimSelector,
                to grow claims that exist
              rule: has(self.podSelector) != has(self.claimSelector)
            - fieldPath: .claimSelector
              message: podSelector and claimSelector cannot replace each other, since
                pods would lose or gain disks; make another DiskConfig
              rule: has(self.claimSelector) == has(oldSelf.claimSelector)
            - fieldPath: .claimSelector
              message: claimSelector makes no claim and changes no pod; leave out
                storageClassName, nodeSelector, policy.hotAdd and policy.maximumNumberOfDisks
              rule: '!has(self.claimSelector) || !(has(self.storageClassName) || has(self.nodeSelector)
                || self.policy.hotAdd || self.policy.maximumNumberOfDisks > 1)'
          status:
            description: DiskConfigStatus is the state of the disks.
            properties:
              conditions:
                description: Conditions say whether pods get their disks and the disks
                  grow, and what to change if not.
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
                type: array
              diskCount:
                description: DiskCount counts all disks, listed or not.
                format: int32
                type: integer
              disks:
                description: 'Disks lists up to 100 disks: those in trouble first,
                  then the fullest.'
                items:
                  description: Disk is the state of one claim.
                  properties:
                    capacity:
                      anyOf:
                      - type: integer
                      - type: string
                      description: Capacity is what the provider has given.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    claim:
                      description: Claim is the name of the PersistentVolumeClaim.
                      type: string
                    index:
                      description: Index is the disk's place in its family.
                      format: int32
                      type: integer
                    inodesUsedPercent:
                      description: InodesUsedPercent is the part of the inodes in
                        use, if the filesystem counts them.
                      format: int32
                      type: integer
                    message:
                      description: Message explains the state.
                      type: string
                    node:
                      description: Node names the node that it is for, in mode ReadWriteDaemon.
                      type: string
                    pod:
                      description: Pod names the pod that it is for, in the modes
                        ReadWriteOnce and ReadWriteOrdinal.
                      type: string
                    recommendedCapacity:
                      anyOf:
                      - type: integer
                      - type: string
                      description: RecommendedCapacity is what would be requested
                        but for policy.recommendOnly.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    state:
                      description: State says in a word where the disk stands.
                      type: string
                    timeUntilFull:
                      description: TimeUntilFull is a rounded estimate, at the present
                        size and the recent rate. It is absent past 30 days.
                      type: string
                    usedPercent:
                      description: UsedPercent is the part of the bytes in use, as
                        df shows it.
                      format: int32
                      type: integer
                    workload:
                      description: Workload lists the workloads that the claim is
                        for, each as Kind/name.
                      type: string
                  required:
                  - claim
                  - index
                  - state
                  type: object
                type: array
              highestUsedPercent:
                description: HighestUsedPercent is that of the fullest disk, in bytes
                  or in inodes.
                format: int32
                type: integer
              served:
                description: |-
                  Served is true once the module has taken this DiskConfig on. From then on, a pod that it
                  selects is refused unless it has its disks, also while the module is off.
                type: boolean
              shortestTimeUntilFull:
                description: ShortestTimeUntilFull is that of the disk that would
                  fill first.
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: the name becomes a label's value, so it takes at most 63 characters
          optionalOldSelf: true
          rule: oldSelf.hasValue() || size(self.metadata.name) <= 63
        - message: give a spec with storageClassName and podSelector
          optionalOldSelf: true
          rule: has(self.spec) || (oldSelf.hasValue() && !has(oldSelf.value().spec))
        - fieldPath: .spec.podSelector
          message: podSelector cannot be changed while there are disks, since pods
            could start without them; delete the DiskConfig and create it again under
            its name, which keeps them
          rule: '!has(oldSelf.status) || !has(oldSelf.status.diskCount) || oldSelf.status.diskCount
            == 0 || !has(self.spec) || !has(self.spec.podSelector) || !has(oldSelf.spec.podSelector)
            || self.spec.podSelector == oldSelf.spec.podSelector'
    served: true
    storage: true
    subresources:
      status: {}
