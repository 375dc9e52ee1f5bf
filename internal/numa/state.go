package numa

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// accounts is what the managers have left.
type accounts struct {
	// free has an entry for each lot.
	free     []int64
	freeCPUs CPUSet
	// groups is indexed by zone id, and empty unless memory is pinned.
	groups []group
}

// group is the memory manager's mark on a zone.
type group struct {
	cells       Mask
	assignments int
}

// state is one state that a kubelet could be in. It is not changed once a Node has it.
type state struct {
	accounts
	// holdings is sorted by UID.
	holdings []*Holding
	// hasLeftovers is set when a holding has leftovers, so that free may overstate.
	hasLeftovers bool
	// sweep is set while pods that end later could still change how earlier ones' memory is released.
	sweep *sweep
}

func (m *machine) newState(r *Report) *state {
	s := &state{accounts: accounts{free: make([]int64, m.lots)}}
	for _, p := range m.pools {
		for _, l := range p.lots {
			s.free[l.index] = l.allocatable
		}
	}
	if m.pinCPUs {
		s.freeCPUs = m.layout.unreserved
	}
	if m.pinMemory {
		m.readMemory(&s.accounts, r.Zones)
	}
	for _, h := range r.Pods {
		s.holdings = append(s.holdings, &h)
		s.hasLeftovers = s.hasLeftovers || len(h.Leftovers) > 0
		s.freeCPUs = s.freeCPUs.Without(h.CPUs())
		m.moveDevices(&s.accounts, &h, -1)
	}
	slices.SortFunc(s.holdings, func(a, b *Holding) int { return cmp.Compare(a.UID, b.UID) })
	m.countCPUs(&s.accounts)
	return s
}

func (m *machine) readMemory(a *accounts, zones []Zone) {
	a.groups = make([]group, m.zones.last()+1)
	for i := range zones {
		zone := &zones[i]
		a.groups[zone.ID] = group{cmp.Or(zone.Cells, MaskOf(zone.ID)), zone.Assignments}
		for _, memory := range zone.Memory {
			a.free[m.lotOf(memory.Type, MaskOf(zone.ID)).index] = memory.Free
		}
	}
}

func (m *machine) writeMemory(a *accounts, zones []Zone) {
	for i := range zones {
		zone := &zones[i]
		zone.Cells, zone.Assignments = a.groups[zone.ID].cells, a.groups[zone.ID].assignments
		for j := range zone.Memory {
			zone.Memory[j].Free = a.free[m.lotOf(zone.Memory[j].Type, MaskOf(zone.ID)).index]
		}
	}
}

// countCPUs brings the per-zone counts in step with the set of free CPUs.
func (m *machine) countCPUs(a *accounts) {
	if !m.pinCPUs {
		return
	}
	for i, zone := range m.layout.zones {
		a.free[m.cpus.lots[i].index] = int64(a.freeCPUs.shared(zone.cpus))
	}
}

// moveDevices takes (sign -1) or returns (sign 1) a pod's devices.
func (m *machine) moveDevices(a *accounts, h *Holding, sign int64) {
	for i := range h.Containers {
		for _, share := range h.Containers[i].Devices {
			if l := m.lotOf(share.Resource, share.Zones); l != nil {
				a.free[l.index] = min(max(a.free[l.index]+sign*share.Amount, 0), l.allocatable)
			}
		}
	}
}

func (a *accounts) clone() accounts {
	return accounts{slices.Clone(a.free), a.freeCPUs, slices.Clone(a.groups)}
}

func (s *state) clone() *state {
	return &state{s.accounts.clone(), slices.Clone(s.holdings), s.hasLeftovers, s.sweep}
}

// blocks lists the memory of each container that has some.
func (s *state) blocks() (all [][]Share) {
	for _, h := range s.holdings {
		for i := range h.Containers {
			if blocks := h.Containers[i].Memory; len(blocks) > 0 {
				all = append(all, blocks)
			}
		}
	}
	return all
}

func (s *state) find(uid types.UID) (int, bool) {
	return slices.BinarySearchFunc(s.holdings, uid, func(h *Holding, uid types.UID) int { return cmp.Compare(h.UID, uid) })
}

func (s *state) equal(other *state) bool {
	return s == other || slices.Equal(s.free, other.free) && s.freeCPUs.Equal(other.freeCPUs) && slices.Equal(s.groups, other.groups) &&
		reflect.DeepEqual(s.sweep, other.sweep) &&
		slices.EqualFunc(s.holdings, other.holdings, func(a, b *Holding) bool { return a == b || reflect.DeepEqual(a, b) })
}

// unseen is the most that leftovers can hold of a lot, or of the whole pool if l is nil.
func (s *state) unseen(p *pool, l *lot) int64 {
	if !s.hasLeftovers {
		return 0
	}
	var n int64
	for _, h := range s.holdings {
		for _, left := range h.Leftovers {
			if left.Resource == p.resource.Value() && (l == nil || left.Zones == 0 || l.zones == 0 || left.Zones&l.zones != 0) {
				n = min(n+left.Amount, maxAmount)
			}
		}
	}
	return n
}
