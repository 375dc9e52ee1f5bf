// Package machine describes machines that need not exist. It reads fleet files, and
// works out the Node and the report that such a machine has while it is idle.
package machine

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/nearside-operator/nearside/internal/numa"
)

// KubeletVersion is that of a machine that names none. The lab runs the managers of this release.
const KubeletVersion = "v1.37.3"

// Machine is a node's hardware, with the settings of its kubelet.
type Machine struct {
	// Zones are in ascending order of ID. IDs may have gaps.
	Zones []Zone
	// Storage is the size of the root file system, in bytes.
	Storage int64
	// Devices are those of the device plugins.
	Devices []numa.DevicePool
	// Unmanaged are the extended resources that no device plugin serves.
	Unmanaged corev1.ResourceList

	// Version is the kubelet's.
	Version string
	Kubelet v1beta1.KubeletConfiguration

	// fromReport is set if the cores have their caches as a kubelet has already seen them.
	fromReport bool
}

// Zone is one NUMA node. It may have no cores, and no memory.
type Zone struct {
	ID int
	// Cores are in the order of their first CPUs.
	Cores []Core
	// Memory is in bytes, huge pages included.
	Memory int64
	// HugePages gives the bytes in each pool, such as hugepages-1Gi.
	HugePages map[corev1.ResourceName]int64
	// ListsNoPages leaves out even the empty pools, as Linux can for a zone without memory.
	ListsNoPages bool
	// Distances has one entry for each of the machine's zones, in their order.
	Distances []int
}

// Core is one physical core.
type Core struct {
	CPUs   []int
	Socket int
	// L3 identifies the core's last-level cache within the machine.
	L3 int
}

// CPUs lists the zone's logical CPUs.
func (z Zone) CPUs() []int {
	var cpus []int
	for _, core := range z.Cores {
		cpus = append(cpus, core.CPUs...)
	}
	return cpus
}

// plainMemory is the zone's memory outside its huge pages.
func (z Zone) plainMemory() int64 {
	bytes := z.Memory
	for _, pool := range z.HugePages {
		bytes -= pool
	}
	return bytes
}

func (m *Machine) cpus() numa.CPUSet {
	var all numa.CPUSet
	for _, zone := range m.Zones {
		all = all.Union(numa.CPUSetOf(zone.CPUs()...))
	}
	return all
}
