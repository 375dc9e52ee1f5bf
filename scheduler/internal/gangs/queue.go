package gangs

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	stockqueue "k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/nearside-operator/nearside/internal/placement/gang"
)

// queue is the scheduler's queue as its event handlers and plugins see it. It keeps members out, and passes events on
// to their gangs. The stock queue would ask about every waiting member at every event, which slows all other pods.
type queue struct {
	stockqueue.SchedulingQueue
	c *Coordinator
}

func (q queue) Add(ctx context.Context, pod *corev1.Pod) {
	if !q.c.owns(pod) {
		q.SchedulingQueue.Add(ctx, pod)
	}
}

// Update also moves a pod that joins or leaves a gang. The stock queue adds a pod that it does not have.
func (q queue) Update(ctx context.Context, old, pod *corev1.Pod) {
	switch {
	case !q.c.owns(pod):
		q.SchedulingQueue.Update(ctx, old, pod)
	case !q.c.owns(old):
		q.Delete(q.c.logger, old)
	}
}

func (q queue) Activate(logger klog.Logger, pods map[string]*corev1.Pod) {
	q.SchedulingQueue.Activate(logger, pods)
	q.c.mu.Lock()
	defer q.c.mu.Unlock()
	for _, pod := range pods {
		if key, isMember := gang.Of(pod); isMember && q.c.gangs[key] != nil {
			q.c.wake(q.c.gangs[key])
		}
	}
}

func (q queue) MoveAllToActiveOrBackoffQueue(logger klog.Logger, kind fwk.ClusterEvent, oldObj, newObj any, check stockqueue.PreEnqueueCheck) {
	q.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, kind, oldObj, newObj, check)
	q.c.mu.Lock()
	defer q.c.mu.Unlock()
	q.c.notify(event{kind, oldObj, newObj})
}

// event is a change in the cluster.
type event struct {
	kind           fwk.ClusterEvent
	oldObj, newObj any
}

// notify wakes the gangs that an event could let in.
func (c *Coordinator) notify(e event) {
	if c.trying != nil {
		c.missed = append(c.missed, e)
	}
	for g := range c.blocked {
		if g.blocker.liftedBy(c.logger, e) {
			c.wake(g)
		}
	}
}

// hint is a plugin's test of whether an event could change its refusal of a pod.
type hint struct {
	fwk.ClusterEventWithHint
	plugin string
	// pod is set in a blocker.
	pod *corev1.Pod
}

func hintsOf(ctx context.Context, profile framework.Framework) (hints []hint, err error) {
	for _, plugin := range profile.EnqueueExtensions() {
		events, err := plugin.EventsToRegister(ctx)
		if err != nil {
			return nil, err
		}
		for _, e := range events {
			hints = append(hints, hint{ClusterEventWithHint: e, plugin: plugin.Name()})
		}
	}
	return hints, nil
}

// hintsFor returns the hints of the plugins that refused the members.
func (c *Coordinator) hintsFor(refusals []*refusal) (hints []hint) {
	for _, r := range refusals {
		for _, h := range c.hints[r.pod.Spec.SchedulerName] {
			if r.err.Diagnosis.UnschedulablePlugins.Has(h.plugin) {
				h.pod = r.pod
				hints = append(hints, h)
			}
		}
	}
	return hints
}

// liftedBy reports whether the gang is worth another trial. It is after any pod has left or any node has come,
// since either can move other members out of the way, or give the gang a reason to keep room or to evict.
func (b *blocker) liftedBy(logger klog.Logger, e event) bool {
	if e.kind == framework.EventAssignedPodDelete || e.kind == nodeAdded || framework.ClusterEventIsWildCard(e.kind) {
		return true
	}
	return slices.ContainsFunc(b.hints, func(h hint) bool {
		if !framework.MatchClusterEvents(h.Event, e.kind) {
			return false
		}
		if h.QueueingHintFn == nil {
			return true
		}
		answer, err := h.QueueingHintFn(logger, h.pod, e.oldObj, e.newObj)
		return err != nil || answer == fwk.Queue
	})
}

var nodeAdded = fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add}
