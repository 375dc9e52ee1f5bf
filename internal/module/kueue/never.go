package kueue

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// neverFits says why no node that the pod selects could ever take it. It is empty
// unless that is proven, since a rejected job stays rejected when the node is back.
func neverFits(c *placement.Cluster, pod *corev1.Pod) string {
	q := c.NewQuery(pod)
	var closest *placement.Trial
	for _, n := range c.Nodes {
		if !isMeantFor(q, n.Object) {
			continue
		}
		trial, final := tryIdle(q, n)
		if !final {
			return ""
		}
		if closest == nil || placement.Closer(trial, *closest) < 0 {
			closest = &trial
		}
	}
	if closest == nil {
		return ""
	}
	return fmt.Sprintf("the closest is %s: %s", closest.Node.Name, closest.Message())
}

// isMeantFor leaves out the control plane and the nodes without the pod's kinds of
// resources, which a flavor without labels selects too. Any other taint may be lifted.
func isMeantFor(q *placement.Query, node *corev1.Node) bool {
	reserved := func(taint corev1.Taint) bool {
		return wellknown.ReservesForControlPlane(taint) && q.Untolerated(taint) != nil
	}
	if !q.Selects(node) || slices.ContainsFunc(node.Spec.Taints, reserved) {
		return false
	}
	for name, amount := range q.Requests {
		// A node lists its devices, with a count of zero, while their plugin is away.
		capacity, listed := node.Status.Capacity[name]
		if amount > 0 && (!listed || capacity.IsZero() && !numa.IsExtended(name)) {
			return false
		}
	}
	return true
}

// tryIdle tries the pod on the node as if it were empty and open. Final is set for a refusal that only other hardware or settings would lift.
func tryIdle(q *placement.Query, n *placement.Node) (trial placement.Trial, final bool) {
	if slices.ContainsFunc(q.Devices, func(name corev1.ResourceName) bool { return missesDevices(n, name) }) {
		return trial, false
	}
	node, pod := *n.Object, *q.Pod
	node.Spec = corev1.NodeSpec{}
	pod.Spec.Affinity, pod.Spec.TopologySpreadConstraints = nil, nil
	in := placement.Input{Nodes: []corev1.Node{node}}
	if n.Standing == ledger.Usable && n.Report.Inexact == "" {
		in.Reports = map[string]*ledger.Report{n.Name: ledger.NewReport(n.Report.Emptied())}
	}
	idle := placement.New(in)
	alone := idle.NewQuery(&pod)
	alone.TotalsOnly = in.Reports == nil
	trial = alone.Try(idle.Nodes[0])
	return trial, trial.Cause == placement.CauseTotals || trial.Stage == placement.StageZones && holdsInEveryState(trial)
}

// missesDevices reports whether some of the node's devices are unhealthy, or have yet to be registered again.
func missesDevices(n *placement.Node, name corev1.ResourceName) bool {
	capacity, allocatable := n.Object.Status.Capacity[name], n.Object.Status.Allocatable[name]
	if allocatable.IsZero() || allocatable.Cmp(capacity) < 0 {
		return true
	}
	// The report learns of it before the Node does.
	return n.Report != nil && slices.ContainsFunc(n.Report.Devices, func(pool numa.DevicePool) bool {
		var healthy int64
		for _, group := range pool.Groups {
			healthy += int64(group.Healthy)
		}
		return pool.Resource == name && healthy < capacity.Value()
	})
}

// holdsInEveryState reports whether an empty node's refusal would stand beside any other pods. It need not: the
// kubelet gives each container the first zone that fits, so a neighbour can push one out of the zone that the next needs.
func holdsInEveryState(t placement.Trial) bool {
	verdict := t.Verdict
	switch {
	case verdict.Varies, verdict.Cause == numa.CauseUncertain, verdict.Cause == numa.CauseUnknownSetting:
		return false
	case verdict.Cause.Permanent(), verdict.Fault.Container == "":
		return true
	}
	first := t.Query.Resized(withContainerFirst(t.Query.Pod, verdict.Fault.Container)).Verdict(t.Node)
	return first.Cause != numa.Fits && !first.Varies && first.Fault.Container == verdict.Fault.Container
}

// withContainerFirst returns the pod with no container before the named one. The others stay, for the pod's QoS class.
func withContainerFirst(pod *corev1.Pod, name string) *corev1.Pod {
	all := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	i := slices.IndexFunc(all, func(c corev1.Container) bool { return c.Name == name })
	reordered := *pod
	reordered.Spec.InitContainers, reordered.Spec.Containers = nil, slices.Concat(all[i:], all[:i])
	return &reordered
}
