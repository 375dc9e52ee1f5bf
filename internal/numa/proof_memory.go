package numa

import "slices"

// settleMemoryHints reports whether the memory manager takes part in this run's merge. It stays out if
// it has no hint. Where that depends on the state, one run follows its staying out, and one each hint that it may offer.
func (p *proof) settleMemoryHints() bool {
	i := slices.IndexFunc(p.high.demands, func(d demand) bool { return d.kind == kindMemory })
	if i < 0 {
		return false
	}
	d := &p.high.demands[i]
	if p.low.narrowestOffer(d, 0, false) != 0 {
		return true
	}
	if !p.high.choices.either() {
		p.high.demands = slices.Delete(p.high.demands, i, i+1)
		return false
	}
	sets, _ := p.offeredSets(d, 0, false)
	if len(sets) == 0 {
		p.giveUp() // The steps have run out.
		return false
	}
	zones := sets[p.pick(len(sets))]
	p.visited |= zones
	p.tightenMarks(guess{hint{zones: zones}, wholeOffer})
	if zones.Width() > 1 && !p.final && p.low.short(d, zones) {
		p.giveUp()
	}
	for _, want := range d.needs {
		p.raise(need{want.pool, want.n - p.low.credit(want.pool, zones)}, zones)
	}
	return true
}

// tightenMarks tightens the low bound, and the guess. In a state where the memory
// manager offered the zones, or a set around them, no other group can have had them.
func (p *proof) tightenMarks(g guess) guess {
	if g.backing == unbacked {
		return g
	}
	if high := p.high.groups[g.zones.first()]; high.assignments > 0 && high.cells == g.zones {
		g.backing = wholeOffer
	}
	for zone := range g.zones.All() {
		low := &p.low.groups[zone]
		switch {
		case p.mixed.Has(zone) && g.backing == wholeOffer:
			p.unmix(zone)
			low.cells = g.zones
		case p.mixed.Has(zone):
		case g.backing == wholeOffer && low.cells != g.zones, !low.cells.covers(g.zones):
			*low = unmarked.group(zone)
		}
	}
	return g
}

func (p *proof) unmix(zone int) {
	if p.mixed.Has(zone) {
		p.mixed &^= MaskOf(zone)
		p.setMemory(&p.low.accounts, zone, 0)
	}
}

// raiseToTotal raises the low bound to the pod's total, which a hint of pod scope was offered for.
func (p *proof) raiseToTotal(want *request, g guess) {
	if g.backing != wholeOffer || !g.preferred && g.zones.Width() > 1 {
		return
	}
	for _, memory := range want.memory {
		if pool := p.pool(memory.resource); pool != nil {
			p.raise(need{pool, memory.n}, g.zones)
		}
	}
}

// raise gives the low bound an amount of memory in the zones. It adds what is missing
// to the first, so for several zones the rest of the run may rely only on their sum.
func (p *proof) raise(want need, zones Mask) {
	if i := slices.IndexFunc(want.lots, func(l lot) bool { return l.zones&zones != 0 }); i >= 0 {
		p.low.free[want.lots[i].index] += max(want.n-want.within(zones, p.low.free), 0)
	}
}

func (p *proof) takeMemory(c *container, g guess) {
	if !p.pinMemory || len(c.memory) == 0 || p.stopped() {
		return
	}
	p.high.needs = p.high.needs[:0]
	d, known := p.high.memoryDemand(&c.request)
	if !known {
		// The kubelet passes over the memory of a budget that it cannot read.
		if !p.shape.budgeted(&p.rules) || !c.partialBytes {
			p.giveUp()
		}
		return
	}
	zones := p.memoryZones(&d, g)
	if zones == 0 {
		p.giveUp()
		return
	}
	p.span(zones)
	p.risky = p.risky || p.constraints.alignment != "" && g.strays(&d, zones)
	p.claimMemory(c, &d, zones)
	for zone := range zones.All() {
		p.unmix(zone)
	}
	p.low.chargeMemory(c, &d, zones)
	p.high.chargeMemory(c, &d, zones)
}

// memoryZones picks one of the sets that the memory manager may make of the guess. It returns none if that manager may give up.
func (p *proof) memoryZones(d *demand, g guess) Mask {
	if g.backing == wholeOffer {
		return g.zones
	}
	if !g.aligns && p.policy == PolicySingleNUMANode {
		// That policy gives no zones here, and the memory manager has none of its own.
		return 0
	}
	mayStay := g.zones != 0 && !p.high.short(d, g.zones)
	mayWiden := g.zones == 0 || p.low.short(d, g.zones)
	if mayStay && (!mayWiden || p.high.choices.either()) {
		if p.checkGroups && p.low.breaksGroup(g.zones) {
			return 0
		}
		return g.zones
	}
	sets, sure := p.offeredSets(d, g.zones, false)
	switch {
	case sure == 0 && g.backing == unbacked, len(sets) == 0:
		return 0
	case g.preferred && (sure != g.zones || sure.Width() != d.width):
		return 0
	}
	zones := sets[p.pick(len(sets))]
	p.visited |= zones
	return zones
}

func (p *proof) claimMemory(c *container, d *demand, zones Mask) {
	for zone := range zones.All() {
		p.claim.marks[zone] = p.claim.marks[zone].or(mark(zones))
	}
	for _, want := range d.needs {
		fresh := max(want.n-p.high.credit(want.pool, zones), 0)
		for _, l := range want.lots {
			if l.zones&zones == 0 {
				continue
			}
			p.claim.most[l.index] = min(p.claim.most[l.index]+fresh, maxAmount)
			if !c.plainInit && l.zones == zones {
				p.claim.least[l.index] += want.n
			}
		}
	}
}
