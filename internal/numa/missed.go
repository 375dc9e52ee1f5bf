package numa

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Missed compares what an admitted pod holds in the first state with its annotation.
// It returns the zones of a container, or of the pod, that is spread more widely than it asked, and else none.
func (n *Node) Missed(uid types.UID, p *Pod) Mask {
	m, s := n.machine, n.machine.shapeOf(p)
	i, found := n.states[0].find(uid)
	if !found || p.Alignment() == "" {
		return 0
	}
	held := n.states[0].holdings[i]
	switch {
	case p.Alignment() == AlignmentSingleZone:
		return m.footingOf(held.Containers...).beyond(1)
	case m.podScope:
		return m.splitOf(m.footingOf(held.Containers...), &s.total)
	}
	for i := range s.containers {
		c := &s.containers[i]
		if zones := m.splitOf(m.footingOf(held.container(c.name)), &c.request); zones != 0 {
			return zones
		}
	}
	return 0
}

// footing is where some containers have their resources.
type footing struct {
	// zones has the CPUs and the memory.
	zones Mask
	// devices has the zones of each group of devices. One of those is enough for the group.
	devices []Mask
}

func (m *machine) footingOf(containers ...ContainerHolding) footing {
	var f footing
	for _, c := range containers {
		if m.pinCPUs {
			f.zones |= m.layout.zonesOf(c.CPUs)
		}
		for _, block := range c.Memory {
			f.zones |= block.Zones
		}
		for _, share := range c.Devices {
			if share.Zones != 0 {
				f.devices = append(f.devices, share.Zones)
			}
		}
	}
	return f
}

func (f footing) all() Mask {
	zones := f.zones
	for _, group := range f.devices {
		zones |= group
	}
	return zones
}

// beyond returns all the zones if no set of that width is enough, and else none.
func (f footing) beyond(width int) Mask {
	all := f.all()
	if all.Width() <= width {
		return 0
	}
	for more := range (all &^ f.zones).Subsets(width - f.zones.Width()) {
		if !slices.ContainsFunc(f.devices, func(group Mask) bool { return group&(f.zones|more) == 0 }) {
			return 0
		}
	}
	return all
}

// splitOf returns the zones of a footing that is wider than the request needs, and else none.
func (m *machine) splitOf(f footing, want *request) Mask {
	width := m.fewestZones(want)
	if m.bySocket && want.cpus > 0 {
		// Under align-by-socket the kubelet prefers any zones of the fewest sockets.
		perSocket := max(len(m.layout.zones)/len(m.layout.sockets), 1)
		if m.layout.socketsOf(f.zones) <= ceilDiv(width, perSocket) {
			width = max(width, m.layout.socketWide(f.zones).Width())
		}
	}
	return f.beyond(width)
}

// fewestZones is the number of zones that could hold the request if nothing were in use.
func (m *machine) fewestZones(want *request) int {
	a := newAdmission(m, nil, check)
	defer a.recycle()
	width := 1
	widen := func(amounts ...amount) {
		d := demand{}
		for _, asked := range amounts {
			if p := m.pool(asked.resource); p != nil && p.zones != 0 {
				d.needs, d.universe = append(d.needs, need{p, asked.n}), d.universe|p.zones
			}
		}
		width = max(width, a.leastWidth(&d))
	}
	widen(amount{cpuKey, want.cpus})
	widen(want.memory...)
	for _, device := range want.devices {
		widen(device)
	}
	return width
}
