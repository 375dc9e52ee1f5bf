package numa

import "slices"

// need is an amount of one resource.
type need struct {
	*pool
	n int64
}

// demand stands for one of the kubelet's lists of hints, without listing it.
// All memory types make one demand, since they share their zones.
type demand struct {
	needs []need
	kind  kind
	// universe is the zones that hints can name.
	universe Mask
	// width is the preferred number of zones: the least that could hold the needs if nothing were in use.
	width int
	// narrowest is the best hint on offer, and empty if there is none.
	narrowest Mask
}

// gather replaces the current demands with those of a request.
func (a *admission) gather(want *request) {
	a.demands = a.demands[:0]
	a.needs = slices.Grow(a.needs[:0], len(want.devices)+1+len(want.memory))
	if a.pinCPUs && want.cpus > 0 {
		a.addDemand(a.single(a.cpus, want.cpus), a.cpus.zones)
	}
	// A memory manager that has no hint stays out of the merge, and fails later, when it allocates.
	if d, ok := a.memoryDemand(want); ok && d.narrowest != 0 {
		a.demands = append(a.demands, d)
	}
	for _, device := range want.devices {
		if p := a.pool(device.resource); p != nil && p.zones != 0 {
			a.addDemand(a.single(p, device.n), a.deviceUniverse(p, device.n))
		}
	}
}

func (a *admission) single(p *pool, n int64) []need {
	a.needs = append(a.needs, need{p, n})
	return a.needs[len(a.needs)-1:]
}

func (a *admission) addDemand(needs []need, universe Mask) {
	a.demands = append(a.demands, a.newDemand(needs, universe))
}

func (a *admission) newDemand(needs []need, universe Mask) demand {
	d := demand{needs: needs, kind: needs[0].kind, universe: universe}
	d.width = a.leastWidth(&d)
	if want := &needs[0]; want.unlocated > 0 && d.width > 1 {
		// Devices whose zones are unknown could be in any of them, and so lower the preferred width.
		want.n -= want.unlocated
		least := a.leastWidth(&d)
		want.n += want.unlocated
		d.width = int(a.choices.choose(int64(least), int64(d.width)))
	}
	d.narrowest = a.narrowestOffer(&d, 0, false)
	return d
}

func (a *admission) memoryDemand(want *request) (demand, bool) {
	if !a.pinMemory || want.partialBytes {
		return demand{}, false
	}
	start := len(a.needs)
	for _, memory := range want.memory {
		if p := a.pool(memory.resource); p != nil {
			a.needs = append(a.needs, need{p, memory.n})
		} else if memory.n > 0 {
			return demand{}, false
		}
	}
	if len(a.needs) == start {
		return demand{}, false
	}
	return a.newDemand(a.needs[start:], a.zones), true
}

func (a *admission) deviceUniverse(p *pool, n int64) Mask {
	universe := p.zones & a.zones
	if !a.deviceZonesOnly || universe == 0 {
		return a.zones
	}
	// A zone whose only devices are unhealthy shows in the result only under best-effort, or for a request of 0.
	if a.policy == PolicyBestEffort || n == 0 {
		unlocated := p.unlocated
		for rest := a.zones &^ universe; rest != 0 && unlocated > 0; rest &= rest - 1 {
			if a.choices.either() {
				universe |= rest & -rest
				unlocated--
			}
		}
	}
	return universe
}

// offers reports whether the zones are one of the demand's hints.
func (a *admission) offers(d *demand, zones Mask) bool {
	if d.kind == kindMemory {
		return a.offersMemory(d, zones)
	}
	want := d.needs[0]
	for i := range want.lots {
		if l := &want.lots[i]; a.reusable[l.index] > 0 && l.zones != 0 && l.zones&zones == 0 {
			return false
		}
	}
	return want.within(zones, a.free)+want.within(zones, a.reusable) >= want.n
}

// prefers reports whether a hint of the demand is a preferred one.
func (a *admission) prefers(d *demand, zones Mask) bool {
	if zones.Width() == d.width {
		return true
	}
	if d.kind != kindCPU || !a.bySocket {
		return false
	}
	perSocket := len(a.layout.zones) / len(a.layout.sockets)
	return perSocket > 0 && a.layout.socketsOf(zones) == ceilDiv(d.width, perSocket)
}

// couldHold reports whether the zones could hold the demand if nothing were in use.
func (d *demand) couldHold(zones Mask) bool {
	for _, want := range d.needs {
		var size int64
		for i := range want.lots {
			if l := &want.lots[i]; l.zones&zones != 0 {
				size += l.size
			}
		}
		if size < want.n {
			return false
		}
	}
	return true
}
