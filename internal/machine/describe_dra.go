package machine

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/numa/dra"
)

// modelAttributes tell the kinds of a driver's devices apart. Most others, such as an address, differ for each device.
var modelAttributes = []resourcev1.QualifiedName{
	"type", "profile", "productName", "brand", "architecture", "cudaComputeCapability",
	"dra.net/type", "dra.net/pciVendor", "dra.net/pciDevice", "dra.net/rdma", "dra.net/sriov", "dra.net/virtual",
}

// AddDRA describes the node's DRA devices, and names each driver's class after the one of the cluster that best stands for it.
func (d *Description) AddDRA(devices []dra.Device, classes []resourcev1.DeviceClass) {
	byDriver := map[string][]*resourcev1.Device{}
	for _, device := range devices {
		driver := device.Slice.Spec.Driver
		if len(device.ConsumesCounters) > 0 || ptr.Deref(device.AllowMultipleAllocations, false) {
			d.differ("shared and partitioned devices of %s are left out", driver)
			continue
		}
		byDriver[driver] = append(byDriver[driver], device.Device)
	}
	for _, driver := range slices.Sorted(maps.Keys(byDriver)) {
		d.Group.DRADevices = append(d.Group.DRADevices, d.describeDriver(driver, byDriver[driver], classOf(driver, classes))...)
		d.differ("DRA devices keep their capacity and the attributes of their model; other attributes, such as addresses, are made up")
	}
}

func (d *Description) describeDriver(driver string, devices []*resourcev1.Device, class *resourcev1.DeviceClass) []DRADevices {
	var kinds []DRADevices
	var counts [][]int
	common, standard := commonAttributes(devices), newDevice(driver, 0, NoZone)
	form := formOf(driver, devices)
	for _, device := range devices {
		kind := kindOf(device, &standard, common)
		kind.Driver, kind.ZoneAttribute = driver, unlessDefault(form, ZoneInteger)
		if class != nil {
			kind.DeviceClass, kind.ExtendedResourceName = unlessDefault(class.Name, driver), ptr.Deref(class.Spec.ExtendedResourceName, "")
		}
		i := slices.IndexFunc(kinds, func(other DRADevices) bool {
			return reflect.DeepEqual(other.Attributes, kind.Attributes) && equality.Semantic.DeepEqual(other.Capacity, kind.Capacity)
		})
		if i < 0 {
			i, kinds, counts = len(kinds), append(kinds, kind), append(counts, make([]int, d.Group.Zones))
		}
		id, _ := dra.PublishedZone(driver, device)
		if zone := d.position(id); zone != NoZone {
			counts[i][zone]++
		} else {
			kinds[i].WithoutZone++
		}
	}
	for i := range kinds {
		kinds[i].PerZone = shortest(counts[i])
	}
	return kinds
}

// commonAttributes names those that several devices all have alike.
func commonAttributes(devices []*resourcev1.Device) []resourcev1.QualifiedName {
	var common []resourcev1.QualifiedName
	for name, value := range devices[0].Attributes {
		differs := func(other *resourcev1.Device) bool { return !reflect.DeepEqual(other.Attributes[name], value) }
		place := name == attributePCIeRoot || strings.Contains(strings.ToLower(string(name)), "numa")
		if len(devices) > 1 && !place && !slices.ContainsFunc(devices, differs) {
			common = append(common, name)
		}
	}
	slices.Sort(common)
	return common
}

// kindOf keeps what a device has other than the standard one, up to the limit.
func kindOf(device, standard *resourcev1.Device, common []resourcev1.QualifiedName) DRADevices {
	kind := DRADevices{Attributes: attributes{}, Capacity: corev1.ResourceList{}}
	hasRoom := func() bool { return len(kind.Attributes)+len(kind.Capacity) < MaxDRAProperties }
	keep := func(names []resourcev1.QualifiedName) {
		for _, name := range names {
			if value := device.Attributes[name]; hasRoom() && isPlain(value) && !reflect.DeepEqual(value, standard.Attributes[name]) {
				kind.Attributes[name] = value
			}
		}
	}
	keep(modelAttributes)
	for _, name := range slices.Sorted(maps.Keys(device.Capacity)) {
		if amount := device.Capacity[name].Value; hasRoom() && !amount.Equal(standard.Capacity[name].Value) {
			kind.Capacity[corev1.ResourceName(name)] = amount
		}
	}
	keep(common)
	return kind
}

func formOf(driver string, devices []*resourcev1.Device) ZoneAttribute {
	for _, device := range devices {
		value, standard := device.Attributes[dra.ZoneAttribute]
		_, named := dra.PublishedZone(driver, device)
		switch {
		case len(value.IntValues) > 0:
			return ZoneList
		case standard:
			return ZoneInteger
		case named:
			return ZoneOlder
		}
	}
	return ZoneInteger
}

// classOf prefers the class with the driver's name to the first whose selectors name the driver. It may be nil.
func classOf(driver string, classes []resourcev1.DeviceClass) *resourcev1.DeviceClass {
	i := slices.IndexFunc(classes, func(class resourcev1.DeviceClass) bool { return class.Name == driver })
	if i < 0 {
		i = slices.IndexFunc(classes, func(class resourcev1.DeviceClass) bool {
			return strings.Contains(expressionOf(&class), "device.driver=='"+driver+"'")
		})
	}
	if i < 0 {
		return nil
	}
	return &classes[i]
}

// expressionOf joins a class's selectors, in one spelling.
func expressionOf(class *resourcev1.DeviceClass) string {
	var parts []string
	for _, selector := range class.Spec.Selectors {
		if selector.CEL != nil {
			parts = append(parts, strings.Join(strings.Fields(selector.CEL.Expression), ""))
		}
	}
	return strings.ReplaceAll(strings.Join(parts, "&&"), `"`, "'")
}

// HasClass reports whether the fleet gives a class of that name with the same selectors.
func (f Fleet) HasClass(class *resourcev1.DeviceClass) bool {
	return slices.ContainsFunc(f.DeviceClasses(), func(own resourcev1.DeviceClass) bool {
		return own.Name == class.Name && expressionOf(&own) == expressionOf(class)
	})
}
