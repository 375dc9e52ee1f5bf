package ledger

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
)

// Trial is a ledger with pods that a gang would add. The ledger itself is not changed, and the Trial is void once it is.
//
// The kubelet can give a pod its devices in several ways, so the states multiply with each pod, and no
// report comes to settle them. Where they get too many, a Trial merges those that differ only in who holds what.
type Trial struct {
	ledger *Ledger
	// replay is nil if there is no report.
	replay *replay
}

// Trial begins a trial in which the pods in gone have left.
func (l *Ledger) Trial(gone ...types.UID) Trial {
	r := l.replayBound()
	if r != nil {
		for _, e := range l.queue {
			r.admitMerging(e)
		}
		r.release(gone...)
	}
	return Trial{l, r}
}

// Admit returns the trial with more pods, in that order.
func (t Trial) Admit(pods ...Pod) Trial {
	if t.replay == nil {
		return t
	}
	next := *t.replay
	for _, pod := range pods {
		next.admitMerging(&entry{Pod: pod})
	}
	return Trial{t.ledger, &next}
}

// View returns what the trial's next pod would meet.
func (t Trial) View() *View {
	view := t.ledger.viewWithoutState()
	if view.standing == Usable {
		r := *t.replay
		view.State = r.next()
	}
	return &view
}

// StillFit reports whether the kubelet admits the reserved pods with these UIDs, each in its turn.
func (l *Ledger) StillFit(uids []types.UID) bool {
	r := l.replayBound()
	for _, e := range l.queue {
		if slices.Contains(uids, e.UID) && (r == nil || !r.fits(e)) {
			return false
		}
		if r != nil {
			r.admitMerging(e)
		}
	}
	return true
}

// fits reports whether the kubelet admits the pod next.
func (r *replay) fits(e *entry) bool {
	state := r.ledger.report.State
	if r.ledger.holds(e) {
		state = r.next()
	}
	return state != nil && state.Check(e.Shape).Cause == numa.Fits
}

// admitMerging keeps a sample of the states if even the merged ones are too many.
// No pod is bound on the strength of a sample: BeginBind goes by all states.
func (r *replay) admitMerging(e *entry) {
	before := r.state
	r.admit(e)
	if before.Overflowed() || !r.state.Overflowed() {
		return
	}
	branches, _ := before.Branches(e.UID, e.Shape)
	if len(branches) == 0 {
		return
	}
	r.state = branches[0]
	for _, branch := range branches[1:min(len(branches), numa.MaxStates)] {
		r.state = r.state.Union(branch)
	}
}

// inDoubt reports whether the states after the pods of before are too many to judge another pod by.
func (l *Ledger) inDoubt(before []*entry) bool {
	r := l.replayBound()
	if r == nil {
		return false
	}
	for _, e := range before {
		r.admit(e)
	}
	return r.next() == nil
}
