// Package numa predicts the kubelet's NUMA admission: whether a node would
// admit a pod, in which zones, and if not, why.
//
// The exporter fills a [Report] and publishes it with [Encode]. Readers get it
// back with [Decode], compile it with [NewNode], and ask the [Node] about a
// [Pod]. A Node is a set of states that the kubelet could be in, and a pod fits
// only if it is admitted in all of them: more free resources can turn an
// admission into a refusal, so no single state is a safe worst case.
//
// The code uses these words beside the kubelet's own:
//
//   - A lot is a stock of interchangeable units, such as the CPUs of one zone. A pool is here all lots of one resource.
//   - A run is one way in which an admission can go from one state. The kubelet has several where it follows map order.
//   - A lasting container is a sidecar or an app container. A plain init container passes its resources on to later ones.
//   - A pod's budget is its spec.resources.
//   - A pod's constraints are what it asks beyond the kubelet's rules: its annotation, and zones for its CPUs.
//   - A leaving pod is one, such as a terminating pod, that the kubelet may release at any moment.
//
// The package has no client, clock or I/O. Nodes and Pods are immutable and safe
// for concurrent use.
package numa
