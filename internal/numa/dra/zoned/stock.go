package zoned

import (
	"context"
	"iter"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/cel"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
)

// Stock is a node's devices of one class that have a zone.
type Stock struct {
	Class   *resourcev1.DeviceClass
	devices []stocked
}

type stocked struct {
	*dra.Device
	free bool
}

// Stocks returns an entry for each class of which the node has devices with a zone.
func (i *Inventory) Stocks(ctx context.Context, node *dra.Node) []Stock {
	if node.Zones() == 0 {
		return nil
	}
	classes, _ := i.catalog.classes.List() // a lister's List cannot fail
	var stocks []Stock
	for _, class := range classes {
		if stock := i.stockOf(ctx, node, class); len(stock.devices) > 0 {
			stocks = append(stocks, stock)
		}
	}
	return stocks
}

func (i *Inventory) stockOf(ctx context.Context, node *dra.Node, class *resourcev1.DeviceClass) Stock {
	stock := Stock{Class: class}
	for device := range i.Members(ctx, node, class) {
		if device.Zone != dra.NoZone {
			stock.devices = append(stock.devices, stocked{device, !i.Taken(device.Slice, device.Device)})
		}
	}
	return stock
}

// Members yields a node's devices of a class, with a zone or without.
func (i *Inventory) Members(ctx context.Context, node *dra.Node, class *resourcev1.DeviceClass) iter.Seq[*dra.Device] {
	return func(yield func(*dra.Device) bool) {
		var slice *resourcev1.ResourceSlice
		var members []string
		for at := range node.Devices {
			device := &node.Devices[at]
			if device.Slice != slice {
				slice, members = device.Slice, i.catalog.membersOf(ctx, device.Slice, class)
			}
			if slices.Contains(members, device.Name) && !yield(device) {
				return
			}
		}
	}
}

// Attaches reports whether the class has a device in a slice that names no single node.
func (i *Inventory) Attaches(ctx context.Context, class *resourcev1.DeviceClass) bool {
	return slices.ContainsFunc(i.shared, func(slice *resourcev1.ResourceSlice) bool { return len(i.catalog.membersOf(ctx, slice, class)) > 0 })
}

// Count returns the number of devices in the zones, and of those that are free.
func (s Stock) Count(zones numa.Mask) (all, free int) {
	for _, device := range s.devices {
		if !zones.Has(device.Zone) {
			continue
		}
		all++
		if device.free {
			free++
		}
	}
	return all, free
}

// Claimed counts the free devices that the claims' allocations would take.
func (s Stock) Claimed(node *dra.Node, claims []dra.Claim) (count int) {
	for _, claim := range claims {
		if claim.Status.Allocation == nil {
			continue
		}
		for _, result := range claim.Status.Allocation.Devices.Results {
			if slices.Contains(s.devices, stocked{node.Find(&result), true}) {
				count++
			}
		}
	}
	return count
}

// membership names one version of a slice and one of a class. Those that a file describes have no UID.
type membership struct {
	sliceName, className             string
	slice, class                     types.UID
	sliceGeneration, classGeneration int64
}

// membersOf returns the names of the slice's devices that are of the class.
func (c *Catalog) membersOf(ctx context.Context, slice *resourcev1.ResourceSlice, class *resourcev1.DeviceClass) []string {
	key := membership{slice.Name, class.Name, slice.UID, class.UID, slice.Generation, class.Generation}
	if members, known := c.memberships.Get(key); known {
		return members.([]string)
	}
	var members []string
	for i := range slice.Spec.Devices {
		if device := &slice.Spec.Devices[i]; c.selects(ctx, class.Spec.Selectors, slice, device) {
			members = append(members, device.Name)
		}
	}
	if ctx.Err() == nil {
		c.memberships.Add(key, members)
	}
	return members
}

func (c *Catalog) selects(ctx context.Context, selectors []resourcev1.DeviceSelector, slice *resourcev1.ResourceSlice, device *resourcev1.Device) bool {
	return Selects(ctx, c.expressions, selectors, slice.Spec.Driver, device)
}

// Selects takes a selector that fails, or outlasts ctx, as one that does not match. The allocator reports such failures.
func Selects(ctx context.Context, expressions *cel.Cache, selectors []resourcev1.DeviceSelector, driver string, device *resourcev1.Device) bool {
	input := cel.Device{Driver: driver, AllowMultipleAllocations: device.AllowMultipleAllocations, Attributes: device.Attributes, Capacity: device.Capacity}
	for _, selector := range selectors {
		if selector.CEL == nil || ctx.Err() != nil {
			return false
		}
		expression := expressions.GetOrCompile(selector.CEL.Expression)
		if expression.Error != nil {
			return false
		}
		if matches, _, err := expression.DeviceMatches(ctx, input); err != nil || !matches {
			return false
		}
	}
	return true
}
