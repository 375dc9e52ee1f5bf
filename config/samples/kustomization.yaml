# The examples that OLM offers. On plain Kubernetes, apply kubernetes.yaml instead.
resources:
- nodetopology_v1_numaresourcesoperator.yaml
- nodetopology_v1_numaresourcesscheduler.yaml
- nodetopology_v1alpha1_numaresourcesoperator.yaml
- nodetopology_v1alpha1_numaresourcesscheduler.yaml
- ../modules/disks/samples
- ../modules/inmemory/samples
- ../modules/spp/samples
