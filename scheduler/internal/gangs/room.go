package gangs

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/text"
)

const (
	// patience is how long after a gang's arrival other pods can be bound without overtaking it.
	patience = 20 * time.Second
	// gangPatience is the same for other gangs, which do more with room that this one cannot use yet.
	gangPatience = 10 * time.Minute
	// firstTerm is how long room is kept. It doubles each time that it was not long enough.
	firstTerm = 5 * time.Minute
)

// room is a set of nodes that take no pod of the same or a lower priority than a waiting gang's. It is not changed once it is set.
//
// A gang keeps room while its victims leave, after it has lost a member, and when only pods that overtook it are in its way.
// Those may never end, so a room lapses. The pods that outlasted it then count as having come before the gang.
type room struct {
	owner rank
	plan  plan
	until time.Time
	// closedToGangs is when the room begins to keep other gangs out too.
	closedToGangs time.Time
	// victims are the pods that were evicted for the gang, or were leaving anyway. Evicting is set even once they have left.
	victims  []*corev1.Pod
	evicting bool
}

// assignments returns the plan of a room that may be nil.
func (r *room) assignments() plan {
	if r == nil {
		return nil
	}
	return r.plan
}

func (r *room) nodes() sets.Set[string] { return r.assignments().nodes() }

// setRoom replaces the room that a gang keeps. Nil means none.
func (c *Coordinator) setRoom(g *record, r *room) {
	if g.room == nil && r == nil {
		return
	}
	g.room = r
	// A binding or an eviction can end after the gang's last pod has gone.
	opened := c.gangs[g.key] == g && c.replica.Holds.Set(HoldOwner(g.key), r.hold())
	c.unpublished.AddAfter(g.key, publishDelay)
	if opened {
		c.queue.MoveAllToActiveOrBackoffQueue(c.logger, framework.EventForceActivate, nil, nil, nil)
		c.notify(event{kind: framework.EventForceActivate})
	}
}

// expireRoom ends the gang's room if its term is over, and otherwise has the gang looked at then.
func (c *Coordinator) expireRoom(g *record) {
	switch {
	case g.room == nil:
	case time.Now().Before(g.room.until):
		c.dirty.AddAfter(g.key, time.Until(g.room.until))
	default:
		if !g.room.evicting {
			g.lapses, g.lapsedAt = g.lapses+1, time.Now()
		}
		c.setRoom(g, nil)
	}
}

// outwait keeps room for a gang that would fit without the pods that overtook it, so that no others take their places.
func (t *trial) outwait(result *outcome) {
	if t.lacking.Met() {
		return
	}
	if t.interrupted { // its places may be closed only until a report comes
		result.room = t.kept
	}
	gone := t.others(func(pod *corev1.Pod) bool {
		return t.c.replica.Plugin(pod.Spec.SchedulerName) != nil && t.overtook(pod)
	})
	if len(gone) == 0 && t.kept == nil {
		return
	}
	gone = append(gone, t.others(t.deletedSinceLapse)...)
	t.suppose(gone)
	if !t.replay(t.kept.assignments()) && !t.placeTightly(gone) {
		return
	}
	result.room = &room{owner: t.rank, plan: t.plan(), until: time.Now().Add(firstTerm << t.lapses)}
	if !t.interrupted {
		result.room.closedToGangs = t.created.Add(gangPatience)
	}
	if t.kept != nil {
		result.room.until = t.kept.until
	}
	result.note = fmt.Sprintf("Later pods have overtaken it, so no more go to %s.", text.Some(sets.List(result.room.nodes()), 3))
}

// overtook reports whether a pod with no higher priority was bound while the gang waited. A gang that came earlier only took its turn.
func (t *trial) overtook(pod *corev1.Pod) bool {
	_, inGang := gang.Of(pod)
	since := t.created
	if t.lapsedAt.After(since) {
		since = t.lapsedAt
	}
	switch {
	case t.interrupted:
	case inGang:
		since = since.Add(gangPatience)
	default:
		since = since.Add(patience)
	}
	priority := corehelpers.PodPriority(pod)
	if !boundAt(pod).After(since) || priority > t.priority {
		return false
	}
	return !inGang || priority < t.priority || pod.CreationTimestamp.After(t.created)
}

// boundAt is now for a pod whose binding has yet to be seen.
func boundAt(pod *corev1.Pod) time.Time {
	if scheduled := podinfo.Condition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionTrue {
		return scheduled.LastTransitionTime.Time
	}
	return time.Now()
}

// deletedSinceLapse is false for a terminating pod that has outlasted a room already, as one that is stuck does.
func (t *trial) deletedSinceLapse(pod *corev1.Pod) bool {
	if pod.DeletionTimestamp == nil {
		return false
	}
	grace := time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
	return pod.DeletionTimestamp.Add(-grace).After(t.lapsedAt)
}

// placeTightly is place, with a preference for few nodes and for those that wait for the fewest pods to end.
func (t *trial) placeTightly(gone []*corev1.Pod) bool {
	if !t.place() {
		return false
	}
	found, waits := t.plan(), map[string]int{}
	for _, pod := range gone {
		waits[pod.Spec.NodeName]++
	}
	var nodes []string
	for _, node := range t.nodes() {
		nodes = append(nodes, node.Node().Name)
	}
	slices.SortFunc(nodes, func(a, b string) int { return cmp.Or(cmp.Compare(waits[a], waits[b]), cmp.Compare(a, b)) })
	return t.arrange(nodes, maxSteps+2*(len(nodes)+len(found))) || t.replay(found)
}
