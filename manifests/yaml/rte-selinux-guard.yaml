# An SCC cannot allow an SELinux type to one container of a pod. The operator adds the
# namespace, and the variable "wide": the containers that may be spc_t on this platform.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nearside-exporter-selinux
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods]
      operations: [CREATE]
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods/ephemeralcontainers]
      operations: [UPDATE]
  matchConditions:
  - name: runs-as-the-exporter
    expression: object.spec.?serviceAccountName.orValue('') == 'rte'
  variables:
  - name: narrow
    expression: "['', 'container_t', 'container_device_plugin_t', 'rte.process']"
  validations:
  - expression: >-
      object.spec.?securityContext.?seLinuxOptions.?type.orValue('') in variables.narrow &&
      object.spec.?ephemeralContainers.orValue([]).all(c, c.?securityContext.?seLinuxOptions.?type.orValue('') in variables.narrow)
    reason: Forbidden
    message: an exporter's pod, and a container that debugs it, may have only the SELinux types container_t, container_device_plugin_t and rte.process
  - expression: >-
      (object.spec.?initContainers.orValue([]) + object.spec.containers).all(c,
      c.?securityContext.?seLinuxOptions.?type.orValue('') in variables.narrow ||
      c.securityContext.seLinuxOptions.type == 'spc_t' && c.name in variables.wide)
    reason: Forbidden
    messageExpression: >-
      'in an exporter pod only ' + variables.wide.join(', ') + ' may have the SELinux type spc_t; ' +
      'give other containers container_t, container_device_plugin_t or rte.process'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nearside-exporter-selinux
spec:
  policyName: nearside-exporter-selinux
  validationActions: [Deny]
