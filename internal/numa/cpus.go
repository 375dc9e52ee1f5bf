package numa

// allocateCPUs gives the container at index its exclusive CPUs.
func (a *admission) allocateCPUs(index int, c *container, h hint) bool {
	if !a.pinCPUs || c.cpus == 0 {
		return true
	}
	if a.fullCores && !a.checkWholeCores(c) {
		return false
	}
	if a.cpus.total(a.free)+a.cpus.total(a.reusable) < c.cpus {
		return a.refuse(ReasonUnexpected, CauseCPU, c.name, 0, need{a.cpus, c.cpus})
	}
	if a.purpose != record && !a.shape.askedAfter(index, cpuKey) {
		return true
	}
	zones := h.zones
	if a.bySocket {
		zones = a.layout.socketWide(zones)
	}
	if a.foreign || a.from.unseen(a.cpus, nil) > 0 {
		a.drawCPUs(index, c, zones)
	} else {
		a.pickCPUs(c, zones)
	}
	return true
}

// checkWholeCores is full-pcpus-only. It counts over the whole host, and gives no credit for an init container's CPUs.
func (a *admission) checkWholeCores(c *container) bool {
	threads := int64(a.layout.perCore)
	free := max(int64(a.freeCPUs.shared(a.layout.wholeCores))-a.from.unseen(a.cpus, nil), 0)
	switch {
	case c.cpus%threads != 0:
		a.refuse(ReasonSMT, CauseWholeCores, c.name, 0, need{a.cpus, c.cpus})
	case c.cpus > free:
		a.refuse(ReasonSMT, CauseFreeCores, c.name, 0, need{a.cpus, c.cpus})
	default:
		return true
	}
	if a.purpose == explain {
		a.fault.Free, a.fault.ThreadsPerCore = []int64{free}, a.layout.perCore
	}
	return false
}

// pickCPUs takes as much as it can inside the zones and the rest anywhere.
func (a *admission) pickCPUs(c *container, zones Mask) {
	available := a.freeCPUs.Union(a.reusableCPUs)
	inside := available.Intersect(a.layout.cpusOf(zones))
	picked := a.choose(inside, min(int(c.cpus), inside.Len()))
	picked = picked.Union(a.choose(available.Without(picked), int(c.cpus)-picked.Len()))

	a.freeCPUs = a.freeCPUs.Without(picked)
	if c.plainInit {
		a.reusableCPUs = a.reusableCPUs.Union(picked)
	} else {
		a.reusableCPUs = a.reusableCPUs.Without(picked)
	}
	a.countCPUs(&a.accounts)
	for i, zone := range a.layout.zones {
		a.reusable[a.cpus.lots[i].index] = int64(a.reusableCPUs.shared(zone.cpus))
	}
	if a.purpose == record {
		a.current().CPUs = picked
	}
}

func (a *admission) choose(available CPUSet, n int) CPUSet {
	switch {
	case n <= 0:
		return nil
	case a.spreadZones:
		return a.spreadCPUs(available, n, &a.steps)
	}
	return a.packCPUs(available, n, a.byCache)
}

// drawCPUs stands in for pickCPUs where the ids of the free CPUs are not known.
// It tries every split over zones, and every overlap with an init container's CPUs.
func (a *admission) drawCPUs(index int, c *container, zones Mask) {
	open := a.matters(index, a.cpus)
	take := func(l *lot, n int64) {
		fewest := max(n-a.reusable[l.index], 0)
		fresh := min(n, a.free[l.index])
		if open || a.purpose != record {
			fresh = a.choices.choose(fewest, fresh)
		}
		a.free[l.index] -= fresh
		if a.reusable[l.index] += fresh; !c.plainInit {
			a.reusable[l.index] -= n
		}
		// Any ids will do. Those of whole cores go first, which is the worst case for full-pcpus-only.
		inZone := a.freeCPUs.Intersect(a.layout.cpusOf(l.zones))
		ids := inZone.Intersect(a.layout.wholeCores).lowest(int(fresh))
		ids = ids.Union(inZone.Without(ids).lowest(int(fresh) - ids.Len()))
		a.freeCPUs = a.freeCPUs.Without(ids)
		if a.purpose == record {
			a.current().CPUs = a.current().CPUs.Union(ids)
		}
	}
	missing := c.cpus
	for _, inside := range []bool{true, false} {
		missing = a.draw(a.cpus, missing, open, func(l *lot) int64 {
			if (l.zones&zones != 0) != inside {
				return 0
			}
			return a.free[l.index] + a.reusable[l.index]
		}, take)
	}
}
