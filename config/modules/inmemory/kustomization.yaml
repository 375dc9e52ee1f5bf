resources:
- infrastructure.cluster.x-k8s.io_inmemoryclusters.yaml
- infrastructure.cluster.x-k8s.io_inmemoryclustertemplates.yaml
- infrastructure.cluster.x-k8s.io_inmemorymachines.yaml
- infrastructure.cluster.x-k8s.io_inmemorymachinetemplates.yaml
- role.yaml
- namespace_role.yaml
