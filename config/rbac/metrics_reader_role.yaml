# Bind this to whoever scrapes the manager, the exporters and the scheduler.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: numaresources-metrics-reader
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
