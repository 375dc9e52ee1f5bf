package kubelet

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/nearside-operator/nearside/internal/numa"
)

// podLevel is the container name under which a pod-level allocation is filed.
const podLevel = ""

// Grants is what the kubelet has given one pod, by container name.
type Grants map[string]*Grant

// Grant is what the kubelet has given one container.
type Grant struct {
	CPUs    numa.CPUSet  `json:"cpus,omitempty"`
	Memory  []numa.Share `json:"memory,omitempty"`
	Devices Devices      `json:"devices,omitempty"`
}

// Devices gives the zones of devices, by resource and id.
type Devices map[corev1.ResourceName]map[string]numa.Mask

func (d *Devices) add(resource corev1.ResourceName, id string, zones numa.Mask) {
	if *d == nil {
		*d = Devices{}
	}
	if (*d)[resource] == nil {
		(*d)[resource] = map[string]numa.Mask{}
	}
	(*d)[resource][id] |= zones
}

// listedDevices merges the entries of a reply, which names a device once for each of its zones.
func listedDevices(entries []*podresourcesv1.ContainerDevices) Devices {
	var devices Devices
	for _, entry := range entries {
		for _, id := range entry.GetDeviceIds() {
			devices.add(corev1.ResourceName(entry.GetResourceName()), id, zonesOf(entry.GetTopology()))
		}
	}
	return devices
}

// listedGrants has an entry for each container that the pod-resources API shows as holding something.
func listedGrants(pod *podresourcesv1.PodResources) Grants {
	grants := Grants{}
	add := func(name string, cpus []int64, memory []*podresourcesv1.ContainerMemory, devices Devices) {
		if len(cpus)+len(memory)+len(devices) == 0 {
			return
		}
		grant := &Grant{CPUs: cpuSetOf(cpus), Devices: devices}
		for _, block := range memory {
			grant.Memory = append(grant.Memory, numa.Share{
				Resource: corev1.ResourceName(block.GetMemoryType()),
				Zones:    zonesOf(block.GetTopology()),
				Amount:   bytesOf(block.GetSize()),
			})
		}
		grants[name] = grant
	}
	add(podLevel, pod.GetCpuIds(), pod.GetMemory(), nil)
	for _, c := range pod.GetContainers() {
		add(c.GetName(), c.GetCpuIds(), c.GetMemory(), listedDevices(c.GetDevices()))
	}
	return grants
}

// covers reports whether g has everything in other.
func (g Grants) covers(other Grants) bool {
	for name, want := range other {
		if have := g[name]; have == nil || !have.covers(want) {
			return false
		}
	}
	return true
}

func (g *Grant) covers(other *Grant) bool {
	if other.CPUs.Len() > 0 && !other.CPUs.Equal(g.CPUs) {
		return false
	}
	for _, block := range other.Memory {
		if !slices.Contains(g.Memory, block) {
			return false
		}
	}
	for resource, ids := range other.Devices {
		for id := range ids {
			if _, ok := g.Devices[resource][id]; !ok {
				return false
			}
		}
	}
	return true
}

// own returns the CPUs and memory that the managers charge to a container.
// Under a pod-level allocation, the containers' entries only subdivide it.
func (g Grants) own(container string) (numa.CPUSet, []numa.Share) {
	cpus, memory := g[container].CPUs, g[container].Memory
	if whole := g[podLevel]; whole != nil && container != podLevel {
		if whole.CPUs.Len() > 0 {
			cpus = nil
		}
		if len(whole.Memory) > 0 {
			memory = nil
		}
	}
	return cpus, memory
}

func zonesOf(topology *podresourcesv1.TopologyInfo) numa.Mask {
	var zones numa.Mask
	for _, node := range topology.GetNodes() {
		zones |= numa.MaskOf(int(node.GetID()))
	}
	return zones
}

func cpuSetOf(ids []int64) numa.CPUSet {
	cpus := make([]int, len(ids))
	for i, id := range ids {
		cpus[i] = int(id)
	}
	return numa.CPUSetOf(cpus...)
}

// bytesOf converts one of the memory manager's unsigned sizes. One that has wrapped around counts as 0.
func bytesOf(size uint64) int64 {
	if size >= 1<<63 {
		return 0
	}
	return int64(size)
}
