package managers

import (
	"cmp"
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
	// Storage is the size of the root file system in bytes, or 0 for the default.
	Storage int64
}

// Zone is one NUMA node.
type Zone = machine.Zone

// Core is one physical core.
type Core = machine.Core

// Shape is short for a group of a fleet whose zones are all alike. Amounts are bytes per zone.
type Shape struct {
	Zones, Sockets, CoresPerZone, ThreadsPerCore, CoresPerL3 int

	Memory    int64
	HugePages map[corev1.ResourceName]int64
}

// Machine lays the shape out.
func (s Shape) Machine() Machine {
	group := machine.Group{
		Zones: s.Zones, Sockets: s.Sockets,
		CoresPerZone: machine.Each(s.CoresPerZone), ThreadsPerCore: machine.Each(s.ThreadsPerCore), CoresPerL3: machine.Each(s.CoresPerL3),
	}
	zones := group.Machine().Zones
	for i := range zones {
		zones[i].Memory, zones[i].HugePages = s.Memory, s.HugePages
	}
	return Machine{Zones: zones}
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

func listed(z Zone, pageSizes map[corev1.ResourceName]int64) map[corev1.ResourceName]int64 {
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
		node := cadvisor.Node{Id: zone.ID, Memory: uint64(zone.Memory)}
		for _, distance := range zone.Distances {
			node.Distances = append(node.Distances, uint64(distance))
		}
		for _, name := range slices.Sorted(maps.Keys(listed(zone, sizes))) {
			node.HugePages = append(node.HugePages, cadvisor.HugePagesInfo{
				PageSize: uint64(sizes[name] / 1024), NumPages: uint64(zone.HugePages[name] / sizes[name]),
			})
		}
		for id, core := range zone.Cores {
			found := cadvisor.Core{Id: id, Threads: core.CPUs, SocketID: core.Socket}
			// cAdvisor files a cache of the zone's size under the zone, where the CPU manager does not look.
			// It takes the zone's other cores to have as many threads as this one.
			if len(caches[core.L3]) != len(zone.Cores)*len(core.CPUs) {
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

func (m Machine) capacity() corev1.ResourceList {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(int64(len(m.CPUs())), resource.DecimalSI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(cmp.Or(m.Storage, machine.DefaultStorage), resource.BinarySI),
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
