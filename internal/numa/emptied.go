package numa

import "slices"

// Emptied returns the report that the node would give if it had never run a pod.
func (r *Report) Emptied() *Report {
	empty := *r
	empty.Pods, empty.Rebuilt, empty.Zones = nil, false, slices.Clone(r.Zones)
	for i := range empty.Zones {
		zone := &empty.Zones[i]
		zone.Cells, zone.Assignments, zone.Memory = 0, 0, slices.Clone(zone.Memory)
		for j := range zone.Memory {
			zone.Memory[j].Free = zone.Memory[j].Allocatable
		}
	}
	return &empty
}
