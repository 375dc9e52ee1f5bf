package machine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/nearside-operator/nearside/internal/numa"
)

const (
	// DefaultPool is the pool of a group that names none.
	DefaultPool = "worker"
	// DefaultStorage is the size of the root file system of a group that gives none.
	DefaultStorage = 500 << 30
	// RoleLabelPrefix and the name of a pool make the label of its nodes.
	RoleLabelPrefix = "node-role.kubernetes.io/"

	defaultArchitecture = "amd64"
)

// Fleet is the worker nodes of a cluster.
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
	Sockets int `json:"sockets,omitempty"`
	// Distances has a row for each zone. The default follows from the sockets.
	Distances    [][]int      `json:"distances,omitempty"`
	CoresPerZone PerZone[int] `json:"coresPerZone"`
	// ThreadsPerCore defaults to one.
	ThreadsPerCore PerZone[int] `json:"threadsPerCore,omitzero"`
	// SingleThreadCoresPerZone counts the last of a zone's cores, which have one thread whatever the others have.
	SingleThreadCoresPerZone PerZone[int] `json:"singleThreadCoresPerZone,omitzero"`
	// CoresPerL3 defaults to one cache for each socket.
	CoresPerL3   PerZone[int] `json:"coresPerL3,omitzero"`
	CPUNumbering Numbering    `json:"cpuNumbering,omitempty"`
	// MemoryPerZone includes the huge pages.
	MemoryPerZone    PerZone[resource.Quantity] `json:"memoryPerZone"`
	HugepagesPerZone Pools                      `json:"hugepagesPerZone,omitempty"`
	EphemeralStorage *resource.Quantity         `json:"ephemeralStorage,omitempty"`

	DevicesPerZone     Counts         `json:"devicesPerZone,omitempty"`
	DevicesWithoutZone map[string]int `json:"devicesWithoutZone,omitempty"`
	DRADevices         []DRADevices   `json:"draDevices,omitempty"`

	KubeletVersion string                       `json:"kubeletVersion,omitempty"`
	Kubelet        v1beta1.KubeletConfiguration `json:"kubelet,omitzero"`
	Host           Host                         `json:"host,omitzero"`
}

// PoolName returns the group's pool, or the default one.
func (g *Group) PoolName() string { return cmp.Or(g.Pool, DefaultPool) }

// NodeName names one of the group's nodes, which are counted from zero.
func (g *Group) NodeName(index int) string { return fmt.Sprintf("%s-%d", g.Name, index) }

// NodeNames lists the names of the group's nodes.
func (g *Group) NodeNames() []string {
	names := make([]string, g.Count)
	for i := range names {
		names[i] = g.NodeName(i)
	}
	return names
}

// Machine lays out one node of a valid group. The result shares nothing with the group.
func (g *Group) Machine() *Machine {
	m := &Machine{
		Zones: g.layOut(), Storage: DefaultStorage, Devices: g.devicePools(),
		Version: cmp.Or(g.KubeletVersion, KubeletVersion), Kubelet: *g.Kubelet.DeepCopy(),
	}
	if g.EphemeralStorage != nil {
		m.Storage = g.EphemeralStorage.Value()
	}
	return m
}

func (g *Group) deviceNames() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(g.DevicesPerZone)), maps.Keys(g.DevicesWithoutZone))
	slices.Sort(names)
	return slices.Compact(names)
}

func (g *Group) devicePools() []numa.DevicePool {
	var pools []numa.DevicePool
	for _, name := range g.deviceNames() {
		groups := []numa.DeviceGroup{{Healthy: g.DevicesWithoutZone[name]}}
		for zone := range g.Zones {
			groups = append(groups, numa.DeviceGroup{Zones: numa.MaskOf(zone), Healthy: g.DevicesPerZone[name].In(zone)})
		}
		groups = slices.DeleteFunc(groups, func(group numa.DeviceGroup) bool { return group.Healthy == 0 })
		pools = append(pools, numa.DevicePool{Resource: corev1.ResourceName(name), Groups: groups})
	}
	return pools
}

// NodeLabels returns those of one of the group's nodes.
func (g *Group) NodeLabels(name string) map[string]string {
	labels := map[string]string{
		corev1.LabelHostname: name, corev1.LabelOSStable: g.Host.OSName(), corev1.LabelArchStable: defaultArchitecture,
		RoleLabelPrefix + g.PoolName(): "",
	}
	maps.Copy(labels, g.Labels)
	return labels
}

// Node returns the object of one of the group's nodes. It shares its resources with idle, and its taints with the group.
func (g *Group) Node(name string, idle *Idle) corev1.Node {
	labels := g.NodeLabels(name)
	return corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec:       corev1.NodeSpec{Taints: g.Taints},
		Status: corev1.NodeStatus{
			Capacity: idle.Capacity, Allocatable: idle.Allocatable,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion: idle.Report.Config.Version, OperatingSystem: g.Host.OSName(), Architecture: labels[corev1.LabelArchStable],
			},
		},
	}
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
