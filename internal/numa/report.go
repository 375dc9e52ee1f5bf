package numa

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Report is what is known of one node at one moment.
type Report struct {
	Node string
	Origin
	Config Config

	// Zones are sorted by id. Ids may have gaps.
	Zones []Zone
	// Reserved are the CPUs that the kubelet never hands out.
	Reserved CPUSet
	// Devices has an entry for every device plugin, even one with no healthy device.
	Devices []DevicePool
	// Unmanaged are the node's extended resources that no device plugin serves.
	Unmanaged []corev1.ResourceName
	// Pods are those that have finished admission and hold something.
	Pods []Holding

	// Fingerprint and FingerprintMethod are the standard pod fingerprint, if it is published.
	Fingerprint, FingerprintMethod string
}

// Origin says where a report came from and how far it can be trusted.
type Origin struct {
	// Exporter is the release of the exporter.
	Exporter string `json:"exporter,omitempty"`
	// Epoch changes when the kubelet restarts.
	Epoch string `json:"epoch,omitempty"`
	// Sequence grows with every report.
	Sequence int64 `json:"sequence,omitempty"`
	// Inexact says why part of the state had to be bounded. It is empty in an exact report.
	Inexact string `json:"inexact,omitempty"`
	// Rebuilt is set when the memory accounts were derived from the pods' blocks, which do not tell their history.
	Rebuilt bool `json:"rebuilt,omitempty"`
	// Foreign is set when only the standard fields could be read, so Pods names no pod.
	Foreign bool `json:"-"`
}

// Zone is one NUMA node.
type Zone struct {
	ID int `json:"id"`
	// Distances has one entry for each of the report's zones, in their order.
	Distances []int `json:"distances,omitempty"`
	// Cores is empty in a zone that has only memory or devices.
	Cores  []CoreGroup  `json:"cores,omitempty"`
	Memory []ZoneMemory `json:"memory,omitempty"`
	// Cells is the group of zones that the memory manager last recorded for this one.
	Cells Mask `json:"cells,omitempty"`
	// Assignments counts the memory blocks that include this zone.
	Assignments int `json:"assignments,omitempty"`
}

// CoreGroup is the cores of a zone that share a socket and a last-level cache.
type CoreGroup struct {
	Socket int `json:"socket"`
	// Cache is the id of the L3 cache, or of the socket where the machine names none.
	Cache int `json:"cache"`
	// Cores has the hardware threads of each core.
	Cores []CPUSet `json:"threads"`
}

// ZoneMemory is the memory manager's account of plain memory or of one huge page size, in bytes.
type ZoneMemory struct {
	Type        corev1.ResourceName `json:"type"`
	Capacity    int64               `json:"capacity"`
	Allocatable int64               `json:"allocatable"`
	Free        int64               `json:"free"`
}

// DevicePool is the devices of one device plugin.
type DevicePool struct {
	Resource corev1.ResourceName `json:"resource"`
	Groups   []DeviceGroup       `json:"groups,omitempty"`
	// Unlocated counts unhealthy devices that were never seen healthy, whose zones are unknown.
	Unlocated int `json:"unlocated,omitempty"`
}

// DeviceGroup counts the devices, held or free, that are attached to the same zones.
type DeviceGroup struct {
	// Zones is empty for devices without topology.
	Zones     Mask `json:"zones"`
	Healthy   int  `json:"healthy"`
	Unhealthy int  `json:"unhealthy,omitempty"`
}

// Holding is what one pod holds.
type Holding struct {
	// UID is the pod's UID in the API: for a static pod, that of its mirror.
	UID types.UID
	// Ended marks a pod that is gone but still in the memory manager's accounts. See [Report.Sweep].
	Ended bool
	// Containers includes init containers. A pod-level allocation is one entry with no name.
	Containers []ContainerHolding
	// Leftovers bound what the pod may hold unseen. See [Report.Bound].
	Leftovers []Leftover
}

// ContainerHolding is what one container holds.
type ContainerHolding struct {
	Name string
	// CPUs may overlap with those of an init container of the same pod.
	CPUs   CPUSet
	Memory []Share
	// Devices counts healthy devices only, and one that an init container passed on only once in the pod.
	Devices []Share
	// Transient marks an init container whose memory is released when a later container starts.
	Transient bool
}

// Share is a block of memory, in bytes, or a number of devices from one group.
type Share struct {
	Resource corev1.ResourceName
	Zones    Mask
	Amount   int64
}

// Leftover is the most that a pod's init containers can still hold of a
// resource. Empty Zones mean anywhere.
type Leftover = Share

// CPUs returns all of the zone's CPUs.
func (z *Zone) CPUs() CPUSet {
	var all CPUSet
	for _, group := range z.Cores {
		for _, core := range group.Cores {
			all = all.Union(core)
		}
	}
	return all
}

// CPUs returns the pod's exclusive CPUs.
func (h *Holding) CPUs() CPUSet {
	var all CPUSet
	for i := range h.Containers {
		all = all.Union(h.Containers[i].CPUs)
	}
	return all
}

// ZonesOf returns the zones in which the container holds something.
func (r *Report) ZonesOf(c *ContainerHolding) Mask {
	zones := r.zonesOfCPUs(c.CPUs)
	for _, share := range slices.Concat(c.Memory, c.Devices) {
		zones |= share.Zones
	}
	return zones
}

func (r *Report) zonesOfCPUs(cpus CPUSet) Mask {
	var zones Mask
	for i := range r.Zones {
		if r.Zones[i].CPUs().shared(cpus) > 0 {
			zones |= MaskOf(r.Zones[i].ID)
		}
	}
	return zones
}

func (r *Report) zoneMask() Mask {
	var zones Mask
	for i := range r.Zones {
		zones |= MaskOf(r.Zones[i].ID)
	}
	return zones
}

func (r *Report) manages(resource corev1.ResourceName) bool {
	return slices.ContainsFunc(r.Devices, func(pool DevicePool) bool { return pool.Resource == resource })
}

// container returns the named container's holding, which is empty if there is none.
func (h *Holding) container(name string) ContainerHolding {
	for _, c := range h.Containers {
		if c.Name == name {
			return c
		}
	}
	return ContainerHolding{}
}

// shares yields the pod's memory blocks, devices and leftovers.
func (h *Holding) shares() iter.Seq[Share] {
	all := slices.Clone(h.Leftovers)
	for i := range h.Containers {
		all = append(append(all, h.Containers[i].Memory...), h.Containers[i].Devices...)
	}
	return slices.Values(all)
}

func (h *Holding) devices(resource corev1.ResourceName) int64 {
	var n int64
	for i := range h.Containers {
		for _, share := range h.Containers[i].Devices {
			if share.Resource == resource {
				n += share.Amount
			}
		}
	}
	return n
}
