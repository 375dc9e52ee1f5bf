package numa

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// release yields the states that can follow when the pods end together.
func (m *machine) release(from *state, uids []types.UID, yield func(*state)) {
	ended := func(h *Holding) bool { return slices.Contains(uids, h.UID) }
	if !slices.ContainsFunc(from.holdings, ended) {
		yield(from)
		return
	}
	s := from.clone()
	s.holdings = slices.DeleteFunc(s.holdings, ended)
	s.hasLeftovers = slices.ContainsFunc(s.holdings, func(h *Holding) bool { return len(h.Leftovers) > 0 })
	var blocks [][]Share
	for _, h := range from.holdings {
		if !ended(h) {
			continue
		}
		if m.pinCPUs {
			s.freeCPUs = s.freeCPUs.Union(h.CPUs().Intersect(m.layout.unreserved))
		}
		m.moveDevices(&s.accounts, h, 1)
		for _, c := range h.Containers {
			if m.pinMemory && len(c.Memory) > 0 {
				blocks = append(blocks, c.Memory)
			}
		}
	}
	m.countCPUs(&s.accounts)
	m.refundInAnyOrder(s, blocks, yield)
}

// sweep is a release of memory that the kubelet has yet to carry out. It does so
// at its next admission, for all pods that have ended by then, in map order.
type sweep struct {
	// containers has each container's blocks, and before the accounts in which they are still held.
	containers [][]Share
	before     accounts
}

// refundInAnyOrder returns the memory of several containers. Their order shows
// only where their zones partly overlap.
func (m *machine) refundInAnyOrder(s *state, containers [][]Share, yield func(*state)) {
	if s.sweep != nil {
		containers = slices.Concat(s.sweep.containers, containers)
		m.copyMemory(&s.accounts, &s.sweep.before)
	}
	held := s.blocks()
	var tangled [][]Share
	open, ordered := false, false
	for _, blocks := range containers {
		overlaps := func(other []Share) bool {
			return other[0].Zones != blocks[0].Zones && other[0].Zones&blocks[0].Zones != 0
		}
		withHeld, withEnded := slices.ContainsFunc(held, overlaps), slices.ContainsFunc(containers, overlaps)
		open, ordered = open || withHeld, ordered || withEnded
		if withHeld || withEnded {
			tangled = append(tangled, blocks)
		} else {
			m.refund(&s.accounts, blocks)
		}
	}
	s.sweep = nil
	if open {
		s.sweep = &sweep{tangled, s.accounts.clone()}
	}
	var c choices
	for runs, more := 0, true; more && runs < maxRuns; runs, more = runs+1, c.next() {
		next, rest := s.clone(), slices.Clone(tangled)
		for len(rest) > 0 {
			i := 0
			if ordered {
				i = int(c.choose(0, int64(len(rest)-1)))
			}
			m.refund(&next.accounts, rest[i])
			rest = slices.Delete(rest, i, i+1)
		}
		yield(next)
	}
}

func (m *machine) copyMemory(to, from *accounts) {
	copy(to.groups, from.groups)
	for _, p := range m.pools {
		for _, l := range p.lots {
			if p.kind == kindMemory {
				to.free[l.index] = from.free[l.index]
			}
		}
	}
}

// startNext yields the states in which one pod's next container has started,
// which releases the memory of the init container before it.
func (m *machine) startNext(from *state, yield func(*state)) {
	if !m.pinMemory {
		return
	}
	for i, h := range from.holdings {
		at := slices.IndexFunc(h.Containers, func(c ContainerHolding) bool { return c.Transient && h.noticesRelease(c.Memory) })
		if at < 0 {
			continue
		}
		started := *h
		started.Containers = slices.Clone(h.Containers)
		started.Containers[at].Memory = nil
		s := from.clone()
		s.holdings[i] = &started
		m.refundInAnyOrder(s, [][]Share{h.Containers[at].Memory}, yield)
	}
}

// noticesRelease reports whether the release of the blocks could be noticed. It could
// not if they are empty and a lasting container keeps their mark on the zones.
func (h *Holding) noticesRelease(blocks []Share) bool {
	return slices.ContainsFunc(blocks, func(block Share) bool {
		return block.Amount > 0 || !slices.ContainsFunc(h.Containers, func(c ContainerHolding) bool {
			return !c.Transient && len(c.Memory) > 0 && c.Memory[0].Zones == block.Zones
		})
	})
}

// Sweep releases the memory of the pods marked Ended, as the kubelet will before
// its next admission, and drops them. Where the result depends on the kubelet's
// order they stay in the report, and [NewNode] tries each order.
func (r *Report) Sweep() {
	uids := r.ended()
	if len(uids) == 0 || r.Validate() != nil {
		return
	}
	m := newMachine(r)
	outcomes := Node{machine: m}
	m.release(m.newState(r), uids, outcomes.add)
	if len(outcomes.states) != 1 || outcomes.states[0].sweep != nil {
		return
	}
	if m.pinMemory {
		m.writeMemory(&outcomes.states[0].accounts, r.Zones)
	}
	r.Pods = slices.DeleteFunc(r.Pods, func(h Holding) bool { return h.Ended })
}

func (r *Report) ended() []types.UID {
	var uids []types.UID
	for i := range r.Pods {
		if r.Pods[i].Ended {
			uids = append(uids, r.Pods[i].UID)
		}
	}
	return uids
}
