# What `make bundle` gives to the Operator SDK.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- bases/nearside.clusterserviceversion.yaml
- ../default
- ../samples
- ../scorecard
