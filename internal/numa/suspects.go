package numa

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/text"
)

// Doubt names the pods on whose placement or release a refusal depends.
type Doubt struct {
	Kind DoubtKind
	Pods []types.UID
	// Passes is set if the pod fits once all the leaving pods have gone.
	Passes bool
}

// DoubtKind says what the pods of a [Doubt] have to do with the refusal.
type DoubtKind uint8

const (
	// NoDoubt means that no such pod is known.
	NoDoubt DoubtKind = iota
	// DoubtHeld means that the pod fits once the leaving pods have gone. The named ones hold what it lacks.
	DoubtHeld
	// DoubtReleased means that the pod fits as things are, but is refused if just the named pods have gone.
	DoubtReleased
	// DoubtUndecided means that the named pods can go in too many combinations to try.
	DoubtUndecided
	// DoubtUnreported means that it is not known where the named pods were placed.
	DoubtUnreported
)

// describe words the doubt as a clause to append to a verdict.
func (d Doubt) describe(name func(types.UID) string) string {
	pods := listPods(d.Pods, name)
	var text string
	switch d.Kind {
	case DoubtHeld:
		return "; it waits for terminating " + pods + " to stop"
	case DoubtReleased:
		text = "; the kubelet finds this if it first releases terminating " + pods
	case DoubtUndecided:
		text = "; it depends on when the kubelet releases terminating " + pods
	default:
		return "; it depends on the zones of " + pods + ", which the node's next report gives"
	}
	if d.Passes {
		text += "; it fits once the node's terminating pods have stopped"
	}
	return text
}

func listPods(uids []types.UID, name func(types.UID) string) string {
	const few = 3
	// Some only counts the other names, so they stay empty.
	names := make([]string, len(uids))
	for i, uid := range uids[:min(len(uids), few)] {
		names[i] = name(uid)
	}
	return plural(int64(len(uids)), "pod") + " " + text.Some(names, few)
}

func (u *unsettled) judge(p *Pod) Verdict {
	v := u.held.Judge(p)
	if v.Cause != Fits {
		if !v.Cause.Permanent() && u.emptied().Check(p).Cause == Fits {
			v.Varies, v.Doubt = true, Doubt{DoubtHeld, u.holdersOf(v.Fault), true}
		}
		return v
	}
	d := decision{machine: u.held.machine, pod: p, trials: maxTrials}
	switch {
	case d.admitsAll(u):
		v.Aligned = v.Aligned && !d.unaligned
	case d.refusing != nil:
		d.narrow()
		v = d.refusing.Judge(p)
		v.Doubt = Doubt{Kind: DoubtReleased, Pods: d.gone}
	default:
		v = Verdict{Fit: Fit{Cause: CauseUncertain}, Inexact: v.Inexact, Doubt: u.undecided(&d)}
	}
	v.Varies = true
	v.Doubt.Passes = v.Cause != Fits && u.emptied().Check(p).Cause == Fits
	return v
}

// holdersOf lists the leaving pods that hold a resource at fault, or all of them if none does.
func (u *unsettled) holdersOf(fault Fault) []types.UID {
	m := u.held.machine
	var uids []types.UID
	for _, f := range m.footprints(u.held.states[0], u.leaving) {
		holds := func(want Want) bool {
			p := m.poolNamed(want.Resource)
			return p != nil && p.total(f.lots) > 0
		}
		if holds(fault.Want) || slices.ContainsFunc(fault.With, holds) {
			uids = append(uids, f.uids()...)
		}
	}
	if len(uids) == 0 {
		return slices.Clone(u.leaving)
	}
	return uids
}

func (u *unsettled) undecided(d *decision) Doubt {
	if len(d.suspects) > 0 {
		return Doubt{Kind: DoubtUndecided, Pods: d.suspects}
	}
	if len(u.estimates) == 0 {
		return Doubt{Kind: DoubtUndecided, Pods: slices.Clone(u.leaving)}
	}
	doubt := Doubt{Kind: DoubtUnreported}
	for _, c := range u.estimates[0].claims {
		doubt.Pods = append(doubt.Pods, c.uid)
	}
	return doubt
}

// narrow drops from gone each pod whose release is not needed for the refusal.
func (d *decision) narrow() {
	cause := d.refusing.Check(d.pod).Cause
	d.trials = maxTrials
	for i := 0; i < len(d.gone) && !d.trials.spent(); {
		rest := slices.Delete(slices.Clone(d.gone), i, i+1)
		if after := d.without(d.start, rest...); after.Check(d.pod).Cause == cause {
			d.gone, d.refusing = rest, after
		} else {
			i++
		}
	}
}
