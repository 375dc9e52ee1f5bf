package numa

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// maxListed is the most leaving pods for which [Node.Admit] lists every combination.
const maxListed = 4

// unsettled is the part of a Node that allows for leaving pods. There are 2^n
// ways for n of them to be gone, so those states are never listed: a verdict is
// proved for the [ranges] that they lie in.
type unsettled struct {
	// held has the states in which no leaving pod has been released.
	held *Node
	// leaving is sorted.
	leaving []types.UID
	// estimates is set once a pod has been admitted among too many leaving pods
	// to list the outcomes. They then cover every state, and held is only one example.
	estimates []*estimate

	// ranges has an entry for each estimate or, without any, for each held state.
	ranges func() []*ranges
	// emptied has the states in which all the leaving pods have been released.
	emptied func() *Node
}

// Leaving returns the states in which the kubelet may release each of the pods
// at any moment, before or after any later admission. Unknown UIDs are ignored.
func (n *Node) Leaving(uids ...types.UID) *Node {
	u := n.parts()
	leaving := slices.Clip(u.leaving)
	for _, uid := range uids {
		if !u.isLeaving(uid) && n.Has(uid) {
			leaving = append(leaving, uid)
		}
	}
	if len(leaving) == len(u.leaving) {
		return n
	}
	return newUnsettled(u.held, leaving, u.estimates)
}

// Estimated reports whether it is only roughly known where some pod was placed.
// [Node.Outcomes], [Node.Free] and [Node.Stranded] then describe one possible state.
func (n *Node) Estimated() bool { return n.unsettled != nil && len(n.unsettled.estimates) > 0 }

// Example returns the first of [Node.Outcomes].
func (n *Node) Example() *Node { return &Node{machine: n.machine, states: n.states[:1:1]} }

// newUnsettled keeps the slice leaving. It returns a plain Node if no pod is leaving and nothing is estimated.
func newUnsettled(held *Node, leaving []types.UID, estimates []*estimate) *Node {
	if len(estimates) > 0 {
		held = held.Example()
	}
	if held.overflowed || len(leaving)+len(estimates) == 0 {
		return held
	}
	slices.Sort(leaving)
	u := &unsettled{held: held, leaving: slices.Compact(leaving), estimates: estimates}
	u.ranges = sync.OnceValue(u.allRanges)
	u.emptied = sync.OnceValue(func() *Node { return held.Release(u.leaving...) })
	return &Node{machine: held.machine, states: held.states, unsettled: u}
}

// parts lets a plain Node be read as one with no leaving pod.
func (n *Node) parts() *unsettled {
	if n.unsettled != nil {
		return n.unsettled
	}
	return &unsettled{held: n}
}

func (u *unsettled) isLeaving(uid types.UID) bool {
	_, found := slices.BinarySearch(u.leaving, uid)
	return found
}

// covering returns estimates that cover every state.
func (u *unsettled) covering() []*estimate {
	if len(u.estimates) > 0 {
		return u.estimates
	}
	all := make([]*estimate, len(u.held.states))
	for i, s := range u.held.states {
		all[i] = &estimate{base: s}
	}
	return all
}

func (u *unsettled) allRanges() []*ranges {
	m := u.held.machine
	var all []*ranges
	for _, e := range u.covering() {
		all = append(all, m.rangesOf(e, m.footprints(e.base, u.leaving), u.leaving))
	}
	return all
}

func (u *unsettled) has(uid types.UID) bool {
	return u.held.Has(uid) || slices.ContainsFunc(u.estimates, func(e *estimate) bool { return e.has(uid) })
}

// admit lists the outcomes while they are few, and estimates them otherwise.
func (u *unsettled) admit(uid types.UID, p *Pod) *Node {
	if len(u.estimates) == 0 && len(u.leaving) <= maxListed {
		// Half of the limit is left for a union with the states before the admission.
		if after := u.listed().Admit(uid, p); !after.overflowed && len(after.states) <= MaxStates/2 {
			return newUnsettled(after, slices.Clone(u.leaving), nil)
		}
	}
	m := u.held.machine
	example := u.held.Admit(uid, p)
	estimates := slices.Clone(u.covering())
	for i, r := range u.ranges() {
		if estimates[i].has(uid) {
			continue
		}
		c := m.claimOf(uid, m.shapeOf(p), r)
		if !example.Has(uid) {
			c.makeOptional()
		}
		estimates[i] = estimates[i].with(c)
	}
	return newUnsettled(example, slices.Clone(u.leaving), estimates)
}

// listed returns a state for each combination of leaving pods.
func (u *unsettled) listed() *Node {
	all := u.held
	for _, uid := range u.leaving {
		all = all.Union(all.Release(uid))
	}
	return all
}

func (u *unsettled) release(uids []types.UID) *Node {
	leaving := slices.DeleteFunc(slices.Clone(u.leaving), func(uid types.UID) bool { return slices.Contains(uids, uid) })
	estimates := make([]*estimate, len(u.estimates))
	for i, e := range u.estimates {
		estimates[i] = e.without(uids)
	}
	return newUnsettled(u.held.Release(uids...), leaving, estimates)
}

func (u *unsettled) started() *Node {
	return newUnsettled(u.held.Started(), slices.Clone(u.leaving), u.estimates)
}

func (u *unsettled) union(other *unsettled) *Node {
	leaving := slices.Concat(u.leaving, other.leaving)
	broken := u.held.overflowed || other.held.overflowed || u.held.machine != other.held.machine
	if broken || len(u.estimates)+len(other.estimates) == 0 {
		return newUnsettled(u.held.Union(other.held), leaving, nil)
	}
	estimates := slices.Clone(u.covering())
	for _, e := range other.covering() {
		if i := slices.IndexFunc(estimates, e.joins); i >= 0 {
			estimates[i] = estimates[i].join(e)
		} else {
			estimates = append(estimates, e)
		}
	}
	if len(estimates) > MaxStates {
		return &Node{machine: u.held.machine, states: u.held.states, overflowed: true}
	}
	return newUnsettled(u.held, leaving, estimates)
}
