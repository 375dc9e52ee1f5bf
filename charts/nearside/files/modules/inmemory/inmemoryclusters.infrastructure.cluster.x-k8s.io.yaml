# Generated from config/ by `make chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
  name: inmemoryclusters.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: InMemoryCluster
    listKind: InMemoryClusterList
    plural: inmemoryclusters
    singular: inmemorycluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels['cluster\.x-k8s\.io/cluster-name']
      name: Cluster
      type: string
    - jsonPath: .spec.controlPlaneEndpoint.host
      name: Host
      type: string
    - jsonPath: .spec.controlPlaneEndpoint.port
      name: Port
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: InMemoryCluster is the infrastructure of a workload cluster that
          exists only in the manager's memory.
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
            description: InMemoryClusterSpec says where the cluster is served, and
              where its machines can be.
            properties:
              controlPlaneEndpoint:
                description: |-
                  ControlPlaneEndpoint is set by the provider, and changes when the manager moves to another address.
                  A port that is given here is used if it is free and in the provider's range.
                properties:
                  host:
                    description: Host is the address of the manager's pod.
                    maxLength: 512
                    type: string
                  port:
                    description: Port is the cluster's own.
                    format: int32
                    maximum: 65535
                    minimum: 0
                    type: integer
                type: object
              failureDomains:
                description: FailureDomains are offered to Cluster API, which spreads
                  control-plane machines over them.
                items:
                  description: FailureDomain is a place for machines, such as a rack
                    or an availability zone.
                  properties:
                    attributes:
                      additionalProperties:
                        type: string
                      description: Attributes are passed on to the Cluster.
                      maxProperties: 32
                      type: object
                    controlPlane:
                      default: true
                      description: ControlPlane says whether control-plane machines
                        may be put there.
                      type: boolean
                    name:
                      description: Name is the value of the label topology.kubernetes.io/zone
                        on the domain's nodes.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
          status:
            description: InMemoryClusterStatus says whether the cluster is served.
            properties:
              conditions:
                description: Conditions are Ready, Paused and StateSaved.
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
              failureDomains:
                description: FailureDomains are those of the spec. Cluster API reads
                  them here.
                items:
                  description: FailureDomain is a place for machines, such as a rack
                    or an availability zone.
                  properties:
                    attributes:
                      additionalProperties:
                        type: string
                      description: Attributes are passed on to the Cluster.
                      maxProperties: 32
                      type: object
                    controlPlane:
                      default: true
                      description: ControlPlane says whether control-plane machines
                        may be put there.
                      type: boolean
                    name:
                      description: Name is the value of the label topology.kubernetes.io/zone
                        on the domain's nodes.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              initialization:
                description: Initialization is what Cluster API waits for.
                properties:
                  provisioned:
                    description: Provisioned never goes back to false.
                    type: boolean
                type: object
              stateSecret:
                description: StateSecret names the Secret that holds what clients
                  wrote to the workload cluster.
                maxLength: 253
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
