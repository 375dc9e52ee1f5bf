package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/nearside-operator/nearside/internal/numa/dra"
)

// The drivers whose devices have the names and attributes of the real ones. The values are made up.
const (
	NVIDIADriver = "gpu.nvidia.com"
	NetDriver    = "dra.net"
)

// The attributes that Kubernetes defines for all PCI devices.
const (
	attributePCIeRoot resourcev1.QualifiedName = "resource.kubernetes.io/pcieRoot"
	attributePCIBusID resourcev1.QualifiedName = "resource.kubernetes.io/pciBusID"
)

// olderZoneAttributes are the drivers' own names for the zone. NVIDIA's was only ever on its VFIO devices.
var olderZoneAttributes = map[string]resourcev1.QualifiedName{NVIDIADriver: "numa", NetDriver: "dra.net/numaNode"}

type attributes = map[resourcev1.QualifiedName]resourcev1.DeviceAttribute

func textAttribute(format string, args ...any) resourcev1.DeviceAttribute {
	return resourcev1.DeviceAttribute{StringValue: new(fmt.Sprintf(format, args...))}
}

// newDevice puts all devices of a zone below one PCIe root.
func newDevice(driver string, index, zone int) resourcev1.Device {
	const busesPerZone, slotsPerBus, gpuBus, netBus, rootWithoutZone = 16, 32, 1, 2, 0xfc
	root := zone * busesPerZone
	if zone == NoZone {
		root = rootWithoutZone
	}
	address := func(bus int) string {
		return fmt.Sprintf("%04x:%02x:%02x.0", index/slotsPerBus, root+bus, index%slotsPerBus)
	}
	device := resourcev1.Device{
		Name: fmt.Sprintf("device-%d", index), Attributes: attributes{}, Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{},
	}
	switch driver {
	case NVIDIADriver:
		device.Name, device.Attributes = fmt.Sprintf("gpu-%d", index), gpuAttributes(index, address(gpuBus))
		device.Capacity["memory"] = resourcev1.DeviceCapacity{Value: bytesOf(80 << 30)}
	case NetDriver:
		device.Name, device.Attributes = "pci-"+strings.NewReplacer(":", "-", ".", "-").Replace(address(netBus)), netAttributes(index, address(netBus))
	default:
		return device
	}
	device.Attributes[attributePCIeRoot] = textAttribute("pci0000:%02x", root)
	return device
}

func gpuAttributes(index int, address string) attributes {
	return attributes{
		"type":                  textAttribute("gpu"),
		"uuid":                  textAttribute("GPU-00000000-0000-4000-8000-%012x", index),
		"productName":           textAttribute("NVIDIA H100 80GB HBM3"),
		"brand":                 textAttribute("Nvidia"),
		"architecture":          textAttribute("Hopper"),
		"cudaComputeCapability": {VersionValue: new("9.0.0")},
		"driverVersion":         {VersionValue: new("580.65.6")},
		"cudaDriverVersion":     {VersionValue: new("13.0.0")},
		attributePCIBusID:       textAttribute("%s", address),
	}
}

func netAttributes(index int, address string) attributes {
	return attributes{
		"dra.net/pciAddress":    textAttribute("%s", address),
		"dra.net/pciVendor":     textAttribute("Mellanox Technologies"),
		"dra.net/ifName":        textAttribute("eth%d", index+1),
		"dra.net/mac":           textAttribute("02:00:00:00:%02x:%02x", index>>8, index&0xff),
		"dra.net/mtu":           {IntValue: new(int64(1500))},
		"dra.net/encapsulation": textAttribute("ether"),
		"dra.net/state":         textAttribute("up"),
		"dra.net/type":          textAttribute("device"),
		"dra.net/rdma":          {BoolValue: new(true)},
		"dra.net/sriov":         {BoolValue: new(false)},
		"dra.net/virtual":       {BoolValue: new(false)},
	}
}

func (g *Group) publishZone(device *resourcev1.Device, kind *DRADevices, zone int) {
	number := resourcev1.DeviceAttribute{IntValue: new(int64(zone))}
	switch cmp.Or(kind.ZoneAttribute, ZoneInteger) {
	case ZoneInteger:
		device.Attributes[dra.ZoneAttribute] = number
	case ZoneList:
		device.Attributes[dra.ZoneAttribute] = resourcev1.DeviceAttribute{IntValues: g.nearestZones(zone)}
	case ZoneOlder:
		device.Attributes[cmp.Or(olderZoneAttributes[kind.Driver], "numaNode")] = number
	case ZoneNone:
		return
	}
	// dranet keeps its older name beside the standard one.
	if kind.Driver == NetDriver {
		device.Attributes[olderZoneAttributes[NetDriver]] = number
	}
}

// nearestZones lists a zone, and then those at the least distance from it that are not on another socket.
func (g *Group) nearestZones(zone int) []int64 {
	sockets := g.zoneSockets()
	distances := g.distancesFrom(zone, sockets)
	distances[zone] = maxDistance + 1
	least, nearest := slices.Min(distances), []int64{int64(zone)}
	for other, distance := range distances {
		elsewhere := sockets[other] != sockets[zone] && sockets[other] != noSocket && sockets[zone] != noSocket
		if other != zone && distance == least && !elsewhere {
			nearest = append(nearest, int64(other))
		}
	}
	return nearest
}

// selectorOf returns the expression of a driver's class. A driver's name has no character that CEL would need escaped.
func selectorOf(driver string) string {
	selector := fmt.Sprintf("device.driver == '%s'", driver)
	if driver == NVIDIADriver {
		return selector + fmt.Sprintf(" && device.attributes['%s'].type == 'gpu'", driver)
	}
	return selector
}
