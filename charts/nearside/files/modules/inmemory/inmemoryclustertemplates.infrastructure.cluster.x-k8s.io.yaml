# Generated from config/ by `make chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
  name: inmemoryclustertemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: InMemoryClusterTemplate
    listKind: InMemoryClusterTemplateList
    plural: inmemoryclustertemplates
    singular: inmemoryclustertemplate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: InMemoryClusterTemplate is what a ClusterClass makes InMemoryClusters
          from.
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
            description: InMemoryClusterTemplateSpec holds the template.
            properties:
              template:
                description: Template is copied to each InMemoryCluster. Its spec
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
                    description: InMemoryClusterSpec says where the cluster is served,
                      and where its machines can be.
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
                        description: FailureDomains are offered to Cluster API, which
                          spreads control-plane machines over them.
                        items:
                          description: FailureDomain is a place for machines, such
                            as a rack or an availability zone.
                          properties:
                            attributes:
                              additionalProperties:
                                type: string
                              description: Attributes are passed on to the Cluster.
                              maxProperties: 32
                              type: object
                            controlPlane:
                              default: true
                              description: ControlPlane says whether control-plane
                                machines may be put there.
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
                type: object
            required:
            - template
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
