package numa

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// maxTrials limits the admissions that one verdict plays among leaving pods.
const maxTrials = 2048

// decision is the search for one pod's verdict among leaving pods.
//
// Where the proof for all of them fails, it splits on the pod that matters most:
// with that pod gone, and with it held. Each half has narrower ranges. The search
// ends when every half is proved, or at a state that refuses the pod.
type decision struct {
	*machine
	pod    *Pod
	trials allowance
	// unaligned is set if best-effort may have to settle for less.
	unaligned bool

	// gone are the pods that are taken to be gone in the current half.
	gone []types.UID
	// refusing has the states without the pods in gone, if one of them refuses the pod. Start is the state with them.
	refusing *Node
	start    *state
	// suspects are the pods that were split on.
	suspects []types.UID
	// byID are the zones in which the current half was decided by the ids of the free CPUs, and not by their number.
	byID Mask
}

func (u *unsettled) check(p *Pod) Fit {
	fit := u.held.Check(p)
	if fit.Cause != Fits {
		return fit
	}
	d := decision{machine: u.held.machine, pod: p, trials: maxTrials}
	switch {
	case d.admitsAll(u):
		fit.Aligned = fit.Aligned && !d.unaligned
		return fit
	case d.refusing != nil:
		return d.refusing.Check(p)
	}
	return Fit{Cause: CauseUncertain}
}

// admitsAll reports whether the pod, which fits while no leaving pod has gone, fits in every state.
func (d *decision) admitsAll(u *unsettled) bool {
	if !u.held.Holds(d.pod) {
		return true
	}
	for _, r := range u.ranges() {
		proved, visited := d.prove(r)
		if proved {
			continue
		}
		// The search needs exact states, which an estimate lacks until the next report replaces it.
		if len(u.estimates) > 0 {
			return false
		}
		d.start = r.base
		if !d.split(r, d.mergeUnneeded(r, d.footprints(r.base, u.leaving)), visited) {
			return false
		}
	}
	return true
}

// prove returns the zones of the run that failed, if one did.
func (d *decision) prove(r *ranges) (proved bool, visited Mask) {
	p := newProof(d.machine, d.shapeOf(d.pod), r, d.trials, false)
	defer p.recycle()
	p.constraints = d.pod.constraints
	unaligned := false
	for p.next() {
		d.trials = p.trials
		if p.risky {
			return false, p.visited
		}
		unaligned = unaligned || p.unaligned
	}
	d.unaligned, d.byID = d.unaligned || unaligned, d.byID|p.byID
	return true, 0
}

// split decides ranges whose proof failed in the visited zones. Their base admits the pod, and the open pods may leave it.
func (d *decision) split(r *ranges, open []*footprint, visited Mask) bool {
	for proved := false; !proved; proved, visited = d.prove(r) {
		if d.trials.spent() {
			return false
		}
		if len(open) == 0 {
			d.byID = d.zones
			return true
		}
		suspect := d.suspect(r, open, cmp.Or(visited, d.zones))
		open = slices.DeleteFunc(slices.Clone(open), func(f *footprint) bool { return f == suspect })
		before := d.byID
		d.byID = 0
		if !d.admitsWithout(r.base, suspect.uids(), open) {
			return false
		}
		if d.byID&d.cpuZones(suspect) == 0 {
			// That half depended only on this pod's amounts, so it also covers the release of an equal pod in its place.
			open = slices.DeleteFunc(open, suspect.isLike)
		}
		d.byID |= before
		r = d.rangesOf(&estimate{base: r.base}, open, nil)
	}
	return true
}

// admitsWithout decides the half in which the pods have gone.
func (d *decision) admitsWithout(s *state, uids []types.UID, open []*footprint) bool {
	if len(uids) == 1 && !slices.Contains(d.suspects, uids[0]) {
		d.suspects = append(d.suspects, uids[0])
	}
	d.gone = append(d.gone, uids...)
	after := d.without(s, uids...)
	fit := after.Check(d.pod)
	if fit.Cause != Fits {
		d.refusing = after
		return false
	}
	d.unaligned = d.unaligned || !fit.Aligned
	for _, next := range after.states {
		r := d.rangesOf(&estimate{base: next}, open, nil)
		if proved, visited := d.prove(r); !proved && !d.split(r, open, visited) {
			return false
		}
	}
	d.gone = d.gone[:len(d.gone)-len(uids)]
	return true
}

// without returns the states after the pods have ended. Each order of release that has to be tried costs a trial.
func (d *decision) without(s *state, uids ...types.UID) *Node {
	after := &Node{machine: d.machine}
	d.release(s, uids, func(next *state) {
		d.trials.spend()
		after.add(next)
	})
	return after
}
