apiVersion: v1
kind: ConfigMap
metadata:
  name: nearside-nodes
  namespace: nearside
data:
  config.yaml: |
    cloud: aws
    clusterName: prod.k8s.local
    enableCloudIPAM: true
    discovery:
      enabled: true
  settings.yaml: |
    region: eu-west-1
    dryRun: true # remove once the DryRun events show what you expect
