package numa

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Decode reads a NodeResourceTopology. Of another exporter's, or of one in a newer
// format, it reads the standard fields, and marks the report Foreign and Inexact.
func Decode(nrt *v1alpha2.NodeResourceTopology) (*Report, error) {
	if err := checkSize(nrt); err != nil {
		return nil, err
	}
	attributes := make(map[string]string, len(nrt.Attributes))
	for _, attribute := range nrt.Attributes {
		attributes[attribute.Name] = attribute.Value
	}
	r := &Report{
		Node:              nrt.Name,
		Fingerprint:       attributes[AttributeFingerprint],
		FingerprintMethod: attributes[AttributeFingerprintMethod],
	}
	var err error
	switch format := formatOf(nrt.Attributes); format {
	case strconv.Itoa(Format):
		err = r.readSections(attributes)
	case "":
		err = r.readStandard(nrt, attributes, "another exporter wrote it, so CPU options, memory groups and init containers are unknown")
	default:
		err = r.readStandard(nrt, attributes, fmt.Sprintf("its format %.8q is newer than this release reads; upgrade Nearside", format))
	}
	if err != nil {
		return nil, fmt.Errorf("report of node %q: %w", nrt.Name, err)
	}
	if err := r.Validate(); err != nil {
		return nil, err
	}
	r.addCaveat()
	return r, nil
}

// InOwnFormat reports whether [Decode] reads a report by these attributes alone, and not by its zones.
func InOwnFormat(attributes v1alpha2.AttributeList) bool {
	return formatOf(attributes) == strconv.Itoa(Format)
}

// formatOf takes the last of several, as Decode does for every attribute.
func formatOf(attributes v1alpha2.AttributeList) string {
	for _, attribute := range slices.Backward(attributes) {
		if attribute.Name == AttributeFormat {
			return attribute.Value
		}
	}
	return ""
}

func (r *Report) readSections(attributes map[string]string) error {
	if attributes[AttributeKubelet] == "" {
		return fmt.Errorf("attribute %s is missing", AttributeKubelet)
	}
	for _, s := range r.sections() {
		if value := attributes[s.attribute]; value != "" {
			if err := s.read([]byte(value)); err != nil {
				return fmt.Errorf("attribute %s: %w", s.attribute, err)
			}
		}
	}
	return nil
}

// readStandard makes up a machine with the published counts, on which one nameless pod holds all that is in use.
func (r *Report) readStandard(nrt *v1alpha2.NodeResourceTopology, attributes map[string]string, why string) error {
	r.Origin = Origin{Foreign: true, Inexact: why}
	r.Config = Config{TopologyPolicy: Policy(attributes[AttributePolicy]), TopologyScope: Scope(attributes[AttributeScope])}
	if r.Config.TopologyPolicy == "" && len(nrt.TopologyPolicies) > 0 { // Old exporters set only this field.
		r.Config.TopologyPolicy, r.Config.TopologyScope = readOldPolicy(nrt.TopologyPolicies[0])
	}
	var used ContainerHolding
	cpus := 0
	zones := slices.DeleteFunc(slices.Clone(nrt.Zones), func(z v1alpha2.Zone) bool { return z.Type != zoneType })
	for _, published := range sortedBy(zones, func(z v1alpha2.Zone) int { return zoneID(z.Name) }) {
		zone := Zone{ID: zoneID(published.Name)}
		if zone.ID < 0 || zone.ID >= MaxZones || len(published.Resources) > MaxResources {
			return fmt.Errorf("zone %.40q: the name must be %s0 to %[2]s%d, with at most %d resources", published.Name, zonePrefix, MaxZones-1, MaxResources)
		}
		for _, info := range published.Resources {
			name, allocatable := corev1.ResourceName(info.Name), count(info.Allocatable)
			capacity, free := max(count(info.Capacity), allocatable), min(count(info.Available), allocatable)
			switch {
			case name == corev1.ResourceCPU:
				if int64(cpus)+capacity > MaxCPUs {
					return fmt.Errorf("it has more than %d CPUs", MaxCPUs)
				}
				used.CPUs = used.CPUs.Union(r.inventCPUs(&zone, cpus, int(capacity), int(allocatable), int(free)))
				cpus += int(capacity)
			case IsMemory(name) && allocatable > 0:
				r.Config.MemoryPolicy = MemoryPolicyStatic
				zone.Memory = append(zone.Memory, ZoneMemory{name, capacity, allocatable, free})
				if free < allocatable {
					zone.Assignments = 1
				}
			case IsExtended(name):
				r.addDevices(name, DeviceGroup{Zones: MaskOf(zone.ID), Healthy: int(allocatable), Unhealthy: int(capacity - allocatable)})
				used.Devices = append(used.Devices, Share{name, MaskOf(zone.ID), allocatable - free})
			}
		}
		r.Zones = append(r.Zones, zone)
	}
	r.Pods = []Holding{{Containers: []ContainerHolding{used}}}
	return nil
}

// inventCPUs numbers a zone's CPUs from first on, and returns those that are in use.
func (r *Report) inventCPUs(zone *Zone, first, capacity, allocatable, free int) (used CPUSet) {
	if allocatable > 0 {
		r.Config.CPUPolicy = CPUPolicyStatic
	}
	group := CoreGroup{Socket: zone.ID, Cache: zone.ID}
	for i := range capacity {
		group.Cores = append(group.Cores, CPUSetOf(first+i))
		if i >= allocatable {
			r.Reserved = r.Reserved.insert(first + i)
		} else if i >= free {
			used = used.insert(first + i)
		}
	}
	zone.Cores = append(zone.Cores, group)
	return used
}

func (r *Report) addDevices(name corev1.ResourceName, group DeviceGroup) {
	i := slices.IndexFunc(r.Devices, func(p DevicePool) bool { return p.Resource == name })
	if i < 0 {
		i, r.Devices = len(r.Devices), append(r.Devices, DevicePool{Resource: name})
	}
	r.Devices[i].Groups = append(r.Devices[i].Groups, group)
}

// readOldPolicy reads names such as SingleNUMANodePodLevel.
func readOldPolicy(name string) (Policy, Scope) {
	base, podLevel := strings.CutSuffix(name, "PodLevel")
	policy := cmp.Or(map[string]Policy{
		"None": PolicyNone, "BestEffort": PolicyBestEffort, "Restricted": PolicyRestricted, "SingleNUMANode": PolicySingleNUMANode,
	}[strings.TrimSuffix(base, "ContainerLevel")], Policy(name))
	if podLevel {
		return policy, ScopePod
	}
	return policy, ScopeContainer
}

// zoneID returns -1 for a name of another form.
func zoneID(name string) int {
	digits, found := strings.CutPrefix(name, zonePrefix)
	if id, err := strconv.Atoi(digits); found && err == nil {
		return id
	}
	return -1
}

func count(q resource.Quantity) int64 {
	n, _ := wholeAmount(q)
	return n
}

// AsPublished returns the node that a reader gets from the report's NodeResourceTopology.
func AsPublished(report *Report) (*Node, error) {
	nrt, err := Encode(report)
	if err != nil {
		return nil, err
	}
	decoded, err := Decode(nrt)
	if err != nil {
		return nil, err
	}
	return NewNode(decoded)
}
