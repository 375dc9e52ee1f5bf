# `make chart` adds the specs of the two resources and the modules, and refuses unknown keys wherever properties are listed.
$schema: http://json-schema.org/draft-07/schema#
type: object
# Helm drops a key whose value is null, so an empty `nodeGroups:` would otherwise delete the resource.
required: [image, labelNamespace, nodeGroups, scheduler, modules, monitoring, manager]
properties:
  global:
    description: Set by Helm in a subchart, and not used.
    type: object
  image:
    type: object
    required: [pullPolicy]
    properties:
      repository:
        description: A registry and a path, with no tag or digest.
        type: string
        pattern: '^$|^([a-zA-Z0-9.-]+(:[0-9]+)?/)?[a-z0-9]+([._/-]+[a-z0-9]+)*$'
      tag: {type: string, pattern: '^$|^[a-zA-Z0-9_][a-zA-Z0-9_.-]{0,127}$'}
      digest: {type: string, pattern: '^$|^sha256:[0-9a-f]{64}$'}
      pullPolicy: {type: string, enum: [Always, IfNotPresent, Never]}
      pullSecrets:
        type: array
        items: &name {type: string, maxLength: 253, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
  labelNamespace: {type: boolean}
  modules:
    type: object
    properties:
      disks:
        properties:
          hotAdd: {type: boolean}
      inmemory:
        properties:
          rehearsalNamespaces: {type: array, items: *name}
  monitoring:
    type: object
    properties:
      labels: &labels
        type: object
        patternProperties:
          '^([a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?/)?[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$':
            {type: string, pattern: '^$|^[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$'}
        additionalProperties: false
      scrapers:
        type: array
        items:
          type: object
          required: [namespace, name]
          properties: {namespace: *name, name: *name}
  manager:
    type: object
    required: [replicas]
    properties:
      replicas: {type: integer, minimum: 1}
      resources:
        type: object
        properties:
          requests: {type: object}
          limits: {type: object}
      nodeSelector: *labels
      args:
        description: More flags. Modules are set under modules.
        type: array
        items: {type: string, pattern: '^-', not: {pattern: '^--?modules(=|$)'}}
      env:
        description: More variables. Modules are set under modules.
        type: array
        items:
          type: object
          required: [name]
          properties:
            name: {type: string, not: {enum: [MODULES, NAMESPACE, PODNAME, POD_IP]}}
            value: {type: string}
            valueFrom: {type: object}
      tolerations:
        type: array
        items:
          type: object
          properties:
            key: {type: string}
            operator: {type: string}
            value: {type: string}
            effect: {type: string}
            tolerationSeconds: {type: integer}
