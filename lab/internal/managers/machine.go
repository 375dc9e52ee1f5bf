package managers

import (
	"fmt"
	"maps"
	"slices"

	cadvisor "github.com/google/cadvisor/lib/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/nearside-operator/nearside/internal/machine"
)

// Machine is the hardware that a kubelet finds at start-up.
type Machine struct {
	// Zones are in ascending order of ID. IDs may have gaps.
	Zones []Zone
}

// Zone is one NUMA node. It may have no cores.
type Zone struct {
	ID    int
	Cores []Core
	// Memory is in bytes, huge pages included.
	Memory int64
	// HugePages gives the bytes in each pool, such as hugepages-1Gi.
	HugePages map[corev1.ResourceName]int64
	// ListsNoPages leaves out even the empty pools, as Linux can for a zone without memory.
	ListsNoPages bool
	// Distances has one entry for each of the machine's zones, in their order.
	Distances []uint64
}

// Core is one physical core.
type Core = machine.Core

// Shape describes a machine whose zones are all alike.
type Shape machine.Shape

// Machine lays the shape out.
func (s Shape) Machine() Machine {
	var m Machine
	for id := range s.Zones {
		zone := Zone{ID: id, Cores: machine.Shape(s).Cores(id), Memory: s.Memory, HugePages: s.HugePages}
		for _, distance := range machine.Shape(s).Distances(id) {
			zone.Distances = append(zone.Distances, uint64(distance))
		}
		m.Zones = append(m.Zones, zone)
	}
	return m
}

// CPUs lists the zone's logical CPUs.
func (z Zone) CPUs() []int {
	var cpus []int
	for _, core := range z.Cores {
		cpus = append(cpus, core.CPUs...)
	}
	return cpus
}

// CPUs lists the machine's logical CPUs.
func (m Machine) CPUs() []int {
	var cpus []int
	for _, zone := range m.Zones {
		cpus = append(cpus, zone.CPUs()...)
	}
	return cpus
}

// cacheGroups gives the CPUs that share each L3 cache.
func (m Machine) cacheGroups() map[int][]int {
	groups := map[int][]int{}
	for _, zone := range m.Zones {
		for _, core := range zone.Cores {
			groups[core.L3] = append(groups[core.L3], core.CPUs...)
		}
	}
	return groups
}

// pageSizes gives the bytes in a page of each pool that any zone has. Linux
// shows every size on every zone, and the memory manager relies on that.
func (m Machine) pageSizes() (map[corev1.ResourceName]int64, error) {
	sizes := map[corev1.ResourceName]int64{}
	for _, zone := range m.Zones {
		for name := range zone.HugePages {
			size, err := corehelper.HugePageSizeFromResourceName(name)
			if err != nil || size.Value() < 1024 {
				return nil, fmt.Errorf("zone %d: %q is not a huge page size; use a name such as hugepages-2Mi", zone.ID, name)
			}
			sizes[name] = size.Value()
		}
	}
	return sizes, nil
}

func (z Zone) listed(pageSizes map[corev1.ResourceName]int64) map[corev1.ResourceName]int64 {
	if z.ListsNoPages {
		return nil
	}
	return pageSizes
}

// info describes the machine as cAdvisor would from its sysfs.
func (m Machine) info() (*cadvisor.MachineInfo, error) {
	sizes, err := m.pageSizes()
	if err != nil {
		return nil, err
	}
	info := &cadvisor.MachineInfo{NumCores: len(m.CPUs())}
	sockets, caches := sets.New[int](), m.cacheGroups()
	for _, zone := range m.Zones {
		node := cadvisor.Node{Id: zone.ID, Memory: uint64(zone.Memory), Distances: zone.Distances}
		for _, name := range slices.Sorted(maps.Keys(zone.listed(sizes))) {
			node.HugePages = append(node.HugePages, cadvisor.HugePagesInfo{
				PageSize: uint64(sizes[name] / 1024), NumPages: uint64(zone.HugePages[name] / sizes[name]),
			})
		}
		threads := len(zone.CPUs())
		for id, core := range zone.Cores {
			found := cadvisor.Core{Id: id, Threads: core.CPUs, SocketID: core.Socket}
			// cAdvisor files a cache of the zone's size under the zone, where the CPU manager does not look.
			if len(caches[core.L3]) != threads {
				found.UncoreCaches = []cadvisor.Cache{{Id: core.L3, Level: 3, Type: "Unified"}}
			}
			node.Cores = append(node.Cores, found)
			sockets.Insert(core.Socket)
		}
		info.Topology = append(info.Topology, node)
	}
	info.NumSockets = sockets.Len()
	return info, nil
}

// ephemeralStorage is the size of every machine's root file system.
var ephemeralStorage = resource.MustParse("500Gi")

func (m Machine) capacity() corev1.ResourceList {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(int64(len(m.CPUs())), resource.DecimalSI),
		corev1.ResourceEphemeralStorage: ephemeralStorage,
	}
	add := func(name corev1.ResourceName, bytes int64) {
		sum := capacity[name]
		capacity[name] = *resource.NewQuantity(sum.Value()+bytes, resource.BinarySI)
	}
	for _, zone := range m.Zones {
		add(corev1.ResourceMemory, zone.Memory)
		for name, bytes := range zone.HugePages {
			add(name, bytes)
		}
	}
	return capacity
}
