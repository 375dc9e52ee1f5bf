package numa

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
)

// Limits on a report. One that is past any of them is refused.
const (
	// MaxZones is also the kubelet's own limit.
	MaxZones = 64
	// MaxCPUs is the largest number of CPUs that Linux can be built for.
	MaxCPUs = 8192
	// MaxPods limits the pods in one report.
	MaxPods = 4096
	// MaxResources limits the device plugins of a node, the groups of one, and the memory types of a node.
	MaxResources = 256
	// MaxReportBytes limits the attributes of one NodeResourceTopology.
	MaxReportBytes = 1 << 20

	// maxAmount keeps sums over zones and containers far from overflow. It is 64 PiB.
	maxAmount = 1 << 56
)

// Limits on the work for one verdict. Past them a pod waits with [CauseUncertain].
const (
	// MaxStates limits the states that a [Node] tracks.
	MaxStates = 64
	// maxRuns limits the ways in which one admission can go.
	maxRuns = 4096
	// maxSteps limits the sets of zones that one verdict looks at.
	maxSteps = 1 << 20
	// maxMergeZones limits the zones that several resources share when best-effort has to settle for less.
	maxMergeZones = 10
)

// Limits on one part of a verdict. Past them the model assumes the worst.
const (
	// maxCountSteps limits the sets of zones that are looked at to count one resource's hints.
	maxCountSteps = 1 << 12
	// maxReplaySteps limits the combinations of hints that are scored for one compromise.
	maxReplaySteps = 1 << 18
	// replayStepsPerStep is how many of those cost as much as one of maxSteps.
	replayStepsPerStep = 16
)

// Validate reports the first fault that makes the report unusable.
func (r *Report) Validate() error {
	for _, check := range []func() error{r.validateZones, r.validateMemory, r.validateDevices, r.validatePods} {
		if err := check(); err != nil {
			return fmt.Errorf("report of node %q: %w", r.Node, err)
		}
	}
	return nil
}

func (r *Report) validateZones() error {
	if len(r.Zones) == 0 {
		return errors.New("it has no zones")
	}
	var seen CPUSet
	previous := -1
	for i := range r.Zones {
		zone := &r.Zones[i]
		if zone.ID <= previous || zone.ID >= MaxZones {
			return fmt.Errorf("zone %d: ids must ascend, from 0 to at most %d", zone.ID, MaxZones-1)
		}
		previous = zone.ID
		if n := len(zone.Distances); n != 0 && n != len(r.Zones) {
			return fmt.Errorf("zone %d has %d distances for %d zones", zone.ID, n, len(r.Zones))
		}
		for _, group := range zone.Cores {
			for _, core := range group.Cores {
				if core.Len() == 0 || core.shared(seen) > 0 {
					return fmt.Errorf("zone %d: core %q is empty or repeats a CPU", zone.ID, core)
				}
				seen = seen.Union(core)
			}
		}
	}
	if r.Config.CPUPolicy == CPUPolicyStatic && seen.Len() == 0 {
		return errors.New("its CPU manager is static but it has no CPUs")
	}
	return nil
}

func (r *Report) validateMemory() error {
	kinds := map[corev1.ResourceName]bool{}
	for i := range r.Zones {
		zone := &r.Zones[i]
		if !r.zoneMask().covers(zone.Cells) || zone.Assignments < 0 {
			return fmt.Errorf("zone %d: memory group %q with %d assignments is impossible", zone.ID, zone.Cells, zone.Assignments)
		}
		for _, memory := range zone.Memory {
			if !IsMemory(memory.Type) || !inRange(memory.Capacity, memory.Allocatable, memory.Free) {
				return fmt.Errorf("zone %d: %.80q is not a memory type, or its amounts are out of range", zone.ID, memory.Type)
			}
			kinds[memory.Type] = true
		}
		if len(kinds) > MaxResources {
			return fmt.Errorf("it has more than %d memory types", MaxResources)
		}
	}
	return nil
}

func (r *Report) validateDevices() error {
	if len(r.Devices) > MaxResources {
		return fmt.Errorf("it has %d device plugins; the limit is %d", len(r.Devices), MaxResources)
	}
	for _, pool := range r.Devices {
		if !IsExtended(pool.Resource) || len(content.IsLabelKey(string(pool.Resource))) > 0 {
			return fmt.Errorf("%.80q is not the name of an extended resource", pool.Resource)
		}
		if len(pool.Groups) > MaxResources {
			return fmt.Errorf("%s has %d groups of devices; the limit is %d", pool.Resource, len(pool.Groups), MaxResources)
		}
		valid := inRange(int64(pool.Unlocated))
		for _, group := range pool.Groups {
			valid = valid && inRange(int64(group.Healthy), int64(group.Unhealthy))
		}
		if !valid {
			return fmt.Errorf("%s has a device count that is out of range", pool.Resource)
		}
	}
	return nil
}

func (r *Report) validatePods() error {
	if len(r.Pods) > MaxPods {
		return fmt.Errorf("it has %d pods; the limit is %d", len(r.Pods), MaxPods)
	}
	zones := r.zoneMask()
	for i := range r.Pods {
		for share := range r.Pods[i].shares() {
			if !inRange(share.Amount) || IsMemory(share.Resource) && !zones.covers(share.Zones) {
				return fmt.Errorf("pod %.80q cannot hold %d of %.80q in zones %q", r.Pods[i].UID, share.Amount, share.Resource, share.Zones)
			}
		}
	}
	return nil
}

func inRange(amounts ...int64) bool {
	for _, n := range amounts {
		if n < 0 || n > maxAmount {
			return false
		}
	}
	return true
}
