package zoned

import (
	"context"
	"maps"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
)

// confinement is the allocator's input for one node, and for requests that may use only some of its zones.
//
// Where all requests have the same zones, it is enough to leave out the other devices. Otherwise each set of zones gets an
// attribute on its devices, and each request a constraint that matches it, which a device without the attribute fails.
type confinement struct {
	inventory *Inventory
	node      *dra.Node
	reachable []*resourcev1.ResourceSlice
	// sets are the distinct zones of the requests.
	sets []numa.Mask
	// marks is set if leaving out devices will not do.
	marks bool
	// class is set if the devices of other classes can be left out too. That saves the allocator its selectors, which take most of its time.
	class *resourcev1.DeviceClass

	claims  []*resourcev1.ResourceClaim
	slices  []*resourcev1.ResourceSlice
	classes structured.DeviceClassLister
}

// zonesOf gives the zones that a request's devices may be in.
type zonesOf func(*dra.Request) numa.Mask

// confine takes the claims that are to be allocated, and their requests that follow the pod's CPUs.
func (z *Zones) confine(ctx context.Context, node string, claims []*resourcev1.ResourceClaim, requests []dra.Request, zones zonesOf) *confinement {
	c := &confinement{inventory: z.Inventory, node: z.Node, reachable: z.Inventory.reachable(node), claims: claims, classes: z.Inventory.catalog.classes}
	for i := range requests {
		if set := zones(&requests[i]); !slices.Contains(c.sets, set) {
			c.sets = append(c.sets, set)
		}
	}
	// An allocated device that is left out would give its counters back.
	c.marks = len(c.sets) != 1 || len(requests) < alternativesOf(claims) || slices.ContainsFunc(c.reachable, consumesCounters)
	if c.marks {
		c.constrain(requests, zones)
	} else {
		c.keepToOneClass(requests)
	}
	for _, slice := range c.reachable {
		c.slices = append(c.slices, c.copyOf(ctx, slice))
	}
	return c
}

func alternativesOf(claims []*resourcev1.ResourceClaim) (count int) {
	for _, claim := range claims {
		for _, request := range claim.Spec.Devices.Requests {
			count += max(len(request.FirstAvailable), 1)
		}
	}
	return count
}

func consumesCounters(slice *resourcev1.ResourceSlice) bool {
	for i := range slice.Spec.Devices {
		if len(slice.Spec.Devices[i].ConsumesCounters) > 0 {
			return true
		}
	}
	return false
}

func attributeOf(zones numa.Mask) string { return "nearside.dev/in" + zones.String() }

// constrain replaces the claims with copies that ask for each request's attribute.
func (c *confinement) constrain(requests []dra.Request, zones zonesOf) {
	c.claims = slices.Clone(c.claims)
	for i, claim := range c.claims {
		constraints := slices.Clip(claim.Spec.Devices.Constraints)
		for _, r := range requests {
			if r.Claim.UID == claim.UID {
				attribute := resourcev1.FullyQualifiedName(attributeOf(zones(&r)))
				constraints = append(constraints, resourcev1.DeviceConstraint{Requests: []string{r.Name}, MatchAttribute: &attribute})
			}
		}
		c.claims[i] = new(*claim)
		c.claims[i].Spec.Devices.Constraints = constraints
	}
}

// keepToOneClass does nothing if the requests have several classes, or one that the allocator will report as missing.
func (c *confinement) keepToOneClass(requests []dra.Request) {
	if slices.ContainsFunc(requests, func(r dra.Request) bool { return r.Class != requests[0].Class }) {
		return
	}
	if class, err := c.classes.Get(requests[0].Class); err == nil {
		c.class, c.classes = class, withoutSelectors{c.classes, class}
	}
}

// withoutSelectors gives the allocator a class that every device is of.
type withoutSelectors struct {
	structured.DeviceClassLister
	class *resourcev1.DeviceClass
}

// Get implements structured.DeviceClassLister.
func (l withoutSelectors) Get(string) (*resourcev1.DeviceClass, error) {
	class := new(*l.class)
	class.Spec.Selectors = nil
	return class, nil
}

// copyOf returns the slice with its devices marked, or with only the free ones that the requests can use.
func (c *confinement) copyOf(ctx context.Context, slice *resourcev1.ResourceSlice) *resourcev1.ResourceSlice {
	var members []string
	if c.class != nil {
		members = c.inventory.catalog.membersOf(ctx, slice, c.class)
	}
	copied := new(*slice)
	copied.Spec.Devices = nil
	for i := range slice.Spec.Devices {
		device := &slice.Spec.Devices[i]
		zone := c.node.ZoneOf(device)
		wanted := slices.ContainsFunc(c.sets, func(set numa.Mask) bool { return allows(set, zone) }) &&
			(c.class == nil || slices.Contains(members, device.Name)) && !c.inventory.Taken(slice, device)
		switch {
		case wanted && c.marks:
			copied.Spec.Devices = append(copied.Spec.Devices, c.marked(*device, zone))
		case wanted || c.marks:
			copied.Spec.Devices = append(copied.Spec.Devices, *device)
		}
	}
	return copied
}

func allows(zones numa.Mask, zone int) bool { return zone == dra.NoZone || zones.Has(zone) }

// marked adds the attribute of each set that allows the device's zone.
func (c *confinement) marked(device resourcev1.Device, zone int) resourcev1.Device {
	attributes := make(map[resourcev1.QualifiedName]resourcev1.DeviceAttribute, len(device.Attributes)+len(c.sets))
	maps.Copy(attributes, device.Attributes)
	for _, set := range c.sets {
		if allows(set, zone) {
			attributes[resourcev1.QualifiedName(attributeOf(set))] = resourcev1.DeviceAttribute{BoolValue: new(true)}
		}
	}
	device.Attributes = attributes
	return device
}

// hopeless reports whether no device is left for the requests.
func (c *confinement) hopeless() bool {
	return !c.marks && !slices.ContainsFunc(c.slices, func(slice *resourcev1.ResourceSlice) bool { return len(slice.Spec.Devices) > 0 })
}

// tooFew reports whether some request has too few free devices in its zones. The allocator finds that out only after it has
// tried every combination of the devices that there are, which for a few dozen outlasts its timeout.
func (c *confinement) tooFew(ctx context.Context, requests []dra.Request, zones zonesOf) bool {
	if len(requests) == 1 && requests[0].Count == 1 {
		return false
	}
	return slices.ContainsFunc(requests, func(r dra.Request) bool {
		isAlternative := strings.Contains(r.Name, "/")
		return !isAlternative && c.lacks(ctx, &r, zones(&r))
	})
}

// lacks is false for a class that the allocator will report as missing.
func (c *confinement) lacks(ctx context.Context, r *dra.Request, zones numa.Mask) bool {
	catalog, missing := c.inventory.catalog, r.Count
	class, err := catalog.classes.Get(r.Class)
	if err != nil {
		return false
	}
	for _, slice := range c.reachable {
		members := catalog.membersOf(ctx, slice, class)
		for i := range slice.Spec.Devices {
			device := &slice.Spec.Devices[i]
			free := slices.Contains(members, device.Name) && allows(zones, c.node.ZoneOf(device)) && !c.inventory.Taken(slice, device)
			if !free || !catalog.selects(ctx, r.Selectors, slice, device) {
				continue
			}
			missing--
			if missing == 0 || ptr.Deref(device.AllowMultipleAllocations, false) {
				return false
			}
		}
	}
	return true
}
