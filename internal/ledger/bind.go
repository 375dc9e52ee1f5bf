package ledger

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// stage is how far a pod is on its way to the node.
type stage uint8

const (
	reserved stage = iota // the node is chosen
	binding               // the bind call is out
	stored                // the bind call has succeeded
	bound                 // the watch has shown the binding
)

// Turn is the answer to a pod that wants to be bound.
type Turn int

const (
	// Go means that the pod fits. No pod of another shape is bound until its bind call has returned.
	Go Turn = iota
	// Wait means that another pod has to be bound first, or that a member of a gang awaits the next report.
	Wait
	// Withdraw means that the pod no longer fits.
	Withdraw
)

// Reserve puts one of our pods at the end of the node's queue.
func (l *Ledger) Reserve(pod Pod) {
	if find(l.bound, pod.UID) == nil && find(l.queue, pod.UID) == nil {
		l.queue = append(l.queue, &entry{Pod: pod, ours: true, inOrder: true})
	}
}

// Unreserve takes back a reservation whose binding was not stored.
func (l *Ledger) Unreserve(uid types.UID) { l.queue = remove(l.queue, uid) }

// BeginBind decides whether a reserved pod may be bound now. Bindings must be
// stored in a known order, so bind calls overlap only for pods of one shape, whose order
// makes no difference. A pod may pass earlier ones that are not ready, if they
// all still fit behind it.
func (l *Ledger) BeginBind(uid types.UID) Turn {
	e := find(l.queue, uid)
	if e == nil || e.stage != reserved {
		return Go // bound or deleted meanwhile: the API server will say which
	}
	unstored, next, position := l.firstBefore(stored), l.firstBefore(binding), slices.Index(l.queue, e)
	inFlight := l.queue[unstored:next]
	if len(inFlight) > 0 && !sameShape(inFlight[0], e) {
		return Wait
	}
	// The pod may be stored ahead of any call in flight, so their places are checked again.
	order := slices.Concat(inFlight, []*entry{e}, l.queue[next:position])
	switch {
	case l.allFit(l.queue[:unstored], order):
		copy(l.queue[unstored:], order)
		e.stage = binding
		for _, other := range inFlight {
			other.inOrder, e.inOrder = false, false
		}
		return Go
	case position > unstored, e.InGang && l.inDoubt(l.queue[:unstored]):
		return Wait
	default:
		return Withdraw
	}
}

func sameShape(a, b *entry) bool {
	return a.Shape != nil && b.Shape != nil && a.Shape.Signature() == b.Shape.Signature()
}

// IsNext reports whether the pod is first in line, so that binding it changes no order.
func (l *Ledger) IsNext(uid types.UID) bool {
	next := l.firstBefore(binding)
	return next >= 0 && l.queue[next].UID == uid
}

// firstBefore is the position of the first pod that has not reached a stage, or -1.
// The queue is sorted by stage, with the furthest first.
func (l *Ledger) firstBefore(s stage) int {
	return slices.IndexFunc(l.queue, func(e *entry) bool { return e.stage < s })
}

// EndBind records that the pod's binding was stored.
func (l *Ledger) EndBind(uid types.UID) {
	if e := find(l.queue, uid); e != nil && e.stage != stored {
		first, position := l.firstBefore(stored), slices.Index(l.queue, e)
		copy(l.queue[first+1:], l.queue[first:position])
		l.queue[first], e.stage = e, stored
	}
}

// allFit reports whether the kubelet admits each pod of order, after those of before.
func (l *Ledger) allFit(before, order []*entry) bool {
	r := l.replayBound()
	if r == nil {
		return false
	}
	for _, e := range before {
		r.admit(e)
	}
	for i, e := range order {
		if !r.fits(e) {
			return false
		}
		if i < len(order)-1 {
			r.admit(e)
		}
	}
	return true
}
