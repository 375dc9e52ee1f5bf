package cache

import (
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/nearside-operator/nearside/internal/ledger"
)

// Activator moves pods to the scheduler's active queue.
type Activator func(pods map[string]*corev1.Pod)

// Waiter is a pod that no node could take.
type Waiter struct {
	Pod *corev1.Pod
	ledger.Request
	// MayPreempt is set when the departure of any pod can give this one a way in.
	MayPreempt bool
	// Nominated is the node where room is being made for the pod.
	Nominated string
	// InTrial is set for a member of a gang, which has to fit after the pods that its trial has placed.
	InTrial bool
}

// Refusal is one node's answer to a waiter.
type Refusal struct {
	Node string
	// Provisional is set when the node could not be judged. The waiter is then woken by any verdict.
	Provisional bool
	Standing    ledger.Standing

	after siblings
}

// outdatedBy reports whether the node now takes the pod, or has another reason to give for not judging it.
func (r Refusal) outdatedBy(j ledger.Judgement) bool {
	switch j.Obstacle {
	case ledger.NoObstacle:
		return true
	case ledger.KubeletRefuses:
		return r.Provisional
	}
	return r.Provisional && j.Standing != r.Standing
}

// waitGroup is the waiters of one shape, which a node takes or refuses alike.
type waitGroup struct {
	key     groupKey
	request ledger.Request
	pods    map[types.UID]*Waiter
}

type groupKey struct {
	signature        string
	asksForAlignment bool
	// member is set for a member of a gang, whose siblings make it like no other pod.
	member types.UID
}

type waitList struct {
	mu     sync.Mutex
	groups map[groupKey]*waitGroup
	byPod  map[types.UID]*waitGroup
}

// Clock returns a reading to pass to Wait. Take it before looking at any node.
func (c *Cache) Clock() uint64 { return c.clock.Load() }

// Wait has a pod activated once a node that refused it would take it. Changes
// after the clock reading since count too.
func (c *Cache) Wait(w *Waiter, refusals []Refusal, since uint64) {
	group := c.waiting.add(w)
	for _, r := range refusals {
		n := c.lock(r.Node)
		if n.refused == nil {
			n.refused = map[*waitGroup]Refusal{}
		}
		r.after = siblingsOf(&n.trial)
		// Keep a provisional refusal, or the pods that wait on it miss their wake-up.
		if !n.refused[group].Provisional {
			n.refused[group] = r
		}
		// A node with no change on record may have lost its report after that reading, and been dropped.
		if n.changedAt == 0 || max(n.changedAt, c.selectedAt.Load()) > since {
			c.dirty.Add(r.Node)
		}
		c.unlock(n)
	}
}

// StopWaiting forgets a waiter.
func (c *Cache) StopWaiting(uid types.UID) { c.waiting.remove(uid) }

// MayPreempt reports whether any pod's departure should requeue the waiter.
func (c *Cache) MayPreempt(uid types.UID) bool {
	c.waiting.mu.Lock()
	defer c.waiting.mu.Unlock()
	group := c.waiting.byPod[uid]
	return group != nil && group.pods[uid].MayPreempt
}

// wake activates the pods whose refusals a node's change has outdated.
// Activation skips the queue's backoff, so each refusal wakes its group at most once.
func (c *Cache) wake(name string) {
	woken := map[string]*corev1.Pod{}
	n := c.lock(name)
	viewAfter, now := n.viewsAfter(), time.Now()
	object, selection := c.selectionFor(name)
	maps.DeleteFunc(n.refused, func(group *waitGroup, r Refusal) bool {
		outdated := r.outdatedBy(viewAfter(r.after).Judge(&group.request, object, selection, now))
		size := c.waiting.collect(group, outdated, name, woken)
		return outdated || size == 0
	})
	c.unlock(n)
	if len(woken) > 0 {
		c.activate(woken)
	}
}

// budgetHandler activates the pods that may preempt when a disruption budget allows more.
func (c *Cache) budgetHandler() toolscache.ResourceEventHandler {
	activate := func() { c.activateMatching(func(w *Waiter) bool { return w.MayPreempt }) }
	return toolscache.ResourceEventHandlerFuncs{
		DeleteFunc: func(any) { activate() },
		UpdateFunc: func(old, budget any) {
			before, after := old.(*policyv1.PodDisruptionBudget), budget.(*policyv1.PodDisruptionBudget)
			if after.Status.DisruptionsAllowed > before.Status.DisruptionsAllowed {
				activate()
			}
		},
	}
}

// activateMatching does nothing without waiters. The selection can arrive before the scheduler has a queue.
func (c *Cache) activateMatching(match func(*Waiter) bool) {
	if pods := c.waiting.matching(match); len(pods) > 0 {
		c.activate(pods)
	}
}

func (l *waitList) matching(match func(*Waiter) bool) map[string]*corev1.Pod {
	l.mu.Lock()
	defer l.mu.Unlock()
	pods := map[string]*corev1.Pod{}
	for uid, group := range l.byPod {
		if w := group.pods[uid]; match(w) {
			pods[string(uid)] = w.Pod
		}
	}
	return pods
}

// collect adds to woken all of a group's pods if all is set, and else those nominated to the node. It returns the group's size.
func (l *waitList) collect(group *waitGroup, all bool, node string, woken map[string]*corev1.Pod) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	for uid, w := range group.pods {
		if all || w.Nominated == node {
			woken[string(uid)] = w.Pod
		}
	}
	return len(group.pods)
}

func (l *waitList) add(w *Waiter) *waitGroup {
	key := groupKey{signature: w.Shape.Signature(), asksForAlignment: w.AsksForAlignment}
	if w.InTrial {
		key.member = w.Pod.UID
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if old := l.byPod[w.Pod.UID]; old != nil && old.key != key {
		l.lockedRemove(w.Pod.UID)
	}
	group := l.groups[key]
	if group == nil {
		group = &waitGroup{key: key, request: w.Request, pods: map[types.UID]*Waiter{}}
		l.groups[key] = group
	}
	group.pods[w.Pod.UID], l.byPod[w.Pod.UID] = w, group
	return group
}

func (l *waitList) remove(uid types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lockedRemove(uid)
}

func (l *waitList) lockedRemove(uid types.UID) {
	group := l.byPod[uid]
	if group == nil {
		return
	}
	delete(l.byPod, uid)
	delete(group.pods, uid)
	if len(group.pods) == 0 {
		delete(l.groups, group.key)
	}
}

func (l *waitList) size() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.byPod)
}

// sweep drops the refusals of groups that have emptied. A node that never
// changes again, such as one that was deleted, would keep them for ever.
func (c *Cache) sweep() {
	for _, name := range c.nodes.names() {
		n := c.lock(name)
		maps.DeleteFunc(n.refused, func(group *waitGroup, _ Refusal) bool {
			c.waiting.mu.Lock()
			defer c.waiting.mu.Unlock()
			return len(group.pods) == 0
		})
		c.unlock(n)
	}
}
