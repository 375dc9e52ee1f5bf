package autoscaling

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
)

// standing is what can be said of a node's future before any pod is tried elsewhere.
type standing int

const (
	// mayGo is a node that is not guarded, and that other nodes' pods cannot count on.
	mayGo standing = iota
	// stays is a node that the autoscaler does not remove, with no guard of ours.
	stays
	// guarded is a node that stays because of our guard.
	guarded
	// candidate is a node that is guarded unless it is in the removable set.
	candidate
)

// pinnedOn lists the pods that hold a part of a zone, and that would need another node.
func (r *round) pinnedOn(n *placement.Node) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(n.Pods), func(pod *corev1.Pod) bool {
		if !n.Ours || r.bound[pod.UID] == nil || placement.BelongsToNode(pod) {
			return true
		}
		shape := numa.NewPod(pod)
		if n.Report == nil {
			return !shape.WantsExclusiveCPUs() && len(shape.Extended()) == 0
		}
		return !n.Report.Holds(shape)
	})
}

func (r *round) standingOf(n *placement.Node, pinned bool) standing {
	node, claim := n.Object, r.claims[n.Name]
	value, byUser := usersGuard(node, guardKeys[r.Settings.Autoscaler])
	// The guard would also keep Karpenter from replacing a node whose image is out of date.
	drifted := claim != nil && meta.IsStatusConditionTrue(claim.Status.Conditions, conditionDrifted)
	// A node that only seems to stay is guarded all the same, so that a typo in the selector frees none.
	seemsToStay := r.kept.Has(n.Name) || !r.Settings.removable.Matches(labels.Set(node.Labels))
	switch {
	case isLeaving(node):
		return mayGo
	case byUser && value == "true", r.Settings.Autoscaler == Karpenter && !metav1.HasLabel(node.ObjectMeta, nodePoolLabel):
		return stays
	case byUser, drifted:
		return mayGo
	case r.awaited.Has(n.Name), n.Ours && r.nominated[n.Name], pinned && seemsToStay:
		return guarded
	case seemsToStay:
		return stays
	case pinned:
		return candidate
	}
	return mayGo
}

// planNodes guards every node with pinned pods, but for one set that could go together.
func (r *round) planNodes() {
	standings, pinned := map[string]standing{}, map[string][]*corev1.Pod{}
	for _, n := range r.cluster.Nodes {
		pinned[n.Name] = r.pinnedOn(n)
		standings[n.Name] = r.standingOf(n, len(pinned[n.Name]) > 0)
	}
	for _, name := range r.findRemovable(standings, pinned) {
		standings[name] = mayGo
	}
	for i := range r.Nodes {
		node := &r.Nodes[i]
		guard := standings[node.Name] == guarded || standings[node.Name] == candidate
		if guard {
			r.plan.Guarded++
		}
		r.planNode(node, guard, pinned[node.Name])
	}
}

func (r *round) planNode(node *corev1.Node, guard bool, pinned []*corev1.Pod) {
	key := guardKeys[r.Settings.Autoscaler]
	after := &corev1.Node{ObjectMeta: node.ObjectMeta}
	after.Labels, after.Annotations = maps.Clone(node.Labels), maps.Clone(node.Annotations)
	change, was := NodeChange{Before: node, After: after}, ownsGuard(node, key)
	if guard {
		setGuard(after, key)
	} else {
		setGuard(after, "")
	}
	if r.Settings.Autoscaler != Karpenter {
		delete(after.Labels, TriedLabel)
	} else if r.tried.Has(node.Name) {
		metav1.SetMetaDataLabel(&after.ObjectMeta, TriedLabel, "true")
	}
	switch {
	case maps.Equal(after.Labels, node.Labels) && maps.Equal(after.Annotations, node.Annotations):
	case was && !guard:
		change.Reason, change.Message = ReasonReleased, "The node is no longer kept from scale-down"
		r.plan.Release = append(r.plan.Release, change)
	case guard && !was:
		change.Reason, change.Message = ReasonGuarded, guardMessage(pinned)
		r.plan.Mark = append(r.plan.Mark, change)
	default:
		r.plan.Mark = append(r.plan.Mark, change)
	}
}

func guardMessage(pinned []*corev1.Pod) string {
	if len(pinned) == 0 {
		return "The node is kept from scale-down, as waiting pods are meant for it"
	}
	var names []string
	for _, pod := range pinned {
		names = append(names, pod.Namespace+"/"+pod.Name)
	}
	return "The node is kept from scale-down, as these pods are not sure to align on the nodes that stay: " + text.Some(names, 3)
}
