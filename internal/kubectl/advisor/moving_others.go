package advisor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/room"
)

// withoutKeptRoom closes the nodes where a scheduler makes room for a waiting pod, by preemption, a hold or moves.
// Those that are kept for one of the subjects are closed only to replacements.
func (c *Cluster) withoutKeptRoom(subjects []Subject) *Cluster {
	own := sets.New[string]()
	for _, s := range subjects {
		for _, pod := range s.Waiting() {
			own.Insert(holderOf(pod))
		}
	}
	holds := map[string]*placement.Hold{}
	// A replacement has the UID of the pod that it stands for.
	bound := sets.New[types.UID]()
	noReplacement := func(pod *corev1.Pod) bool { return !bound.Has(pod.UID) }
	for _, pod := range c.Waiting {
		for _, name := range c.keptFor(pod) {
			switch holder := holderOf(pod); {
			case !own.Has(holder):
				holds[name] = &placement.Hold{For: holder}
			case holds[name] == nil:
				holds[name] = &placement.Hold{For: holder, Admits: noReplacement}
			}
		}
	}
	if len(holds) == 0 {
		return c
	}
	for _, n := range c.Nodes {
		for _, pod := range n.Pods {
			bound.Insert(pod.UID)
		}
	}
	after := *c
	after.Cluster = c.Holding(holds)
	return &after
}

// keptFor lists the nodes where room is being made for a waiting pod.
func (c *Cluster) keptFor(pod *corev1.Pod) []string {
	if notice, held := room.NoticeOf(pod, c.Snapshot.Taken.Time); held {
		return notice.Nodes
	}
	return (&Part{waiting: []*corev1.Pod{pod}}).nominated()
}

// beingMovedFor says why there is no plan for pods that the scheduler moves others for. Both would evict, and one would do.
func (c *Cluster) beingMovedFor(s Subject) (blockers notes) {
	for _, pod := range s.Waiting() {
		notice, held := room.NoticeOf(pod, c.Snapshot.Taken.Time)
		blockers.add(held && notice.Moving, "the scheduler is moving pods for %s; wait until it has ended", holderOf(pod))
	}
	return blockers
}

// mayWait is false for a replacement that would preempt pods on another node, to which nobody has agreed.
func (m *moving) mayWait(r placement.Replicas) bool {
	nodes, known := m.preemptible[r.Query]
	if !known {
		nodes = m.c.preemptibleBy(r.Query)
		m.preemptible[r.Query] = nodes
	}
	return !slices.ContainsFunc(nodes, func(name string) bool { return !r.Closed[name] })
}

// preemptibleBy lists the nodes that would take the pod without their pods of a lower priority.
// Unless preemptionMode is enabled, only the stock preemption runs, which needs a zone with room.
func (c *Cluster) preemptibleBy(q *placement.Query) (nodes []string) {
	if ptr.Deref(q.Pod.Spec.PreemptionPolicy, corev1.PreemptLowerPriority) == corev1.PreemptNever {
		return nil
	}
	byZones := slices.ContainsFunc(c.Snapshot.Schedulers, func(s nropv1.NUMAResourcesScheduler) bool { return s.Spec.PreemptionMode == nropv1.Enabled })
	priority := c.priorityOf(q.Pod)
	for _, n := range c.Nodes {
		victims := slices.DeleteFunc(slices.Clone(n.Pods), func(pod *corev1.Pod) bool { return c.priorityOf(pod) >= priority })
		if len(victims) > 0 && (byZones || q.CheckZones(n).Fits()) && q.FitsWithout(n, victims...) {
			nodes = append(nodes, n.Name)
		}
	}
	return nodes
}
