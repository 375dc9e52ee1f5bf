package machine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/numa/dra"
)

// NoZone is the zone of a device that has none.
const NoZone = dra.NoZone

// DRADevices is a number of like devices that a DRA driver publishes.
type DRADevices struct {
	// Driver gives the devices their names and attributes, if it is [NVIDIADriver] or [NetDriver].
	Driver        string        `json:"driver"`
	PerZone       PerZone[int]  `json:"perZone,omitzero"`
	WithoutZone   int           `json:"withoutZone,omitempty"`
	ZoneAttribute ZoneAttribute `json:"zoneAttribute,omitempty"`
	// DeviceClass names a class of all the driver's devices. The default is the driver's name.
	DeviceClass          string `json:"deviceClass,omitempty"`
	ExtendedResourceName string `json:"extendedResourceName,omitempty"`
	// Attributes and Capacity are laid over the driver's own.
	Attributes map[resourcev1.QualifiedName]resourcev1.DeviceAttribute `json:"attributes,omitempty"`
	Capacity   corev1.ResourceList                                     `json:"capacity,omitempty"`
}

// ZoneAttribute is how a driver publishes a device's zone.
type ZoneAttribute string

const (
	// ZoneInteger is the standard attribute as a number. It is the default.
	ZoneInteger ZoneAttribute = "integer"
	// ZoneList is the standard attribute as a list. The API server needs the feature gate DRAListTypeAttributes for it.
	ZoneList ZoneAttribute = "list"
	// ZoneOlder is only the driver's own name for the attribute.
	ZoneOlder ZoneAttribute = "older"
	// ZoneNone does not tell the zone.
	ZoneNone ZoneAttribute = "none"
)

// DRAPool is the devices that one driver has on a node.
type DRAPool struct {
	Driver  string
	Devices []resourcev1.Device
	// Zones gives where each device is by its name, whatever it publishes.
	Zones map[string]int
	// Failed has the names of those that the driver does not publish.
	Failed map[string]bool

	group *Group
	// first is the first of the group's entries for the driver.
	first *DRADevices
}

// DRA returns the pools of one of the group's nodes.
func (g *Group) DRA() []DRAPool {
	var pools []DRAPool
	for i := range g.DRADevices {
		kind := &g.DRADevices[i]
		index := slices.IndexFunc(pools, func(p DRAPool) bool { return p.Driver == kind.Driver })
		if index < 0 {
			index, pools = len(pools), append(pools, DRAPool{Driver: kind.Driver, Zones: map[string]int{}, group: g, first: kind})
		}
		for zone := range g.Zones {
			pools[index].add(kind, zone, kind.PerZone.In(zone))
		}
		pools[index].add(kind, NoZone, kind.WithoutZone)
	}
	return pools
}

func (p *DRAPool) add(kind *DRADevices, zone, count int) {
	for range count {
		device := newDevice(p.Driver, len(p.Zones), zone)
		if zone != NoZone {
			p.group.publishZone(&device, kind, zone)
		}
		maps.Copy(device.Attributes, kind.Attributes)
		for name, amount := range kind.Capacity {
			device.Capacity[resourcev1.QualifiedName(name)] = resourcev1.DeviceCapacity{Value: amount}
		}
		if len(device.Capacity) == 0 {
			device.Capacity = nil // as the API server returns it
		}
		p.Devices, p.Zones[device.Name] = append(p.Devices, device), zone
	}
}

// WithDevice returns a pool of [Group.DRA] with one more device at its end, of the same kind as its first.
func (p DRAPool) WithDevice(zone int) DRAPool {
	p.Devices, p.Zones = slices.Clip(p.Devices), maps.Clone(p.Zones)
	p.add(p.first, zone, 1)
	return p
}

// WithFailed returns the pool after a device has failed, or has been repaired.
func (p DRAPool) WithFailed(device string, failed bool) DRAPool {
	before := p.Failed
	p.Failed = map[string]bool{}
	maps.Copy(p.Failed, before)
	p.Failed[device] = failed
	return p
}

func (p *DRAPool) published() []resourcev1.Device {
	if len(p.Failed) == 0 {
		return p.Devices
	}
	return slices.DeleteFunc(slices.Clone(p.Devices), func(device resourcev1.Device) bool { return p.Failed[device.Name] })
}

// Slices returns what the drivers publish for a node, each in a pool named after it. The slices share their devices with the pools.
func Slices(node string, generation int64, pools []DRAPool) []resourcev1.ResourceSlice {
	var all []resourcev1.ResourceSlice
	for _, pool := range pools {
		chunks := slices.Collect(slices.Chunk(pool.published(), resourcev1.ResourceSliceMaxDevicesWithAdvancedFeatures))
		for i, devices := range chunks {
			all = append(all, resourcev1.ResourceSlice{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%s-%d", node, pool.Driver, i)},
				Spec: resourcev1.ResourceSliceSpec{
					Driver: pool.Driver, NodeName: &node, Devices: devices,
					Pool: resourcev1.ResourcePool{Name: node, Generation: generation, ResourceSliceCount: int64(len(chunks))},
				},
			})
		}
	}
	return all
}

func (d *DRADevices) className() string { return cmp.Or(d.DeviceClass, d.Driver) }

// draDevices lists the entries of all groups.
func (f Fleet) draDevices() []DRADevices {
	var all []DRADevices
	for i := range f {
		all = append(all, f[i].DRADevices...)
	}
	return all
}

// DeviceClasses returns the classes of the fleet's DRA devices, in order of first mention.
func (f Fleet) DeviceClasses() []resourcev1.DeviceClass {
	var classes []resourcev1.DeviceClass
	for _, kind := range f.draDevices() {
		if slices.ContainsFunc(classes, func(c resourcev1.DeviceClass) bool { return c.Name == kind.className() }) {
			continue
		}
		class := resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: kind.className()}}
		class.Spec.Selectors = []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: selectorOf(kind.Driver)}}}
		if kind.ExtendedResourceName != "" {
			class.Spec.ExtendedResourceName = &kind.ExtendedResourceName
		}
		classes = append(classes, class)
	}
	return classes
}

// HasListAttributes reports whether the API server needs the feature gate DRAListTypeAttributes for the fleet.
func (f Fleet) HasListAttributes() bool {
	return slices.ContainsFunc(f.draDevices(), func(kind DRADevices) bool { return kind.ZoneAttribute == ZoneList })
}
