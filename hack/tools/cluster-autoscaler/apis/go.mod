// This module stands in for the Cluster Autoscaler's custom resources, whose pinned version could not be downloaded.
// The main loop imports the client of capacity buffers, and calls it only if a flag turns them on.
// So these packages declare just what the compiler asks for, and do nothing.
module k8s.io/autoscaler/cluster-autoscaler/apis

go 1.26.0
