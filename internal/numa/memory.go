package numa

import "slices"

// offersMemory applies the memory manager's rule that a zone serves either alone or in one group.
func (a *admission) offersMemory(d *demand, zones Mask) bool {
	if zones.Width() == 1 && a.groups[zones.first()].cells.Width() > 1 || a.breaksGroup(zones) || !d.couldHold(zones) {
		return false
	}
	for _, want := range d.needs {
		if want.within(zones, a.free)+a.credit(want.pool, zones) < want.n {
			return false
		}
	}
	return true
}

func (a *accounts) breaksGroup(zones Mask) bool {
	if zones.Width() == 1 {
		return false
	}
	for rest := zones; rest != 0; rest &= rest - 1 {
		if g := a.groups[rest.first()]; g.assignments > 0 && g.cells != zones {
			return true
		}
	}
	return false
}

func (a *admission) unusedZones() Mask {
	unused := a.zones
	for id, g := range a.groups {
		if g.assignments > 0 {
			unused &^= 1 << id
		}
	}
	return unused
}

// credit is the memory that the pod's init containers pass on in exactly these zones.
func (a *admission) credit(p *pool, zones Mask) int64 {
	if i := a.creditIndex(p, zones); i >= 0 {
		return a.reusableMemory[i].Amount
	}
	return 0
}

func (a *admission) creditIndex(p *pool, zones Mask) int {
	return slices.IndexFunc(a.reusableMemory, func(s Share) bool { return s.Zones == zones && s.Resource == p.resource.Value() })
}

func (a *admission) allocateMemory(c *container, h hint) bool {
	if !a.pinMemory || len(c.memory) == 0 {
		return true
	}
	if c.partialBytes {
		return a.refuse(ReasonUnexpected, CausePartialBytes, c.name, 0)
	}
	// Without a hint, the memory manager lists its own.
	memory := request{memory: c.memory}
	if !a.checkPages(&memory, c.name) || h.zones == 0 && !a.checkListing(&memory, c.name) {
		return false
	}
	a.needs = a.needs[:0]
	d, known := a.memoryDemand(&c.request)
	if !known {
		return a.refuseMissingPages(c)
	}
	zones := a.memoryZones(&d, h)
	if zones == 0 {
		return a.refuseMemory(a.shortage(ReasonOutOfMemory), c.name, &d, h)
	}
	a.spanned, a.strayed = a.spanned|zones, a.strayed || h.strays(&d, zones)
	a.chargeMemory(c, &d, zones)
	return true
}

// chargeMemory gives the container its memory in the zones.
func (a *admission) chargeMemory(c *container, d *demand, zones Mask) {
	for _, want := range d.needs {
		credit := a.credit(want.pool, zones)
		a.charge(&a.accounts, Share{want.resource.Value(), zones, max(want.n-credit, 0)})
		if c.plainInit {
			a.setCredit(want.pool, zones, max(credit, want.n))
		} else if credit > 0 {
			a.setCredit(want.pool, zones, max(credit-want.n, 0))
		}
		if a.purpose == record {
			a.recordBlock(Share{want.resource.Value(), zones, want.n})
		}
	}
}

// short reports whether the zones have less free than the demand needs, whatever an init container passes on.
func (a *admission) short(d *demand, zones Mask) bool {
	return slices.ContainsFunc(d.needs, func(want need) bool { return want.within(zones, a.free) < want.n })
}

// memoryZones returns the zones that the memory manager makes of the hint, or none if it gives up.
func (a *admission) memoryZones(d *demand, h hint) Mask {
	zones, wasPreferred := h.zones, h.preferred
	moveTo := func(other Mask) bool {
		isPreferred := other.Width() == d.width
		ok := other != 0 && (isPreferred || !wasPreferred)
		zones, wasPreferred = other, isPreferred
		return ok
	}
	if zones == 0 && !moveTo(d.narrowest) {
		return 0
	}
	if a.short(d, zones) && !moveTo(a.narrowestOffer(d, zones, false)) || a.checkGroups && a.breaksGroup(zones) {
		return 0
	}
	return zones
}

func (a *admission) setCredit(p *pool, zones Mask, n int64) {
	if i := a.creditIndex(p, zones); i >= 0 {
		a.reusableMemory[i].Amount = n
	} else {
		a.reusableMemory = append(a.reusableMemory, Share{p.resource.Value(), zones, n})
	}
}

// recordBlock gives the current container a block, and shrinks the init containers' blocks that it takes over.
func (a *admission) recordBlock(block Share) {
	rest := block.Amount
	for _, earlier := range a.held[:len(a.held)-1] {
		for i := range earlier.Memory {
			if old := &earlier.Memory[i]; earlier.Transient && old.Resource == block.Resource && old.Zones == block.Zones {
				moved := min(old.Amount, rest)
				old.Amount, rest = old.Amount-moved, rest-moved
			}
		}
	}
	a.current().Memory = append(a.current().Memory, block)
}

// charge marks the block's zones as a group and drains them in ascending order.
func (m *machine) charge(a *accounts, block Share) {
	for rest := block.Zones; rest != 0; rest &= rest - 1 {
		g := &a.groups[rest.first()]
		g.cells = block.Zones
		g.assignments++
		if l := m.lotOf(block.Resource, rest&-rest); l != nil {
			n := min(block.Amount, a.free[l.index])
			a.free[l.index] -= n
			block.Amount -= n
		}
	}
}

// refund also goes in ascending order, whichever zones the blocks were drawn from.
func (m *machine) refund(a *accounts, blocks []Share) {
	for _, block := range blocks {
		for zone := range block.Zones.All() {
			g := &a.groups[zone]
			g.assignments = max(g.assignments-1, 0)
			if g.assignments == 0 {
				g.cells = MaskOf(zone)
			}
			if l := m.lotOf(block.Resource, MaskOf(zone)); l != nil {
				n := min(block.Amount, max(l.allocatable-a.free[l.index], 0))
				a.free[l.index] += n
				block.Amount -= n
			}
		}
	}
}
