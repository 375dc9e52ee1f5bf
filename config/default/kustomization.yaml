namespace: nearside
resources:
- ../crd
- ../rbac
- ../manager
- ../modules/disks
- ../modules/nodes
- ../modules/inmemory
- ../modules/spp
- ../modules/kueue
- ../modules/tokens
- ../modules/autoscaling
