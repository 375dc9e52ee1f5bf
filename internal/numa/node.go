package numa

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Node is the set of states that one kubelet could be in. Methods that take a
// step return a new Node, or the same one if nothing changed.
type Node struct {
	machine *machine
	states  []*state
	// overflowed is set when states are missing, so that nothing can be promised.
	overflowed bool
	// unsettled is set while pods are leaving. The field states then has only those in which none has gone.
	unsettled *unsettled
}

// NewNode compiles a report. The Node shares the holdings' slices with it, so those must not be changed in place.
func NewNode(r *Report) (*Node, error) {
	if err := r.Validate(); err != nil {
		return nil, err
	}
	m := newMachine(r)
	n := &Node{machine: m}
	m.release(m.newState(r), r.ended(), func(s *state) {
		if r.Rebuilt {
			n.overflowed = !m.histories(s, n.add) || n.overflowed
		} else {
			n.add(s)
		}
	})
	return n.withStarts(), nil
}

// Check tells whether the pod fits. It does not allocate for a pod of one container that does.
func (n *Node) Check(p *Pod) Fit {
	if n.unsettled != nil {
		return n.unsettled.check(p)
	}
	m := n.machine
	s := m.shapeOf(p)
	if len(n.states) == 1 && !n.overflowed {
		if fit, ok := m.shortcut(n.states[0], s); ok && m.shortcutMeets(p, fit) {
			return fit
		}
	}
	if cause, _ := n.causeInAnyState(p); cause != Fits {
		return Fit{Cause: cause}
	}
	a := newAdmission(m, s, check)
	defer a.recycle()
	a.constraints = p.constraints
	var fit Fit
	for first := true; a.next(n.states); first = false {
		switch {
		case a.cause != Fits:
			return Fit{Cause: a.cause}
		case first:
			fit = a.fit()
		default:
			fit.Aligned = fit.Aligned && a.fit().Aligned
		}
	}
	return fit
}

// Judge is Check with the details: each container's zones, or the numbers at fault.
func (n *Node) Judge(p *Pod) Verdict {
	if n.unsettled != nil {
		return n.unsettled.judge(p)
	}
	m := n.machine
	if cause, setting := n.causeInAnyState(p); cause != Fits {
		v := Verdict{Fit: Fit{Cause: cause}, Inexact: m.inexact, Fault: Fault{Setting: setting}}
		if cause == CauseNoAlignment {
			v.Demanded = p.Alignment()
		}
		return v
	}
	a := newAdmission(m, m.shapeOf(p), explain)
	defer a.recycle()
	a.constraints = p.constraints
	var v Verdict
	for first := true; a.next(n.states); first = false {
		if first {
			v = a.verdict()
		} else {
			v.merge(a.verdict())
		}
	}
	v.Inexact = m.inexact
	return v
}

// causeInAnyState returns a cause that does not depend on the node's state, or Fits, and the setting behind it.
func (n *Node) causeInAnyState(p *Pod) (Cause, string) {
	switch never := n.machine.whyNeverAligned(p); {
	case p.Misspelt() != nil:
		return CauseBadAnnotation, p.Misspelt().Error()
	case n.machine.unknown != "" && !p.Indifferent():
		return CauseUnknownSetting, n.machine.unknown
	case never != "":
		return CauseNoAlignment, never
	case n.overflowed && n.Holds(p):
		return CauseUncertain, ""
	}
	return Fits, ""
}

// Admit returns the states that can follow when the kubelet judges the pod, whether it admits or refuses it.
// The kubelet knows nothing of the pod's annotation, so that plays no part.
func (n *Node) Admit(uid types.UID, p *Pod) *Node {
	if n.overflowed || !n.Holds(p) {
		return n
	}
	if n.unsettled != nil {
		return n.unsettled.admit(uid, p)
	}
	m := n.machine
	after := &Node{machine: m}
	a := newAdmission(m, m.shapeOf(p), record)
	defer a.recycle()
	for !after.overflowed && a.next(n.states) {
		switch _, known := a.from.find(uid); {
		case known:
			after.add(a.from)
		case a.cause == Fits:
			after.add(a.outcome(uid))
		case a.cause == CauseUncertain:
			after.overflowed = true
		default:
			// A refused pod gives back what it got so far, but its mark on a memory group can stay.
			m.release(a.outcome(uid), []types.UID{uid}, after.add)
		}
	}
	if len(after.states) == 0 {
		after.states = n.states
	}
	return after.withStarts()
}

// Release returns the states after the pods have ended. Unknown UIDs are ignored.
func (n *Node) Release(uids ...types.UID) *Node {
	if !slices.ContainsFunc(uids, n.Has) {
		return n
	}
	if n.unsettled != nil {
		return n.unsettled.release(uids)
	}
	after := &Node{machine: n.machine, overflowed: n.overflowed}
	for _, s := range n.states {
		n.machine.release(s, uids, after.add)
	}
	return after
}

// Union returns the states of both. They must descend from one call of [NewNode].
func (n *Node) Union(other *Node) *Node {
	if n == other {
		return n
	}
	if n.unsettled != nil || other.unsettled != nil {
		return n.parts().union(other.parts())
	}
	both := &Node{machine: n.machine, states: slices.Clone(n.states), overflowed: n.overflowed || other.overflowed || n.machine != other.machine}
	if n.machine == other.machine {
		for _, s := range other.states {
			both.add(s)
		}
	}
	return both
}

// Started returns the states once the init containers of every pod have finished.
func (n *Node) Started() *Node {
	if n.unsettled != nil {
		return n.unsettled.started()
	}
	after := &Node{machine: n.machine, overflowed: n.overflowed}
	for _, s := range n.states {
		for moved := true; moved; {
			moved = false
			n.machine.startNext(s, func(next *state) { s, moved = next, true })
		}
		after.add(s)
	}
	return after
}

// Outcomes yields each tracked state as a Node of its own, to ask "what if". None of them is overflowed.
func (n *Node) Outcomes() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, s := range n.states {
			if !yield(&Node{machine: n.machine, states: []*state{s}}) {
				return
			}
		}
	}
}

// States is the number of states that are tracked.
func (n *Node) States() int { return len(n.states) }

// Overflowed reports whether there were too many states to track. Until a new
// report, every pod that would hold something then gets [CauseUncertain].
func (n *Node) Overflowed() bool { return n.overflowed }

// Holds reports whether the pod would hold anything on this node.
func (n *Node) Holds(p *Pod) bool {
	return n.machine.holds(p, func(name corev1.ResourceName) bool { return n.machine.poolNamed(name) != nil })
}

// Has reports whether the pod holds something in any state.
func (n *Node) Has(uid types.UID) bool {
	if n.unsettled != nil {
		return n.unsettled.has(uid)
	}
	return slices.ContainsFunc(n.states, func(s *state) bool {
		_, found := s.find(uid)
		return found
	})
}

func (n *Node) add(s *state) {
	switch {
	case slices.ContainsFunc(n.states, s.equal):
	case len(n.states) == MaxStates:
		n.overflowed = true
	default:
		n.states = append(n.states, s)
	}
}

// withStarts adds the states in which init containers have finished, as that can happen at any moment.
func (n *Node) withStarts() *Node {
	for i := 0; i < len(n.states) && !n.overflowed; i++ {
		n.machine.startNext(n.states[i], n.add)
	}
	return n
}
