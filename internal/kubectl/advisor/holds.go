package advisor

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/placement/room"
)

// WithHolds returns the cluster in which the nodes that the scheduler holds for waiting pods take no others.
// What is held for one of the subjects stays open to that subject alone.
func (c *Cluster) WithHolds(subjects ...Subject) *Cluster {
	// A workload's pods are tried as its templates make them.
	parts := map[string][]Part{}
	for _, s := range subjects {
		for _, pod := range s.Waiting() {
			parts[holderOf(pod)] = s.parts
		}
	}
	holds := map[string]*placement.Hold{}
	for _, pod := range c.Waiting {
		notice, held := room.NoticeOf(pod, c.Snapshot.Taken.Time)
		if !held || schedulerOf(pod) != c.Snapshot.SchedulerName() {
			continue
		}
		hold := &placement.Hold{For: holderOf(pod), Admits: func(other *corev1.Pod) bool {
			isOther := func(p Part) bool {
				return p.Pod.Namespace == other.Namespace && p.Pod.Name == other.Name && maps.Equal(p.Pod.Labels, other.Labels)
			}
			if holderOf(other) == holderOf(pod) || slices.ContainsFunc(parts[holderOf(pod)], isOther) {
				return true
			}
			ranked := *other
			ranked.Spec.Priority = new(c.priorityOf(other))
			return !notice.Moving && room.PassesHold(&ranked, c.priorityOf(pod))
		}}
		for _, name := range notice.Nodes {
			holds[name] = hold
		}
	}
	if len(holds) == 0 {
		return c
	}
	after := *c
	after.Cluster = c.Holding(holds)
	return &after
}

// holderOf names the pod, or its gang.
func holderOf(pod *corev1.Pod) string {
	if key, inGang := gang.Of(pod); inGang {
		return "the waiting gang " + key.String()
	}
	return "the waiting pod " + refOf(pod).String()
}

// holdNotes repeat what the scheduler says of the nodes that it holds for the part's pods.
func (c *Cluster) holdNotes(p *Part) (n notes) {
	for _, pod := range p.waiting {
		if notice, held := room.NoticeOf(pod, c.Snapshot.Taken.Time); held {
			notice.Nodes = slices.Compact(slices.Sorted(slices.Values(notice.Nodes)))
			n.addAll("the scheduler says: " + strings.TrimSuffix(notice.String(), "."))
			break
		}
	}
	return n
}
