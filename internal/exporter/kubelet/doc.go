// Package kubelet turns what can be observed of a kubelet into a [numa.Report].
//
// No source is complete and no two are read atomically: the pod-resources API
// has no UIDs and hides init containers, the state files keep pods that have
// ended, and the API server lags behind both. [Snapshot.Report] joins them, and
// says so when they do not describe the same moment.
package kubelet
