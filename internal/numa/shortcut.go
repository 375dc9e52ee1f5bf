package numa

// shortcut settles the two common cases without a merge, for a pod that is
// aligned in one step. If all that it needs is free in one zone, every policy
// admits it, in the first such zone. If its CPUs must be in one zone and are free
// in none, it is refused. For anything else shortcut reports false.
func (m *machine) shortcut(s *state, sh *shape) (Fit, bool) {
	want := &sh.total
	if !sh.flat || len(sh.containers) > 1 && !m.podScope || s.hasLeftovers || m.unknown != "" || !m.routine(want) {
		return Fit{}, false
	}
	zones, aligns := m.zones, false
	if m.pinCPUs && want.cpus > 0 {
		zones, aligns = m.cpus.zonesWith(want.cpus, s.free), true
		if zones == 0 {
			return Fit{Cause: CauseCPU}, m.oneZoneFor(want.cpus)
		}
		if m.fullCores && !m.hasWholeCores(s, sh) {
			return Fit{}, false
		}
	}
	if m.pinMemory && len(want.memory) > 0 {
		zones, aligns = m.zonesWithMemory(s, want, zones), true
	}
	for _, device := range want.devices {
		switch p := m.pool(device.resource); {
		case p == nil:
		case device.n == 0 || p.total(s.free) < device.n:
			return Fit{}, false
		case p.zones != 0:
			zones, aligns = p.zonesTouching(zones, device.n, s.free), true
		}
	}
	switch {
	case zones == 0:
		return Fit{}, false
	case m.policy == PolicyNone:
		return Fit{}, true
	case !aligns:
		return Fit{Aligned: true}, true
	}
	return Fit{Zones: zones & -zones, Aligned: true}, true
}

// routine reports whether, in every state, the request can neither crash nor stall
// the kubelet, and gets the lowest of equally good zones.
func (m *machine) routine(want *request) bool {
	if m.strategy != noStrategy || m.misreadsDistances() || m.spreadCanLoop() {
		return false
	}
	_, unlisted := m.unlistedPages(want)
	return unlisted == 0 && m.isCheap(want)
}

func (m *machine) hasWholeCores(s *state, sh *shape) bool {
	for i := range sh.containers {
		if sh.containers[i].cpus%int64(m.layout.perCore) != 0 {
			return false
		}
	}
	return sh.total.cpus <= int64(s.freeCPUs.shared(m.layout.wholeCores))
}

func (m *machine) zonesWithMemory(s *state, want *request, zones Mask) Mask {
	for _, memory := range want.memory {
		p := m.pool(memory.resource)
		if p == nil || want.partialBytes {
			return 0
		}
		zones &= p.zonesWith(memory.n, s.free)
	}
	for id := range s.groups {
		if s.groups[id].cells.Width() > 1 {
			zones &^= 1 << id
		}
	}
	return zones
}

// zonesWith returns the zones that have n units free. The pool must have one lot per zone.
func (p *pool) zonesWith(n int64, free []int64) Mask {
	var zones Mask
	for i := range p.lots {
		if l := &p.lots[i]; free[l.index] >= n {
			zones |= l.zones
		}
	}
	return zones
}

func (p *pool) zonesTouching(zones Mask, n int64, free []int64) Mask {
	for rest := zones; rest != 0; rest &= rest - 1 {
		if zone := rest & -rest; p.within(zone, free) < n {
			zones &^= zone
		}
	}
	return zones
}
