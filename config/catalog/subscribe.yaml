apiVersion: v1
kind: Namespace
metadata:
  name: nearside
  labels:
    # The exporter mounts host paths.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
    security.openshift.io/scc.podSecurityLabelSync: "false"
    openshift.io/cluster-monitoring: "true"
  annotations:
    workload.openshift.io/allowed: management
    openshift.io/node-selector: ""
---
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata:
  name: nearside
spec:
  displayName: Nearside
  sourceType: grpc
  image: catalog
  grpcPodConfig:
    securityContextConfig: restricted
---
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata:
  name: nearside
spec:
  targetNamespaces: [nearside]
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata:
  name: nearside
spec:
  name: nearside
  source: nearside
  sourceNamespace: nearside
