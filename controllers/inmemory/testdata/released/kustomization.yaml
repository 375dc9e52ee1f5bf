# One cluster, as the provider of commit 3d58d36 left it on an API server when it stopped. Its authority and kubeconfig are left out.
# Its contents are three Nodes that a client has annotated, ConfigMap note, and the pod pinned, which has 4 CPUs of the worker.
resources:
- objects.yaml
