# Sends the pods of opted-in namespaces to our scheduler. The operator adds the mutation.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: nearside-routing
spec:
  failurePolicy: Ignore # never stand between a user and a pod
  reinvocationPolicy: Never
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - {key: nearside.dev/schedule, operator: In, values: [enabled, all]}
    objectSelector: {}
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods]
      operations: [CREATE]
  matchConditions:
  - name: would-use-the-default-scheduler
    expression: "object.spec.?schedulerName.orValue('') in ['', 'default-scheduler']"
  - name: not-bound-already
    expression: "object.spec.?nodeName.orValue('') == ''"
  - name: not-a-mirror
    expression: "!('kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({}))"
  - name: not-of-a-daemonset
    expression: "!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')"
  - name: not-of-a-native-pod-group
    expression: "!has(object.spec.schedulingGroup)"
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: nearside-routing
spec:
  policyName: nearside-routing
