---
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata:
  name: nearside
  namespace: INSTALL_NAMESPACE
spec:
  displayName: Nearside
  sourceType: grpc
  image: CATALOG_IMG
  grpcPodConfig:
    securityContextConfig: restricted
---
# A namespace may have only one OperatorGroup.
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata:
  name: nearside
  namespace: INSTALL_NAMESPACE
spec:
  targetNamespaces:
  - INSTALL_NAMESPACE
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata:
  name: nearside
  namespace: INSTALL_NAMESPACE
spec:
  name: nearside
  source: nearside
  sourceNamespace: INSTALL_NAMESPACE
