package makeroom

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/nearside-operator/nearside/internal/placement/room"
	"github.com/nearside-operator/nearside/scheduler/internal/holds"
)

// holding is what a run holds at one moment. The filter gets a copy.
type holding struct {
	subject *subject
	// plan is the zero value once nothing more is done for the subject.
	plan   room.Plan
	until  time.Time
	moving bool
	// next is nil unless a place is held for a replacement.
	next *replacement
}

// hold returns nil if no node is held.
func (h holding) hold() *holds.Hold {
	nodes := h.plan.Nodes()
	if h.next != nil {
		nodes.Insert(h.next.To)
	}
	if len(nodes) == 0 {
		return nil
	}
	// The members' nominations show their own places, so a notice that cannot name all nodes begins with the others.
	places := sets.New(slices.Collect(maps.Values(h.plan.Places))...)
	notice := room.Notice{Nodes: append(sets.List(nodes.Difference(places)), sets.List(places)...), Until: h.until, Moving: h.moving}.String()
	return &holds.Hold{
		Nodes: nodes, Reason: "node(s) are held for the waiting " + h.subject.name, KeepsOut: h.keepsOut,
		Serves: func(pod *corev1.Pod) (holds.Claim, bool) {
			if h.next.matches(pod) {
				return holds.Claim{Node: h.next.To, Note: "It replaces a pod that was moved, and its place is held on " + h.next.To + ".", Moving: true}, true
			}
			return holds.Claim{Node: h.plan.Places[pod.UID], Note: notice, Moving: h.moving}, h.plan.Found() && h.subject.has(pod)
		},
	}
}

func (h holding) keepsOut(_ fwk.CycleState, pod *corev1.Pod, node string) bool {
	replaces := h.next.matches(pod)
	switch {
	case replaces && room.Returns(h.next.Move):
		// The plan has checked the pods' orders on the node as it is without the evicted pod.
		return node != h.next.To || !h.next.released
	case replaces:
		return slices.Contains(h.plan.Cleared, node)
	case h.plan.Found() && h.subject.has(pod):
		return h.next != nil && node == h.next.To && !room.Returns(h.next.Move)
	}
	return h.moving || !room.PassesHold(pod, h.subject.priority)
}
