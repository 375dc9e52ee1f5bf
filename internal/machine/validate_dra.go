package machine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"
)

// Limits on a group's DRA devices.
const (
	MaxDRADevices = 1024
	// MaxDRAProperties limits an entry's attributes and capacities, so that a device stays within the API's limit with its driver's own.
	MaxDRAProperties = 12
)

func (g *Group) checkDRA() error {
	if len(g.DRADevices) > MaxDeviceKinds {
		return fmt.Errorf("draDevices: want at most %d entries, found %d", MaxDeviceKinds, len(g.DRADevices))
	}
	total := 0
	for i := range g.DRADevices {
		kind := &g.DRADevices[i]
		if err := g.checkDRAKind(kind); err != nil {
			return fmt.Errorf("draDevices[%d].%w", i, err)
		}
		total += g.sum(kind.PerZone) + kind.WithoutZone
	}
	if total > MaxDRADevices {
		return fmt.Errorf("draDevices: makes %d devices in all, and a node has at most %d", total, MaxDRADevices)
	}
	return nil
}

func (g *Group) checkDRAKind(kind *DRADevices) error {
	if err := cmp.Or(
		checkDomain("driver", kind.Driver),
		checkDomain("deviceClass", kind.className()),
		g.checkRange("perZone", kind.PerZone, MaxDRADevices),
		within("withoutZone", kind.WithoutZone, 0, MaxDRADevices),
		oneOf("zoneAttribute", cmp.Or(kind.ZoneAttribute, ZoneInteger), ZoneInteger, ZoneList, ZoneOlder, ZoneNone),
		kind.checkProperties(),
	); err != nil {
		return err
	}
	if g.sum(kind.PerZone)+kind.WithoutZone == 0 {
		return errors.New("perZone: missing or 0; want a device there or in withoutZone")
	}
	if kind.ExtendedResourceName == "" {
		return nil
	}
	return checkExtendedName("extendedResourceName", kind.ExtendedResourceName)
}

func isDomain(name string) bool {
	return len(name) <= resourcev1.DriverNameMaxLength && len(validation.IsDNS1123Subdomain(name)) == 0
}

func checkDomain(field, name string) error {
	if !isDomain(name) {
		return fmt.Errorf("%s: want a name such as %s or %s, found %.70q", field, NVIDIADriver, NetDriver, name)
	}
	return nil
}

func (d *DRADevices) checkProperties() error {
	if count := len(d.Attributes) + len(d.Capacity); count > MaxDRAProperties {
		return fmt.Errorf("attributes and capacity: want at most %d in all, found %d", MaxDRAProperties, count)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Attributes)) {
		if err := checkPropertyName("attributes", string(name)); err != nil {
			return err
		}
		if !isPlain(d.Attributes[name]) {
			return fmt.Errorf("attributes.%s: want one of {int: 1}, {bool: true}, {version: 1.2.3} and {string: text}, with at most %d characters",
				name, resourcev1.DeviceAttributeMaxValueLength)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.Capacity)) {
		if err := checkPropertyName("capacity", string(name)); err != nil {
			return err
		}
	}
	return nil
}

func checkPropertyName(field, name string) error {
	domain, id, qualified := strings.Cut(name, "/")
	if !qualified {
		id = name
	}
	if qualified && !isDomain(domain) || len(id) > resourcev1.DeviceMaxIDLength || len(validation.IsCIdentifier(id)) > 0 {
		return fmt.Errorf("%s: want a name such as productName or dra.net/rdma, found %.60q", field, name)
	}
	return nil
}

// isPlain reports whether the attribute has one valid value that is no list.
func isPlain(a resourcev1.DeviceAttribute) bool {
	set := slices.DeleteFunc([]bool{a.IntValue != nil, a.BoolValue != nil, a.StringValue != nil, a.VersionValue != nil}, func(set bool) bool { return !set })
	if len(set) != 1 || len(a.IntValues)+len(a.BoolValues)+len(a.StringValues)+len(a.VersionValues) > 0 {
		return false
	}
	if text := cmp.Or(a.StringValue, a.VersionValue); text != nil && len(*text) > resourcev1.DeviceAttributeMaxValueLength {
		return false
	}
	if a.VersionValue == nil {
		return true
	}
	parsed, err := version.ParseSemantic(*a.VersionValue)
	return err == nil && parsed.String() == *a.VersionValue
}

// checkClasses wants a group's classes to agree with each other and with the fleet's, as a class serves the whole cluster.
func (f Fleet) checkClasses(group *Group) error {
	known := f.draDevices()
	for i, kind := range group.DRADevices {
		if slices.ContainsFunc(known, func(other DRADevices) bool {
			return other.className() == kind.className() && (other.Driver != kind.Driver || other.ExtendedResourceName != kind.ExtendedResourceName)
		}) {
			return fmt.Errorf("draDevices[%d]: an earlier entry gives class %.70q another driver or extendedResourceName; make them alike, or set deviceClass", i, kind.className())
		}
		known = append(known, kind)
	}
	return nil
}
