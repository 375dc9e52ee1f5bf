# Generated from config/ by `make chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: numaresourcesoperators.nodetopology.openshift.io
spec:
  group: nodetopology.openshift.io
  names:
    kind: NUMAResourcesOperator
    listKind: NUMAResourcesOperatorList
    plural: numaresourcesoperators
    shortNames:
    - numaresop
    singular: numaresourcesoperator
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.status=="True")].reason
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="NodesCovered")].status
      name: Covered
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="KubeletAligned")].status
      name: Aligned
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
        description: NUMAResourcesOperator runs the topology exporter on groups of
          nodes.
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
            description: NUMAResourcesOperatorSpec says where and how the exporter
              runs.
            properties:
              imageSpec:
                description: |-
                  ExporterImage replaces the exporter's image. It is deprecated, and refused unless the
                  manager runs with EXPORTER_IMAGE_RESTRICTION=false.
                type: string
              logLevel:
                default: Normal
                description: LogLevel is the exporter's verbosity.
                enum:
                - ""
                - Normal
                - Debug
                - Trace
                - TraceAll
                type: string
              nodeGroups:
                description: NodeGroups are the sets of nodes that run the exporter.
                items:
                  description: NodeGroup is a set of nodes that run the exporter with
                    the same settings.
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      description: Annotations are switches for this group.
                      type: object
                      x-kubernetes-validations:
                      - message: a node group takes at most 8 annotations
                        rule: size(self) <= 8
                    config:
                      description: Config tunes the group's exporter.
                      properties:
                        infoRefreshMode:
                          description: |-
                            InfoRefreshMode set to Events slows the periodic scan to at least a minute. A change is always reported at once.
                            The default is Periodic.
                          enum:
                          - Periodic
                          - Events
                          - PeriodicAndEvents
                          type: string
                        infoRefreshPause:
                          description: InfoRefreshPause, when Enabled, keeps the exporter
                            running but withdraws the nodes' reports.
                          enum:
                          - Disabled
                          - Enabled
                          type: string
                        infoRefreshPeriod:
                          description: InfoRefreshPeriod is the time between two periodic
                            scans; 0 stops them. The default is 10s.
                          type: string
                          x-kubernetes-validations:
                          - message: infoRefreshPeriod must be a duration such as
                              10s, and not negative
                            rule: duration(self) >= duration('0s')
                        podsFingerprinting:
                          description: |-
                            PodsFingerprinting says which pods go into the report's fingerprint, which other schedulers read.
                            The default is EnabledExclusiveResources.
                          enum:
                          - Disabled
                          - Enabled
                          - EnabledExclusiveResources
                          type: string
                        tolerations:
                          description: Tolerations of the exporter's pods. There are
                            none by default.
                          items:
                            description: |-
                              The pod this Toleration is attached to tolerates any taint that matches
                              the triple <key,value,effect> using the matching operator <operator>.
                            properties:
                              effect:
                                description: |-
                                  Effect indicates the taint effect to match. Empty means match all taint effects.
                                  When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                                type: string
                              key:
                                description: |-
                                  Key is the taint key that the toleration applies to. Empty means match all taint keys.
                                  If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                                type: string
                              operator:
                                description: |-
                                  Operator represents a key's relationship to the value.
                                  Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                                  Exists is equivalent to wildcard for value, so that a pod can
                                  tolerate all taints of a particular category.
                                  Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                                type: string
                              tolerationSeconds:
                                description: |-
                                  TolerationSeconds represents the period of time the toleration (which must be
                                  of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                                  it is not set, which means tolerate the taint forever (do not evict). Zero and
                                  negative values will be treated as 0 (evict immediately) by the system.
                                format: int64
                                type: integer
                              value:
                                description: |-
                                  Value is the taint value the toleration matches to.
                                  If the operator is Exists, the value should be empty, otherwise just a regular string.
                                type: string
                            type: object
                          type: array
                      type: object
                    disablePodsFingerprinting:
                      description: DisablePodsFingerprinting is the old form of config.podsFingerprinting,
                        which outranks it.
                      type: boolean
                    kubelet:
                      description: Kubelet says how the exporter reaches the kubelet
                        of these nodes.
                      properties:
                        configDir:
                          description: |-
                            ConfigDir is the kubelet's --config-dir, whose drop-ins override configFile.
                            The default is none, and /etc/openshift/kubelet.conf.d on OpenShift.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - message: configDir must be an absolute path at least two
                              levels below /, made of letters, digits and _@+.- and
                              without '..'
                            rule: self.matches('^(/[.]?[A-Za-z0-9_@+-][A-Za-z0-9_@+.-]*){2,}/?$')
                        configFile:
                          description: |-
                            ConfigFile is the kubelet's --config. It counts only where the kubelet cannot be asked for its settings.
                            The default is config.yaml in rootDir, and /etc/kubernetes/kubelet.conf on OpenShift.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - message: configFile must be the absolute path of a file,
                              made of letters, digits and _@+.- and without '..'
                            rule: self.matches('^(/[.]?[A-Za-z0-9_@+-][A-Za-z0-9_@+.-]*)+$')
                        configIsComplete:
                          description: |-
                            ConfigIsComplete says that no flag of the kubelet, and no other drop-in, overrides the alignment
                            settings in configFile and configDir. Only then is a report from those files exact.
                          type: boolean
                        insecureSkipTLSVerify:
                          description: |-
                            InsecureSkipTLSVerify lets the exporter ask a kubelet whose serving certificate is neither
                            signed by the cluster's authority nor the self-signed one in its pki directory.
                          type: boolean
                        rootDir:
                          description: RootDir is the kubelet's --root-dir. The default
                            is /var/lib/kubelet.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - message: rootDir must be an absolute path below /, without
                              '..'
                            rule: self.matches('^(/[^/]+)+/?$') && !(self + '/').contains('/../')
                        seLinuxType:
                          description: |-
                            SELinuxType is the type of the container that calls the kubelet's socket. The default is spc_t,
                            the only one that works on every distribution. OpenShift ignores it, and uses a narrow type.
                          enum:
                          - spc_t
                          - container_device_plugin_t
                          - container_t
                          type: string
                        stateFiles:
                          description: |-
                            StateFiles, when Disabled, drops the containers that mount the kubelet's root directory. Prediction is then
                            cautious instead of exact, and a self-signed certificate cannot be pinned. The default is Enabled.
                          enum:
                          - Disabled
                          - Enabled
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: with stateFiles Disabled no file of the kubelet is
                          read; enable it, or remove configFile, configDir and configIsComplete
                        rule: '!has(self.stateFiles) || self.stateFiles != ''Disabled''
                          || !(has(self.configFile) || has(self.configDir) || self.?configIsComplete.orValue(false))'
                    machineConfigPoolSelector:
                      description: MachineConfigPoolSelector picks a MachineConfigPool
                        by its labels. OpenShift only.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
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
                    name:
                      description: |-
                        Name stands for a nodeSelector group in status and in the names of its objects.
                        By default it is derived from the selector.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    nodeSelector:
                      description: NodeSelector picks nodes by their labels, on any
                        platform. An empty selector picks every node.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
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
                    poolName:
                      description: PoolName names a MachineConfigPool on OpenShift,
                        or a NodePool on HyperShift.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: 'poolName must be the name of a pool: lower-case
                          letters, digits, ''-'' and ''.'', and not empty'
                        rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    untuned:
                      description: |-
                        Untuned says that these kubelets align nothing on purpose, so that the KubeletAligned
                        condition and `kubectl numa doctor` do not ask for more. It changes no verdict.
                      type: boolean
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of machineConfigPoolSelector, poolName
                      and nodeSelector
                    rule: '(has(self.machineConfigPoolSelector) ? 1 : 0) + (has(self.poolName)
                      ? 1 : 0) + (has(self.nodeSelector) ? 1 : 0) == 1'
                  - message: name is only for a group with nodeSelector; other groups
                      take their pool's name
                    rule: '!has(self.name) || has(self.nodeSelector)'
                  - message: the custom SELinux policy is installed through a MachineConfigPool;
                      use poolName instead of nodeSelector
                    rule: '!has(self.nodeSelector) || !has(self.annotations) || !(''config.node.openshift-kni.io/selinux-policy''
                      in self.annotations) || self.annotations[''config.node.openshift-kni.io/selinux-policy'']
                      != ''custom'''
                maxItems: 200
                type: array
                x-kubernetes-validations:
                - message: two node groups have the same poolName; merge them
                  optionalOldSelf: true
                  rule: (oldSelf.hasValue() && oldSelf.value() == self) || self.all(a,
                    !has(a.poolName) || self.exists_one(b, has(b.poolName) && b.poolName
                    == a.poolName))
                - message: two node groups have the same name; rename one
                  optionalOldSelf: true
                  rule: (oldSelf.hasValue() && oldSelf.value() == self) || self.all(a,
                    !has(a.name) || self.exists_one(b, has(b.name) && b.name == a.name))
                - message: two node groups have the same machineConfigPoolSelector;
                    merge them
                  optionalOldSelf: true
                  rule: (oldSelf.hasValue() && oldSelf.value() == self) || self.all(a,
                    !has(a.machineConfigPoolSelector) || self.exists_one(b, has(b.machineConfigPoolSelector)
                    && b.machineConfigPoolSelector == a.machineConfigPoolSelector))
                - message: two node groups have the same nodeSelector; merge them
                  optionalOldSelf: true
                  rule: (oldSelf.hasValue() && oldSelf.value() == self) || self.all(a,
                    !has(a.nodeSelector) || self.exists_one(b, has(b.nodeSelector)
                    && b.nodeSelector == a.nodeSelector))
                - message: a toleration cannot work; give it operator Equal with a
                    key and a value of up to 63 characters, or Exists without a value;
                    effect NoSchedule, PreferNoSchedule, NoExecute or none; and tolerationSeconds
                    only with NoExecute
                  optionalOldSelf: true
                  rule: '(oldSelf.hasValue() && oldSelf.value() == self) || self.all(g,
                    !has(g.config) || !has(g.config.tolerations) || [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31].all(i,
                    i >= size(g.config.tolerations) || [g.config.tolerations[i]].all(t,
                    t.?operator.orValue('''') in ['''', ''Equal'', ''Exists'', ''Lt'',
                    ''Gt''] && t.?effect.orValue('''') in ['''', ''NoSchedule'', ''PreferNoSchedule'',
                    ''NoExecute''] && (t.?operator.orValue('''') == ''Exists'' ? t.?value.orValue('''')
                    == '''' : t.?key.orValue('''') != '''') && (!has(t.tolerationSeconds)
                    || t.?effect.orValue('''') == ''NoExecute'') && size(t.?key.orValue(''''))
                    <= 317 && size(t.?value.orValue('''')) <= 63)))'
              podExcludes:
                description: |-
                  PodExcludes are pods to leave out of the fingerprint and of the standard zone figures.
                  Nearside's own prediction still counts what they hold.
                items:
                  description: PodPattern matches the pods whose namespace and name
                    both match.
                  properties:
                    name:
                      description: Name is matched against the pod's name. Empty matches
                        nothing.
                      maxLength: 512
                      type: string
                      x-kubernetes-validations:
                      - message: not a valid shell pattern; close each '[' and use
                          only *, ? and [a-z]
                        rule: self.matches(r'^([^\[\\]|\\.|\[\^?(([^\]\\-]|\\.)(-([^\]\\-]|\\.))?)+\])*$')
                    namespace:
                      description: Namespace is matched against the pod's namespace.
                        Empty matches nothing.
                      maxLength: 512
                      type: string
                      x-kubernetes-validations:
                      - message: not a valid shell pattern; close each '[' and use
                          only *, ? and [a-z]
                        rule: self.matches(r'^([^\[\\]|\\.|\[\^?(([^\]\\-]|\\.)(-([^\]\\-]|\\.))?)+\])*$')
                  type: object
                maxItems: 1000
                type: array
            type: object
          status:
            description: NUMAResourcesOperatorStatus is the state of the exporters.
            properties:
              conditions:
                description: Conditions say whether the exporters work, and what to
                  change if they do not.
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
              daemonsets:
                description: DaemonSets are the exporter DaemonSets that are ready,
                  in the order of the node groups.
                items:
                  description: NamespacedName names an object.
                  properties:
                    name:
                      description: Name of the object.
                      type: string
                    namespace:
                      description: Namespace of the object.
                      type: string
                  type: object
                type: array
              machineconfigpools:
                description: MachineConfigPools are the pools that the node groups
                  select. OpenShift only.
                items:
                  description: MachineConfigPoolStatus describes a selected MachineConfigPool.
                  properties:
                    conditions:
                      description: Conditions are copied from the pool when the manager
                        runs with --enable-mcp-conds-fwd.
                      items:
                        description: MachineConfigPoolCondition is a copy of a condition
                          of a MachineConfigPool.
                        properties:
                          lastTransitionTime:
                            description: LastTransitionTime is when Status last changed.
                            format: date-time
                            nullable: true
                            type: string
                          message:
                            description: Message is the cause, for people.
                            type: string
                          reason:
                            description: Reason is the cause, in one word.
                            type: string
                          status:
                            description: Status is True, False or Unknown.
                            type: string
                          type:
                            description: Type of the condition.
                            type: string
                        type: object
                      type: array
                    config:
                      description: Config is the group's configuration with defaults
                        filled in.
                      properties:
                        infoRefreshMode:
                          description: |-
                            InfoRefreshMode set to Events slows the periodic scan to at least a minute. A change is always reported at once.
                            The default is Periodic.
                          enum:
                          - Periodic
                          - Events
                          - PeriodicAndEvents
                          type: string
                        infoRefreshPause:
                          description: InfoRefreshPause, when Enabled, keeps the exporter
                            running but withdraws the nodes' reports.
                          enum:
                          - Disabled
                          - Enabled
                          type: string
                        infoRefreshPeriod:
                          description: InfoRefreshPeriod is the time between two periodic
                            scans; 0 stops them. The default is 10s.
                          type: string
                          x-kubernetes-validations:
                          - message: infoRefreshPeriod must be a duration such as
                              10s, and not negative
                            rule: duration(self) >= duration('0s')
                        podsFingerprinting:
                          description: |-
                            PodsFingerprinting says which pods go into the report's fingerprint, which other schedulers read.
                            The default is EnabledExclusiveResources.
                          enum:
                          - Disabled
                          - Enabled
                          - EnabledExclusiveResources
                          type: string
                        tolerations:
                          description: Tolerations of the exporter's pods. There are
                            none by default.
                          items:
                            description: |-
                              The pod this Toleration is attached to tolerates any taint that matches
                              the triple <key,value,effect> using the matching operator <operator>.
                            properties:
                              effect:
                                description: |-
                                  Effect indicates the taint effect to match. Empty means match all taint effects.
                                  When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                                type: string
                              key:
                                description: |-
                                  Key is the taint key that the toleration applies to. Empty means match all taint keys.
                                  If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                                type: string
                              operator:
                                description: |-
                                  Operator represents a key's relationship to the value.
                                  Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                                  Exists is equivalent to wildcard for value, so that a pod can
                                  tolerate all taints of a particular category.
                                  Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                                type: string
                              tolerationSeconds:
                                description: |-
                                  TolerationSeconds represents the period of time the toleration (which must be
                                  of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                                  it is not set, which means tolerate the taint forever (do not evict). Zero and
                                  negative values will be treated as 0 (evict immediately) by the system.
                                format: int64
                                type: integer
                              value:
                                description: |-
                                  Value is the taint value the toleration matches to.
                                  If the operator is Exists, the value should be empty, otherwise just a regular string.
                                type: string
                            type: object
                          type: array
                      type: object
                    name:
                      description: Name of the pool.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              nodeGroups:
                description: NodeGroups has an entry for each pool whose exporter
                  is ready.
                items:
                  description: NodeGroupStatus describes a pool whose exporter is
                    ready.
                  properties:
                    config:
                      description: Config is the group's configuration with defaults
                        filled in.
                      properties:
                        infoRefreshMode:
                          description: |-
                            InfoRefreshMode set to Events slows the periodic scan to at least a minute. A change is always reported at once.
                            The default is Periodic.
                          enum:
                          - Periodic
                          - Events
                          - PeriodicAndEvents
                          type: string
                        infoRefreshPause:
                          description: InfoRefreshPause, when Enabled, keeps the exporter
                            running but withdraws the nodes' reports.
                          enum:
                          - Disabled
                          - Enabled
                          type: string
                        infoRefreshPeriod:
                          description: InfoRefreshPeriod is the time between two periodic
                            scans; 0 stops them. The default is 10s.
                          type: string
                          x-kubernetes-validations:
                          - message: infoRefreshPeriod must be a duration such as
                              10s, and not negative
                            rule: duration(self) >= duration('0s')
                        podsFingerprinting:
                          description: |-
                            PodsFingerprinting says which pods go into the report's fingerprint, which other schedulers read.
                            The default is EnabledExclusiveResources.
                          enum:
                          - Disabled
                          - Enabled
                          - EnabledExclusiveResources
                          type: string
                        tolerations:
                          description: Tolerations of the exporter's pods. There are
                            none by default.
                          items:
                            description: |-
                              The pod this Toleration is attached to tolerates any taint that matches
                              the triple <key,value,effect> using the matching operator <operator>.
                            properties:
                              effect:
                                description: |-
                                  Effect indicates the taint effect to match. Empty means match all taint effects.
                                  When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                                type: string
                              key:
                                description: |-
                                  Key is the taint key that the toleration applies to. Empty means match all taint keys.
                                  If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                                type: string
                              operator:
                                description: |-
                                  Operator represents a key's relationship to the value.
                                  Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                                  Exists is equivalent to wildcard for value, so that a pod can
                                  tolerate all taints of a particular category.
                                  Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                                type: string
                              tolerationSeconds:
                                description: |-
                                  TolerationSeconds represents the period of time the toleration (which must be
                                  of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                                  it is not set, which means tolerate the taint forever (do not evict). Zero and
                                  negative values will be treated as 0 (evict immediately) by the system.
                                format: int64
                                type: integer
                              value:
                                description: |-
                                  Value is the taint value the toleration matches to.
                                  If the operator is Exists, the value should be empty, otherwise just a regular string.
                                type: string
                            type: object
                          type: array
                      type: object
                    daemonsets:
                      description: DaemonSet runs the pool's exporter.
                      properties:
                        name:
                          description: Name of the object.
                          type: string
                        namespace:
                          description: Namespace of the object.
                          type: string
                      type: object
                    selector:
                      description: PoolName is the name of the pool, or of a nodeSelector
                        group.
                      type: string
                  required:
                  - config
                  - daemonsets
                  - selector
                  type: object
                type: array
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
              selectedNodes:
                description: |-
                  SelectedNodes matches the nodes of all node groups, whether or not their exporter runs.
                  The scheduler leaves the others to the stock rules. While it is absent, every node counts as selected.
                properties:
                  nodeSelectorTerms:
                    description: Required. A list of node selector terms. The terms
                      are ORed.
                    items:
                      description: |-
                        A null or empty node selector term matches no objects. The requirements of
                        them are ANDed.
                        The TopologySelectorTerm type implements a subset of the NodeSelectorTerm.
                      properties:
                        matchExpressions:
                          description: A list of node selector requirements by node's
                            labels.
                          items:
                            description: |-
                              A node selector requirement is a selector that contains values, a key, and an operator
                              that relates the key and values.
                            properties:
                              key:
                                description: The label key that the selector applies
                                  to.
                                type: string
                              operator:
                                description: |-
                                  Represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                type: string
                              values:
                                description: |-
                                  An array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. If the operator is Gt or Lt, the values
                                  array must have a single element, which will be interpreted as an integer.
                                  This array is replaced during a strategic merge patch.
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
                        matchFields:
                          description: A list of node selector requirements by node's
                            fields.
                          items:
                            description: |-
                              A node selector requirement is a selector that contains values, a key, and an operator
                              that relates the key and values.
                            properties:
                              key:
                                description: The label key that the selector applies
                                  to.
                                type: string
                              operator:
                                description: |-
                                  Represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                type: string
                              values:
                                description: |-
                                  An array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. If the operator is Gt or Lt, the values
                                  array must have a single element, which will be interpreted as an integer.
                                  This array is replaced during a strategic merge patch.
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
                      type: object
                      x-kubernetes-map-type: atomic
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - nodeSelectorTerms
                type: object
                x-kubernetes-map-type: atomic
            type: object
        type: object
        x-kubernetes-validations:
        - message: a cluster has one NUMAResourcesOperator; name it 'numaresourcesoperator'
          optionalOldSelf: true
          rule: oldSelf.hasValue() || self.metadata.name == 'numaresourcesoperator'
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.status=="True")].reason
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="NodesCovered")].status
      name: Covered
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="KubeletAligned")].status
      name: Aligned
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
        description: NUMAResourcesOperator runs the topology exporter on groups of
          nodes.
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
            description: NUMAResourcesOperatorSpec says where and how the exporter
              runs.
            properties:
              imageSpec:
                description: |-
                  ExporterImage replaces the exporter's image. It is deprecated, and refused unless the
                  manager runs with EXPORTER_IMAGE_RESTRICTION=false.
                type: string
              logLevel:
                default: Normal
                description: LogLevel is the exporter's verbosity.
                enum:
                - ""
                - Normal
                - Debug
                - Trace
                - TraceAll
                type: string
              nodeGroups:
                description: NodeGroups are the sets of nodes that run the exporter.
                items:
                  description: NodeGroup is a set of nodes that run the exporter with
                    the same settings.
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      description: Annotations are switches for this group.
                      type: object
                      x-kubernetes-validations:
                      - message: a node group takes at most 8 annotations
                        rule: size(self) <= 8
                    config:
                      description: Config tunes the group's exporter.
                      properties:
                        infoRefreshMode:
                          description: |-
                            InfoRefreshMode set to Events slows the periodic scan to at least a minute. A change is always reported at once.
                            The default is Periodic.
                          enum:
                          - Periodic
                          - Events
                          - PeriodicAndEvents
                          type: string
                        infoRefreshPause:
                          description: InfoRefreshPause, when Enabled, keeps the exporter
                            running but withdraws the nodes' reports.
                          enum:
                          - Disabled
                          - Enabled
                          type: string
                        infoRefreshPeriod:
                          description: InfoRefreshPeriod is the time between two periodic
                            scans; 0 stops them. The default is 10s.
                          type: string
                          x-kubernetes-validations:
                          - message: infoRefreshPeriod must be a duration such as
                              10s, and not negative
                            rule: duration(self) >= duration('0s')
                        podsFingerprinting:
                          description: |-
                            PodsFingerprinting says which pods go into the report's fingerprint, which other schedulers read.
                            The default is EnabledExclusiveResources.
                          enum:
                          - Disabled
                          - Enabled
                          - EnabledExclusiveResources
                          type: string
                        tolerations:
                          description: Tolerations of the exporter's pods. There are
                            none by default.
                          items:
                            description: |-
                              The pod this Toleration is attached to tolerates any taint that matches
                              the triple <key,value,effect> using the matching operator <operator>.
                            properties:
                              effect:
                                description: |-
                                  Effect indicates the taint effect to match. Empty means match all taint effects.
                                  When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                                type: string
                              key:
                                description: |-
                                  Key is the taint key that the toleration applies to. Empty means match all taint keys.
                                  If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                                type: string
                              operator:
                                description: |-
                                  Operator represents a key's relationship to the value.
                                  Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                                  Exists is equivalent to wildcard for value, so that a pod can
                                  tolerate all taints of a particular category.
                                  Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                                type: string
                              tolerationSeconds:
                                description: |-
                                  TolerationSeconds represents the period of time the toleration (which must be
                                  of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                                  it is not set, which means tolerate the taint forever (do not evict). Zero and
                                  negative values will be treated as 0 (evict immediately) by the system.
                                format: int64
                                type: integer
                              value:
                                description: |-
                                  Value is the taint value the toleration matches to.
                                  If the operator is Exists, the value should be empty, otherwise just a regular string.
                                type: string
                            type: object
                          type: array
                      type: object
                    disablePodsFingerprinting:
                      description: DisablePodsFingerprinting is the old form of config.podsFingerprinting,
                        which outranks it.
                      type: boolean
                    kubelet:
                      description: Kubelet says how the exporter reaches the kubelet
                        of these nodes.
                      properties:
                        configDir:
                          description: |-
                            ConfigDir is the kubelet's --config-dir, whose drop-ins override configFile.
                            The default is none, and /etc/openshift/kubelet.conf.d on OpenShift.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - message: configDir must be an absolute path at least two
                              levels below /, made of letters, digits and _@+.- and
                              without '..'
                            rule: self.matches('^(/[.]?[A-Za-z0-9_@+-][A-Za-z0-9_@+.-]*){2,}/?$')
                        configFile:
                          description: |-
                            ConfigFile is the kubelet's --config. It counts only where the kubelet cannot be asked for its settings.
                            The default is config.yaml in rootDir, and /etc/kubernetes/kubelet.conf on OpenShift.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - message: configFile must be the absolute path of a file,
                              made of letters, digits and _@+.- and without '..'
                            rule: self.matches('^(/[.]?[A-Za-z0-9_@+-][A-Za-z0-9_@+.-]*)+$')
                        configIsComplete:
                          description: |-
                            ConfigIsComplete says that no flag of the kubelet, and no other drop-in, overrides the alignment
                            settings in configFile and configDir. Only then is a report from those files exact.
                          type: boolean
                        insecureSkipTLSVerify:
                          description: |-
                            InsecureSkipTLSVerify lets the exporter ask a kubelet whose serving certificate is neither
                            signed by the cluster's authority nor the self-signed one in its pki directory.
                          type: boolean
                        rootDir:
                          description: RootDir is the kubelet's --root-dir. The default
                            is /var/lib/kubelet.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - message: rootDir must be an absolute path below /, without
                              '..'
                            rule: self.matches('^(/[^/]+)+/?$') && !(self + '/').contains('/../')
                        seLinuxType:
                          description: |-
                            SELinuxType is the type of the container that calls the kubelet's socket. The default is spc_t,
                            the only one that works on every distribution. OpenShift ignores it, and uses a narrow type.
                          enum:
                          - spc_t
                          - container_device_plugin_t
                          - container_t
                          type: string
                        stateFiles:
                          description: |-
                            StateFiles, when Disabled, drops the containers that mount the kubelet's root directory. Prediction is then
                            cautious instead of exact, and a self-signed certificate cannot be pinned. The default is Enabled.
                          enum:
                          - Disabled
                          - Enabled
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: with stateFiles Disabled no file of the kubelet is
                          read; enable it, or remove configFile, configDir and configIsComplete
                        rule: '!has(self.stateFiles) || self.stateFiles != ''Disabled''
                          || !(has(self.configFile) || has(self.configDir) || self.?configIsComplete.orValue(false))'
                    machineConfigPoolSelector:
                      description: MachineConfigPoolSelector picks a MachineConfigPool
                        by its labels. OpenShift only.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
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
                    name:
                      description: |-
                        Name stands for a nodeSelector group in status and in the names of its objects.
                        By default it is derived from the selector.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    nodeSelector:
                      description: NodeSelector picks nodes by their labels, on any
                        platform. An empty selector picks every node.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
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
                    poolName:
                      description: PoolName names a MachineConfigPool on OpenShift,
                        or a NodePool on HyperShift.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: 'poolName must be the name of a pool: lower-case
                          letters, digits, ''-'' and ''.'', and not empty'
                        rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    untuned:
                      description: |-
                        Untuned says that these kubelets align nothing on purpose, so that the KubeletAligned
                        condition and `kubectl numa doctor` do not ask for more. It changes no verdict.
                      type: boolean
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of machineConfigPoolSelector, poolName
                      and nodeSelector
                    rule: '(has(self.machineConfigPoolSelector) ? 1 : 0) + (has(self.poolName)
                      ? 1 : 0) + (has(self.nodeSelector) ? 1 : 0) == 1'
                  - message: name is only for a group with nodeSelector; other groups
                      take their pool's name
                    rule: '!has(self.name) || has(self.nodeSelector)'
                  - message: the custom SELinux policy is installed through a MachineConfigPool;
                      use poolName instead of nodeSelector
                    rule: '!has(self.nodeSelector) || !has(self.annotations) || !(''config.node.openshift-kni.io/selinux-policy''
                      in self.annotations) || self.annotations[''config.node.openshift-kni.io/selinux-policy'']
                      != ''custom'''
                maxItems: 200
                type: array
                x-kubernetes-validations:
                - message: two node groups have the same poolName; merge them
                  optionalOldSelf: true
                  rule: (oldSelf.hasValue() && oldSelf.value() == self) || self.all(a,
                    !has(a.poolName) || self.exists_one(b, has(b.poolName) && b.poolName
                    == a.poolName))
                - message: two node groups have the same name; rename one
                  optionalOldSelf: true
                  rule: (oldSelf.hasValue() && oldSelf.value() == self) || self.all(a,
                    !has(a.name) || self.exists_one(b, has(b.name) && b.name == a.name))
                - message: two node groups have the same machineConfigPoolSelector;
                    merge them
                  optionalOldSelf: true
                  rule: (oldSelf.hasValue() && oldSelf.value() == self) || self.all(a,
                    !has(a.machineConfigPoolSelector) || self.exists_one(b, has(b.machineConfigPoolSelector)
                    && b.machineConfigPoolSelector == a.machineConfigPoolSelector))
                - message: two node groups have the same nodeSelector; merge them
                  optionalOldSelf: true
                  rule: (oldSelf.hasValue() && oldSelf.value() == self) || self.all(a,
                    !has(a.nodeSelector) || self.exists_one(b, has(b.nodeSelector)
                    && b.nodeSelector == a.nodeSelector))
                - message: a toleration cannot work; give it operator Equal with a
                    key and a value of up to 63 characters, or Exists without a value;
                    effect NoSchedule, PreferNoSchedule, NoExecute or none; and tolerationSeconds
                    only with NoExecute
                  optionalOldSelf: true
                  rule: '(oldSelf.hasValue() && oldSelf.value() == self) || self.all(g,
                    !has(g.config) || !has(g.config.tolerations) || [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31].all(i,
                    i >= size(g.config.tolerations) || [g.config.tolerations[i]].all(t,
                    t.?operator.orValue('''') in ['''', ''Equal'', ''Exists'', ''Lt'',
                    ''Gt''] && t.?effect.orValue('''') in ['''', ''NoSchedule'', ''PreferNoSchedule'',
                    ''NoExecute''] && (t.?operator.orValue('''') == ''Exists'' ? t.?value.orValue('''')
                    == '''' : t.?key.orValue('''') != '''') && (!has(t.tolerationSeconds)
                    || t.?effect.orValue('''') == ''NoExecute'') && size(t.?key.orValue(''''))
                    <= 317 && size(t.?value.orValue('''')) <= 63)))'
              podExcludes:
                description: |-
                  PodExcludes are pods to leave out of the fingerprint and of the standard zone figures.
                  Nearside's own prediction still counts what they hold.
                items:
                  description: PodPattern matches the pods whose namespace and name
                    both match.
                  properties:
                    name:
                      description: Name is matched against the pod's name. Empty matches
                        nothing.
                      maxLength: 512
                      type: string
                      x-kubernetes-validations:
                      - message: not a valid shell pattern; close each '[' and use
                          only *, ? and [a-z]
                        rule: self.matches(r'^([^\[\\]|\\.|\[\^?(([^\]\\-]|\\.)(-([^\]\\-]|\\.))?)+\])*$')
                    namespace:
                      description: Namespace is matched against the pod's namespace.
                        Empty matches nothing.
                      maxLength: 512
                      type: string
                      x-kubernetes-validations:
                      - message: not a valid shell pattern; close each '[' and use
                          only *, ? and [a-z]
                        rule: self.matches(r'^([^\[\\]|\\.|\[\^?(([^\]\\-]|\\.)(-([^\]\\-]|\\.))?)+\])*$')
                  type: object
                maxItems: 1000
                type: array
            type: object
          status:
            description: NUMAResourcesOperatorStatus is the state of the exporters.
            properties:
              conditions:
                description: Conditions say whether the exporters work, and what to
                  change if they do not.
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
              daemonsets:
                description: DaemonSets are the exporter DaemonSets that are ready,
                  in the order of the node groups.
                items:
                  description: NamespacedName names an object.
                  properties:
                    name:
                      description: Name of the object.
                      type: string
                    namespace:
                      description: Namespace of the object.
                      type: string
                  type: object
                type: array
              machineconfigpools:
                description: MachineConfigPools are the pools that the node groups
                  select. OpenShift only.
                items:
                  description: MachineConfigPoolStatus describes a selected MachineConfigPool.
                  properties:
                    conditions:
                      description: Conditions are copied from the pool when the manager
                        runs with --enable-mcp-conds-fwd.
                      items:
                        description: MachineConfigPoolCondition is a copy of a condition
                          of a MachineConfigPool.
                        properties:
                          lastTransitionTime:
                            description: LastTransitionTime is when Status last changed.
                            format: date-time
                            nullable: true
                            type: string
                          message:
                            description: Message is the cause, for people.
                            type: string
                          reason:
                            description: Reason is the cause, in one word.
                            type: string
                          status:
                            description: Status is True, False or Unknown.
                            type: string
                          type:
                            description: Type of the condition.
                            type: string
                        type: object
                      type: array
                    config:
                      description: Config is the group's configuration with defaults
                        filled in.
                      properties:
                        infoRefreshMode:
                          description: |-
                            InfoRefreshMode set to Events slows the periodic scan to at least a minute. A change is always reported at once.
                            The default is Periodic.
                          enum:
                          - Periodic
                          - Events
                          - PeriodicAndEvents
                          type: string
                        infoRefreshPause:
                          description: InfoRefreshPause, when Enabled, keeps the exporter
                            running but withdraws the nodes' reports.
                          enum:
                          - Disabled
                          - Enabled
                          type: string
                        infoRefreshPeriod:
                          description: InfoRefreshPeriod is the time between two periodic
                            scans; 0 stops them. The default is 10s.
                          type: string
                          x-kubernetes-validations:
                          - message: infoRefreshPeriod must be a duration such as
                              10s, and not negative
                            rule: duration(self) >= duration('0s')
                        podsFingerprinting:
                          description: |-
                            PodsFingerprinting says which pods go into the report's fingerprint, which other schedulers read.
                            The default is EnabledExclusiveResources.
                          enum:
                          - Disabled
                          - Enabled
                          - EnabledExclusiveResources
                          type: string
                        tolerations:
                          description: Tolerations of the exporter's pods. There are
                            none by default.
                          items:
                            description: |-
                              The pod this Toleration is attached to tolerates any taint that matches
                              the triple <key,value,effect> using the matching operator <operator>.
                            properties:
                              effect:
                                description: |-
                                  Effect indicates the taint effect to match. Empty means match all taint effects.
                                  When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                                type: string
                              key:
                                description: |-
                                  Key is the taint key that the toleration applies to. Empty means match all taint keys.
                                  If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                                type: string
                              operator:
                                description: |-
                                  Operator represents a key's relationship to the value.
                                  Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                                  Exists is equivalent to wildcard for value, so that a pod can
                                  tolerate all taints of a particular category.
                                  Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                                type: string
                              tolerationSeconds:
                                description: |-
                                  TolerationSeconds represents the period of time the toleration (which must be
                                  of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                                  it is not set, which means tolerate the taint forever (do not evict). Zero and
                                  negative values will be treated as 0 (evict immediately) by the system.
                                format: int64
                                type: integer
                              value:
                                description: |-
                                  Value is the taint value the toleration matches to.
                                  If the operator is Exists, the value should be empty, otherwise just a regular string.
                                type: string
                            type: object
                          type: array
                      type: object
                    name:
                      description: Name of the pool.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              nodeGroups:
                description: NodeGroups has an entry for each pool whose exporter
                  is ready.
                items:
                  description: NodeGroupStatus describes a pool whose exporter is
                    ready.
                  properties:
                    config:
                      description: Config is the group's configuration with defaults
                        filled in.
                      properties:
                        infoRefreshMode:
                          description: |-
                            InfoRefreshMode set to Events slows the periodic scan to at least a minute. A change is always reported at once.
                            The default is Periodic.
                          enum:
                          - Periodic
                          - Events
                          - PeriodicAndEvents
                          type: string
                        infoRefreshPause:
                          description: InfoRefreshPause, when Enabled, keeps the exporter
                            running but withdraws the nodes' reports.
                          enum:
                          - Disabled
                          - Enabled
                          type: string
                        infoRefreshPeriod:
                          description: InfoRefreshPeriod is the time between two periodic
                            scans; 0 stops them. The default is 10s.
                          type: string
                          x-kubernetes-validations:
                          - message: infoRefreshPeriod must be a duration such as
                              10s, and not negative
                            rule: duration(self) >= duration('0s')
                        podsFingerprinting:
                          description: |-
                            PodsFingerprinting says which pods go into the report's fingerprint, which other schedulers read.
                            The default is EnabledExclusiveResources.
                          enum:
                          - Disabled
                          - Enabled
                          - EnabledExclusiveResources
                          type: string
                        tolerations:
                          description: Tolerations of the exporter's pods. There are
                            none by default.
                          items:
                            description: |-
                              The pod this Toleration is attached to tolerates any taint that matches
                              the triple <key,value,effect> using the matching operator <operator>.
                            properties:
                              effect:
                                description: |-
                                  Effect indicates the taint effect to match. Empty means match all taint effects.
                                  When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                                type: string
                              key:
                                description: |-
                                  Key is the taint key that the toleration applies to. Empty means match all taint keys.
                                  If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                                type: string
                              operator:
                                description: |-
                                  Operator represents a key's relationship to the value.
                                  Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                                  Exists is equivalent to wildcard for value, so that a pod can
                                  tolerate all taints of a particular category.
                                  Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                                type: string
                              tolerationSeconds:
                                description: |-
                                  TolerationSeconds represents the period of time the toleration (which must be
                                  of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                                  it is not set, which means tolerate the taint forever (do not evict). Zero and
                                  negative values will be treated as 0 (evict immediately) by the system.
                                format: int64
                                type: integer
                              value:
                                description: |-
                                  Value is the taint value the toleration matches to.
                                  If the operator is Exists, the value should be empty, otherwise just a regular string.
                                type: string
                            type: object
                          type: array
                      type: object
                    daemonsets:
                      description: DaemonSet runs the pool's exporter.
                      properties:
                        name:
                          description: Name of the object.
                          type: string
                        namespace:
                          description: Namespace of the object.
                          type: string
                      type: object
                    selector:
                      description: PoolName is the name of the pool, or of a nodeSelector
                        group.
                      type: string
                  required:
                  - config
                  - daemonsets
                  - selector
                  type: object
                type: array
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
              selectedNodes:
                description: |-
                  SelectedNodes matches the nodes of all node groups, whether or not their exporter runs.
                  The scheduler leaves the others to the stock rules. While it is absent, every node counts as selected.
                properties:
                  nodeSelectorTerms:
                    description: Required. A list of node selector terms. The terms
                      are ORed.
                    items:
                      description: |-
                        A null or empty node selector term matches no objects. The requirements of
                        them are ANDed.
                        The TopologySelectorTerm type implements a subset of the NodeSelectorTerm.
                      properties:
                        matchExpressions:
                          description: A list of node selector requirements by node's
                            labels.
                          items:
                            description: |-
                              A node selector requirement is a selector that contains values, a key, and an operator
                              that relates the key and values.
                            properties:
                              key:
                                description: The label key that the selector applies
                                  to.
                                type: string
                              operator:
                                description: |-
                                  Represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                type: string
                              values:
                                description: |-
                                  An array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. If the operator is Gt or Lt, the values
                                  array must have a single element, which will be interpreted as an integer.
                                  This array is replaced during a strategic merge patch.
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
                        matchFields:
                          description: A list of node selector requirements by node's
                            fields.
                          items:
                            description: |-
                              A node selector requirement is a selector that contains values, a key, and an operator
                              that relates the key and values.
                            properties:
                              key:
                                description: The label key that the selector applies
                                  to.
                                type: string
                              operator:
                                description: |-
                                  Represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                type: string
                              values:
                                description: |-
                                  An array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. If the operator is Gt or Lt, the values
                                  array must have a single element, which will be interpreted as an integer.
                                  This array is replaced during a strategic merge patch.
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
                      type: object
                      x-kubernetes-map-type: atomic
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - nodeSelectorTerms
                type: object
                x-kubernetes-map-type: atomic
            type: object
        type: object
        x-kubernetes-validations:
        - message: a cluster has one NUMAResourcesOperator; name it 'numaresourcesoperator'
          optionalOldSelf: true
          rule: oldSelf.hasValue() || self.metadata.name == 'numaresourcesoperator'
    served: true
    storage: false
    subresources:
      status: {}
