package makeroom

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/room"
	"github.com/nearside-operator/nearside/internal/text"
)

// run is one plan that is being carried out. One goroutine at a time uses it.
type run struct {
	*maker
	holding
	// published is the number of nodes in the table of holds, and moved that of the pods evicted so far.
	published, moved int
	began            time.Time
}

func (m *maker) newRun(s *subject, plan room.Plan) *run {
	now := time.Now()
	return &run{maker: m, began: now, holding: holding{subject: s, plan: plan, until: now.Add(m.deadline), moving: m.mode == v1.MakeRoomMove}}
}

// owner is the run's name in the table of holds.
func (r *run) owner() string { return "room for " + string(r.subject.needed[0].UID) }

// active is false once the run has an outcome. It may still wait for a replacement.
func (r *run) active() bool { return r.plan.Found() }

// begin holds the plan's nodes.
func (r *run) begin() {
	r.publish()
	nodes := text.Some(sets.List(r.plan.Nodes()), 3)
	if r.moving {
		r.tell(r.subject, corev1.EventTypeNormal, reasonMoving, fmt.Sprintf("Holding %s, and making room: %s", nodes, describeMoves(r.plan)))
	} else {
		r.tell(r.subject, corev1.EventTypeNormal, reasonHeld, fmt.Sprintf("Keeping new pods off %s for up to %v, while its pods end", nodes, r.deadline))
	}
}

// publish gives the filter the holding as it is now, and has the pods tried again for which that matters.
func (r *run) publish(others ...*corev1.Pod) {
	hold, nodes := r.hold(), 0
	if hold != nil {
		nodes = len(hold.Nodes)
	}
	r.heldNodes.Add(int64(nodes - r.published))
	r.published = nodes
	opened := r.replica.Holds.Set(r.owner(), hold)
	if opened {
		r.sched.SchedulingQueue.MoveAllToActiveOrBackoffQueue(r.logger, framework.EventForceActivate, nil, nil, nil)
	}
	r.activate(append(others, r.subject.pending...))
}

// activate has the pods that still wait tried again, which also updates their conditions and nominated nodes.
func (m *maker) activate(pods []*corev1.Pod) {
	waiting := map[string]*corev1.Pod{}
	for _, pod := range pods {
		if now := m.sources.current(pod); now != nil && now.Spec.NodeName == "" {
			waiting[string(now.UID)] = now
		}
	}
	m.sched.SchedulingQueue.Activate(m.logger, waiting)
}

// outwait keeps the hold until the run has an outcome.
func (r *run) outwait(ctx context.Context) {
	r.await(ctx, r.until.Add(r.deadline), func() bool { return !r.active() })
}

// await reports whether done became true in time. Meanwhile, it ends the run if that is due.
func (r *run) await(ctx context.Context, until time.Time, done func() bool) bool {
	for {
		r.endIfDue()
		if done() {
			return true
		}
		if time.Now().After(until) || !guard.Sleep(ctx, r.tick()) {
			return false
		}
	}
}

func (r *run) endIfDue() {
	if !r.active() {
		return
	}
	bound := func(pod *corev1.Pod) bool {
		now := r.sources.current(pod)
		return now != nil && now.Spec.NodeName != ""
	}
	switch closed := r.closedNode(); {
	// The members of a gang are all assumed before the first is bound.
	case slices.ContainsFunc(r.subject.pending, bound):
		r.end(outcomePlaced, "")
	case slices.ContainsFunc(r.subject.needed, r.sources.leaves):
		r.end(outcomeAbandoned, "")
	case time.Now().After(r.until):
		r.end(outcomeExpired, fmt.Sprintf("the deadline of %v has passed", r.deadline))
	case closed != "":
		r.end(outcomeStopped, "node "+closed+" is cordoned or gone")
	}
}

// closedNode names a place of the subject's that it can no longer go to, if there is one.
func (r *run) closedNode() string {
	for _, pod := range r.subject.needed {
		name := r.plan.Places[pod.UID]
		if node, err := r.sources.nodes.Get(name); err != nil || node.Spec.Unschedulable && !placement.ToleratesCordon(pod) {
			return name
		}
	}
	return ""
}

// end gives the run its outcome, unless it has one, and releases all but a replacement's place.
func (r *run) end(outcome, why string) {
	if !r.active() {
		return
	}
	nodes := r.plan.Nodes()
	switch outcome {
	case outcomePlaced:
		r.pauses.Delete(pauseKey(r.subject.needed[0]))
		r.tell(r.subject, corev1.EventTypeNormal, reasonMade, fmt.Sprintf("The %s has room; pods moved for it: %d", r.subject.name, r.moved))
	case outcomeExpired:
		length := r.backOff(r.subject, r.deadline)
		for name := range nodes {
			r.outlasted.Set(name, true, length)
		}
	case outcomeAbandoned:
		r.countInVain(nodes)
	case outcomeStopped:
		r.backOff(r.subject, 2*r.retry())
	}
	if why != "" {
		r.tell(r.subject, corev1.EventTypeWarning, reasonNotMade, fmt.Sprintf("Gave up making room on %s: %s", text.Some(sets.List(nodes), 3), why))
	}
	plans.WithLabelValues(outcome).Inc()
	r.plan = room.Plan{}
	r.publish()
	// An attempt clears a nomination only once the informer has shown it.
	pending := r.subject.pending
	time.AfterFunc(time.Second, func() { r.activate(pending) })
}

// countInVain lets the holds of deleted pods add up to a missed deadline, or a pod that is made anew again and again could keep a node held for ever.
func (r *run) countInVain(nodes sets.Set[string]) {
	for name := range nodes {
		stored, _ := r.heldInVain.Get(name)
		before, _ := stored.(time.Duration)
		if total := before + time.Since(r.began); total < r.deadline {
			r.heldInVain.Set(name, total, 2*r.deadline)
		} else {
			r.heldInVain.Delete(name)
			r.outlasted.Set(name, true, r.deadline)
		}
	}
}
