resources:
- bases/nodetopology.openshift.io_numaresourcesoperators.yaml
- bases/nodetopology.openshift.io_numaresourcesschedulers.yaml
