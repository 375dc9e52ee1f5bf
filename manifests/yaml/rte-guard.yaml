# RBAC cannot say "only your own node". The node and the pod in the exporter's token can.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nearside-exporter-own-node
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups: [topology.node.k8s.io]
      apiVersions: ["*"]
      resources: [noderesourcetopologies]
      operations: [CREATE, UPDATE]
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods/status]
      operations: [UPDATE]
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods]
      operations: [DELETE]
  variables:
  - name: claim
    expression: "'authentication.kubernetes.io/' + (request.resource.resource == 'pods' ? 'pod-name' : 'node-name')"
  validations:
  - expression: >-
      has(request.userInfo.extra) && variables.claim in request.userInfo.extra &&
      (request.operation == 'DELETE' ? oldObject : object).metadata.name in request.userInfo.extra[variables.claim]
    reason: Forbidden
    message: an exporter may write only the report of its own node and the status of its own pod, and delete only its own pod
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nearside-exporter-own-node
spec:
  policyName: nearside-exporter-own-node
  validationActions: [Deny]
