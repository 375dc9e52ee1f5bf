# Generated from config/ by `make chart`.
crds:
- diskconfigs.discoblocks.ondat.io
- inmemoryclusters.infrastructure.cluster.x-k8s.io
- inmemoryclustertemplates.infrastructure.cluster.x-k8s.io
- inmemorymachines.infrastructure.cluster.x-k8s.io
- inmemorymachinetemplates.infrastructure.cluster.x-k8s.io
- numaresourcesoperators.nodetopology.openshift.io
- numaresourcesschedulers.nodetopology.openshift.io
- spps.spp.spp
moduleRoles:
- nearside-module-autoscaling
- nearside-module-disks
- nearside-module-disks-hot-add
- nearside-module-inmemory
- nearside-module-inmemory-namespace
- nearside-module-kueue
- nearside-module-nodes
- nearside-module-spp
- nearside-module-tokens
