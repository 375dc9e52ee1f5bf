// Package fleet describes the machines of a lab, and reads such a description from a file.
package fleet

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/nearside-operator/nearside/lab/internal/managers"
)

// DefaultPool is the pool of a group that names none.
const DefaultPool = "worker"

// Fleet is a lab's worker nodes.
type Fleet []Group

// Group is a number of like nodes.
type Group struct {
	// Name is the stem of the nodes' names: cnf gives cnf-0, cnf-1 and so on.
	Name  string `json:"name"`
	Count int    `json:"count"`
	// Pool is the nodes' role, and their MachineConfigPool or NodePool.
	Pool   string            `json:"pool,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	Taints []corev1.Taint    `json:"taints,omitempty"`

	Zones int `json:"zones"`
	// Sockets defaults to one for each zone.
	Sockets      int `json:"sockets,omitempty"`
	CoresPerZone int `json:"coresPerZone"`
	// ThreadsPerCore defaults to one.
	ThreadsPerCore int `json:"threadsPerCore,omitempty"`
	// CoresPerL3 defaults to one cache for each socket.
	CoresPerL3 int `json:"coresPerL3,omitempty"`
	// MemoryPerZone includes the huge pages.
	MemoryPerZone    resource.Quantity   `json:"memoryPerZone"`
	HugepagesPerZone corev1.ResourceList `json:"hugepagesPerZone,omitempty"`
	DevicesPerZone   map[string]int      `json:"devicesPerZone,omitempty"`

	Kubelet v1beta1.KubeletConfiguration `json:"kubelet,omitzero"`
	Host    Host                         `json:"host,omitzero"`
}

// PoolName returns the group's pool, or the default one.
func (g *Group) PoolName() string { return cmp.Or(g.Pool, DefaultPool) }

// NodeNames lists the names of the group's nodes.
func (g *Group) NodeNames() []string {
	names := make([]string, g.Count)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", g.Name, i)
	}
	return names
}

// Machine returns the hardware of one node.
func (g *Group) Machine() managers.Machine {
	pages := map[corev1.ResourceName]int64{}
	for name, amount := range g.HugepagesPerZone {
		pages[name] = amount.Value()
	}
	return managers.Shape{
		Zones: g.Zones, Sockets: g.Sockets, CoresPerZone: g.CoresPerZone, ThreadsPerCore: g.ThreadsPerCore,
		CoresPerL3: g.CoresPerL3, Memory: g.MemoryPerZone.Value(), HugePages: pages,
	}.Machine()
}

// Devices returns one node's devices by resource. The second example.com/nic of zone 0 is nic-0-1.
func (g *Group) Devices() map[string][]managers.Device {
	devices := map[string][]managers.Device{}
	for name, count := range g.DevicesPerZone {
		for zone := range g.Zones {
			for i := range count {
				id := fmt.Sprintf("%s-%d-%d", path.Base(name), zone, i)
				devices[name] = append(devices[name], managers.Device{ID: id, Zones: []int{zone}})
			}
		}
	}
	return devices
}

// Pools lists the fleet's pools in order of first mention.
func (f Fleet) Pools() []string {
	var pools []string
	for i := range f {
		if !slices.Contains(pools, f[i].PoolName()) {
			pools = append(pools, f[i].PoolName())
		}
	}
	return pools
}

// Size counts the nodes.
func (f Fleet) Size() int {
	size := 0
	for i := range f {
		size += f[i].Count
	}
	return size
}
