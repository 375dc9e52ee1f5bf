package numa

import (
	"cmp"
	"slices"
)

// assumeLeftovers fixes for this run how much the leftovers hold of each lot. It
// tells apart only the amounts that the pod could notice. It reports false, with
// a cause, where there are too many of them.
func (a *admission) assumeLeftovers() bool {
	if !a.from.doubtful {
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

// mayBeMarked reports whether an unseen memory block could bar a group that the pod might be given.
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

// divide spreads the free memory of a group anew, giving no zone more than it has
// in room. It fills the zones in turn from the one of rank first, or evenly if there is none.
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
