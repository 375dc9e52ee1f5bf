# Generated from config/ by `make chart`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: spps.spp.spp
spec:
  group: spp.spp
  names:
    kind: Spp
    listKind: SppList
    plural: spps
    singular: spp
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.ctl.status
      name: Ctl
      type: string
    - jsonPath: .status.primary.status
      name: Primary
      type: string
    - jsonPath: .status.nfvs.status
      name: Nfvs
      type: string
    - jsonPath: .status.vfs.status
      name: Vfs
      type: string
    - jsonPath: .status.mirrors.status
      name: Mirrors
      type: string
    - jsonPath: .status.pcaps.status
      name: Pcaps
      type: string
    - jsonPath: .status.apps.status
      name: Apps
      type: string
    - jsonPath: .status.node
      name: Node
      type: string
    - jsonPath: .status.service-vip
      name: Service-VIP
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.status
      name: Status
      type: string
    - jsonPath: .status.zones
      name: Zones
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          Spp is a DPDK switch on one node: a controller, a primary, the secondaries that move packets,
          and the applications attached to them.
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
            description: SppSpec declares the processes of a switch, and where it
              may run. The module's webhook checks it further.
            properties:
              apps:
                description: Apps are DPDK programs that start, in order, once the
                  switch forwards.
                items:
                  description: App declares a DPDK program.
                  properties:
                    args:
                      description: Args come after the EAL arguments. No shell reads
                        them. A list of one is split at white space.
                      items:
                        maxLength: 1024
                        type: string
                      maxItems: 64
                      type: array
                    command:
                      description: Command comes before the EAL arguments. No shell
                        reads it. A list of one is split at white space.
                      items:
                        maxLength: 1024
                        type: string
                      maxItems: 16
                      type: array
                    eal:
                      description: EAL has the arguments of DPDK's Environment Abstraction
                        Layer.
                      properties:
                        lcores:
                          description: Lcores is a list such as "1,4-7". In SPP's
                            processes the lowest only serves commands.
                          maxLength: 128
                          type: string
                          x-kubernetes-validations:
                          - messageExpression: '''lcores %s is not a list such as
                              1,4-7, without spaces''.format([self])'
                            rule: self.matches('^[0-9]{1,3}(-[0-9]{1,3})?(,[0-9]{1,3}(-[0-9]{1,3})?)*$')
                        socket-mem:
                          description: SocketMem is megabytes of huge pages for each
                            zone, such as "1024" or "0,2048".
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - messageExpression: '''socket-mem %s is not megabytes for
                              each of up to 8 zones, such as 1024 or 0,2048''.format([self])'
                            rule: self.matches('^([0-9]{1,7}(,[0-9]{1,7}){0,7})?$')
                        vdevs:
                          description: Vdevs are the virtual devices of the primary
                            or of an app. Secondaries ignore them.
                          items:
                            description: Vdev is a device's name and then its options.
                            items:
                              maxLength: 256
                              minLength: 1
                              type: string
                            maxItems: 16
                            minItems: 1
                            type: array
                          maxItems: 32
                          type: array
                      required:
                      - lcores
                      type: object
                    image:
                      description: Image is a container image.
                      maxLength: 512
                      type: string
                      x-kubernetes-validations:
                      - message: name an image, without spaces
                        rule: self.matches('^[!-~]+$')
                    name:
                      description: Name has the form word:word.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - messageExpression: '''%s is not a name such as testpmd:1,
                          in lower-case letters, digits and -''.format([self])'
                        rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?:[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                    type:
                      description: Type is vhost for a program with memory of its
                        own. Anything else makes it a DPDK secondary.
                      maxLength: 32
                      type: string
                  required:
                  - eal
                  - image
                  - name
                  type: object
                  x-kubernetes-validations:
                  - messageExpression: '''%s needs a command''.format([self.name])'
                    rule: has(self.command) && size(self.command) > 0 && size(self.command[0].trim())
                      > 0
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              ctl:
                description: Ctl is spp-ctl, through which the other processes are
                  driven.
                properties:
                  image:
                    description: Image is a container image.
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: name an image, without spaces
                      rule: self.matches('^[!-~]+$')
                  name:
                    description: Name is part of a pod's name.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - messageExpression: '''%s cannot be part of the name of a pod;
                        use lower-case letters, digits and -''.format([self])'
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                required:
                - image
                - name
                type: object
              imagePullSecrets:
                description: ImagePullSecrets are given to each new pod.
                items:
                  description: |-
                    LocalObjectReference contains enough information to let you locate the
                    referenced object inside the same namespace.
                  properties:
                    name:
                      default: ""
                      description: |-
                        Name of the referent.
                        This field is effectively required, but due to backwards compatibility is
                        allowed to be empty. Instances of this type with an empty value here are
                        almost certainly wrong.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                      type: string
                  type: object
                  x-kubernetes-map-type: atomic
                maxItems: 32
                type: array
              mirrors:
                description: Mirrors copy packets to a second port.
                items:
                  description: Mirror declares an spp_mirror.
                  properties:
                    components:
                      description: Components are the workers of one process.
                      items:
                        description: Component is a worker on one lcore.
                        properties:
                          core:
                            description: Core is one of the process's lcores, but
                              not the lowest.
                            format: int32
                            type: integer
                          name:
                            description: Name is unique within the process.
                            maxLength: 63
                            type: string
                            x-kubernetes-validations:
                            - messageExpression: '''%s cannot name a component; use
                                letters, digits and _.-''.format([self])'
                              rule: self.matches('^[A-Za-z0-9_][A-Za-z0-9_.-]*$')
                          rx_port:
                            description: RxPort lists the ports that the component
                              reads from.
                            items:
                              description: Attachment is a port of a component.
                              properties:
                                port:
                                  description: Port is a type and a number, such as
                                    phy:0, ring:1 or vhost:2. A queue of a NIC that
                                    is listed in primary.queues is phy:0nq1.
                                  maxLength: 16
                                  type: string
                                  x-kubernetes-validations:
                                  - messageExpression: '''%s is not a port; write
                                      <type>:<number>, with type phy, vhost, ring,
                                      pcap, nullpmd, tap, memif or pipe''.format([self])'
                                    rule: self.matches('^(phy|vhost|ring|pcap|nullpmd|tap|memif|pipe):(0|[1-9][0-9]{0,3})$|^phy:(0|[1-9][0-9]?)nq[0-9]{1,3}$')
                                  - messageExpression: '''there is no %s; the primary
                                      makes ring:0 to ring:9''.format([self])'
                                    rule: '!self.matches(''^ring:[0-9]{2}'')'
                                vlan:
                                  description: VLAN says what happens to the tag of
                                    each packet that passes a port.
                                  properties:
                                    id:
                                      description: ID counts only for add.
                                      format: int32
                                      maximum: 4094
                                      minimum: 0
                                      type: integer
                                    operation:
                                      description: Operation is add, del or none,
                                        which is the default.
                                      enum:
                                      - add
                                      - del
                                      - none
                                      type: string
                                    pcp:
                                      description: PCP is the priority, and counts
                                        only for add.
                                      format: int32
                                      maximum: 7
                                      minimum: 0
                                      type: integer
                                  type: object
                              required:
                              - port
                              type: object
                              x-kubernetes-validations:
                              - messageExpression: '''a component cannot use %s; it
                                  takes phy, vhost and ring ports''.format([self.port])'
                                rule: self.port.matches('^(phy|vhost|ring):')
                            maxItems: 24
                            type: array
                            x-kubernetes-list-map-keys:
                            - port
                            x-kubernetes-list-type: map
                          tx_port:
                            description: TxPort lists the ports that the component
                              writes to.
                            items:
                              description: Attachment is a port of a component.
                              properties:
                                port:
                                  description: Port is a type and a number, such as
                                    phy:0, ring:1 or vhost:2. A queue of a NIC that
                                    is listed in primary.queues is phy:0nq1.
                                  maxLength: 16
                                  type: string
                                  x-kubernetes-validations:
                                  - messageExpression: '''%s is not a port; write
                                      <type>:<number>, with type phy, vhost, ring,
                                      pcap, nullpmd, tap, memif or pipe''.format([self])'
                                    rule: self.matches('^(phy|vhost|ring|pcap|nullpmd|tap|memif|pipe):(0|[1-9][0-9]{0,3})$|^phy:(0|[1-9][0-9]?)nq[0-9]{1,3}$')
                                  - messageExpression: '''there is no %s; the primary
                                      makes ring:0 to ring:9''.format([self])'
                                    rule: '!self.matches(''^ring:[0-9]{2}'')'
                                vlan:
                                  description: VLAN says what happens to the tag of
                                    each packet that passes a port.
                                  properties:
                                    id:
                                      description: ID counts only for add.
                                      format: int32
                                      maximum: 4094
                                      minimum: 0
                                      type: integer
                                    operation:
                                      description: Operation is add, del or none,
                                        which is the default.
                                      enum:
                                      - add
                                      - del
                                      - none
                                      type: string
                                    pcp:
                                      description: PCP is the priority, and counts
                                        only for add.
                                      format: int32
                                      maximum: 7
                                      minimum: 0
                                      type: integer
                                  type: object
                              required:
                              - port
                              type: object
                              x-kubernetes-validations:
                              - messageExpression: '''a component cannot use %s; it
                                  takes phy, vhost and ring ports''.format([self.port])'
                                rule: self.port.matches('^(phy|vhost|ring):')
                            maxItems: 24
                            type: array
                            x-kubernetes-list-map-keys:
                            - port
                            x-kubernetes-list-type: map
                          type:
                            description: ComponentType says what a component does,
                              and so how many ports it takes.
                            enum:
                            - forward
                            - merge
                            - classifier
                            - mirror
                            type: string
                        required:
                        - core
                        - name
                        - type
                        type: object
                        x-kubernetes-validations:
                        - messageExpression: '''component %s takes one rx_port; only
                            a merge takes more''.format([self.name])'
                          rule: '!has(self.rx_port) || size(self.rx_port) <= 1 ||
                            self.type == ''merge'''
                        - messageExpression: '''component %s has too many tx_ports;
                            a forward or merge takes one, and a mirror two''.format([self.name])'
                          rule: '!has(self.tx_port) || size(self.tx_port) <= (self.type
                            == ''mirror'' ? 2 : 1) || self.type == ''classifier'''
                        - messageExpression: '''component %s is a mirror, which cannot
                            change VLAN tags''.format([self.name])'
                          rule: self.type != 'mirror' || ((!has(self.rx_port) || self.rx_port.all(p,
                            p.?vlan.?operation.orValue('none') == 'none')) && (!has(self.tx_port)
                            || self.tx_port.all(p, p.?vlan.?operation.orValue('none')
                            == 'none')))
                      maxItems: 24
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                      x-kubernetes-validations:
                      - messageExpression: '''component %s shares one of its rx ports
                          with another; in one process a port serves once as rx and
                          once as tx''.format([self.filter(a, !(!has(a.rx_port) ||
                          self.all(b, a.name == b.name || !has(b.rx_port) || !sets.intersects(a.rx_port.map(p,
                          p.port), b.rx_port.map(p, p.port)))))[0].name])'
                        rule: self.all(a, !has(a.rx_port) || self.all(b, a.name ==
                          b.name || !has(b.rx_port) || !sets.intersects(a.rx_port.map(p,
                          p.port), b.rx_port.map(p, p.port))))
                      - messageExpression: '''component %s shares one of its tx ports
                          with another; in one process a port serves once as rx and
                          once as tx''.format([self.filter(a, !(!has(a.tx_port) ||
                          self.all(b, a.name == b.name || !has(b.tx_port) || !sets.intersects(a.tx_port.map(p,
                          p.port), b.tx_port.map(p, p.port)))))[0].name])'
                        rule: self.all(a, !has(a.tx_port) || self.all(b, a.name ==
                          b.name || !has(b.tx_port) || !sets.intersects(a.tx_port.map(p,
                          p.port), b.tx_port.map(p, p.port))))
                    eal:
                      description: EAL has the arguments of DPDK's Environment Abstraction
                        Layer.
                      properties:
                        lcores:
                          description: Lcores is a list such as "1,4-7". In SPP's
                            processes the lowest only serves commands.
                          maxLength: 128
                          type: string
                          x-kubernetes-validations:
                          - messageExpression: '''lcores %s is not a list such as
                              1,4-7, without spaces''.format([self])'
                            rule: self.matches('^[0-9]{1,3}(-[0-9]{1,3})?(,[0-9]{1,3}(-[0-9]{1,3})?)*$')
                        socket-mem:
                          description: SocketMem is megabytes of huge pages for each
                            zone, such as "1024" or "0,2048".
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - messageExpression: '''socket-mem %s is not megabytes for
                              each of up to 8 zones, such as 1024 or 0,2048''.format([self])'
                            rule: self.matches('^([0-9]{1,7}(,[0-9]{1,7}){0,7})?$')
                        vdevs:
                          description: Vdevs are the virtual devices of the primary
                            or of an app. Secondaries ignore them.
                          items:
                            description: Vdev is a device's name and then its options.
                            items:
                              maxLength: 256
                              minLength: 1
                              type: string
                            maxItems: 16
                            minItems: 1
                            type: array
                          maxItems: 32
                          type: array
                      required:
                      - lcores
                      type: object
                    image:
                      description: Image is a container image.
                      maxLength: 512
                      type: string
                      x-kubernetes-validations:
                      - message: name an image, without spaces
                        rule: self.matches('^[!-~]+$')
                    name:
                      description: Name has the form word:id. The id is the client
                        id, from 1 to 127 in a default build of DPDK.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - messageExpression: '''%s is not a name such as nfv:1: a lower-case
                          word, a colon, and an id from 1''.format([self])'
                        rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?:[1-9][0-9]{0,3}$')
                  required:
                  - eal
                  - image
                  - name
                  type: object
                  x-kubernetes-validations:
                  - messageExpression: '''%s: the core of each component must be one
                      of lcores %s, but not the lowest, which serves commands''.format([self.name,
                      self.eal.lcores])'
                    rule: '!has(self.components) || !self.eal.lcores.matches(''[0-9]'')
                      || self.components.all(c, c.core > self.eal.lcores.findAll(''[0-9]+'').map(n,
                      int(n)).min() && c.core <= self.eal.lcores.findAll(''[0-9]+'').map(n,
                      int(n)).max() && (c.core in self.eal.lcores.findAll(''[0-9]+'').map(n,
                      int(n)) || -self.eal.lcores.findAll(''[0-9]+'').map(n, int(n)).filter(n,
                      n > c.core).min() in self.eal.lcores.findAll(''-[0-9]+'').map(n,
                      int(n))))'
                  - messageExpression: '''%s cannot run component %s; its type must
                      be mirror''.format([self.name, self.components.filter(c, !(c.type
                      == ''mirror''))[0].name])'
                    rule: '!has(self.components) || self.components.all(c, c.type
                      == ''mirror'')'
                maxItems: 8
                type: array
              nfvs:
                description: Nfvs patch ports to one another.
                items:
                  description: Nfv declares an spp_nfv.
                  properties:
                    eal:
                      description: EAL has the arguments of DPDK's Environment Abstraction
                        Layer.
                      properties:
                        lcores:
                          description: Lcores is a list such as "1,4-7". In SPP's
                            processes the lowest only serves commands.
                          maxLength: 128
                          type: string
                          x-kubernetes-validations:
                          - messageExpression: '''lcores %s is not a list such as
                              1,4-7, without spaces''.format([self])'
                            rule: self.matches('^[0-9]{1,3}(-[0-9]{1,3})?(,[0-9]{1,3}(-[0-9]{1,3})?)*$')
                        socket-mem:
                          description: SocketMem is megabytes of huge pages for each
                            zone, such as "1024" or "0,2048".
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - messageExpression: '''socket-mem %s is not megabytes for
                              each of up to 8 zones, such as 1024 or 0,2048''.format([self])'
                            rule: self.matches('^([0-9]{1,7}(,[0-9]{1,7}){0,7})?$')
                        vdevs:
                          description: Vdevs are the virtual devices of the primary
                            or of an app. Secondaries ignore them.
                          items:
                            description: Vdev is a device's name and then its options.
                            items:
                              maxLength: 256
                              minLength: 1
                              type: string
                            maxItems: 16
                            minItems: 1
                            type: array
                          maxItems: 32
                          type: array
                      required:
                      - lcores
                      type: object
                    image:
                      description: Image is a container image.
                      maxLength: 512
                      type: string
                      x-kubernetes-validations:
                      - message: name an image, without spaces
                        rule: self.matches('^[!-~]+$')
                    name:
                      description: Name has the form word:id. The id is the client
                        id, from 1 to 127 in a default build of DPDK.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - messageExpression: '''%s is not a name such as nfv:1: a lower-case
                          word, a colon, and an id from 1''.format([self])'
                        rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?:[1-9][0-9]{0,3}$')
                    patches:
                      description: 'Patches are a set: their order does not matter.'
                      items:
                        description: Patch sends what one port receives to another.
                        properties:
                          dst:
                            description: Port is a type and a number, such as phy:0,
                              ring:1 or vhost:2. A queue of a NIC that is listed in
                              primary.queues is phy:0nq1.
                            maxLength: 16
                            type: string
                            x-kubernetes-validations:
                            - messageExpression: '''%s is not a port; write <type>:<number>,
                                with type phy, vhost, ring, pcap, nullpmd, tap, memif
                                or pipe''.format([self])'
                              rule: self.matches('^(phy|vhost|ring|pcap|nullpmd|tap|memif|pipe):(0|[1-9][0-9]{0,3})$|^phy:(0|[1-9][0-9]?)nq[0-9]{1,3}$')
                            - messageExpression: '''there is no %s; the primary makes
                                ring:0 to ring:9''.format([self])'
                              rule: '!self.matches(''^ring:[0-9]{2}'')'
                          src:
                            description: Port is a type and a number, such as phy:0,
                              ring:1 or vhost:2. A queue of a NIC that is listed in
                              primary.queues is phy:0nq1.
                            maxLength: 16
                            type: string
                            x-kubernetes-validations:
                            - messageExpression: '''%s is not a port; write <type>:<number>,
                                with type phy, vhost, ring, pcap, nullpmd, tap, memif
                                or pipe''.format([self])'
                              rule: self.matches('^(phy|vhost|ring|pcap|nullpmd|tap|memif|pipe):(0|[1-9][0-9]{0,3})$|^phy:(0|[1-9][0-9]?)nq[0-9]{1,3}$')
                            - messageExpression: '''there is no %s; the primary makes
                                ring:0 to ring:9''.format([self])'
                              rule: '!self.matches(''^ring:[0-9]{2}'')'
                        required:
                        - dst
                        - src
                        type: object
                      maxItems: 64
                      type: array
                    resources:
                      description: Resources are the ports to add. The primary's NICs
                        and vdevs are always there.
                      items:
                        description: Port is a type and a number, such as phy:0, ring:1
                          or vhost:2. A queue of a NIC that is listed in primary.queues
                          is phy:0nq1.
                        maxLength: 16
                        type: string
                        x-kubernetes-validations:
                        - messageExpression: '''%s is not a port; write <type>:<number>,
                            with type phy, vhost, ring, pcap, nullpmd, tap, memif
                            or pipe''.format([self])'
                          rule: self.matches('^(phy|vhost|ring|pcap|nullpmd|tap|memif|pipe):(0|[1-9][0-9]{0,3})$|^phy:(0|[1-9][0-9]?)nq[0-9]{1,3}$')
                        - messageExpression: '''there is no %s; the primary makes
                            ring:0 to ring:9''.format([self])'
                          rule: '!self.matches(''^ring:[0-9]{2}'')'
                      maxItems: 64
                      type: array
                    vhost:
                      description: Vhost is client to connect to vhost sockets. With
                        anything else the process serves them.
                      maxLength: 32
                      type: string
                  required:
                  - eal
                  - image
                  - name
                  type: object
                  x-kubernetes-validations:
                  - messageExpression: '''%s needs a second lcore to forward on; the
                      first only serves commands''.format([self.name])'
                    rule: '!has(self.patches) || size(self.patches) == 0 || self.eal.lcores.matches(''[,-]'')'
                  - messageExpression: '''%s patches %s twice; a source has one destination''.format([self.name,
                      self.patches.filter(p, !(self.patches.exists_one(q, q.src ==
                      p.src)))[0].src])'
                    rule: '!has(self.patches) || self.patches.all(p, self.patches.exists_one(q,
                      q.src == p.src))'
                  - messageExpression: '''%s patches from %s; add that port to its
                      resources''.format([self.name, self.patches.filter(p, !(!p.src.matches(''^(ring|vhost):'')
                      || has(self.resources) && p.src in self.resources))[0].src])'
                    rule: '!has(self.patches) || self.patches.all(p, !p.src.matches(''^(ring|vhost):'')
                      || has(self.resources) && p.src in self.resources)'
                  - messageExpression: '''%s patches to %s; add that port to its resources''.format([self.name,
                      self.patches.filter(p, !(!p.dst.matches(''^(ring|vhost):'')
                      || has(self.resources) && p.dst in self.resources))[0].dst])'
                    rule: '!has(self.patches) || self.patches.all(p, !p.dst.matches(''^(ring|vhost):'')
                      || has(self.resources) && p.dst in self.resources)'
                maxItems: 32
                type: array
              nodeSelector:
                additionalProperties:
                  type: string
                description: NodeSelector has the labels that the node must have.
                  Without any, control-plane nodes are passed over.
                maxProperties: 32
                type: object
              pcaps:
                description: Pcaps write packets to files.
                items:
                  description: Pcap declares an spp_pcap.
                  properties:
                    eal:
                      description: EAL has the arguments of DPDK's Environment Abstraction
                        Layer.
                      properties:
                        lcores:
                          description: Lcores is a list such as "1,4-7". In SPP's
                            processes the lowest only serves commands.
                          maxLength: 128
                          type: string
                          x-kubernetes-validations:
                          - messageExpression: '''lcores %s is not a list such as
                              1,4-7, without spaces''.format([self])'
                            rule: self.matches('^[0-9]{1,3}(-[0-9]{1,3})?(,[0-9]{1,3}(-[0-9]{1,3})?)*$')
                        socket-mem:
                          description: SocketMem is megabytes of huge pages for each
                            zone, such as "1024" or "0,2048".
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - messageExpression: '''socket-mem %s is not megabytes for
                              each of up to 8 zones, such as 1024 or 0,2048''.format([self])'
                            rule: self.matches('^([0-9]{1,7}(,[0-9]{1,7}){0,7})?$')
                        vdevs:
                          description: Vdevs are the virtual devices of the primary
                            or of an app. Secondaries ignore them.
                          items:
                            description: Vdev is a device's name and then its options.
                            items:
                              maxLength: 256
                              minLength: 1
                              type: string
                            maxItems: 16
                            minItems: 1
                            type: array
                          maxItems: 32
                          type: array
                      required:
                      - lcores
                      type: object
                    fsize:
                      description: FileSize is the bytes in each file. The default
                        is 1 GiB.
                      format: int64
                      minimum: 0
                      type: integer
                    image:
                      description: Image is a container image.
                      maxLength: 512
                      type: string
                      x-kubernetes-validations:
                      - message: name an image, without spaces
                        rule: self.matches('^[!-~]+$')
                    name:
                      description: Name has the form word:id. The id is the client
                        id, from 1 to 127 in a default build of DPDK.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - messageExpression: '''%s is not a name such as nfv:1: a lower-case
                          word, a colon, and an id from 1''.format([self])'
                        rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?:[1-9][0-9]{0,3}$')
                    out_dir:
                      description: OutDir is <container dir>:<host dir>. The second
                        must lie within the administrator's capture root, or be relative
                        to it.
                      maxLength: 512
                      type: string
                    port:
                      description: Port is the phy or ring port to capture. Its packets
                        go to the file and nowhere else.
                      maxLength: 16
                      type: string
                      x-kubernetes-validations:
                      - messageExpression: '''%s is not a port; write <type>:<number>,
                          with type phy, vhost, ring, pcap, nullpmd, tap, memif or
                          pipe''.format([self])'
                        rule: self.matches('^(phy|vhost|ring|pcap|nullpmd|tap|memif|pipe):(0|[1-9][0-9]{0,3})$|^phy:(0|[1-9][0-9]?)nq[0-9]{1,3}$')
                      - messageExpression: '''there is no %s; the primary makes ring:0
                          to ring:9''.format([self])'
                        rule: '!self.matches(''^ring:[0-9]{2}'')'
                    status:
                      description: Status is running to capture. With anything else
                        the process idles.
                      maxLength: 32
                      type: string
                  required:
                  - eal
                  - image
                  - name
                  - port
                  type: object
                  x-kubernetes-validations:
                  - messageExpression: '''%s: out_dir must be <container dir>:<host
                      dir>, in letters, digits and _.- with no part that starts with
                      a dot''.format([self.name])'
                    rule: '!has(self.out_dir) || size(self.out_dir) == 0 || self.out_dir.matches(''^((/[A-Za-z0-9_][A-Za-z0-9_.-]*)+/?)?:(/?[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*/?)?$'')'
                  - messageExpression: '''%s: the container directory of out_dir is
                      in use; take another, such as /captures''.format([self.name])'
                    rule: '!has(self.out_dir) || !self.out_dir.matches(''^/((tmp|var)/?:|(var/run|run|dev|sys|proc|nearside)[/:])'')'
                maxItems: 16
                type: array
              pinning:
                description: Pinning is Host, the default, or Exclusive. Changing
                  it restarts the switch.
                enum:
                - Host
                - Exclusive
                type: string
              primary:
                description: Primary is spp_primary, which owns the huge pages, the
                  NICs and the rings.
                properties:
                  eal:
                    description: EAL has the arguments of DPDK's Environment Abstraction
                      Layer.
                    properties:
                      lcores:
                        description: Lcores is a list such as "1,4-7". In SPP's processes
                          the lowest only serves commands.
                        maxLength: 128
                        type: string
                        x-kubernetes-validations:
                        - messageExpression: '''lcores %s is not a list such as 1,4-7,
                            without spaces''.format([self])'
                          rule: self.matches('^[0-9]{1,3}(-[0-9]{1,3})?(,[0-9]{1,3}(-[0-9]{1,3})?)*$')
                      socket-mem:
                        description: SocketMem is megabytes of huge pages for each
                          zone, such as "1024" or "0,2048".
                        maxLength: 64
                        type: string
                        x-kubernetes-validations:
                        - messageExpression: '''socket-mem %s is not megabytes for
                            each of up to 8 zones, such as 1024 or 0,2048''.format([self])'
                          rule: self.matches('^([0-9]{1,7}(,[0-9]{1,7}){0,7})?$')
                      vdevs:
                        description: Vdevs are the virtual devices of the primary
                          or of an app. Secondaries ignore them.
                        items:
                          description: Vdev is a device's name and then its options.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 16
                          minItems: 1
                          type: array
                        maxItems: 32
                        type: array
                    required:
                    - lcores
                    type: object
                  image:
                    description: Image is a container image.
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: name an image, without spaces
                      rule: self.matches('^[!-~]+$')
                  name:
                    description: Name is part of a pod's name.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - messageExpression: '''%s cannot be part of the name of a pod;
                        use lower-case letters, digits and -''.format([self])'
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                  portmask:
                    description: PortMask has a bit for each physical port, in hexadecimal.
                    maxLength: 18
                    type: string
                    x-kubernetes-validations:
                    - messageExpression: '''portmask %s is not a hexadecimal mask
                        with a port in it, such as 0x03''.format([self])'
                      rule: self.matches('^(0[xX])?0*[1-9a-fA-F][0-9a-fA-F]*$')
                  queues:
                    description: Queues gives NICs more than one queue, which needs
                      SPP 19.11 or later. Changing it restarts the switch.
                    items:
                      description: PortQueues has the numbers of a NIC's queues.
                      properties:
                        port:
                          description: Port is a NIC, such as phy:0. Its queues are
                            then phy:0nq0, phy:0nq1 and so on.
                          maxLength: 6
                          pattern: ^phy:(0|[1-9][0-9]?)$
                          type: string
                        rx:
                          description: Rx is the number of queues that receive.
                          format: int32
                          maximum: 32
                          minimum: 1
                          type: integer
                        tx:
                          description: Tx is the number of queues that send.
                          format: int32
                          maximum: 32
                          minimum: 1
                          type: integer
                      required:
                      - port
                      - rx
                      - tx
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - port
                    x-kubernetes-list-type: map
                    x-kubernetes-validations:
                    - message: SPP's packet pool can fill 32 rx queues in all; ask
                        for fewer
                      rule: self.map(q, q.rx).sum() <= 32
                required:
                - eal
                - image
                - name
                - portmask
                type: object
              priorityClassName:
                description: PriorityClassName is given to each new pod.
                maxLength: 253
                type: string
              tolerations:
                description: Tolerations are given to each new pod, and count in the
                  choice of the node.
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
                maxItems: 32
                type: array
              vfs:
                description: Vfs forward, merge and classify.
                items:
                  description: |
                    Vf declares an spp_vf.
                  properties:
                    classifier_table:
                      description: ClassifierTable has at most one entry for each
                        port.
                      items:
                        description: ClassifierEntry sends the packets for an address
                          to a port.
                        properties:
                          port:
                            description: Port is a type and a number, such as phy:0,
                              ring:1 or vhost:2. A queue of a NIC that is listed in
                              primary.queues is phy:0nq1.
                            maxLength: 16
                            type: string
                            x-kubernetes-validations:
                            - messageExpression: '''%s is not a port; write <type>:<number>,
                                with type phy, vhost, ring, pcap, nullpmd, tap, memif
                                or pipe''.format([self])'
                              rule: self.matches('^(phy|vhost|ring|pcap|nullpmd|tap|memif|pipe):(0|[1-9][0-9]{0,3})$|^phy:(0|[1-9][0-9]?)nq[0-9]{1,3}$')
                            - messageExpression: '''there is no %s; the primary makes
                                ring:0 to ring:9''.format([self])'
                              rule: '!self.matches(''^ring:[0-9]{2}'')'
                          type:
                            description: Type is mac to match the address alone, or
                              vlan to match the tag too.
                            enum:
                            - mac
                            - vlan
                            type: string
                          value:
                            description: Value is a MAC address, or default.
                            maxLength: 32
                            type: string
                          vlan:
                            description: VLAN counts only for type vlan.
                            format: int32
                            type: integer
                        required:
                        - port
                        - type
                        - value
                        type: object
                        x-kubernetes-validations:
                        - messageExpression: '''the entry for %s has value %s; give
                            a MAC address such as fa:16:3e:7d:cc:35, or default''.format([self.port,
                            self.value])'
                          rule: self.value.matches('^(default|([0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2})$')
                            && self.value != '00:00:00:00:00:00'
                        - messageExpression: '''the entry for %s needs a vlan from
                            1 to 4094''.format([self.port])'
                          rule: self.type != 'vlan' || has(self.vlan) && self.vlan
                            >= 1 && self.vlan <= 4094
                      maxItems: 64
                      type: array
                      x-kubernetes-list-map-keys:
                      - port
                      x-kubernetes-list-type: map
                    components:
                      description: Components are the workers of one process.
                      items:
                        description: Component is a worker on one lcore.
                        properties:
                          core:
                            description: Core is one of the process's lcores, but
                              not the lowest.
                            format: int32
                            type: integer
                          name:
                            description: Name is unique within the process.
                            maxLength: 63
                            type: string
                            x-kubernetes-validations:
                            - messageExpression: '''%s cannot name a component; use
                                letters, digits and _.-''.format([self])'
                              rule: self.matches('^[A-Za-z0-9_][A-Za-z0-9_.-]*$')
                          rx_port:
                            description: RxPort lists the ports that the component
                              reads from.
                            items:
                              description: Attachment is a port of a component.
                              properties:
                                port:
                                  description: Port is a type and a number, such as
                                    phy:0, ring:1 or vhost:2. A queue of a NIC that
                                    is listed in primary.queues is phy:0nq1.
                                  maxLength: 16
                                  type: string
                                  x-kubernetes-validations:
                                  - messageExpression: '''%s is not a port; write
                                      <type>:<number>, with type phy, vhost, ring,
                                      pcap, nullpmd, tap, memif or pipe''.format([self])'
                                    rule: self.matches('^(phy|vhost|ring|pcap|nullpmd|tap|memif|pipe):(0|[1-9][0-9]{0,3})$|^phy:(0|[1-9][0-9]?)nq[0-9]{1,3}$')
                                  - messageExpression: '''there is no %s; the primary
                                      makes ring:0 to ring:9''.format([self])'
                                    rule: '!self.matches(''^ring:[0-9]{2}'')'
                                vlan:
                                  description: VLAN says what happens to the tag of
                                    each packet that passes a port.
                                  properties:
                                    id:
                                      description: ID counts only for add.
                                      format: int32
                                      maximum: 4094
                                      minimum: 0
                                      type: integer
                                    operation:
                                      description: Operation is add, del or none,
                                        which is the default.
                                      enum:
                                      - add
                                      - del
                                      - none
                                      type: string
                                    pcp:
                                      description: PCP is the priority, and counts
                                        only for add.
                                      format: int32
                                      maximum: 7
                                      minimum: 0
                                      type: integer
                                  type: object
                              required:
                              - port
                              type: object
                              x-kubernetes-validations:
                              - messageExpression: '''a component cannot use %s; it
                                  takes phy, vhost and ring ports''.format([self.port])'
                                rule: self.port.matches('^(phy|vhost|ring):')
                            maxItems: 24
                            type: array
                            x-kubernetes-list-map-keys:
                            - port
                            x-kubernetes-list-type: map
                          tx_port:
                            description: TxPort lists the ports that the component
                              writes to.
                            items:
                              description: Attachment is a port of a component.
                              properties:
                                port:
                                  description: Port is a type and a number, such as
                                    phy:0, ring:1 or vhost:2. A queue of a NIC that
                                    is listed in primary.queues is phy:0nq1.
                                  maxLength: 16
                                  type: string
                                  x-kubernetes-validations:
                                  - messageExpression: '''%s is not a port; write
                                      <type>:<number>, with type phy, vhost, ring,
                                      pcap, nullpmd, tap, memif or pipe''.format([self])'
                                    rule: self.matches('^(phy|vhost|ring|pcap|nullpmd|tap|memif|pipe):(0|[1-9][0-9]{0,3})$|^phy:(0|[1-9][0-9]?)nq[0-9]{1,3}$')
                                  - messageExpression: '''there is no %s; the primary
                                      makes ring:0 to ring:9''.format([self])'
                                    rule: '!self.matches(''^ring:[0-9]{2}'')'
                                vlan:
                                  description: VLAN says what happens to the tag of
                                    each packet that passes a port.
                                  properties:
                                    id:
                                      description: ID counts only for add.
                                      format: int32
                                      maximum: 4094
                                      minimum: 0
                                      type: integer
                                    operation:
                                      description: Operation is add, del or none,
                                        which is the default.
                                      enum:
                                      - add
                                      - del
                                      - none
                                      type: string
                                    pcp:
                                      description: PCP is the priority, and counts
                                        only for add.
                                      format: int32
                                      maximum: 7
                                      minimum: 0
                                      type: integer
                                  type: object
                              required:
                              - port
                              type: object
                              x-kubernetes-validations:
                              - messageExpression: '''a component cannot use %s; it
                                  takes phy, vhost and ring ports''.format([self.port])'
                                rule: self.port.matches('^(phy|vhost|ring):')
                            maxItems: 24
                            type: array
                            x-kubernetes-list-map-keys:
                            - port
                            x-kubernetes-list-type: map
                          type:
                            description: ComponentType says what a component does,
                              and so how many ports it takes.
                            enum:
                            - forward
                            - merge
                            - classifier
                            - mirror
                            type: string
                        required:
                        - core
                        - name
                        - type
                        type: object
                        x-kubernetes-validations:
                        - messageExpression: '''component %s takes one rx_port; only
                            a merge takes more''.format([self.name])'
                          rule: '!has(self.rx_port) || size(self.rx_port) <= 1 ||
                            self.type == ''merge'''
                        - messageExpression: '''component %s has too many tx_ports;
                            a forward or merge takes one, and a mirror two''.format([self.name])'
                          rule: '!has(self.tx_port) || size(self.tx_port) <= (self.type
                            == ''mirror'' ? 2 : 1) || self.type == ''classifier'''
                        - messageExpression: '''component %s is a mirror, which cannot
                            change VLAN tags''.format([self.name])'
                          rule: self.type != 'mirror' || ((!has(self.rx_port) || self.rx_port.all(p,
                            p.?vlan.?operation.orValue('none') == 'none')) && (!has(self.tx_port)
                            || self.tx_port.all(p, p.?vlan.?operation.orValue('none')
                            == 'none')))
                      maxItems: 24
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                      x-kubernetes-validations:
                      - messageExpression: '''component %s shares one of its rx ports
                          with another; in one process a port serves once as rx and
                          once as tx''.format([self.filter(a, !(!has(a.rx_port) ||
                          self.all(b, a.name == b.name || !has(b.rx_port) || !sets.intersects(a.rx_port.map(p,
                          p.port), b.rx_port.map(p, p.port)))))[0].name])'
                        rule: self.all(a, !has(a.rx_port) || self.all(b, a.name ==
                          b.name || !has(b.rx_port) || !sets.intersects(a.rx_port.map(p,
                          p.port), b.rx_port.map(p, p.port))))
                      - messageExpression: '''component %s shares one of its tx ports
                          with another; in one process a port serves once as rx and
                          once as tx''.format([self.filter(a, !(!has(a.tx_port) ||
                          self.all(b, a.name == b.name || !has(b.tx_port) || !sets.intersects(a.tx_port.map(p,
                          p.port), b.tx_port.map(p, p.port)))))[0].name])'
                        rule: self.all(a, !has(a.tx_port) || self.all(b, a.name ==
                          b.name || !has(b.tx_port) || !sets.intersects(a.tx_port.map(p,
                          p.port), b.tx_port.map(p, p.port))))
                    eal:
                      description: EAL has the arguments of DPDK's Environment Abstraction
                        Layer.
                      properties:
                        lcores:
                          description: Lcores is a list such as "1,4-7". In SPP's
                            processes the lowest only serves commands.
                          maxLength: 128
                          type: string
                          x-kubernetes-validations:
                          - messageExpression: '''lcores %s is not a list such as
                              1,4-7, without spaces''.format([self])'
                            rule: self.matches('^[0-9]{1,3}(-[0-9]{1,3})?(,[0-9]{1,3}(-[0-9]{1,3})?)*$')
                        socket-mem:
                          description: SocketMem is megabytes of huge pages for each
                            zone, such as "1024" or "0,2048".
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - messageExpression: '''socket-mem %s is not megabytes for
                              each of up to 8 zones, such as 1024 or 0,2048''.format([self])'
                            rule: self.matches('^([0-9]{1,7}(,[0-9]{1,7}){0,7})?$')
                        vdevs:
                          description: Vdevs are the virtual devices of the primary
                            or of an app. Secondaries ignore them.
                          items:
                            description: Vdev is a device's name and then its options.
                            items:
                              maxLength: 256
                              minLength: 1
                              type: string
                            maxItems: 16
                            minItems: 1
                            type: array
                          maxItems: 32
                          type: array
                      required:
                      - lcores
                      type: object
                    image:
                      description: Image is a container image.
                      maxLength: 512
                      type: string
                      x-kubernetes-validations:
                      - message: name an image, without spaces
                        rule: self.matches('^[!-~]+$')
                    name:
                      description: Name has the form word:id. The id is the client
                        id, from 1 to 127 in a default build of DPDK.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - messageExpression: '''%s is not a name such as nfv:1: a lower-case
                          word, a colon, and an id from 1''.format([self])'
                        rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?:[1-9][0-9]{0,3}$')
                  required:
                  - eal
                  - image
                  - name
                  type: object
                  x-kubernetes-validations:
                  - messageExpression: '''%s: the core of each component must be one
                      of lcores %s, but not the lowest, which serves commands''.format([self.name,
                      self.eal.lcores])'
                    rule: '!has(self.components) || !self.eal.lcores.matches(''[0-9]'')
                      || self.components.all(c, c.core > self.eal.lcores.findAll(''[0-9]+'').map(n,
                      int(n)).min() && c.core <= self.eal.lcores.findAll(''[0-9]+'').map(n,
                      int(n)).max() && (c.core in self.eal.lcores.findAll(''[0-9]+'').map(n,
                      int(n)) || -self.eal.lcores.findAll(''[0-9]+'').map(n, int(n)).filter(n,
                      n > c.core).min() in self.eal.lcores.findAll(''-[0-9]+'').map(n,
                      int(n))))'
                  - messageExpression: '''%s cannot run component %s; declare a mirror
                      under mirrors''.format([self.name, self.components.filter(c,
                      !(c.type != ''mirror''))[0].name])'
                    rule: '!has(self.components) || self.components.all(c, c.type
                      != ''mirror'')'
                  - messageExpression: '''%s classifies to %s; make that a tx_port
                      of one of its components''.format([self.name, self.classifier_table.filter(e,
                      !(has(self.components) && self.components.exists(c, has(c.tx_port)
                      && c.tx_port.exists(p, p.port == e.port))))[0].port])'
                    rule: '!has(self.classifier_table) || self.classifier_table.all(e,
                      has(self.components) && self.components.exists(c, has(c.tx_port)
                      && c.tx_port.exists(p, p.port == e.port)))'
                maxItems: 8
                type: array
            required:
            - ctl
            - primary
            type: object
            x-kubernetes-validations:
            - messageExpression: '''ctl and primary are both called %s; their pods
                need different names''.format([self.ctl.name])'
              rule: self.ctl.name != self.primary.name
            - messageExpression: '''%s has the id of another secondary; ids are unique
                across nfvs, vfs, mirrors and pcaps''.format([self.nfvs.filter(a,
                !(self.nfvs.exists_one(b, a.name.find('':.*'') == b.name.find('':.*''))))[0].name])'
              rule: '!has(self.nfvs) || self.nfvs.all(a, self.nfvs.exists_one(b, a.name.find('':.*'')
                == b.name.find('':.*'')))'
            - messageExpression: '''%s has the id of another secondary; ids are unique
                across nfvs, vfs, mirrors and pcaps''.format([self.vfs.filter(a, !(self.vfs.exists_one(b,
                a.name.find('':.*'') == b.name.find('':.*'')) && !(has(self.nfvs)
                && self.nfvs.exists(b, a.name.find('':.*'') == b.name.find('':.*'')))))[0].name])'
              rule: '!has(self.vfs) || self.vfs.all(a, self.vfs.exists_one(b, a.name.find('':.*'')
                == b.name.find('':.*'')) && !(has(self.nfvs) && self.nfvs.exists(b,
                a.name.find('':.*'') == b.name.find('':.*''))))'
            - messageExpression: '''%s has the id of another secondary; ids are unique
                across nfvs, vfs, mirrors and pcaps''.format([self.mirrors.filter(a,
                !(self.mirrors.exists_one(b, a.name.find('':.*'') == b.name.find('':.*''))
                && !(has(self.nfvs) && self.nfvs.exists(b, a.name.find('':.*'') ==
                b.name.find('':.*''))) && !(has(self.vfs) && self.vfs.exists(b, a.name.find('':.*'')
                == b.name.find('':.*'')))))[0].name])'
              rule: '!has(self.mirrors) || self.mirrors.all(a, self.mirrors.exists_one(b,
                a.name.find('':.*'') == b.name.find('':.*'')) && !(has(self.nfvs)
                && self.nfvs.exists(b, a.name.find('':.*'') == b.name.find('':.*'')))
                && !(has(self.vfs) && self.vfs.exists(b, a.name.find('':.*'') == b.name.find('':.*''))))'
            - messageExpression: '''%s has the id of another secondary; ids are unique
                across nfvs, vfs, mirrors and pcaps''.format([self.pcaps.filter(a,
                !(self.pcaps.exists_one(b, a.name.find('':.*'') == b.name.find('':.*''))
                && !(has(self.nfvs) && self.nfvs.exists(b, a.name.find('':.*'') ==
                b.name.find('':.*''))) && !(has(self.vfs) && self.vfs.exists(b, a.name.find('':.*'')
                == b.name.find('':.*''))) && !(has(self.mirrors) && self.mirrors.exists(b,
                a.name.find('':.*'') == b.name.find('':.*'')))))[0].name])'
              rule: '!has(self.pcaps) || self.pcaps.all(a, self.pcaps.exists_one(b,
                a.name.find('':.*'') == b.name.find('':.*'')) && !(has(self.nfvs)
                && self.nfvs.exists(b, a.name.find('':.*'') == b.name.find('':.*'')))
                && !(has(self.vfs) && self.vfs.exists(b, a.name.find('':.*'') == b.name.find('':.*'')))
                && !(has(self.mirrors) && self.mirrors.exists(b, a.name.find('':.*'')
                == b.name.find('':.*''))))'
          status:
            description: SppStatus is the switch as it was last seen.
            properties:
              applied:
                description: Applied is the spec that the switch follows. It differs
                  from spec while an edit is held back.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              apps:
                description: AppsStatus is that of the apps.
                properties:
                  pods:
                    description: Pods has one entry for each app that has a pod.
                    items:
                      description: PodStatus names a pod and its phase.
                      properties:
                        name:
                          description: Name is that of a pod in the Spp's namespace.
                          type: string
                        phase:
                          description: PodPhase is a label for the condition of a
                            pod at the current time.
                          type: string
                      type: object
                    type: array
                  status:
                    description: Status counts those whose pods are Ready, out of
                      all.
                    type: string
                type: object
              captureRoot:
                description: CaptureRoot is the directory on the node below which
                  the pcaps write. A new SPP_CAPTURE_ROOT is checked as an edit is.
                type: string
              conditions:
                description: Conditions are Available, Upgradeable, Progressing, Degraded,
                  Placed and Aligned.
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
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              ctl:
                description: ProcessStatus is that of ctl or of the primary.
                properties:
                  pods:
                    description: PodStatus names a pod and its phase.
                    properties:
                      name:
                        description: Name is that of a pod in the Spp's namespace.
                        type: string
                      phase:
                        description: PodPhase is a label for the condition of a pod
                          at the current time.
                        type: string
                    type: object
                  status:
                    description: Status is 1/1 if the process answers, and otherwise
                      0/1.
                    type: string
                type: object
              events:
                description: Events are the latest changes, oldest first.
                items:
                  type: string
                type: array
              mirrors:
                description: SecondariesStatus is that of one kind of secondary.
                properties:
                  pods:
                    additionalProperties:
                      description: SecondaryStatus is a secondary's pod and its last
                        answer.
                      properties:
                        name:
                          description: Name is that of a pod in the Spp's namespace.
                          type: string
                        phase:
                          description: PodPhase is a label for the condition of a
                            pod at the current time.
                          type: string
                        response:
                          description: |-
                            Response is what a secondary says of itself. Its types repeat those of the spec without their
                            rules, since a process can be in a state that could not be declared.
                          properties:
                            classifier_table:
                              description: ClassifierTable is that of a vf.
                              items:
                                description: ObservedEntry is an entry of a classifier
                                  table. With type vlan, its value is <vlan>/<MAC
                                  address>.
                                properties:
                                  port:
                                    description: Port is where matching packets go.
                                    type: string
                                  type:
                                    description: Type is mac or vlan.
                                    type: string
                                  value:
                                    description: Value is what a packet must match.
                                    type: string
                                type: object
                              type: array
                            client-id:
                              description: ClientID is the number after the colon
                                in its name.
                              format: int32
                              type: integer
                            components:
                              description: Components are those of a vf or a mirror.
                              items:
                                description: ObservedComponent is a component, or
                                  a spare lcore, which has type unuse and no name.
                                properties:
                                  core:
                                    description: Core is the lcore that the component
                                      runs on.
                                    format: int32
                                    type: integer
                                  name:
                                    description: Name is empty for a spare lcore.
                                    type: string
                                  rx_port:
                                    description: RxPort lists the ports that the component
                                      reads from.
                                    items:
                                      description: ObservedAttachment is a port of
                                        a component.
                                      properties:
                                        port:
                                          description: Port is a type and a number,
                                            such as ring:1.
                                          type: string
                                        vlan:
                                          description: ObservedVLAN is what a port
                                            does to VLAN tags.
                                          properties:
                                            id:
                                              description: ID is the VLAN of an added
                                                tag.
                                              format: int32
                                              type: integer
                                            operation:
                                              description: Operation is add, del or
                                                none.
                                              type: string
                                            pcp:
                                              description: PCP is the priority of
                                                an added tag.
                                              format: int32
                                              type: integer
                                          type: object
                                      type: object
                                    type: array
                                  tx_port:
                                    description: TxPort lists the ports that the component
                                      writes to.
                                    items:
                                      description: ObservedAttachment is a port of
                                        a component.
                                      properties:
                                        port:
                                          description: Port is a type and a number,
                                            such as ring:1.
                                          type: string
                                        vlan:
                                          description: ObservedVLAN is what a port
                                            does to VLAN tags.
                                          properties:
                                            id:
                                              description: ID is the VLAN of an added
                                                tag.
                                              format: int32
                                              type: integer
                                            operation:
                                              description: Operation is add, del or
                                                none.
                                              type: string
                                            pcp:
                                              description: PCP is the priority of
                                                an added tag.
                                              format: int32
                                              type: integer
                                          type: object
                                      type: object
                                    type: array
                                  type:
                                    description: Type is forward, merge, classifier,
                                      mirror or unuse.
                                    type: string
                                type: object
                              type: array
                            patches:
                              description: Patches are those of an nfv.
                              items:
                                description: ObservedPatch is a patch of an nfv.
                                properties:
                                  dst:
                                    description: Dst is the port that they go to.
                                    type: string
                                  src:
                                    description: Src is the port that packets come
                                      from.
                                    type: string
                                type: object
                              type: array
                            ports:
                              description: Ports are those that the process has.
                              items:
                                type: string
                              type: array
                            status:
                              description: Status is running while an nfv forwards
                                or a pcap captures.
                              type: string
                          type: object
                      type: object
                    description: Pods are listed by client id.
                    type: object
                  status:
                    description: Status counts those that answer and are as declared,
                      out of all.
                    type: string
                type: object
              nfvs:
                description: SecondariesStatus is that of one kind of secondary.
                properties:
                  pods:
                    additionalProperties:
                      description: SecondaryStatus is a secondary's pod and its last
                        answer.
                      properties:
                        name:
                          description: Name is that of a pod in the Spp's namespace.
                          type: string
                        phase:
                          description: PodPhase is a label for the condition of a
                            pod at the current time.
                          type: string
                        response:
                          description: |-
                            Response is what a secondary says of itself. Its types repeat those of the spec without their
                            rules, since a process can be in a state that could not be declared.
                          properties:
                            classifier_table:
                              description: ClassifierTable is that of a vf.
                              items:
                                description: ObservedEntry is an entry of a classifier
                                  table. With type vlan, its value is <vlan>/<MAC
                                  address>.
                                properties:
                                  port:
                                    description: Port is where matching packets go.
                                    type: string
                                  type:
                                    description: Type is mac or vlan.
                                    type: string
                                  value:
                                    description: Value is what a packet must match.
                                    type: string
                                type: object
                              type: array
                            client-id:
                              description: ClientID is the number after the colon
                                in its name.
                              format: int32
                              type: integer
                            components:
                              description: Components are those of a vf or a mirror.
                              items:
                                description: ObservedComponent is a component, or
                                  a spare lcore, which has type unuse and no name.
                                properties:
                                  core:
                                    description: Core is the lcore that the component
                                      runs on.
                                    format: int32
                                    type: integer
                                  name:
                                    description: Name is empty for a spare lcore.
                                    type: string
                                  rx_port:
                                    description: RxPort lists the ports that the component
                                      reads from.
                                    items:
                                      description: ObservedAttachment is a port of
                                        a component.
                                      properties:
                                        port:
                                          description: Port is a type and a number,
                                            such as ring:1.
                                          type: string
                                        vlan:
                                          description: ObservedVLAN is what a port
                                            does to VLAN tags.
                                          properties:
                                            id:
                                              description: ID is the VLAN of an added
                                                tag.
                                              format: int32
                                              type: integer
                                            operation:
                                              description: Operation is add, del or
                                                none.
                                              type: string
                                            pcp:
                                              description: PCP is the priority of
                                                an added tag.
                                              format: int32
                                              type: integer
                                          type: object
                                      type: object
                                    type: array
                                  tx_port:
                                    description: TxPort lists the ports that the component
                                      writes to.
                                    items:
                                      description: ObservedAttachment is a port of
                                        a component.
                                      properties:
                                        port:
                                          description: Port is a type and a number,
                                            such as ring:1.
                                          type: string
                                        vlan:
                                          description: ObservedVLAN is what a port
                                            does to VLAN tags.
                                          properties:
                                            id:
                                              description: ID is the VLAN of an added
                                                tag.
                                              format: int32
                                              type: integer
                                            operation:
                                              description: Operation is add, del or
                                                none.
                                              type: string
                                            pcp:
                                              description: PCP is the priority of
                                                an added tag.
                                              format: int32
                                              type: integer
                                          type: object
                                      type: object
                                    type: array
                                  type:
                                    description: Type is forward, merge, classifier,
                                      mirror or unuse.
                                    type: string
                                type: object
                              type: array
                            patches:
                              description: Patches are those of an nfv.
                              items:
                                description: ObservedPatch is a patch of an nfv.
                                properties:
                                  dst:
                                    description: Dst is the port that they go to.
                                    type: string
                                  src:
                                    description: Src is the port that packets come
                                      from.
                                    type: string
                                type: object
                              type: array
                            ports:
                              description: Ports are those that the process has.
                              items:
                                type: string
                              type: array
                            status:
                              description: Status is running while an nfv forwards
                                or a pcap captures.
                              type: string
                          type: object
                      type: object
                    description: Pods are listed by client id.
                    type: object
                  status:
                    description: Status counts those that answer and are as declared,
                      out of all.
                    type: string
                type: object
              node:
                description: Node is the hostname label of the chosen node.
                type: string
              pcaps:
                description: SecondariesStatus is that of one kind of secondary.
                properties:
                  pods:
                    additionalProperties:
                      description: SecondaryStatus is a secondary's pod and its last
                        answer.
                      properties:
                        name:
                          description: Name is that of a pod in the Spp's namespace.
                          type: string
                        phase:
                          description: PodPhase is a label for the condition of a
                            pod at the current time.
                          type: string
                        response:
                          description: |-
                            Response is what a secondary says of itself. Its types repeat those of the spec without their
                            rules, since a process can be in a state that could not be declared.
                          properties:
                            classifier_table:
                              description: ClassifierTable is that of a vf.
                              items:
                                description: ObservedEntry is an entry of a classifier
                                  table. With type vlan, its value is <vlan>/<MAC
                                  address>.
                                properties:
                                  port:
                                    description: Port is where matching packets go.
                                    type: string
                                  type:
                                    description: Type is mac or vlan.
                                    type: string
                                  value:
                                    description: Value is what a packet must match.
                                    type: string
                                type: object
                              type: array
                            client-id:
                              description: ClientID is the number after the colon
                                in its name.
                              format: int32
                              type: integer
                            components:
                              description: Components are those of a vf or a mirror.
                              items:
                                description: ObservedComponent is a component, or
                                  a spare lcore, which has type unuse and no name.
                                properties:
                                  core:
                                    description: Core is the lcore that the component
                                      runs on.
                                    format: int32
                                    type: integer
                                  name:
                                    description: Name is empty for a spare lcore.
                                    type: string
                                  rx_port:
                                    description: RxPort lists the ports that the component
                                      reads from.
                                    items:
                                      description: ObservedAttachment is a port of
                                        a component.
                                      properties:
                                        port:
                                          description: Port is a type and a number,
                                            such as ring:1.
                                          type: string
                                        vlan:
                                          description: ObservedVLAN is what a port
                                            does to VLAN tags.
                                          properties:
                                            id:
                                              description: ID is the VLAN of an added
                                                tag.
                                              format: int32
                                              type: integer
                                            operation:
                                              description: Operation is add, del or
                                                none.
                                              type: string
                                            pcp:
                                              description: PCP is the priority of
                                                an added tag.
                                              format: int32
                                              type: integer
                                          type: object
                                      type: object
                                    type: array
                                  tx_port:
                                    description: TxPort lists the ports that the component
                                      writes to.
                                    items:
                                      description: ObservedAttachment is a port of
                                        a component.
                                      properties:
                                        port:
                                          description: Port is a type and a number,
                                            such as ring:1.
                                          type: string
                                        vlan:
                                          description: ObservedVLAN is what a port
                                            does to VLAN tags.
                                          properties:
                                            id:
                                              description: ID is the VLAN of an added
                                                tag.
                                              format: int32
                                              type: integer
                                            operation:
                                              description: Operation is add, del or
                                                none.
                                              type: string
                                            pcp:
                                              description: PCP is the priority of
                                                an added tag.
                                              format: int32
                                              type: integer
                                          type: object
                                      type: object
                                    type: array
                                  type:
                                    description: Type is forward, merge, classifier,
                                      mirror or unuse.
                                    type: string
                                type: object
                              type: array
                            patches:
                              description: Patches are those of an nfv.
                              items:
                                description: ObservedPatch is a patch of an nfv.
                                properties:
                                  dst:
                                    description: Dst is the port that they go to.
                                    type: string
                                  src:
                                    description: Src is the port that packets come
                                      from.
                                    type: string
                                type: object
                              type: array
                            ports:
                              description: Ports are those that the process has.
                              items:
                                type: string
                              type: array
                            status:
                              description: Status is running while an nfv forwards
                                or a pcap captures.
                              type: string
                          type: object
                      type: object
                    description: Pods are listed by client id.
                    type: object
                  status:
                    description: Status counts those that answer and are as declared,
                      out of all.
                    type: string
                type: object
              primary:
                description: ProcessStatus is that of ctl or of the primary.
                properties:
                  pods:
                    description: PodStatus names a pod and its phase.
                    properties:
                      name:
                        description: Name is that of a pod in the Spp's namespace.
                        type: string
                      phase:
                        description: PodPhase is a label for the condition of a pod
                          at the current time.
                        type: string
                    type: object
                  status:
                    description: Status is 1/1 if the process answers, and otherwise
                      0/1.
                    type: string
                type: object
              service-vip:
                description: ServiceVIP is the address at which the processes reach
                  spp-ctl.
                type: string
              status:
                description: Status is the last step that is complete, such as "Primary
                  is ready".
                type: string
              vfs:
                description: SecondariesStatus is that of one kind of secondary.
                properties:
                  pods:
                    additionalProperties:
                      description: SecondaryStatus is a secondary's pod and its last
                        answer.
                      properties:
                        name:
                          description: Name is that of a pod in the Spp's namespace.
                          type: string
                        phase:
                          description: PodPhase is a label for the condition of a
                            pod at the current time.
                          type: string
                        response:
                          description: |-
                            Response is what a secondary says of itself. Its types repeat those of the spec without their
                            rules, since a process can be in a state that could not be declared.
                          properties:
                            classifier_table:
                              description: ClassifierTable is that of a vf.
                              items:
                                description: ObservedEntry is an entry of a classifier
                                  table. With type vlan, its value is <vlan>/<MAC
                                  address>.
                                properties:
                                  port:
                                    description: Port is where matching packets go.
                                    type: string
                                  type:
                                    description: Type is mac or vlan.
                                    type: string
                                  value:
                                    description: Value is what a packet must match.
                                    type: string
                                type: object
                              type: array
                            client-id:
                              description: ClientID is the number after the colon
                                in its name.
                              format: int32
                              type: integer
                            components:
                              description: Components are those of a vf or a mirror.
                              items:
                                description: ObservedComponent is a component, or
                                  a spare lcore, which has type unuse and no name.
                                properties:
                                  core:
                                    description: Core is the lcore that the component
                                      runs on.
                                    format: int32
                                    type: integer
                                  name:
                                    description: Name is empty for a spare lcore.
                                    type: string
                                  rx_port:
                                    description: RxPort lists the ports that the component
                                      reads from.
                                    items:
                                      description: ObservedAttachment is a port of
                                        a component.
                                      properties:
                                        port:
                                          description: Port is a type and a number,
                                            such as ring:1.
                                          type: string
                                        vlan:
                                          description: ObservedVLAN is what a port
                                            does to VLAN tags.
                                          properties:
                                            id:
                                              description: ID is the VLAN of an added
                                                tag.
                                              format: int32
                                              type: integer
                                            operation:
                                              description: Operation is add, del or
                                                none.
                                              type: string
                                            pcp:
                                              description: PCP is the priority of
                                                an added tag.
                                              format: int32
                                              type: integer
                                          type: object
                                      type: object
                                    type: array
                                  tx_port:
                                    description: TxPort lists the ports that the component
                                      writes to.
                                    items:
                                      description: ObservedAttachment is a port of
                                        a component.
                                      properties:
                                        port:
                                          description: Port is a type and a number,
                                            such as ring:1.
                                          type: string
                                        vlan:
                                          description: ObservedVLAN is what a port
                                            does to VLAN tags.
                                          properties:
                                            id:
                                              description: ID is the VLAN of an added
                                                tag.
                                              format: int32
                                              type: integer
                                            operation:
                                              description: Operation is add, del or
                                                none.
                                              type: string
                                            pcp:
                                              description: PCP is the priority of
                                                an added tag.
                                              format: int32
                                              type: integer
                                          type: object
                                      type: object
                                    type: array
                                  type:
                                    description: Type is forward, merge, classifier,
                                      mirror or unuse.
                                    type: string
                                type: object
                              type: array
                            patches:
                              description: Patches are those of an nfv.
                              items:
                                description: ObservedPatch is a patch of an nfv.
                                properties:
                                  dst:
                                    description: Dst is the port that they go to.
                                    type: string
                                  src:
                                    description: Src is the port that packets come
                                      from.
                                    type: string
                                type: object
                              type: array
                            ports:
                              description: Ports are those that the process has.
                              items:
                                type: string
                              type: array
                            status:
                              description: Status is running while an nfv forwards
                                or a pcap captures.
                              type: string
                          type: object
                      type: object
                    description: Pods are listed by client id.
                    type: object
                  status:
                    description: Status counts those that answer and are as declared,
                      out of all.
                    type: string
                type: object
              zones:
                description: Zones lists the NUMA zones of the switch's CPUs and huge
                  pages, such as "0" or "0-1".
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the Service is called <name>-<ctl.name>-service, so the name must
            start with a letter and have no dot, and the two may have 54 characters
            together
          rule: self.metadata.name.matches('^[a-z][-a-z0-9]*$') && size(self.metadata.name)
            + size(self.spec.ctl.name) <= 54
    served: true
    storage: true
    subresources:
      status: {}
