package zoned

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
)

// Explain says what a confined attempt lacked, as in "claim gpu needs 1 device of
// class gpu.nvidia.com in zone 0, where app would have its CPUs; free: 0, 4".
func (a *Attempt) Explain(ctx context.Context) string {
	pinning := a.Zones.Pinning
	if len(pinning) == 0 {
		return "the pod would have no CPUs that are known to be pinned"
	}
	requests := dra.Requests(a.Pod, a.Claims)
	for i := range requests {
		if lack := a.lackOf(ctx, &requests[i]); lack != "" {
			return lack
		}
	}
	return "the pod's claims cannot all be met in " + pinning.Zones().Named() + ", where it would have its CPUs"
}

// lackOf is empty if the request, taken alone, could be aligned.
func (a *Attempt) lackOf(ctx context.Context, r *dra.Request) string {
	pinning := a.Zones.Pinning
	zones, followed := r.Zones(pinning), r.Follows(pinning)
	if zones == 0 {
		return fmt.Sprintf("%s is shared by containers that would have their CPUs in %s", nameOf(r), followed.Zones().Named())
	}
	cpus := fmt.Sprintf("%s, where %s would have its CPUs", zones.Named(), cmp.Or(followed[0].Name, "the pod"))
	if r.Claim.Status.Allocation != nil {
		var fixed numa.Mask
		for _, device := range a.Zones.Node.Allocated(r) {
			fixed |= numa.MaskOf(device.Zone)
		}
		if fixed&^zones == 0 {
			return ""
		}
		return fmt.Sprintf("%s is already allocated in %s, and not in %s", nameOf(r), fixed.Named(), cpus)
	}
	stock := a.Zones.Inventory.stockFor(ctx, a.Zones.Node, r)
	if _, free := stock.Count(zones); int64(free) >= r.Count || len(stock.devices) == 0 {
		return ""
	}
	return fmt.Sprintf("%s needs %s of class %s in %s; free: %s", nameOf(r), Devices(r.Count), r.Class, cpus, stock.freeIn(a.Zones.Node.Geometry.Homes()))
}

// stockFor returns the devices that match the request's class and selectors.
func (i *Inventory) stockFor(ctx context.Context, node *dra.Node, r *dra.Request) Stock {
	class, err := i.catalog.classes.Get(r.Class)
	if err != nil {
		return Stock{}
	}
	stock := i.stockOf(ctx, node, class)
	stock.devices = slices.DeleteFunc(stock.devices, func(d stocked) bool { return !i.catalog.selects(ctx, r.Selectors, d.Slice, d.Device.Device) })
	return stock
}

// freeIn lists the number of free devices for each of the zones.
func (s Stock) freeIn(zones numa.Mask) string {
	var counts []string
	for zone := range zones.All() {
		_, free := s.Count(numa.MaskOf(zone))
		counts = append(counts, strconv.Itoa(free))
	}
	return strings.Join(counts, ", ")
}

func nameOf(r *dra.Request) string {
	switch {
	case r.Claim.Ref == "":
		return "an extended resource"
	case len(r.Claim.Spec.Devices.Requests) == 1:
		return "claim " + r.Claim.Ref
	}
	return "request " + r.Name + " of claim " + r.Claim.Ref
}

// Devices writes a number of them, as in "1 device".
func Devices(count int64) string {
	if count == 1 {
		return "1 device"
	}
	return fmt.Sprint(count, " devices")
}
