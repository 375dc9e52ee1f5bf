# Generated from config/ by `make chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: numaresourcesschedulers.nodetopology.openshift.io
spec:
  group: nodetopology.openshift.io
  names:
    kind: NUMAResourcesScheduler
    listKind: NUMAResourcesSchedulerList
    plural: numaresourcesschedulers
    shortNames:
    - numaressched
    singular: numaresourcesscheduler
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.schedulerName
      name: Scheduler
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.status=="True")].reason
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="PredictionExact")].status
      name: Exact
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.status=="True")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: NUMAResourcesScheduler runs a scheduler that binds a pod only
          where the kubelet will admit it.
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
            description: NUMAResourcesSchedulerSpec configures the scheduler.
            properties:
              cacheResyncDebug:
                description: CacheResyncDebug makes an imageSpec scheduler dump its
                  fingerprints. The default is DumpJSONFile.
                enum:
                - Disabled
                - DumpJSONFile
                type: string
              cacheResyncDetection:
                description: |-
                  CacheResyncDetection says which pods of other schedulers make an imageSpec scheduler
                  distrust a node's report. The default is Relaxed.
                enum:
                - Relaxed
                - Aggressive
                type: string
              cacheResyncPeriod:
                description: |-
                  CacheResyncPeriod is how often an imageSpec scheduler checks its reservations, in whole
                  seconds; 0 turns them off. The default is 5s. Nearside's own scheduler has no timer.
                type: string
                x-kubernetes-validations:
                - message: 'cacheResyncPeriod is rounded to seconds: use a duration
                    of 1s or more, or 0 to turn the cache off'
                  rule: duration(self) == duration('0s') || duration(self) >= duration('500ms')
              imageSpec:
                description: |-
                  SchedulerImage names a scheduler-plugins image to run instead of Nearside's own scheduler.
                  Leave it empty for exact prediction.
                type: string
              logLevel:
                default: Normal
                description: LogLevel is the scheduler's verbosity.
                enum:
                - ""
                - Normal
                - Debug
                - Trace
                - TraceAll
                type: string
              makeRoom:
                description: |-
                  MakeRoom says what happens when a pod or a gang has waited a while only because free
                  capacity is split. By default nothing does. An imageSpec scheduler ignores it.
                properties:
                  after:
                    description: After is how long a pod waits before anything is
                      done for it. The default is 1m.
                    type: string
                    x-kubernetes-validations:
                    - message: use a duration from 0s to 24h, such as 1m
                      rule: duration(self) >= duration('0s') && duration(self) <=
                        duration('24h')
                  deadline:
                    description: Deadline is the longest that nodes are held for one
                      pod or gang. The default is 10m.
                    type: string
                    x-kubernetes-validations:
                    - message: use a duration from 1s to 24h, such as 10m
                      rule: duration(self) >= duration('1s') && duration(self) <=
                        duration('24h')
                  maxMovesPerHour:
                    description: MaxMovesPerHour is the most pods that are moved in
                      any hour. The default is 10.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                  maxMovesPerOwner:
                    description: MaxMovesPerOwner is the most pods of one controller
                      that are moved in any hour. The default is 2.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                  maxMovesPerPlan:
                    description: MaxMovesPerPlan is the most pods that are moved for
                      one pod or gang at a time. The default is 4.
                    format: int32
                    maximum: 6
                    minimum: 1
                    type: integer
                  minPodAge:
                    description: MinPodAge is how long a pod must have run before
                      it is moved. The default is 10m.
                    type: string
                    x-kubernetes-validations:
                    - message: use a duration of 0s or more, such as 10m
                      rule: duration(self) >= duration('0s')
                  mode:
                    description: |-
                      Mode is Hold, to keep new pods off the node that is closest to a free zone; Suggest, to put a plan of
                      moves in an event; Move, to move pods of namespaces labelled nearside.dev/move=enabled; or Disabled.
                    enum:
                    - Disabled
                    - Hold
                    - Suggest
                    - Move
                    type: string
                required:
                - mode
                type: object
              preemptionMode:
                description: PreemptionMode, when Enabled, lets a pod evict pods of
                  lower priority to free a zone.
                enum:
                - Disabled
                - Enabled
                type: string
              replicas:
                description: |-
                  Replicas is the number of scheduler pods, of which one leads. By default it follows the
                  number of control-plane nodes.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: replicas cannot be negative; leave it out for an automatic
                    count
                  rule: self >= 0
                - message: only one replica works at a time, and each keeps a copy
                    of the cluster; use at most 32, or leave it out for an automatic
                    count
                  optionalOldSelf: true
                  rule: (oldSelf.hasValue() && oldSelf.value() == self) || self <=
                    32
              schedulerInformer:
                description: |-
                  SchedulerInformer says whether an imageSpec scheduler keeps a second pod cache.
                  The default is Shared from OpenShift 4.20, and Dedicated elsewhere.
                enum:
                - Shared
                - Dedicated
                type: string
              schedulerName:
                description: SchedulerName is what pods put in spec.schedulerName.
                  The default is topo-aware-scheduler.
                type: string
                x-kubernetes-validations:
                - message: two schedulers cannot share the name default-scheduler;
                    label namespaces nearside.dev/schedule=enabled to route their
                    pods
                  rule: self != 'default-scheduler'
                - message: schedulerName takes at most 253 characters
                  rule: size(self) <= 253
                - message: the API server would refuse this scheduler's events; use
                    up to 63 letters, digits, '-', '_' and '.', as in numa-scheduler
                    or example.com/numa
                  optionalOldSelf: true
                  rule: (oldSelf.hasValue() && oldSelf.value() == self) || (size(self)
                    <= 63 && self.matches(r'^(([a-z0-9]+([.]|-+))*[a-z0-9]+/)?[^\W_]([-.\w]*[^\W_])?$|^$'))
              scoringStrategy:
                description: ScoringStrategy ranks the nodes on which a pod fits.
                properties:
                  resources:
                    description: Resources are what is scored. The default is cpu
                      and memory, weighted alike.
                    items:
                      description: ResourceWeight is the part of one resource in a
                        score.
                      properties:
                        name:
                          description: Name of the resource.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: name a resource, such as cpu or nvidia.com/gpu
                            rule: self != ''
                        weight:
                          description: Weight of the resource; 0 means 1.
                          format: int64
                          type: integer
                          x-kubernetes-validations:
                          - message: weight cannot be negative
                            rule: self >= 0
                      required:
                      - name
                      type: object
                    maxItems: 100
                    type: array
                    x-kubernetes-validations:
                    - message: a resource is listed twice; keep one entry
                      rule: self.all(a, self.exists_one(b, b.name == a.name))
                    - message: no pod can request such a resource; use cpu, memory,
                        hugepages-SIZE or a name with a domain, such as nvidia.com/gpu
                      optionalOldSelf: true
                      rule: (oldSelf.hasValue() && oldSelf.value() == self) || self.all(r,
                        r.name.matches(r'^(cpu|memory|ephemeral-storage|hugepages-[0-9]\w*|[a-z0-9][-.a-z0-9]*/[^\W_]([-.\w]{0,61}[^\W_])?)$'))
                  type:
                    description: Type is the way to rank. The default is LeastAllocated.
                    enum:
                    - MostAllocated
                    - BalancedAllocation
                    - LeastAllocated
                    - LeastNUMANodes
                    - LeastStranded
                    type: string
                type: object
            type: object
          status:
            description: NUMAResourcesSchedulerStatus is the state of the scheduler.
            properties:
              cacheResyncPeriod:
                description: CacheResyncPeriod is spec.cacheResyncPeriod, defaulted
                  and rounded.
                type: string
              conditions:
                description: Conditions say whether the scheduler works, and what
                  to change if it does not.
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
              deployment:
                description: Deployment runs the scheduler.
                properties:
                  name:
                    description: Name of the object.
                    type: string
                  namespace:
                    description: Namespace of the object.
                    type: string
                type: object
              relatedObjects:
                description: RelatedObjects are what support tools should collect.
                items:
                  description: RelatedObject points support tools at something worth
                    collecting.
                  properties:
                    group:
                      description: Group is the API group; empty for the core group.
                      type: string
                    name:
                      description: Name is empty to mean every object of the kind.
                      type: string
                    namespace:
                      description: Namespace is empty for a cluster-scoped kind.
                      type: string
                    resource:
                      description: Resource is the plural name of the kind.
                      type: string
                  required:
                  - group
                  - name
                  - resource
                  type: object
                type: array
              schedulerName:
                description: SchedulerName is what pods must put in spec.schedulerName.
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: a cluster has one NUMAResourcesScheduler; name it 'numaresourcesscheduler'
          optionalOldSelf: true
          rule: oldSelf.hasValue() || self.metadata.name == 'numaresourcesscheduler'
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.schedulerName
      name: Scheduler
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.status=="True")].reason
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="PredictionExact")].status
      name: Exact
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.status=="True")].message
      name: Message
      priority: 1
      type: string
    deprecated: true
    deprecationWarning: nodetopology.openshift.io/v1alpha1 is deprecated; change apiVersion
      to v1, which has the same fields
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NUMAResourcesScheduler runs a scheduler that binds a pod only
          where the kubelet will admit it.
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
            description: NUMAResourcesSchedulerSpec configures the scheduler.
            properties:
              cacheResyncDebug:
                description: CacheResyncDebug makes an imageSpec scheduler dump its
                  fingerprints. The default is DumpJSONFile.
                enum:
                - Disabled
                - DumpJSONFile
                type: string
              cacheResyncDetection:
                description: |-
                  CacheResyncDetection says which pods of other schedulers make an imageSpec scheduler
                  distrust a node's report. The default is Relaxed.
                enum:
                - Relaxed
                - Aggressive
                type: string
              cacheResyncPeriod:
                description: |-
                  CacheResyncPeriod is how often an imageSpec scheduler checks its reservations, in whole
                  seconds; 0 turns them off. The default is 5s. Nearside's own scheduler has no timer.
                type: string
                x-kubernetes-validations:
                - message: 'cacheResyncPeriod is rounded to seconds: use a duration
                    of 1s or more, or 0 to turn the cache off'
                  rule: duration(self) == duration('0s') || duration(self) >= duration('500ms')
              imageSpec:
                description: |-
                  SchedulerImage names a scheduler-plugins image to run instead of Nearside's own scheduler.
                  Leave it empty for exact prediction.
                type: string
              logLevel:
                default: Normal
                description: LogLevel is the scheduler's verbosity.
                enum:
                - ""
                - Normal
                - Debug
                - Trace
                - TraceAll
                type: string
              makeRoom:
                description: |-
                  MakeRoom says what happens when a pod or a gang has waited a while only because free
                  capacity is split. By default nothing does. An imageSpec scheduler ignores it.
                properties:
                  after:
                    description: After is how long a pod waits before anything is
                      done for it. The default is 1m.
                    type: string
                    x-kubernetes-validations:
                    - message: use a duration from 0s to 24h, such as 1m
                      rule: duration(self) >= duration('0s') && duration(self) <=
                        duration('24h')
                  deadline:
                    description: Deadline is the longest that nodes are held for one
                      pod or gang. The default is 10m.
                    type: string
                    x-kubernetes-validations:
                    - message: use a duration from 1s to 24h, such as 10m
                      rule: duration(self) >= duration('1s') && duration(self) <=
                        duration('24h')
                  maxMovesPerHour:
                    description: MaxMovesPerHour is the most pods that are moved in
                      any hour. The default is 10.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                  maxMovesPerOwner:
                    description: MaxMovesPerOwner is the most pods of one controller
                      that are moved in any hour. The default is 2.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                  maxMovesPerPlan:
                    description: MaxMovesPerPlan is the most pods that are moved for
                      one pod or gang at a time. The default is 4.
                    format: int32
                    maximum: 6
                    minimum: 1
                    type: integer
                  minPodAge:
                    description: MinPodAge is how long a pod must have run before
                      it is moved. The default is 10m.
                    type: string
                    x-kubernetes-validations:
                    - message: use a duration of 0s or more, such as 10m
                      rule: duration(self) >= duration('0s')
                  mode:
                    description: |-
                      Mode is Hold, to keep new pods off the node that is closest to a free zone; Suggest, to put a plan of
                      moves in an event; Move, to move pods of namespaces labelled nearside.dev/move=enabled; or Disabled.
                    enum:
                    - Disabled
                    - Hold
                    - Suggest
                    - Move
                    type: string
                required:
                - mode
                type: object
              preemptionMode:
                description: PreemptionMode, when Enabled, lets a pod evict pods of
                  lower priority to free a zone.
                enum:
                - Disabled
                - Enabled
                type: string
              replicas:
                description: |-
                  Replicas is the number of scheduler pods, of which one leads. By default it follows the
                  number of control-plane nodes.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: replicas cannot be negative; leave it out for an automatic
                    count
                  rule: self >= 0
                - message: only one replica works at a time, and each keeps a copy
                    of the cluster; use at most 32, or leave it out for an automatic
                    count
                  optionalOldSelf: true
                  rule: (oldSelf.hasValue() && oldSelf.value() == self) || self <=
                    32
              schedulerInformer:
                description: |-
                  SchedulerInformer says whether an imageSpec scheduler keeps a second pod cache.
                  The default is Shared from OpenShift 4.20, and Dedicated elsewhere.
                enum:
                - Shared
                - Dedicated
                type: string
              schedulerName:
                description: SchedulerName is what pods put in spec.schedulerName.
                  The default is topo-aware-scheduler.
                type: string
                x-kubernetes-validations:
                - message: two schedulers cannot share the name default-scheduler;
                    label namespaces nearside.dev/schedule=enabled to route their
                    pods
                  rule: self != 'default-scheduler'
                - message: schedulerName takes at most 253 characters
                  rule: size(self) <= 253
                - message: the API server would refuse this scheduler's events; use
                    up to 63 letters, digits, '-', '_' and '.', as in numa-scheduler
                    or example.com/numa
                  optionalOldSelf: true
                  rule: (oldSelf.hasValue() && oldSelf.value() == self) || (size(self)
                    <= 63 && self.matches(r'^(([a-z0-9]+([.]|-+))*[a-z0-9]+/)?[^\W_]([-.\w]*[^\W_])?$|^$'))
              scoringStrategy:
                description: ScoringStrategy ranks the nodes on which a pod fits.
                properties:
                  resources:
                    description: Resources are what is scored. The default is cpu
                      and memory, weighted alike.
                    items:
                      description: ResourceWeight is the part of one resource in a
                        score.
                      properties:
                        name:
                          description: Name of the resource.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: name a resource, such as cpu or nvidia.com/gpu
                            rule: self != ''
                        weight:
                          description: Weight of the resource; 0 means 1.
                          format: int64
                          type: integer
                          x-kubernetes-validations:
                          - message: weight cannot be negative
                            rule: self >= 0
                      required:
                      - name
                      type: object
                    maxItems: 100
                    type: array
                    x-kubernetes-validations:
                    - message: a resource is listed twice; keep one entry
                      rule: self.all(a, self.exists_one(b, b.name == a.name))
                    - message: no pod can request such a resource; use cpu, memory,
                        hugepages-SIZE or a name with a domain, such as nvidia.com/gpu
                      optionalOldSelf: true
                      rule: (oldSelf.hasValue() && oldSelf.value() == self) || self.all(r,
                        r.name.matches(r'^(cpu|memory|ephemeral-storage|hugepages-[0-9]\w*|[a-z0-9][-.a-z0-9]*/[^\W_]([-.\w]{0,61}[^\W_])?)$'))
                  type:
                    description: Type is the way to rank. The default is LeastAllocated.
                    enum:
                    - MostAllocated
                    - BalancedAllocation
                    - LeastAllocated
                    - LeastNUMANodes
                    - LeastStranded
                    type: string
                type: object
            type: object
          status:
            description: NUMAResourcesSchedulerStatus is the state of the scheduler.
            properties:
              cacheResyncPeriod:
                description: CacheResyncPeriod is spec.cacheResyncPeriod, defaulted
                  and rounded.
                type: string
              conditions:
                description: Conditions say whether the scheduler works, and what
                  to change if it does not.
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
              deployment:
                description: Deployment runs the scheduler.
                properties:
                  name:
                    description: Name of the object.
                    type: string
                  namespace:
                    description: Namespace of the object.
                    type: string
                type: object
              relatedObjects:
                description: RelatedObjects are what support tools should collect.
                items:
                  description: RelatedObject points support tools at something worth
                    collecting.
                  properties:
                    group:
                      description: Group is the API group; empty for the core group.
                      type: string
                    name:
                      description: Name is empty to mean every object of the kind.
                      type: string
                    namespace:
                      description: Namespace is empty for a cluster-scoped kind.
                      type: string
                    resource:
                      description: Resource is the plural name of the kind.
                      type: string
                  required:
                  - group
                  - name
                  - resource
                  type: object
                type: array
              schedulerName:
                description: SchedulerName is what pods must put in spec.schedulerName.
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: a cluster has one NUMAResourcesScheduler; name it 'numaresourcesscheduler'
          optionalOldSelf: true
          rule: oldSelf.hasValue() || self.metadata.name == 'numaresourcesscheduler'
    served: true
    storage: false
    subresources:
      status: {}
