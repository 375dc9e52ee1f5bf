package autoscaling

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
)

// joinGrace is how long a new node may take to get the labels of a node group, or the pods that it has come for.
const joinGrace = 2 * time.Minute

// startupTaints are the prefixes of the keys of taints that go once a node has started.
var startupTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeNetworkUnavailable,
	"startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/",
}

func instanceTypeOf(node *corev1.Node) string { return node.Labels[corev1.LabelInstanceTypeStable] }

func (r *round) age(node *corev1.Node) time.Duration { return r.Now.Sub(node.CreationTimestamp.Time) }

// findStarting replaces each node that is starting with what it is expected to become. Placeholder
// pods do not exclude such a node, or the autoscaler would add a second one for the same pods.
func (r *round) findStarting() {
	var young, changed []*placement.Node
	usual := map[string]corev1.ResourceList{}
	for _, n := range r.cluster.Nodes {
		switch instanceType := instanceTypeOf(n.Object); {
		case r.age(n.Object) < r.Settings.StartTimeout.Duration:
			young = append(young, n)
		case instanceType != "" && n.Standing == ledger.Usable:
			usual[instanceType] = n.Object.Status.Allocatable
		}
	}
	for _, n := range young {
		expected := usual[instanceTypeOf(n.Object)]
		if claim := r.claims[n.Name]; claim != nil && len(claim.Status.Allocatable) > 0 {
			expected = claim.Status.Allocatable
		}
		if r.isStarting(n, expected) {
			r.starting[n.Name], r.plan.Unsettled, changed = true, true, append(changed, r.started(n, expected))
		}
	}
	if len(changed) > 0 {
		r.cluster = r.cluster.WithNodes(changed...)
	}
}

// isStarting is for a young node. Expected is nil if it is not known which devices the node will get.
func (r *round) isStarting(n *placement.Node, expected corev1.ResourceList) bool {
	switch {
	case isLeaving(n.Object), r.Settings.Autoscaler == Karpenter && n.Object.Labels[TriedLabel] != "":
		return false
	case n.Standing != ledger.Usable && (n.Ours || r.age(n.Object) < joinGrace):
		return true
	}
	return slices.ContainsFunc(r.demands, func(d *demand) bool {
		q := d.query
		awaitsDevice := func(name corev1.ResourceName) bool {
			offered, promised := n.Object.Status.Allocatable[name], expected[name]
			return offered.IsZero() && (expected == nil || !promised.IsZero())
		}
		unreported := n.View.State != nil && q.UnreportedDevice(n.View.State, n.Object) != ""
		return q.Selects(n.Object) && (q.Untolerated(n.Object.Spec.Taints...) != nil || unreported || slices.ContainsFunc(q.Devices, awaitsDevice))
	})
}

// started returns the node without its startup taints, and with the devices that it is expected to get.
func (r *round) started(n *placement.Node, expected corev1.ResourceList) *placement.Node {
	after, object := *n, n.Object.DeepCopy()
	after.Object, after.Free = object, maps.Clone(n.Free)
	object.Spec.Taints = slices.DeleteFunc(object.Spec.Taints, func(taint corev1.Taint) bool {
		claim := r.claims[n.Name]
		return slices.ContainsFunc(startupTaints, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) }) ||
			claim != nil && slices.ContainsFunc(claim.Spec.StartupTaints, func(other corev1.Taint) bool { return taint.MatchTaint(&other) })
	})
	for name, amount := range expected {
		if offered := object.Status.Allocatable[name]; offered.IsZero() && numa.IsExtended(name) && object.Status.Allocatable != nil {
			object.Status.Allocatable[name] = amount
			after.Free[name] += placement.AmountOf(name, amount)
		}
	}
	return &after
}

// isLeaving reports whether an autoscaler has begun to remove the node.
func isLeaving(node *corev1.Node) bool {
	return node.DeletionTimestamp != nil || slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == "karpenter.sh/disrupted" || taint.Key == "ToBeDeletedByClusterAutoscaler"
	})
}

// couldHold reports whether the node would take the pod by its labels, taints and totals, if it were empty.
func couldHold(n *placement.Node, q *placement.Query) bool {
	for name, amount := range q.Requests {
		if amount > n.Offered(name) {
			return false
		}
	}
	return q.Selects(n.Object) && q.Untolerated(n.Object.Spec.Taints...) == nil
}
