// Package dra has the rules by which DRA devices are aligned with pinned CPUs: which zone a device
// is in, which requests follow which containers, and whether an allocation is aligned.
//
// It allocates nothing and evaluates no selector. Like package numa, it has no client, clock or I/O.
package dra

import (
	"slices"
	"strconv"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/numa"
)

// ZoneAttribute is the standard attribute for a device's zone.
const ZoneAttribute resourcev1.QualifiedName = "resource.kubernetes.io/numaNode"

// NoZone is the zone of a device that publishes none, or one that its node lacks.
const NoZone = -1

var (
	// sharedAttributes mean the same for every driver. The standard one comes first.
	sharedAttributes = []resourcev1.QualifiedName{ZoneAttribute, "dra.net/numaNode"}
	// ownAttributes are older names in a driver's own domain.
	ownAttributes = []string{"numaNode", "numaNodeID", "numa"}
)

// PublishedZone returns the zone that a device names. A list has the device's own zone first, and then its neighbours.
func PublishedZone(driver string, device *resourcev1.Device) (zone int, named bool) {
	for _, name := range sharedAttributes {
		if value, found := device.Attributes[name]; found {
			return zoneIn(value)
		}
	}
	for _, name := range ownAttributes {
		if value, found := ownAttribute(driver, device, name); found {
			return zoneIn(value)
		}
	}
	return NoZone, false
}

// ownAttribute looks for a name in the driver's domain, which the driver may leave out.
func ownAttribute(driver string, device *resourcev1.Device, name string) (resourcev1.DeviceAttribute, bool) {
	value, found := device.Attributes[resourcev1.QualifiedName(name)]
	if !found {
		value, found = device.Attributes[resourcev1.QualifiedName(driver+"/"+name)]
	}
	return value, found
}

func zoneIn(value resourcev1.DeviceAttribute) (zone int, named bool) {
	id := int64(NoZone)
	switch {
	case value.IntValue != nil:
		id = *value.IntValue
	case len(value.IntValues) > 0:
		id = value.IntValues[0]
	case value.StringValue != nil:
		if parsed, err := strconv.ParseInt(*value.StringValue, 10, 64); err == nil {
			id = parsed
		}
	}
	if id < 0 || id >= numa.MaxZones {
		return NoZone, false
	}
	return int(id), true
}

// Device is one of a node's DRA devices.
type Device struct {
	*resourcev1.Device
	Slice *resourcev1.ResourceSlice
	// Zone is the one whose CPUs the device belongs with, or NoZone.
	Zone int
}

// Tainted reports whether a claim needs a toleration to get the device.
func (d *Device) Tainted() bool {
	return slices.ContainsFunc(d.Taints, func(taint resourcev1.DeviceTaint) bool {
		return taint.Effect == resourcev1.DeviceTaintEffectNoSchedule || taint.Effect == resourcev1.DeviceTaintEffectNoExecute
	})
}

// Countable is false for a shared or partitioned device, which serves no fixed number of claims.
func (d *Device) Countable() bool {
	return !ptr.Deref(d.AllowMultipleAllocations, false) && len(d.ConsumesCounters) == 0
}

// WithTaints returns the slice as the scheduler sees it: a copy, if rules add taints to its devices.
func WithTaints(slice *resourcev1.ResourceSlice, rules []resourcev1.DeviceTaintRule) *resourcev1.ResourceSlice {
	matches := func(wanted *string, name string) bool { return wanted == nil || *wanted == name }
	for i := range rules {
		selector := rules[i].Spec.DeviceSelector
		if selector == nil || !matches(selector.Driver, slice.Spec.Driver) || !matches(selector.Pool, slice.Spec.Pool.Name) {
			continue
		}
		slice = new(*slice)
		slice.Spec.Devices = slices.Clone(slice.Spec.Devices)
		for j := range slice.Spec.Devices {
			if device := &slice.Spec.Devices[j]; matches(selector.Device, device.Name) {
				device.Taints = append(slices.Clip(device.Taints), rules[i].Spec.Taint)
			}
		}
	}
	return slice
}

// kind tells apart devices that cannot stand in for each other. NVIDIA's driver
// publishes whole GPUs, MIG devices and VFIO devices, each with its own type.
type kind struct{ driver, deviceType string }

func (d *Device) kind() kind {
	value, _ := ownAttribute(d.Slice.Spec.Driver, d.Device, "type")
	return kind{d.Slice.Spec.Driver, ptr.Deref(value.StringValue, "")}
}

// Node is the DRA devices that are in one node. Those that several nodes can reach are in none.
type Node struct {
	Geometry numa.Geometry
	Devices  []Device
}

// NewNode picks a node's devices from the slices, and passes over a pool's older generations. It keeps pointers into them.
func NewNode(name string, geometry numa.Geometry, published []*resourcev1.ResourceSlice) *Node {
	n := &Node{Geometry: geometry}
	for _, slice := range published {
		local := ptr.Deref(slice.Spec.NodeName, "") == name
		if !local && !ptr.Deref(slice.Spec.PerDeviceNodeSelection, false) || outdated(slice, published) {
			continue
		}
		n.Devices = slices.Grow(n.Devices, len(slice.Spec.Devices))
		for i := range slice.Spec.Devices {
			if device := &slice.Spec.Devices[i]; local || ptr.Deref(device.NodeName, "") == name {
				n.Devices = append(n.Devices, Device{device, slice, homeOf(geometry, slice.Spec.Driver, device)})
			}
		}
	}
	return n
}

func outdated(slice *resourcev1.ResourceSlice, published []*resourcev1.ResourceSlice) bool {
	own := &slice.Spec
	return slices.ContainsFunc(published, func(other *resourcev1.ResourceSlice) bool {
		return other.Spec.Pool.Generation > own.Pool.Generation && other.Spec.Driver == own.Driver && other.Spec.Pool.Name == own.Pool.Name
	})
}

// homeOf trusts the published zone where nothing is known of the machine.
func homeOf(geometry numa.Geometry, driver string, device *resourcev1.Device) int {
	zone, named := PublishedZone(driver, device)
	if !named || geometry.Homes() == 0 {
		return zone
	}
	if home, exists := geometry.Home(zone); exists {
		return home
	}
	return NoZone
}

// Find returns the device of an allocation, or nil if it is not in this node.
func (n *Node) Find(result *resourcev1.DeviceRequestAllocationResult) *Device {
	for i := range n.Devices {
		if d := &n.Devices[i]; d.Name == result.Device && d.Slice.Spec.Driver == result.Driver && d.Slice.Spec.Pool.Name == result.Pool {
			return d
		}
	}
	return nil
}

// Zones is the set of zones that have devices.
func (n *Node) Zones() numa.Mask {
	var zones numa.Mask
	for i := range n.Devices {
		zones |= numa.MaskOf(n.Devices[i].Zone)
	}
	return zones
}

// ZoneOf returns the zone of a device of the slices that the Node was made from. One that is not in the node has none.
func (n *Node) ZoneOf(device *resourcev1.Device) int {
	for i := range n.Devices {
		if n.Devices[i].Device == device {
			return n.Devices[i].Zone
		}
	}
	return NoZone
}

// Widths lists, in ascending order, the numbers of zones above one that an aligned allocation for the requests may need.
func (n *Node) Widths(requests []Request) []int {
	var counts, widths []int
	byClass := map[string]int{}
	for _, r := range requests {
		count := int(min(r.Count, resourcev1.AllocationResultsMaxSize))
		byClass[r.Class] += count
		counts = append(counts, count, byClass[r.Class])
	}
	var seen []kind
	for i := 0; len(counts) > 0 && slices.Max(counts) > 1 && i < len(n.Devices); i++ {
		k := n.Devices[i].kind()
		if slices.Contains(seen, k) {
			continue
		}
		seen = append(seen, k)
		for _, count := range counts {
			widths = append(widths, n.fewestZones(k, count))
		}
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(widths))), func(width int) bool { return width < 2 })
}

// fewestZones is the number of zones that could supply so many devices of a kind if none were in use, or all that have any.
func (n *Node) fewestZones(k kind, count int) (width int) {
	var perZone [numa.MaxZones]int
	for i := range n.Devices {
		if d := &n.Devices[i]; d.Zone != NoZone && d.kind() == k {
			perZone[d.Zone]++
		}
	}
	slices.Sort(perZone[:])
	for _, devices := range slices.Backward(perZone[:]) {
		if count <= 0 || devices == 0 {
			break
		}
		count, width = count-devices, width+1
	}
	return width
}
