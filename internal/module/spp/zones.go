package spp

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
)

// Locate finds the zones of a placed switch in its node's report, and says what keeps its lcores or
// its socket-mem from working there. Until the report has all of the pods, the zones include the predicted ones.
func (s *Stack) Locate(report *numa.Report, pods []*corev1.Pod, predicted numa.Mask) (zones numa.Mask, fault string) {
	if !s.Exclusive() {
		return hostZones(report, s.Processes, nil)
	}
	reported := 0
	for _, holding := range report.Pods {
		if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == holding.UID && pod.DeletionTimestamp == nil }) {
			reported++
			for i := range holding.Containers {
				zones |= report.ZonesOf(&holding.Containers[i])
			}
		}
	}
	if reported < len(s.Processes)-1 { // ctl holds nothing
		zones |= predicted
	}
	return zones, ""
}

// hostZones reads lcores as CPU ids, and the places in socket-mem as zone ids. No kubelet checks either.
func hostZones(report *numa.Report, processes []*Process, gone []*corev1.Pod) (zones numa.Mask, fault string) {
	var all, taken numa.CPUSet
	for i := range report.Zones {
		all = all.Union(report.Zones[i].CPUs())
	}
	var released []numa.ContainerHolding
	for _, holding := range report.Pods {
		if placement.FindPod(gone, holding.UID) == nil {
			taken = taken.Union(holding.CPUs())
		} else {
			released = append(released, holding.Containers...)
		}
	}
	if enabled(report, "strict-cpu-reservation") {
		taken = taken.Union(report.Reserved)
	}
	for _, p := range processes {
		if absent := p.lcores.Without(all); absent.Len() > 0 {
			return 0, fmt.Sprintf("%s names lcores %s, but the node has CPUs %s", p.Name, absent, all)
		}
		if held := p.lcores.Intersect(taken); held.Len() > 0 {
			return 0, fmt.Sprintf("%s names lcores %s, which the kubelet keeps for others; name other CPUs, or set spec.pinning to Exclusive", p.Name, held)
		}
		zones |= report.ZonesOf(&numa.ContainerHolding{CPUs: p.lcores})
	}
	// Only the primary's socket-mem is taken from particular zones.
	i := slices.IndexFunc(processes, func(p *Process) bool { return p.Role == Primary })
	if i < 0 {
		return zones, ""
	}
	pages, fault := pageZones(report, processes[i], released)
	if fault != "" {
		return 0, fault
	}
	return zones | pages, ""
}

// pageZones checks the amounts only under the Static memory manager. Without it a report has no pages by zone, and the node's total decides.
func pageZones(report *numa.Report, primary *Process, released []numa.ContainerHolding) (zones numa.Mask, fault string) {
	for id, megabytes := range primary.socketMem {
		need, i := inPages(megabytes), slices.IndexFunc(report.Zones, func(zone numa.Zone) bool { return zone.ID == id })
		if need == 0 {
			continue
		}
		if i < 0 {
			return 0, fmt.Sprintf("%s has socket-mem for zone %d, which the node lacks", primary.Name, id)
		}
		if free := freePages(&report.Zones[i], released); report.Config.MemoryPolicy == numa.MemoryPolicyStatic && need > free {
			return 0, fmt.Sprintf("%s needs %s of %s in zone %d; free: %s", primary.Name,
				numa.FormatAmount(HugePages, need), HugePages, id, numa.FormatAmount(HugePages, free))
		}
		zones |= numa.MaskOf(id)
	}
	return zones, ""
}

// freePages starts from the capacity, since DPDK can also take the pages that the kubelet reserves.
func freePages(zone *numa.Zone, released []numa.ContainerHolding) (free int64) {
	for _, memory := range zone.Memory {
		if memory.Type == HugePages {
			free = memory.Capacity - (memory.Allocatable - memory.Free)
		}
	}
	for _, container := range released {
		for _, block := range container.Memory {
			if block.Resource == HugePages && block.Zones == numa.MaskOf(zone.ID) && !container.Transient {
				free += block.Amount
			}
		}
	}
	return free
}
