package numa

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// refuse ends the run. The needs had to fit in width zones, or anywhere if that is 0. It returns false.
func (a *admission) refuse(reason string, cause Cause, container string, width int, needs ...need) bool {
	a.reason, a.cause, a.fault = reason, cause, Fault{Container: container}
	for _, want := range needs {
		a.blame(want, width)
	}
	return false
}

// shortage returns the reason as this kubelet's version gives it.
func (r *rules) shortage(reason string) string {
	if r.namesShortage {
		return reason
	}
	return ReasonUnexpected
}

func (a *admission) blame(want need, width int) {
	if a.purpose != explain {
		return
	}
	w := Want{Resource: want.resource.Value(), Need: want.n, Written: a.shape.written(a.fault.Container, want.resource), Width: width}
	if width == 0 {
		w.Free = []int64{want.total(a.free) + want.total(a.reusable)}
	} else {
		zones := want.zones & a.zones
		if want.kind == kindDevice && a.pinCPUs {
			zones |= a.cpus.zones // so that its numbers line up with those of the CPUs
		}
		for id := range zones.All() {
			zone := MaskOf(id)
			w.Free = append(w.Free, want.within(zone, a.free)+want.within(zone, a.reusable)+a.credit(want.pool, zone))
		}
	}
	if a.fault.Resource == "" {
		a.fault.Want = w
	} else {
		a.fault.With = append(a.fault.With, w)
	}
}

// refuseAlignment finds out why the current demands do not agree.
func (a *admission) refuseAlignment(container string) {
	cause := CauseApart
	for i := range a.demands {
		d := &a.demands[i]
		switch {
		case a.agree(a.demands[i:i+1]) != 0:
			if d.width != a.demands[0].width && !a.bySocket {
				cause = CauseWidths
			}
		case d.kind == kindMemory:
			a.refuseMemory(ReasonTopology, container, d, hint{preferred: true})
			return
		default:
			a.refuseShortage(container, d)
			return
		}
	}
	a.refuse(ReasonTopology, cause, container, 0)
	for i := range a.demands {
		for _, want := range a.demands[i].needs {
			a.blame(want, a.allowedWidth(&a.demands[i]))
		}
	}
}

func (a *admission) refuseShortage(container string, d *demand) {
	want, width := d.needs[0], a.allowedWidth(d)
	cause := causeFor(want.pool)
	if want.total(a.reusable) > 0 && a.utmost(want.pool, offered, 0, d.universe, width) >= want.n {
		cause = CauseInitZone
	}
	a.refuse(ReasonTopology, cause, container, width, want)
}

// refuseMemory tells a shortage of one type from types that lie apart, and both from a group in the way.
func (a *admission) refuseMemory(reason, container string, d *demand, h hint) bool {
	width := 0
	if h.preferred {
		width = a.allowedWidth(d)
	}
	// A hint that other resources decided confines the memory to its zones.
	zones, count := d.universe, width
	if h.preferred && h.zones != 0 && h.zones.Width() <= width {
		zones = h.zones
	} else if width == 0 {
		count = zones.Width()
	}
	for _, want := range d.needs {
		if a.utmost(want.pool, offered, 0, zones, count) < want.n {
			return a.refuse(reason, causeFor(want.pool), container, width, want)
		}
	}
	if width == 1 && !slices.ContainsFunc(a.groups, func(g group) bool { return g.cells.Width() > 1 }) {
		return a.refuse(reason, CauseApart, container, width, d.needs...)
	}
	return a.refuse(reason, CauseMemoryGroup, container, a.allowedWidth(d), d.needs[0])
}

// refuseMissingPages is for a page size that another exporter's report does not have.
func (a *admission) refuseMissingPages(c *container) bool {
	for _, memory := range c.memory {
		if memory.n > 0 && a.pool(memory.resource) == nil {
			missing := &pool{resource: memory.resource, kind: kindMemory}
			return a.refuse(a.shortage(ReasonOutOfMemory), causeFor(missing), c.name, 0, need{missing, memory.n})
		}
	}
	return true
}

func (a *admission) allowedWidth(d *demand) int {
	if a.policy == PolicySingleNUMANode {
		return 1
	}
	return d.width
}

func causeFor(p *pool) Cause {
	switch {
	case p.kind == kindCPU:
		return CauseCPU
	case p.kind == kindDevice:
		return CauseDevice
	case p.resource.Value() == corev1.ResourceMemory:
		return CauseMemory
	}
	return CauseHugePages
}
