// Package numa predicts the kubelet's NUMA admission: whether a node would
// admit a pod, in which zones, and if not, why.
//
// The exporter fills a [Report] and publishes it with [Encode]. Readers get it
// back with [Decode], compile it with [NewNode], and ask the [Node] about a
// [Pod]. A Node is a set of states that the kubelet could be in, and a pod fits
// only if it is admitted in all of them: more free resources can turn an
// admission into a refusal, so no single state is a safe worst case.
//
// The package has no client, clock or I/O. Nodes and Pods are immutable and safe
// for concurrent use.
package numa
