package spp

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/numa"
)

// Locate finds the zones of a placed switch in its node's report, and says what keeps its lcores or
// its socket-mem from working there. Until the report has all of the pods, the zones include the predicted ones.
func (s *Stack) Locate(report *numa.Report, pods []*corev1.Pod, predicted numa.Mask) (zones numa.Mask, fault string) {
	if !s.Exclusive() {
		return s.hostZones(report)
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
func (s *Stack) hostZones(report *numa.Report) (zones numa.Mask, fault string) {
	var all, taken numa.CPUSet
	for i := range report.Zones {
		all = all.Union(report.Zones[i].CPUs())
	}
	for i := range report.Pods {
		taken = taken.Union(report.Pods[i].CPUs())
	}
	if enabled(report, "strict-cpu-reservation") {
		taken = taken.Union(report.Reserved)
	}
	for _, p := range s.Processes {
		if absent := p.lcores.Without(all); absent.Len() > 0 {
			return 0, fmt.Sprintf("%s names lcores %s, but the node has CPUs %s", p.Name, absent, all)
		}
		if held := p.lcores.Intersect(taken); held.Len() > 0 {
			return 0, fmt.Sprintf("%s names lcores %s, which the kubelet keeps for others; name other CPUs, or set spec.pinning to Exclusive", p.Name, held)
		}
		zones |= report.ZonesOf(&numa.ContainerHolding{CPUs: p.lcores})
	}
	// Only the primary's socket-mem is taken from particular zones.
	primary := s.Processes[1]
	for zone, megabytes := range primary.socketMem {
		if need, free := inPages(megabytes), freePages(report, zone); need > free {
			return 0, fmt.Sprintf("%s needs %s of %s in zone %d; free: %s", primary.Name,
				numa.FormatAmount(HugePages, need), HugePages, zone, numa.FormatAmount(HugePages, free))
		} else if need > 0 {
			zones |= numa.MaskOf(zone)
		}
	}
	return zones, ""
}

// freePages starts from the capacity, since nothing is allocatable by zone without the memory manager.
func freePages(report *numa.Report, id int) int64 {
	for _, zone := range report.Zones {
		for _, memory := range zone.Memory {
			if zone.ID == id && memory.Type == HugePages {
				return memory.Capacity - (memory.Allocatable - memory.Free)
			}
		}
	}
	return 0
}
