// Package ledger says whether one node's report can be used, and works out the states that
// its kubelet can be in, from that report and from the pods that it does not cover yet.
//
// It rests on one fact: the kubelet admits pods in the order in which their
// bindings were stored, and that is also the order of the scheduler's pod watch.
// Reports come on another watch, and can be early or late by any amount.
//
// Take a node with two zones of 8 CPUs, under single-numa-node:
//
//	what the ledger learns          free CPUs in each possible state
//	a report lists no pod           8,8
//	pod a (6 CPUs) is bound         2,8          a is replayed on top of the report
//	pod b (4 CPUs) is bound         2,4          so is b, after a
//	a report lists a                2,4          only b is replayed
//	a report lists a and b          2,4          nothing is replayed
//	a is terminating                2,4 or 8,4   the kubelet may have released it
//	a has ended                     8,4
//
// [View.Judge] passes a pod only if it fits in every state, so after b, one of 8 CPUs waits until a has ended.
// If no report lists b within [StaleAfter] of its binding, the report's standing becomes [Stale].
//
// A Ledger has no lock, clock or client. Even its reading methods must not run at the same time.
package ledger

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
)

// Ledger is the account of one node. The zero value is a node with no report.
type Ledger struct {
	// report is nil if there is none, and if it cannot be read. In that case, unreadable says why.
	report     *Report
	unreadable error
	// exporters has the standing that each of the node's exporter pods would give to its report.
	exporters map[types.UID]Standing
	// bound has the pods seen on the node, in the order of the watch.
	bound []*entry
	// queue has our own pods that the watch has yet to show, in the order of their binds.
	queue []*entry

	// clock orders events, and reportedAt is its value at the last report.
	clock, reportedAt uint64
}

type entry struct {
	Pod
	stage stage
	// since is when the pod was bound, and is used only to call a report stale.
	since time.Time
	// These are readings of the ledger's clock, or zero for "not yet".
	boundAt, startedAt, endedAt uint64

	// ours marks a pod that this scheduler placed.
	ours, inOrder, terminating bool
	// listed is set while the report accounts for the pod.
	listed bool
	// due is set once the report may be newer than the pod's admission, and so ought to list the pod.
	due bool
	// released is set while reports leave out a terminating pod that an earlier one listed.
	released bool

	// before and after are the states around the pod's last replay. A pod is replayed at each change of the node until a report lists it.
	before, after *numa.Node
}

// SetReport replaces the report. Nil means that there is none.
func (l *Ledger) SetReport(r *Report) {
	l.report, l.unreadable, l.reportedAt = r, nil, l.tick()
	if r != nil && r.Err != nil {
		l.report, l.unreadable = nil, r.Err
	}
	for e := range l.entries {
		e.before, e.after = nil, nil // or they would keep the last report in memory
	}
	l.reconcile()
}

// Observe records a pod that the watch shows on this node for the first time.
func (l *Ledger) Observe(pod Pod, seen Observation) {
	if find(l.bound, pod.UID) != nil {
		return
	}
	e := find(l.queue, pod.UID)
	if e == nil {
		e = &entry{Pod: pod}
	}
	l.queue = remove(l.queue, pod.UID)
	e.stage, e.since, e.boundAt, e.inOrder = bound, seen.At, l.tick(), seen.InOrder
	l.bound = append(l.bound, e)
	l.advance(e, seen.Progress)
	l.reconcile()
}

// Advance records the progress of an observed pod.
func (l *Ledger) Advance(uid types.UID, progress Progress) {
	if e := find(l.bound, uid); e != nil {
		l.advance(e, progress)
	}
}

func (l *Ledger) advance(e *entry, progress Progress) {
	e.terminating = e.terminating || progress.Terminating
	if progress.Started && e.startedAt == 0 {
		e.startedAt = l.tick()
	}
}

// End records that a pod has finished or is gone. The kubelet released it at
// some moment before now. It reports whether this scheduler had placed the pod.
func (l *Ledger) End(uid types.UID) (ours bool) {
	delete(l.exporters, uid)
	l.queue = remove(l.queue, uid)
	e := find(l.bound, uid)
	if e == nil || e.ended() {
		return false
	}
	e.endedAt = l.tick()
	l.reconcile()
	return e.ours
}

// Forget drops a pod whose removal from the API proves nothing, as with the
// mirror of a static pod. If the report lists it, it may or may not be held.
func (l *Ledger) Forget(uid types.UID) {
	delete(l.exporters, uid)
	l.bound = remove(l.bound, uid)
}

// Has reports whether the pod has been observed.
func (l *Ledger) Has(uid types.UID) bool { return find(l.bound, uid) != nil }

// Empty reports whether there is nothing to remember.
func (l *Ledger) Empty() bool {
	return l.standing() == NoExporter && len(l.bound) == 0 && len(l.queue) == 0
}

// Unreported counts the pods that wait to be covered by a report, and gives the
// time at which the oldest was bound, or zero if none has been bound.
func (l *Ledger) Unreported() (count int, oldest time.Time) {
	for e := range l.entries {
		if !l.replays(e) || e.ended() {
			continue
		}
		count++
		if e.stage == bound && !e.due && oldest.IsZero() {
			oldest = e.since
		}
	}
	return count, oldest
}

// Holders lists the pods that may hold something in [Ledger.State].
func (l *Ledger) Holders() []types.UID {
	holders := l.unobserved()
	for e := range l.entries {
		if !e.ended() && l.holds(e) {
			holders = append(holders, e.UID)
		}
	}
	return holders
}

// entries yields every entry, in the order of admission.
func (l *Ledger) entries(yield func(*entry) bool) {
	for _, list := range [...][]*entry{l.bound, l.queue} {
		for _, e := range list {
			if !yield(e) {
				return
			}
		}
	}
}

func (l *Ledger) tick() uint64 {
	l.clock++
	return l.clock
}

func (l *Ledger) holds(e *entry) bool {
	return l.report != nil && e.Shape != nil && l.report.State.Holds(e.Shape)
}

// replays reports whether the pod has to be admitted on top of the report.
func (l *Ledger) replays(e *entry) bool { return !e.listed && !e.released && l.holds(e) }

func (e *entry) ended() bool { return e.endedAt != 0 }

func find(entries []*entry, uid types.UID) *entry {
	// The search runs backwards, since most events are about recent pods.
	for _, e := range slices.Backward(entries) {
		if e.UID == uid {
			return e
		}
	}
	return nil
}

func remove(entries []*entry, uid types.UID) []*entry {
	return slices.DeleteFunc(entries, func(e *entry) bool { return e.UID == uid })
}
