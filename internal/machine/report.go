package machine

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/numa"
)

// Node is a machine with its devices and its kubelet's settings.
type Node struct {
	Shape
	DevicesPerZone map[corev1.ResourceName]int
	Kubelet        numa.Config
	// ReservedMemory gives, by zone, the bytes that the kubelet keeps from pods.
	ReservedMemory map[int]int64
}

// IdleReport returns what the exporter publishes for the node while it has no pod.
func (n Node) IdleReport(name string) (*numa.Report, error) {
	reserved, err := numa.ParseCPUSet(n.Kubelet.ReservedSystemCPUs)
	if err != nil {
		return nil, fmt.Errorf("reservedSystemCPUs: %w", err)
	}
	report := &numa.Report{Node: name, Config: n.Kubelet, Reserved: reserved}
	for id := range n.Zones {
		report.Zones = append(report.Zones, numa.Zone{ID: id, Distances: n.Distances(id), Cores: n.coreGroups(id), Memory: n.memory(id)})
	}
	for resource, count := range n.DevicesPerZone {
		pool := numa.DevicePool{Resource: resource}
		for id := range n.Zones {
			pool.Groups = append(pool.Groups, numa.DeviceGroup{Zones: numa.MaskOf(id), Healthy: count})
		}
		report.Devices = append(report.Devices, pool)
	}
	return report, nil
}

func (s Shape) coreGroups(zone int) []numa.CoreGroup {
	var groups []numa.CoreGroup
	for _, core := range s.Cores(zone) {
		// A kubelet sees only caches that are smaller than a zone, and otherwise goes by the socket.
		if s.CoresPerL3 >= s.CoresPerZone {
			core.L3 = core.Socket
		}
		if len(groups) == 0 || groups[len(groups)-1].Cache != core.L3 {
			groups = append(groups, numa.CoreGroup{Socket: core.Socket, Cache: core.L3})
		}
		last := &groups[len(groups)-1]
		last.Cores = append(last.Cores, numa.CPUSetOf(core.CPUs...))
	}
	return groups
}

// memory returns the memory manager's accounts, which only its static policy keeps.
func (n Node) memory(zone int) []numa.ZoneMemory {
	if n.Kubelet.MemoryPolicy != numa.MemoryPolicyStatic {
		return nil
	}
	var accounts []numa.ZoneMemory
	left := n.Memory - n.ReservedMemory[zone]
	for name, bytes := range n.HugePages {
		accounts = append(accounts, numa.ZoneMemory{Type: name, Capacity: bytes, Allocatable: bytes, Free: bytes})
		left -= bytes
	}
	return append(accounts, numa.ZoneMemory{Type: corev1.ResourceMemory, Capacity: n.Memory, Allocatable: left, Free: left})
}
