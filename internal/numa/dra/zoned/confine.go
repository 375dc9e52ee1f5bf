package zoned

import (
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
)

// confinement is the allocator's input for requests that may use only some zones.
// A device that lacks an attribute fails a constraint that matches it, so each set of zones has an attribute of its own.
type confinement struct {
	// claims are copies with those constraints.
	claims []*resourcev1.ResourceClaim
	sets   []zoneSet
	// total is set if no request is left alone.
	total bool
}

type zoneSet struct {
	zones     numa.Mask
	attribute resourcev1.FullyQualifiedName
}

var marked = resourcev1.DeviceAttribute{BoolValue: new(true)}

func confine(claims []*resourcev1.ResourceClaim, requests []dra.Request, zonesOf func(*dra.Request) numa.Mask) *confinement {
	c := &confinement{total: true}
	for _, claim := range claims {
		confined := new(*claim)
		constraints := slices.Clip(claim.Spec.Devices.Constraints)
		for i := range requests {
			if r := &requests[i]; r.Claim.UID == claim.UID {
				constraints = append(constraints, resourcev1.DeviceConstraint{Requests: []string{r.Name}, MatchAttribute: c.attributeOf(zonesOf(r))})
			}
		}
		confined.Spec.Devices.Constraints = constraints
		c.claims = append(c.claims, confined)
		c.total = c.total && len(constraints)-len(claim.Spec.Devices.Constraints) == alternativesOf(claim)
	}
	return c
}

func alternativesOf(claim *resourcev1.ResourceClaim) (count int) {
	for _, request := range claim.Spec.Devices.Requests {
		count += max(len(request.FirstAvailable), 1)
	}
	return count
}

func (c *confinement) attributeOf(zones numa.Mask) *resourcev1.FullyQualifiedName {
	i := slices.IndexFunc(c.sets, func(set zoneSet) bool { return set.zones == zones })
	if i < 0 {
		i, c.sets = len(c.sets), append(c.sets, zoneSet{zones, resourcev1.FullyQualifiedName("nearside.dev/in" + zones.String())})
	}
	return new(c.sets[i].attribute)
}

// slicesFor returns marked copies of the slices that a node can reach.
func (c *confinement) slicesFor(inventory *Inventory, name string, node *dra.Node) []*resourcev1.ResourceSlice {
	reachable := inventory.reachable(name)
	copies := make([]*resourcev1.ResourceSlice, len(reachable))
	for i, slice := range reachable {
		copies[i] = c.mark(inventory, slice, node)
	}
	return copies
}

func lacksPartOfPool(seen []*resourcev1.ResourceSlice, slice *resourcev1.ResourceSlice) bool {
	missing := slice.Spec.Pool.ResourceSliceCount
	for i := 0; i < len(seen) && missing > 0; i++ {
		if other := &seen[i].Spec; other.Pool == slice.Spec.Pool && other.Driver == slice.Spec.Driver {
			missing--
		}
	}
	return missing > 0
}

// mark copies a slice. It leaves out the devices that no request can use, which saves the allocator their selectors.
// A device that consumes counters stays, as its allocation takes from those of the others.
func (c *confinement) mark(inventory *Inventory, slice *resourcev1.ResourceSlice, node *dra.Node) *resourcev1.ResourceSlice {
	copied := new(*slice)
	copied.Spec.Devices = nil
	for i := range slice.Spec.Devices {
		device := &slice.Spec.Devices[i]
		var attributes map[resourcev1.QualifiedName]resourcev1.DeviceAttribute
		if !inventory.Taken(slice, device) {
			attributes = c.attributesFor(device, node.ZoneOf(device))
		}
		switch {
		case attributes != nil:
			device = new(*device)
			device.Attributes = attributes
		case c.total && len(device.ConsumesCounters) == 0:
			continue
		}
		copied.Spec.Devices = append(copied.Spec.Devices, *device)
	}
	return copied
}

// attributesFor adds the attribute of each set that has the device's zone. It returns nil if none has. A device without a zone is in all.
func (c *confinement) attributesFor(device *resourcev1.Device, zone int) map[resourcev1.QualifiedName]resourcev1.DeviceAttribute {
	var attributes map[resourcev1.QualifiedName]resourcev1.DeviceAttribute
	for _, set := range c.sets {
		if zone != dra.NoZone && !set.zones.Has(zone) {
			continue
		}
		if attributes == nil {
			attributes = make(map[resourcev1.QualifiedName]resourcev1.DeviceAttribute, len(device.Attributes)+len(c.sets))
			maps.Copy(attributes, device.Attributes)
		}
		attributes[resourcev1.QualifiedName(set.attribute)] = marked
	}
	return attributes
}
