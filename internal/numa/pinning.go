package numa

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Pinning has the zones of the pinned CPUs of each container that has some.
// Under the Topology Manager's pod scope it has one entry, without a name, for the whole pod.
type Pinning []Placement

// Of returns the zones of a container's CPUs, or of the pod's under pod scope. They are empty if none are pinned.
func (p Pinning) Of(container string) Mask {
	for _, placed := range p {
		if placed.Name == container || placed.Name == "" {
			return placed.Zones
		}
	}
	return 0
}

// Zones returns the zones of all the pod's pinned CPUs.
func (p Pinning) Zones() Mask {
	var zones Mask
	for _, placed := range p {
		zones |= placed.Zones
	}
	return zones
}

func (p Pinning) allIn(zones Mask) bool {
	return !slices.ContainsFunc(p, func(placed Placement) bool { return placed.Zones != zones })
}

func (p Pinning) includes(other Pinning) bool {
	return !slices.ContainsFunc(other, func(placed Placement) bool { return p.Of(placed.Name) != placed.Zones })
}

// PinnedTo returns a pod that fits only if these containers get their CPUs in just these zones, in every state.
func (p *Pod) PinnedTo(pinning Pinning) *Pod {
	if len(pinning) == 0 {
		return p
	}
	pinned := *p
	pinned.constraints.pinning = pinning
	return &pinned
}

// Pinning returns where the kubelet would pin the pod's CPUs in the first state, under any policy. It is nil if that state
// refuses the pod, or pins none. To learn whether the other states agree, check the pod that [Pod.PinnedTo] gives.
func (n *Node) Pinning(p *Pod) Pinning {
	m := n.machine
	s := m.shapeOf(p)
	if !m.pinsCPUsOf(s) {
		return nil
	}
	if fit, ok := m.shortcut(n.states[0], s); ok && fit.Zones != 0 && !m.bySocket {
		return m.addPinned(nil, s.containers[0].name, fit.Zones)
	}
	a := newAdmission(m, s, check)
	defer a.recycle()
	a.constraints.pinning = Pinning{}
	if !a.next(n.states) || a.cause != Fits {
		return nil
	}
	return slices.Clone(a.pinned)
}

// PinningOf returns where an admitted pod has its pinned CPUs in the first state.
func (n *Node) PinningOf(uid types.UID) Pinning {
	m, s := n.machine, n.states[0]
	i, found := s.find(uid)
	if !found || !m.pinCPUs {
		return nil
	}
	var pinning Pinning
	for _, c := range s.holdings[i].Containers {
		pinning = m.addPinned(pinning, c.Name, m.layout.zonesOf(c.CPUs))
	}
	return pinning
}

// addPinned adds zones to the last container, or to the next.
func (r *rules) addPinned(p Pinning, container string, zones Mask) Pinning {
	if r.podScope {
		container = ""
	}
	switch last := len(p) - 1; {
	case zones == 0:
	case last >= 0 && p[last].Name == container:
		p[last].Zones |= zones
	default:
		p = append(p, Placement{Name: container, Zones: zones})
	}
	return p
}

func (r *rules) pinsCPUsOf(s *shape) bool {
	if s.budgeted(r) {
		return r.pinCPUs && s.total.cpus > 0
	}
	return r.pinCPUs && slices.ContainsFunc(s.containers, func(c container) bool { return c.cpus > 0 })
}

// notePinned records zones in which the run gives CPUs to a container.
func (a *admission) notePinned(c *container, zones Mask) {
	a.pinned, a.spanned = a.addPinned(a.pinned, c.name, zones), a.spanned|zones
}
