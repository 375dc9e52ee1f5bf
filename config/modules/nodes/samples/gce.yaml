apiVersion: v1
kind: ConfigMap
metadata:
  name: nearside-nodes
  namespace: nearside
data:
  config.yaml: |
    cloud: gce
    clusterName: prod.example.com
    configBase: gs://example-state/prod.example.com
  settings.yaml: |
    project: example-project
    refreshPeriod: 2m
    dryRun: true # remove once the DryRun events show what you expect
