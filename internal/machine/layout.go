package machine

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Numbering is the order in which firmware gives CPUs their IDs.
type Numbering string

const (
	// ThreadsApart runs through the first thread of every core, zone by zone, and then through the second threads. It is the default.
	ThreadsApart Numbering = "threadsApart"
	// ThreadsTogether gives a core's threads neighbouring IDs.
	ThreadsTogether Numbering = "threadsTogether"
	// ZonesInTurn is ThreadsApart with each next ID in the next zone.
	ZonesInTurn Numbering = "zonesInTurn"
)

var numberings = []Numbering{ThreadsApart, ThreadsTogether, ZonesInTurn}

// noSocket is the socket of a zone that belongs to none.
const noSocket = -1

func (g *Group) layOut() []Zone {
	zones, sockets := make([]Zone, g.Zones), g.zoneSockets()
	for id := range zones {
		memory := g.MemoryPerZone.In(id)
		zones[id] = Zone{
			ID: id, Cores: g.cores(id, sockets[id]), Distances: g.distancesFrom(id, sockets),
			Memory: memory.Value(), HugePages: map[corev1.ResourceName]int64{},
		}
		for name, pools := range g.HugepagesPerZone {
			pool := pools.In(id)
			zones[id].HugePages[name] = pool.Value()
		}
	}
	g.numberCaches(zones)
	g.numberCPUs(zones)
	return zones
}

func (g *Group) zonesWithCPUs() []int {
	var zones []int
	for zone := range g.Zones {
		if g.CoresPerZone.In(zone) > 0 {
			zones = append(zones, zone)
		}
	}
	return zones
}

// zoneSockets shares the zones that have CPUs among the sockets, or all zones if only their number divides evenly.
func (g *Group) zoneSockets() []int {
	withCPUs := g.zonesWithCPUs()
	count := cmp.Or(g.Sockets, len(withCPUs))
	sockets := slices.Repeat([]int{noSocket}, g.Zones)
	for position, zone := range withCPUs {
		sockets[zone] = position * count / len(withCPUs)
		if len(withCPUs)%count != 0 {
			sockets[zone] = zone * count / g.Zones
		}
	}
	return sockets
}

// cores leaves the IDs of CPUs to numberCPUs.
func (g *Group) cores(zone, socket int) []Core {
	var cores []Core
	count := g.CoresPerZone.In(zone)
	for index := range count {
		threads := max(g.ThreadsPerCore.In(zone), 1)
		if index >= count-g.SingleThreadCoresPerZone.In(zone) {
			threads = 1
		}
		cores = append(cores, Core{CPUs: make([]int, threads), Socket: socket, L3: socket})
	}
	return cores
}

// numberCaches gives each zone caches of its own, if the group states their size.
func (g *Group) numberCaches(zones []Zone) {
	if !slices.ContainsFunc(zones, func(z Zone) bool { return g.CoresPerL3.In(z.ID) > 0 }) {
		return
	}
	cache := -1
	for _, zone := range zones {
		size := cmp.Or(g.CoresPerL3.In(zone.ID), len(zone.Cores))
		for index := range zone.Cores {
			if index%size == 0 {
				cache++
			}
			zone.Cores[index].L3 = cache
		}
	}
}

func (g *Group) numberCPUs(zones []Zone) {
	type place struct{ zone, core, thread int }
	var places []place
	for _, zone := range zones {
		for index, core := range zone.Cores {
			for thread := range core.CPUs {
				places = append(places, place{zone.ID, index, thread})
			}
		}
	}
	switch cmp.Or(g.CPUNumbering, ThreadsApart) {
	case ThreadsApart:
		slices.SortStableFunc(places, func(a, b place) int { return a.thread - b.thread })
	case ZonesInTurn:
		slices.SortStableFunc(places, func(a, b place) int { return cmp.Or(a.thread-b.thread, a.core-b.core) })
	case ThreadsTogether:
	}
	for id, p := range places {
		zones[p.zone].Cores[p.core].CPUs[p.thread] = id
	}
}

// The distances that firmware commonly reports.
const localDistance, socketDistance, remoteDistance = 10, 12, 21

func (g *Group) distancesFrom(zone int, sockets []int) []int {
	if g.Distances != nil {
		return slices.Clone(g.Distances[zone])
	}
	distances := make([]int, g.Zones)
	for other := range distances {
		switch {
		case other == zone:
			distances[other] = localDistance
		case sockets[other] == sockets[zone] && sockets[zone] != noSocket:
			distances[other] = socketDistance
		default:
			distances[other] = remoteDistance
		}
	}
	return distances
}
