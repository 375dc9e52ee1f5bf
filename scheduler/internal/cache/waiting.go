package cache

import (
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/nearside-operator/nearside/internal/numa"
)

// Activator moves pods to the scheduler's active queue.
type Activator func(pods map[string]*corev1.Pod)

// Waiter is a pod that no node could take.
type Waiter struct {
	Pod   *corev1.Pod
	Shape *numa.Pod
	// AsksForAlignment keeps the pod off the nodes that are not ours.
	AsksForAlignment bool
	// MayPreempt is set when the departure of any pod can give this one a way in.
	MayPreempt bool
	// Nominated is the node where room is being made for the pod.
	Nominated string
}

// Refusal is one node's answer to a waiter.
type Refusal struct {
	Node string
	// Provisional is set when the node could not be judged. Any verdict on it is then news.
	Provisional bool
	Standing    Standing
}

// outdatedBy reports whether the node now takes the pod, or has another reason to give for not judging it.
func (r Refusal) outdatedBy(view *View, shape *numa.Pod) bool {
	standing, state := view.Standing(time.Now()), view.StateFor(shape)
	if standing != Usable || state == nil {
		return r.Provisional && standing != r.Standing
	}
	return r.Provisional || state.Check(shape).Cause == numa.Fits
}

// waitGroup is the waiters of one shape, which a node takes or refuses alike.
type waitGroup struct {
	key   groupKey
	shape *numa.Pod
	pods  map[types.UID]*Waiter
}

type groupKey struct {
	signature        string
	asksForAlignment bool
}

type waitList struct {
	mu     sync.Mutex
	groups map[groupKey]*waitGroup
	byPod  map[types.UID]*waitGroup
}

// Clock returns a reading to pass to Wait. Take it before looking at any node.
func (f *Fleet) Clock() uint64 { return f.clock.Load() }

// Wait has a pod activated once a node that refused it would take it. Changes
// after the clock reading since count too.
func (f *Fleet) Wait(w *Waiter, refusals []Refusal, since uint64) {
	group := f.waiting.add(w)
	for _, r := range refusals {
		n := f.lock(r.Node)
		if n.refused == nil {
			n.refused = map[*waitGroup]Refusal{}
		}
		// Keep a provisional refusal, or the pods that wait on it miss their wake-up.
		if !n.refused[group].Provisional {
			n.refused[group] = r
		}
		// A node with no change on record may have been dropped since, when its report went.
		if n.changedAt == 0 || max(n.changedAt, f.selectedAt.Load()) > since {
			f.dirty.Add(r.Node)
		}
		f.unlock(n)
	}
}

// StopWaiting forgets a waiter.
func (f *Fleet) StopWaiting(uid types.UID) { f.waiting.remove(uid) }

// MayPreempt reports whether any pod's departure should requeue the waiter.
func (f *Fleet) MayPreempt(uid types.UID) bool {
	f.waiting.mu.Lock()
	defer f.waiting.mu.Unlock()
	group := f.waiting.byPod[uid]
	return group != nil && group.pods[uid].MayPreempt
}

// wake activates the pods for which a node's change is news. Activation skips
// the queue's backoff, so each refusal wakes its group at most once.
func (f *Fleet) wake(name string) {
	woken := map[string]*corev1.Pod{}
	n := f.lock(name)
	view := n.lockedView()
	open := !view.Known() && f.leftAlone(name)
	maps.DeleteFunc(n.refused, func(group *waitGroup, r Refusal) bool {
		news := (open && !group.key.asksForAlignment) || r.outdatedBy(view, group.shape)
		return f.waiting.collect(group, news, name, woken) == 0 || news
	})
	f.unlock(n)
	if len(woken) > 0 {
		f.activate(woken)
	}
}

// budgetHandler activates the pods that may preempt when a disruption budget allows more.
func (f *Fleet) budgetHandler() cache.ResourceEventHandler {
	activate := func() { f.activateMatching(func(w *Waiter) bool { return w.MayPreempt }) }
	return cache.ResourceEventHandlerFuncs{
		DeleteFunc: func(any) { activate() },
		UpdateFunc: func(old, budget any) {
			if budget.(*policyv1.PodDisruptionBudget).Status.DisruptionsAllowed > old.(*policyv1.PodDisruptionBudget).Status.DisruptionsAllowed {
				activate()
			}
		},
	}
}

// activateMatching does nothing without waiters. The selection can arrive before the scheduler has a queue.
func (f *Fleet) activateMatching(match func(*Waiter) bool) {
	if pods := f.waiting.matching(match); len(pods) > 0 {
		f.activate(pods)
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

// collect adds to woken all of a group's pods, or else those nominated to the node. It returns the group's size.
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
	key := groupKey{w.Shape.Signature(), w.AsksForAlignment}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.groups == nil {
		l.groups, l.byPod = map[groupKey]*waitGroup{}, map[types.UID]*waitGroup{}
	}
	if old := l.byPod[w.Pod.UID]; old != nil && old.key != key {
		l.lockedRemove(w.Pod.UID)
	}
	group := l.groups[key]
	if group == nil {
		group = &waitGroup{key: key, shape: w.Shape, pods: map[types.UID]*Waiter{}}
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
func (f *Fleet) sweep() {
	for _, name := range f.nodes.names() {
		n := f.lock(name)
		maps.DeleteFunc(n.refused, func(group *waitGroup, _ Refusal) bool {
			f.waiting.mu.Lock()
			defer f.waiting.mu.Unlock()
			return len(group.pods) == 0
		})
		f.unlock(n)
	}
}
