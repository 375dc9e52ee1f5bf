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
		return a.refuse(a.shortage(ReasonOutOfCPU), CauseCPU, c.name, 0, need{a.cpus, c.cpus})
	}
	zones := h.zones
	if a.bySocket {
		zones = a.layout.socketWide(zones)
	}
	knownIDs := !a.foreign && a.from.unseen(a.cpus, nil) == 0
	matters := a.purpose == record || a.shape.askedAfter(index, cpuKey) || a.constraints.zonal()
	switch {
	case !matters && (!knownIDs || !a.spreadMayLoop(c.cpus, zones)):
		// Nothing depends on which CPUs the container gets.
	case !knownIDs:
		a.drawCPUs(index, c, zones)
	case !a.pickCPUs(c, zones, h.zones.Width()):
		return a.failInLoop(c)
	}
	return true
}

// failInLoop ends a run in which distribute-cpus-across-numa never finishes. It returns false.
func (a *admission) failInLoop(c *container) bool {
	if a.purpose == record {
		// The kubelet never returns, so there is no next state to record.
		a.steps.exhaust()
	}
	return a.fail(CauseStall, c.name, func(who string) string {
		return "distribute-cpus-across-numa would put the kubelet in an endless loop over the CPUs of " + who +
			"; ask for another number of CPUs, or upgrade the kubelet to 1.38"
	})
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

// pickCPUs takes as much as it can inside the zones and the rest anywhere. It reports false if the kubelet would never finish.
func (a *admission) pickCPUs(c *container, zones Mask, hintWidth int) bool {
	available := a.freeCPUs.Union(a.reusableCPUs)
	inside := available.Intersect(a.layout.cpusOf(zones))
	picked, ends := a.choose(inside, min(int(c.cpus), inside.Len()), hintWidth)
	if !ends {
		return false
	}
	rest, ends := a.choose(available.Without(picked), int(c.cpus)-picked.Len(), 0)
	if !ends {
		return false
	}
	picked = picked.Union(rest)

	a.freeCPUs = a.freeCPUs.Without(picked)
	if a.constraints.zonal() {
		a.notePinned(c, a.layout.zonesOf(picked))
	}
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
	return true
}

func (a *admission) choose(available CPUSet, n, hintWidth int) (picked CPUSet, ends bool) {
	switch {
	case n <= 0:
		return nil, true
	case a.spreadZones:
		return a.spreadCPUs(available, n, hintWidth, &a.steps)
	}
	return a.packCPUs(available, n, a.byCache), true
}

// drawCPUs stands in for pickCPUs where the ids of the free CPUs are not known.
// It tries every split over zones, and every overlap with an init container's CPUs.
func (a *admission) drawCPUs(index int, c *container, zones Mask) {
	open := a.matters(index, a.cpus) || a.constraints.zonal()
	take := func(l *lot, n int64) {
		a.notePinned(c, l.zones)
		fewest := max(n-a.reusable[l.index], 0)
		fresh := min(n, a.free[l.index])
		if open || a.purpose != record {
			fresh = a.choices.choose(fewest, fresh)
		}
		a.free[l.index] -= fresh
		a.reusable[l.index] += fresh
		if !c.plainInit {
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
