apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: numaresources-operator.v4.22.0
spec:
  displayName: Stand-in for the NUMA Resources Operator
  version: 4.22.0
  installModes:
  - {type: OwnNamespace, supported: true}
  customresourcedefinitions:
    owned:
    - {name: numaresourcesoperators.nodetopology.openshift.io, kind: NUMAResourcesOperator, version: v1}
    - {name: numaresourcesoperators.nodetopology.openshift.io, kind: NUMAResourcesOperator, version: v1alpha1}
    - {name: numaresourcesschedulers.nodetopology.openshift.io, kind: NUMAResourcesScheduler, version: v1}
    - {name: numaresourcesschedulers.nodetopology.openshift.io, kind: NUMAResourcesScheduler, version: v1alpha1}
  install:
    strategy: deployment
    spec:
      permissions:
      - serviceAccountName: numaresources-controller-manager
        rules:
        - {apiGroups: [""], resources: [pods], verbs: [get]}
      deployments:
      - name: numaresources-controller-manager
        spec:
          selector:
            matchLabels: {control-plane: controller-manager}
          template:
            metadata:
              labels: {control-plane: controller-manager}
            spec:
              serviceAccountName: numaresources-controller-manager
              terminationGracePeriodSeconds: 1
              containers:
              - name: manager
                image: ${IMAGE}
