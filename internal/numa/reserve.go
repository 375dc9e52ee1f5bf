package numa

// PickReserved returns the CPUs that the static policy keeps for the system when it is given only
// their number, which is at most that of the zones' CPUs. It is empty if the kubelet would never finish.
func (r *Report) PickReserved(count int) CPUSet {
	m := &machine{rules: r.Config.rules(), layout: newLayout(r.Zones, nil)}
	if !m.spreadZones {
		return m.packCPUs(m.layout.all, count, m.byCache)
	}
	steps := allowance(maxSteps)
	picked, ends := m.spreadCPUs(m.layout.all, count, 0, &steps)
	if !ends || steps.spent() {
		return nil
	}
	return picked
}
