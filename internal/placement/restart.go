package placement

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
)

// Restart plays a kubelet that starts without its state files, as after a change of its settings. It
// admits the node's pods again, the oldest first. Report and allocatable are those of the node while it is idle.
// Each trial is of a pod on the node as it was then, and after has only the pods that fit.
func (c *Cluster) Restart(n *Node, report *ledger.Report, allocatable corev1.ResourceList) (after *Node, trials []Trial) {
	object := *n.Object
	object.Status.Allocatable = allocatable
	after = c.WithReport(&Node{Object: &object, Name: n.Name, Pool: n.Pool, Free: amountsOf(allocatable), devices: n.devices, index: n.index}, report)
	pods := n.Without(n.Terminating()...).Pods
	for _, pod := range slices.SortedStableFunc(slices.Values(pods), func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }) {
		t := c.asKubeletSees(pod, n).admission(after)
		trials = append(trials, t)
		if t.Fits() {
			after = after.with(t.Query, pod.UID)
			after.View.State, _ = asReported(after.View.State)
		}
	}
	return after, trials
}

// asKubeletSees leaves out the pod's wish for alignment, and the extended resources that the node does not have: DRA serves those.
func (c *Cluster) asKubeletSees(pod *corev1.Pod, n *Node) *Query {
	shape := ledger.NewPod(pod).Shape
	if shape == nil {
		shape = numa.NewPod(&corev1.Pod{})
	}
	q := &Query{Pod: pod, cluster: c, Request: ledger.Request{Shape: shape}, Requests: RequestsOf(pod)}
	maps.DeleteFunc(q.Requests, func(name corev1.ResourceName, _ int64) bool {
		offered := n.Object.Status.Allocatable[name]
		return offered.IsZero()
	})
	q.requested = slices.Sorted(maps.Keys(q.Requests))
	return q
}

// admission asks the kubelet's managers first, as the kubelet does.
func (q *Query) admission(n *Node) Trial {
	result := q.CheckZones(n)
	if cause, about := q.checkPods(n, nil); result.Fits() && cause != Fits {
		result = Result{Stage: StagePods, Cause: cause, About: about}
	}
	return q.withNumbers(n, result)
}
