// Package exporter publishes one node's NodeResourceTopology.
//
// It is two processes. The mirror ([RunMirror]) can see the kubelet's root
// directory and nothing else, and copies allocation data out of it. The daemon
// ([Run]) has credentials but never sees that directory.
//
// One runs on every node, so the package links neither a clientset nor controller-runtime.
package exporter
