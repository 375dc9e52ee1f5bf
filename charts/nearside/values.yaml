# Generated from config/chart/values.yaml.tmpl by `make chart`.

# Whatever is empty is taken from the image that the chart was packaged with. A tag or a digest replaces both of that image's.
image:
  repository: ""
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace, for the manager and the chart's hooks.
  pullSecrets: []

# Whether to label the release's namespace for privileged pods, which the exporter needs.
labelNamespace: true

# spec.nodeGroups of the NUMAResourcesOperator. The default is every Linux node, tainted or not.
# With [], the chart makes no such resource.
nodeGroups:
- config:
    tolerations:
    - operator: Exists
  name: workers
  nodeSelector:
    matchExpressions:
    - key: eks.amazonaws.com/compute-type
      operator: NotIn
      values:
      - fargate
    - key: type
      operator: NotIn
      values:
      - virtual-kubelet

# The rest of that resource's spec, such as logLevel and podExcludes.
exporter: {}

# Whether to make the NUMAResourcesScheduler, and any field of its spec.
scheduler:
  enabled: true
  preemptionMode: Enabled

modules:
  autoscaling:
    enabled: false
  disks:
    enabled: false
    # Whether DiskConfigs may use policy.hotAdd, which runs privileged Jobs.
    hotAdd: false
  inmemory:
    enabled: false
    # The only namespaces whose Secrets the manager may use. With [], those that it has or that hold in-memory clusters, or else default.
    rehearsalNamespaces: []
  kueue:
    enabled: false
  nodes:
    enabled: false
  spp:
    enabled: false
  tokens:
    enabled: false

# The manager makes ServiceMonitors, alert rules and a dashboard wherever the Prometheus operator's API is served.
monitoring:
  # Labels for those objects, by which a Prometheus selects them, such as {release: kube-prometheus-stack}.
  labels: {}
  # ServiceAccounts that may read the metrics, each as {namespace: monitoring, name: prometheus}.
  scrapers: []

# The chart's hooks get the same nodeSelector and tolerations.
manager:
  replicas: 1
  # These replace the manager's own requests.
  resources: {}
  # These are added to the manager's own.
  nodeSelector: {}
  tolerations: []
  args: []
  env: []
