package numa

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// ranges bounds a set of states. A hint that low offers is offered in all of
// them, and one that high does not offer is offered in none.
type ranges struct {
	base      *state
	low, high accounts
	// mixed are the zones that may be in one of several memory groups. In low they offer nothing.
	mixed Mask
	// grouped are the zones that a block may share with another zone.
	grouped Mask
	// knownCPUs are the zones whose free CPUs are those of base, id for id.
	knownCPUs Mask
	// totals is the least that is free in each pool, and wholeCores the least CPUs that full-pcpus-only can use.
	totals     []int64
	wholeCores int64
}

// footprint is what the release of one pod, or of several, gives back.
type footprint struct {
	holdings []*Holding
	// lots counts a memory block in full in each of its zones, as any of them may get it back.
	lots []int64
	// blocks counts the memory blocks by zone id.
	blocks     []int
	wholeCores int64
}

func (m *machine) newFootprint(s *state) *footprint {
	return &footprint{lots: make([]int64, m.lots), blocks: make([]int, len(s.groups))}
}

// footprints leaves out the pods that hold nothing in the state.
func (m *machine) footprints(s *state, uids []types.UID) []*footprint {
	var all []*footprint
	for _, uid := range uids {
		if i, found := s.find(uid); found {
			all = append(all, m.footprintOf(s, s.holdings[i]))
		}
	}
	return all
}

func (m *machine) footprintOf(s *state, h *Holding) *footprint {
	f := m.newFootprint(s)
	f.holdings = []*Holding{h}
	if m.pinCPUs {
		cpus := h.CPUs().Intersect(m.layout.unreserved)
		f.wholeCores = int64(cpus.shared(m.layout.wholeCores))
		for i, zone := range m.layout.zones {
			f.lots[m.cpus.lots[i].index] = int64(cpus.shared(zone.cpus))
		}
	}
	for i := range h.Containers {
		m.addBlocks(f, h.Containers[i].Memory)
		for _, share := range h.Containers[i].Devices {
			if l := m.lotOf(share.Resource, share.Zones); l != nil {
				f.lots[l.index] += share.Amount
			}
		}
	}
	return f
}

func (m *machine) addBlocks(f *footprint, blocks []Share) {
	if !m.pinMemory {
		return
	}
	for _, block := range blocks {
		for zone := range block.Zones.All() {
			f.blocks[zone]++
			if l := m.lotOf(block.Resource, MaskOf(zone)); l != nil {
				f.lots[l.index] = min(f.lots[l.index]+block.Amount, maxAmount)
			}
		}
	}
}

// cpuZones is the zones in which the pods have CPUs.
func (m *machine) cpuZones(f *footprint) Mask {
	if !m.pinCPUs {
		return 0
	}
	return m.cpus.zonesWith(1, f.lots)
}

func (m *machine) sum(s *state, footprints []*footprint) *footprint {
	total := m.newFootprint(s)
	for _, f := range footprints {
		total.holdings = append(total.holdings, f.holdings...)
		total.wholeCores += f.wholeCores
		for i, n := range f.lots {
			total.lots[i] = min(total.lots[i]+n, maxAmount)
		}
		for i, n := range f.blocks {
			total.blocks[i] += n
		}
	}
	return total
}

// rangesBuilder works out the ranges of one estimate.
type rangesBuilder struct {
	*machine
	*estimate
	// certain is what has been given back since base, and possible what may have been.
	certain, possible *footprint
	// The memory manager does not return a block of several zones to where it came from,
	// so no release in the grouped zones is counted on.
	grouped Mask
	leaving []types.UID
}

// rangesOf bounds the estimate's states, whichever of the leaving pods have gone. Open has the footprints of those in its base.
func (m *machine) rangesOf(e *estimate, open []*footprint, leaving []types.UID) *ranges {
	s, gone := e.base, m.footprints(e.base, e.gone)
	g := rangesBuilder{m, e, m.sum(s, gone), m.sum(s, slices.Concat(gone, open)), e.groupedZones(), leaving}
	g.allowForRefunds()
	r := &ranges{base: s, low: s.accounts.clone(), high: s.accounts.clone(), grouped: g.grouped, totals: make([]int64, len(m.pools))}
	for i := range m.pools {
		g.boundPool(r, i)
	}
	for zone := range s.groups {
		g.boundMarks(r, zone)
	}
	if m.pinCPUs && !m.foreign && !s.hasLeftovers && len(e.claims) == 0 {
		r.knownCPUs = m.zones &^ m.cpuZones(g.possible)
	}
	return r
}

func (e *estimate) groupedZones() Mask {
	var zones Mask
	blocks := e.base.blocks()
	if e.base.sweep != nil {
		blocks = append(blocks, e.base.sweep.containers...)
	}
	for _, container := range blocks {
		if container[0].Zones.Width() > 1 {
			zones |= container[0].Zones
		}
	}
	for zone, g := range e.base.groups {
		if g.cells.Width() > 1 || slices.ContainsFunc(e.claims, func(c *claim) bool { return c.marks[zone].spans() }) {
			zones |= MaskOf(zone)
		}
	}
	return zones
}

// allowForRefunds adds the memory that can come back although no pod leaves.
func (g *rangesBuilder) allowForRefunds() {
	if g.base.sweep != nil {
		// These blocks are already out of the counts, but another order can move their bytes.
		counts := slices.Clone(g.possible.blocks)
		g.addBlocks(g.possible, slices.Concat(g.base.sweep.containers...))
		g.possible.blocks = counts
	}
	if len(g.claims) == 0 {
		return // Other states of the Node have the init containers finished.
	}
	for _, h := range g.base.holdings {
		for i := range h.Containers {
			if c := &h.Containers[i]; c.Transient {
				g.addBlocks(g.possible, c.Memory)
			}
		}
	}
}

func (g *rangesBuilder) boundPool(r *ranges, index int) {
	p := g.pools[index]
	claimed := g.base.unseen(p, nil)
	for _, c := range g.claims {
		if !slices.Contains(g.gone, c.uid) {
			claimed = min(claimed+c.totals[index], maxAmount)
		}
	}
	var unclaimed int64
	for i := range p.lots {
		unclaimed += g.boundLot(r, p, &p.lots[i])
	}
	r.totals[index] = max(unclaimed-claimed, p.total(r.low.free))
	if p == g.cpus {
		r.wholeCores = int64(g.base.freeCPUs.shared(g.layout.wholeCores)) + g.certain.wholeCores - claimed
	}
}

// boundLot returns what is certainly free but for the claims and leftovers.
func (g *rangesBuilder) boundLot(r *ranges, p *pool, l *lot) (unclaimed int64) {
	i, free := l.index, g.base.free[l.index]
	grouped, limit := p.kind == kindMemory && l.zones&g.grouped != 0, max(l.allocatable, free)
	unclaimed = free
	if !grouped {
		unclaimed = min(free+g.certain.lots[i], limit)
	}
	low, high := unclaimed-g.base.unseen(p, l), free+g.possible.lots[i]
	for _, c := range g.claims {
		gone := slices.Contains(g.gone, c.uid)
		switch {
		case grouped:
			low, high = max(low-c.most[i], 0), min(high+c.most[i], limit)
		case gone:
		case slices.Contains(g.leaving, c.uid):
			low = max(low-c.most[i], 0)
		default:
			low, high = max(low-c.most[i], 0), high-c.least[i]
		}
	}
	r.low.free[i], r.high.free[i] = max(low, 0), min(max(high, low, 0), limit)
	return unclaimed
}

func (g *rangesBuilder) boundMarks(r *ranges, zone int) {
	was, grouped := g.base.groups[zone], g.grouped.Has(zone)
	low, high := mark(was.cells), mark(was.cells)
	if !grouped && was.assignments <= g.certain.blocks[zone] || was.assignments == 0 && !low.spans() {
		low = unmarked
	}
	if was.assignments <= g.possible.blocks[zone] {
		high = unmarked
	}
	for _, c := range g.claims {
		if grouped || !slices.Contains(g.gone, c.uid) {
			low = low.or(c.marks[zone])
		}
		if high.or(c.marks[zone]) != high {
			high = unmarked
		}
	}
	if high == unmarked && g.mayHideBlock(zone) {
		low = mixedMark
	}
	r.low.groups[zone], r.high.groups[zone] = low.group(zone), high.group(zone)
	if low == mixedMark {
		r.mixed |= MaskOf(zone)
		// A negative amount keeps the zone from being offered alone, even for a request of 0.
		g.setMemory(&r.low, zone, -1)
	}
}

// mayHideBlock reports whether an init container that the report cannot show may have put the zone in a group.
func (g *rangesBuilder) mayHideBlock(zone int) bool {
	return g.base.hasLeftovers && g.policy != PolicySingleNUMANode && slices.ContainsFunc(g.pools, func(p *pool) bool {
		return p.kind == kindMemory && g.base.unseen(p, &lot{zones: MaskOf(zone)}) > 0
	})
}

func (m mark) group(zone int) group {
	switch m {
	case unmarked:
		return group{cells: MaskOf(zone)}
	case mixedMark:
		return group{MaskOf(zone), 1}
	}
	return group{Mask(m), 1}
}

// setMemory sets what the zone has free of every type.
func (m *machine) setMemory(a *accounts, zone int, free int64) {
	for _, p := range m.pools {
		for _, l := range p.lots {
			if p.kind == kindMemory && l.zones.Has(zone) {
				a.free[l.index] = free
			}
		}
	}
}
