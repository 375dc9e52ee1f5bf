package numa

import (
	"cmp"
	"slices"
)

// An inexact report leaves two doubts, and a pod fits only if it is admitted however they turn out.
//
// The first is leftovers: what init containers may still hold, which the report cannot show. Say that a
// zone shows 6 free CPUs, and a pod there may have up to 4 left over. A new pod of 2 CPUs fits whatever
// the amount is, so one run is enough. A pod of 3 needs two runs: one for up to 3 CPUs left over, which
// it cannot tell from none, and one for 4. The zone refuses it in the second run, so the pod waits unless
// the kubelet would then find another zone.
//
// The second is the history of memory groups. Say that a block of 6Gi spans two zones of 4Gi. The report
// cannot tell which zone has the 2Gi that are free, nor whether the kubelet has since marked one of them
// as serving alone. Each of those histories becomes a state.

// chooseLeftovers picks, for this run, how much of each lot the leftovers hold. Amounts that the pod cannot
// tell apart share one run. Memory has too many amounts to try, so if it matters the result is false, with a cause.
func (a *admission) chooseLeftovers() bool {
	if !a.from.hasLeftovers {
		return true
	}
	for _, p := range a.pools {
		asked := a.shape.asked(p.resource)
		unplaced := a.from.unseen(p, nil)
		for i := 0; asked > 0 && unplaced > 0 && i < len(p.lots); i++ {
			l := &p.lots[i]
			most := min(a.from.unseen(p, l), unplaced, a.free[l.index])
			harmless := max(a.free[l.index]-asked, 0)
			if p.kind == kindMemory {
				if most > harmless || most > 0 && a.mayBeMarked(l) {
					a.cause = CauseUncertain
					return false
				}
				continue
			}
			if n := a.choices.choose(harmless, most); n > harmless {
				a.hidden[l.index], a.free[l.index], unplaced = n, a.free[l.index]-n, unplaced-n
			}
		}
	}
	return true
}

// mayBeMarked reports whether a leftover memory block could keep the lot's zone out of a group that the pod needs.
func (a *admission) mayBeMarked(l *lot) bool {
	return a.policy != PolicySingleNUMANode && a.groups[l.zones.first()].assignments == 0
}

// histories yields the states that agree with the memory blocks in s. The blocks
// do not tell whether a zone of a group has since been marked alone, nor how
// the group's use is divided. It reports false if there are too many.
func (m *machine) histories(s *state, yield func(*state)) bool {
	if !m.pinMemory || m.policy == PolicyNone {
		yield(s)
		return true
	}
	groups, alone := m.groupsOf(s)
	var c choices
	for runs, more := 0, true; more; runs, more = runs+1, c.next() {
		if runs == maxRuns {
			return false
		}
		next := s.clone()
		for _, zones := range groups {
			// Only best-effort gives a container part of a group that is whole.
			divided := m.policy == PolicyBestEffort
			for zone := range zones.All() {
				next.groups[zone].cells = zones
				if m.checkGroups && alone.groups[zone].assignments > 0 || c.either() {
					next.groups[zone].cells, divided = MaskOf(zone), true
				}
			}
			if divided {
				m.divide(&next.accounts, &alone, zones, int(c.choose(0, int64(zones.Width()))))
			}
		}
		yield(next)
	}
	return true
}

// groupsOf returns the sets of zones that blocks span, and the accounts without those blocks.
func (m *machine) groupsOf(s *state) (groups []Mask, alone accounts) {
	alone = m.emptyMemory(&s.accounts)
	for _, block := range slices.Concat(s.blocks()...) {
		if block.Zones.Width() == 1 {
			m.charge(&alone, block)
		} else if !slices.Contains(groups, block.Zones) {
			groups = append(groups, block.Zones)
		}
	}
	return groups, alone
}

func (m *machine) emptyMemory(from *accounts) accounts {
	empty := from.clone()
	for zone := range m.zones.All() {
		empty.groups[zone] = group{cells: MaskOf(zone)}
	}
	for _, p := range m.pools {
		for _, l := range p.lots {
			if p.kind == kindMemory {
				empty.free[l.index] = l.allocatable
			}
		}
	}
	return empty
}

// divide shares a group's free memory among its zones, and gives no zone more than it has free in room.
// It fills the zones one by one, starting at position first. If that is past the last zone, it shares evenly.
func (m *machine) divide(a, room *accounts, zones Mask, first int) {
	for _, p := range m.pools {
		if p.kind != kindMemory {
			continue
		}
		lots := slices.DeleteFunc(slices.Clone(p.lots), func(l lot) bool { return l.zones&zones == 0 })
		evenly := first >= len(lots)
		if evenly {
			slices.SortStableFunc(lots, func(x, y lot) int { return cmp.Compare(room.free[x.index], room.free[y.index]) })
		} else {
			lots = slices.Concat(lots[first:], lots[:first])
		}
		free := p.within(zones, a.free)
		for i, l := range lots {
			share := free
			if evenly {
				share /= int64(len(lots) - i)
			}
			a.free[l.index] = min(share, room.free[l.index])
			free -= a.free[l.index]
		}
	}
}
