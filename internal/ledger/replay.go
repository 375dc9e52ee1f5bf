package ledger

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
)

// maxUnordered is the most pods that are tried in every order.
const maxUnordered = 5

// State returns every state that the next pod to be bound can meet, supposing
// that the pods in gone have left by then. It returns nil when there is no
// report, or when there are too many states to tell.
func (l *Ledger) State(gone ...types.UID) *numa.Node {
	r := l.replayBound()
	if r == nil {
		return nil
	}
	for _, e := range l.queue {
		r.admit(e)
	}
	r.release(gone...)
	return r.next()
}

// Terminating lists the terminating pods that may still hold something.
func (l *Ledger) Terminating() []types.UID {
	var uids []types.UID
	for _, e := range l.bound {
		if e.terminating && !e.ended() && l.holds(e) {
			uids = append(uids, e.UID)
		}
	}
	return uids
}

// Doubt names the pods whose places would have to be known when [Ledger.State] is nil.
func (l *Ledger) Doubt() numa.Doubt {
	doubt := numa.Doubt{Kind: numa.DoubtUnreported}
	for e := range l.entries {
		if l.replays(e) && !e.ended() {
			doubt.Pods = append(doubt.Pods, e.UID)
		}
	}
	return doubt
}

// Example returns one of the states that the node can be in, however many there
// are, or nil if there is no report. It is for display, and promises nothing.
func (l *Ledger) Example() *numa.Node {
	if l.report == nil {
		return nil
	}
	state := l.report.State.Example()
	for e := range l.entries {
		switch {
		case e.ended():
			state = state.Release(e.UID).Example()
		case l.replays(e):
			state = state.Admit(e.UID, e.Shape).Example()
		}
	}
	return state
}

// replay starts from the report, and plays the admissions that followed it.
type replay struct {
	ledger *Ledger
	state  *numa.Node
	// leaving are the pods that the kubelet may release before any admission.
	leaving []types.UID
	// tooManyOrders is set when the pods of unknown order were too many to try in every one.
	tooManyOrders bool
}

// replayBound plays up to the last pod that the watch has shown. It returns nil if there is no report.
func (l *Ledger) replayBound() *replay {
	if l.report == nil {
		return nil
	}
	r := &replay{ledger: l, state: l.report.State, leaving: l.unobserved()}
	var unreported []*entry
	unordered := 0
	for _, e := range l.bound {
		if e.terminating || e.ended() {
			r.leaving = append(r.leaving, e.UID)
		}
		if l.replays(e) {
			unreported = append(unreported, e)
			if !e.inOrder {
				unordered = len(unreported)
			}
		}
	}
	if unordered > maxUnordered {
		r.tooManyOrders = true
		return r
	}
	r.admitInAnyOrder(unreported[:unordered])
	for _, e := range unreported[unordered:] {
		r.releaseEndedBefore(e.boundAt)
		r.admit(e)
	}
	r.releaseEndedBefore(l.clock + 1)
	return r
}

// unobserved returns the pods that the report lists and the ledger does not know:
// either the watch has yet to show them, or they ended long ago.
func (l *Ledger) unobserved() []types.UID {
	if l.report == nil {
		return nil
	}
	var uids []types.UID
	for _, uid := range l.report.Pods {
		if find(l.bound, uid) == nil && find(l.queue, uid) == nil {
			uids = append(uids, uid)
		}
	}
	return uids
}

// next returns the states at the next admission, or nil if there are too many.
func (r *replay) next() *numa.Node {
	r.markLeaving()
	if r.tooManyOrders || r.state.Overflowed() {
		return nil
	}
	return r.state
}

// markLeaving allows for the release of any of the leaving pods. More room can turn
// an admission into a refusal, so it is not safe to count them as held.
func (r *replay) markLeaving() {
	if len(r.leaving) > 0 {
		r.state = r.state.Leaving(r.leaving...)
	}
}

func (r *replay) admit(e *entry) {
	if !r.ledger.replays(e) {
		return
	}
	r.markLeaving()
	if e.before != r.state {
		e.before, e.after = r.state, r.state.Admit(e.UID, e.Shape)
	}
	after := e.after
	if e.due {
		// The report ought to list this pod. It has probably ended, but only its end proves that.
		after = after.Union(r.state)
	}
	r.state = after
}

// admitInAnyOrder builds the states of each subset from those of its subsets with one pod fewer.
func (r *replay) admitInAnyOrder(entries []*entry) {
	if len(entries) == 0 {
		return
	}
	states := make([]*numa.Node, 1<<len(entries))
	states[0] = r.state
	for set := 1; set < len(states); set++ {
		for i, last := range entries {
			if set&(1<<i) == 0 {
				continue
			}
			r.state = states[set&^(1<<i)]
			r.admit(last)
			if states[set] != nil {
				r.state = r.state.Union(states[set])
			}
			states[set] = r.state
		}
	}
}

func (r *replay) releaseEndedBefore(moment uint64) {
	for _, e := range r.ledger.bound {
		if e.ended() && e.endedAt < moment {
			r.release(e.UID)
		}
	}
}

func (r *replay) release(uids ...types.UID) {
	if slices.ContainsFunc(uids, r.state.Has) {
		r.state = r.state.Release(uids...)
	}
}
