package numa

import (
	"cmp"
	"slices"
)

// unit is a zone, socket, cache or core, with its CPUs.
type unit struct {
	id   int
	cpus CPUSet
}

// layout is the CPU topology. Each list is sorted by id; a core's id is that of its first thread.
type layout struct {
	zones, sockets, caches, cores []unit

	all, unreserved CPUSet
	// wholeCores are the CPUs that do not share a core with a reserved one.
	wholeCores CPUSet
	// The kubelet takes these as averages, rounded down, even on a machine whose cores differ.
	perCore, perSocket, perCache int
	// mixedCores is set if cores differ in their number of threads.
	mixedCores bool
}

func newLayout(zones []Zone, reserved CPUSet) *layout {
	l := &layout{}
	for i := range zones {
		for _, group := range zones[i].Cores {
			var cpus CPUSet
			for _, core := range group.Cores {
				l.cores = append(l.cores, unit{core.IDs()[0], core})
				cpus = cpus.Union(core)
				if core.shared(reserved) == 0 {
					l.wholeCores = l.wholeCores.Union(core)
				}
			}
			l.all = l.all.Union(cpus)
			l.zones = extend(l.zones, zones[i].ID, cpus)
			l.sockets = extend(l.sockets, group.Socket, cpus)
			l.caches = extend(l.caches, group.Cache, cpus)
		}
	}
	for _, units := range [][]unit{l.sockets, l.caches, l.cores} {
		slices.SortFunc(units, func(a, b unit) int { return cmp.Compare(a.id, b.id) })
	}
	l.unreserved = l.all.Without(reserved)
	n := l.all.Len()
	l.perCore, l.perSocket, l.perCache = n/len(l.cores), n/len(l.sockets), n/len(l.caches)
	l.mixedCores = slices.ContainsFunc(l.cores, func(core unit) bool { return core.cpus.Len() != l.perCore })
	return l
}

func extend(units []unit, id int, cpus CPUSet) []unit {
	if cpus.Len() == 0 {
		return units
	}
	if i := slices.IndexFunc(units, func(u unit) bool { return u.id == id }); i >= 0 {
		units[i].cpus = units[i].cpus.Union(cpus)
		return units
	}
	return append(units, unit{id, cpus})
}

// socketsOf counts the sockets on which the zones have CPUs.
func (l *layout) socketsOf(zones Mask) int {
	n := 0
	for _, socket := range l.sockets {
		if l.zonesOf(socket.cpus)&zones != 0 {
			n++
		}
	}
	return n
}

// socketWide widens zones to all those of their sockets.
func (l *layout) socketWide(zones Mask) Mask {
	var wide Mask
	for _, socket := range l.sockets {
		if own := l.zonesOf(socket.cpus); own&zones != 0 {
			wide |= own
		}
	}
	return wide
}

func (l *layout) zonesOf(cpus CPUSet) Mask {
	var zones Mask
	for _, zone := range l.zones {
		if zone.cpus.shared(cpus) > 0 {
			zones |= 1 << zone.id
		}
	}
	return zones
}

func (l *layout) cpusOf(zones Mask) CPUSet {
	var cpus CPUSet
	for _, zone := range l.zones {
		if zones.Has(zone.id) {
			cpus = cpus.Union(zone.cpus)
		}
	}
	return cpus
}
