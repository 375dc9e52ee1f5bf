// Package machine lays out a machine that is only described, and gives the report that it has while idle.
package machine

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

// Shape describes a machine whose zones are all alike. They are numbered from zero.
type Shape struct {
	Zones int
	// Sockets divides Zones. Zero means one socket per zone.
	Sockets      int
	CoresPerZone int
	// ThreadsPerCore defaults to one.
	ThreadsPerCore int
	// CoresPerL3 is the size of a cache group. Zero means one cache per socket.
	CoresPerL3 int
	// Memory and HugePages are bytes per zone. Memory includes the huge pages.
	Memory    int64
	HugePages map[corev1.ResourceName]int64
}

// Core is one physical core.
type Core struct {
	CPUs   []int
	Socket int
	// L3 identifies the core's last-level cache within the machine.
	L3 int
}

// Cores returns those of a zone. CPU IDs run through the first thread of every core,
// zone by zone, and then through the second threads, as on x86 Linux.
func (s Shape) Cores(zone int) []Core {
	var cores []Core
	for index := range s.CoresPerZone {
		core := Core{Socket: s.socket(zone), L3: s.socket(zone)}
		if s.CoresPerL3 > 0 {
			cachesPerZone := (s.CoresPerZone + s.CoresPerL3 - 1) / s.CoresPerL3
			core.L3 = zone*cachesPerZone + index/s.CoresPerL3
		}
		for thread := range max(s.ThreadsPerCore, 1) {
			core.CPUs = append(core.CPUs, (thread*s.Zones+zone)*s.CoresPerZone+index)
		}
		cores = append(cores, core)
	}
	return cores
}

// Distances returns those from a zone to each zone, as firmware commonly reports them.
func (s Shape) Distances(zone int) []int {
	const local, sameSocket, remote = 10, 12, 21
	distances := make([]int, s.Zones)
	for other := range distances {
		switch {
		case other == zone:
			distances[other] = local
		case s.socket(other) == s.socket(zone):
			distances[other] = sameSocket
		default:
			distances[other] = remote
		}
	}
	return distances
}

func (s Shape) socket(zone int) int { return zone * cmp.Or(s.Sockets, s.Zones) / s.Zones }
