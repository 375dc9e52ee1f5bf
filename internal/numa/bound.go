package numa

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Bound completes a report that was made without the kubelet's state files, and
// marks it inexact for the given reason. Pods must have what the pod-resources API
// lists, and an entry for every other admitted pod for which [Report.Holds] is true.
//
// That API leaves out plain init containers, whose CPUs and devices stay taken
// until the pod ends. Bound derives from each pod's spec how much that can be.
func (r *Report) Bound(reason string, pods map[types.UID]*Pod) {
	r.Inexact = reason
	if r.Validate() != nil {
		return
	}
	m := newMachine(r)
	for i := range r.Pods {
		if h := &r.Pods[i]; pods[h.UID] != nil {
			h.Leftovers = m.leftovers(h, pods[h.UID])
		}
	}
	if m.pinMemory {
		r.Rebuilt = true
		m.rebuildMemory(r)
	}
}

// rebuildMemory charges blocks of one zone first, as those that span can draw on whatever is left.
func (m *machine) rebuildMemory(r *Report) {
	s := m.newState(r)
	_, accounts := m.groupsOf(s)
	for _, block := range slices.Concat(s.blocks()...) {
		if block.Zones.Width() > 1 {
			m.charge(&accounts, block)
		}
	}
	m.writeMemory(&accounts, r.Zones)
}

func (m *machine) leftovers(h *Holding, pod *Pod) []Leftover {
	s := m.shapeOf(pod)
	var all []Leftover
	for _, p := range m.pools {
		left := Leftover{Resource: p.resource.Value()}
		switch {
		case p.kind == kindDevice:
			left.Amount = s.peak(p.resource) - s.sum(p.resource, func(c *container) bool { return !c.plainInit })
		case s.budgeted(&m.rules):
		case p.kind == kindCPU:
			all = append(all, m.leftoverCPUs(h, s)...)
		case pod.initializing:
			left.Amount = s.sum(p.resource, func(c *container) bool { return c.plainInit })
		}
		if left.Amount > 0 {
			if m.podScope && m.policy == PolicySingleNUMANode && p.kind == kindDevice {
				left.Zones = m.zoneOfPod(h)
			}
			all = append(all, left)
		}
	}
	return all
}

// leftoverCPUs gives each init container's CPUs, less what the next pinned container is sure to take over.
func (m *machine) leftoverCPUs(h *Holding, s *shape) []Leftover {
	var all []Leftover
	for i, c := range s.containers {
		if !c.plainInit || c.cpus == 0 {
			continue
		}
		left := Leftover{Resource: cpuKey.Value(), Amount: c.cpus}
		later := s.containers[i+1:]
		next := slices.IndexFunc(later, func(c container) bool { return c.cpus > 0 })
		lasting := slices.IndexFunc(later, func(c container) bool { return c.cpus > 0 && !c.plainInit })
		switch {
		case m.podScope && m.oneZoneFor(s.total.cpus):
			left.Zones = m.zoneOfPod(h)
		case !m.podScope && lasting >= 0 && m.oneZoneFor(later[lasting].cpus):
			// That container's hint had to include the init container's CPUs.
			left.Zones = m.layout.zonesOf(h.container(later[lasting].name).CPUs)
		}
		if next >= 0 && (m.podScope || m.policy == PolicyNone || m.oneZoneFor(later[next].cpus)) {
			left.Amount = m.passedOver(c.cpus, later[next].cpus, m.oneZoneFor(max(s.total.cpus, c.cpus)))
		}
		if left.Amount > 0 {
			all = append(all, left)
		}
	}
	return all
}

// passedOver is the most of a pick of first CPUs that a pick of second CPUs from the same set leaves out.
func (m *machine) passedOver(first, second int64, oneZone bool) int64 {
	if first == second {
		return 0
	}
	if !oneZone || m.byCache || m.spreadCores || m.layout.mixedCores || len(m.layout.sockets) > len(m.layout.zones) {
		return first
	}
	// In one zone both take whole cores in the same order, and can differ only in the odd threads.
	threads := int64(m.layout.perCore)
	if first > second {
		return min(first, first-second+second%threads)
	}
	return first % threads
}

// oneZoneFor reports whether the policy puts n CPUs that it admits into one zone.
func (m *machine) oneZoneFor(n int64) bool {
	return m.strict() && !m.bySocket && slices.ContainsFunc(m.cpus.lots, func(l lot) bool { return l.size >= n })
}

// zoneOfPod returns the zones of a pod's visible CPUs and memory, which are empty if it has none.
func (m *machine) zoneOfPod(h *Holding) Mask {
	var zones Mask
	if m.pinCPUs {
		zones = m.layout.zonesOf(h.CPUs())
	}
	for _, c := range h.Containers {
		for _, block := range c.Memory {
			zones |= block.Zones
		}
	}
	return zones
}
