package numa

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Policy is the Topology Manager's policy.
func (n *Node) Policy() Policy { return n.machine.policy }

// Zones is the set of the node's zones.
func (n *Node) Zones() Mask { return n.machine.zones }

// Inexact says why the node's report is not exact. It is empty if it is.
func (n *Node) Inexact() string { return n.machine.inexact }

// ThreadsPerCore is 1 on a node that does not pin CPUs.
func (n *Node) ThreadsPerCore() int {
	if !n.machine.pinCPUs {
		return 1
	}
	return n.machine.layout.perCore
}

// Resources lists what the kubelet accounts for by zone: CPUs, then memory types, then devices.
func (n *Node) Resources() []corev1.ResourceName {
	var names []corev1.ResourceName
	for _, p := range n.machine.pools {
		if p.zones != 0 {
			names = append(names, p.resource.Value())
		}
	}
	return names
}

// Knows reports whether the report tells if a device plugin serves the extended
// resource. Another exporter's report cannot tell, and is taken as it is.
func (n *Node) Knows(resource corev1.ResourceName) bool {
	m := n.machine
	return m.foreign || m.poolNamed(resource) != nil || slices.Contains(m.unmanaged, resource)
}

// Allocatable is the number of CPUs, bytes or healthy devices in a zone. A device of several zones counts in each.
func (n *Node) Allocatable(resource corev1.ResourceName, zone int) int64 {
	var sum int64
	if p := n.machine.poolNamed(resource); p != nil {
		for _, l := range p.lots {
			if l.zones.Has(zone) {
				sum += l.allocatable
			}
		}
	}
	return sum
}

// Free is the part of Allocatable that is free in every state.
func (n *Node) Free(resource corev1.ResourceName, zone int) int64 {
	p := n.machine.poolNamed(resource)
	if p == nil {
		return 0
	}
	least := int64(math.MaxInt64)
	for _, s := range n.states {
		var sum int64
		for i := range p.lots {
			if l := &p.lots[i]; l.zones.Has(zone) {
				sum += max(s.free[l.index]-s.unseen(p, l), 0)
			}
		}
		least = min(least, sum)
	}
	return least
}

// CPUsOf returns the CPUs that an admitted pod holds in any of the tracked states.
func (n *Node) CPUsOf(uid types.UID) CPUSet {
	var cpus CPUSet
	for _, s := range n.states {
		if i, found := s.find(uid); found {
			cpus = cpus.Union(s.holdings[i].CPUs())
		}
	}
	return cpus
}

// Demand is how much of a resource the pod would hold on this node. It is 0 for CPUs of the shared pool.
func (n *Node) Demand(p *Pod, resource corev1.ResourceName) int64 {
	pool, s := n.machine.poolNamed(resource), n.machine.shapeOf(p)
	switch {
	case pool == nil:
		return 0
	case s.budgeted(&n.machine.rules):
		return s.total.of(pool.resource)
	}
	return s.peak(pool.resource)
}

// CPUStep is the number of CPUs of which a pinned request must be a multiple.
func (n *Node) CPUStep() int {
	if !n.machine.fullCores {
		return 1
	}
	return n.ThreadsPerCore()
}

// Spans gives the most of a resource that the kubelet expects to find in one zone, in two, and so on.
// It counts reserved CPUs and unhealthy devices. A larger request is taken to need more zones.
func (n *Node) Spans(resource corev1.ResourceName) []int64 {
	p := n.machine.poolNamed(resource)
	if p == nil {
		return nil
	}
	sizes := make([]int64, n.machine.zones.last()+1)
	for i := range p.lots {
		if l := &p.lots[i]; l.zones&n.machine.zones != 0 {
			sizes[(l.zones & n.machine.zones).first()] += l.size
		}
	}
	slices.Sort(sizes)
	var spans []int64
	var sum int64
	for _, size := range slices.Backward(sizes) {
		if size > 0 {
			sum += size
			spans = append(spans, sum)
		}
	}
	return spans
}
