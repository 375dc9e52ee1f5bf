package tokens

import (
	"context"
	"slices"
	"sync"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/numa/dra/zoned"
)

// device is one of a node's DRA devices.
type device struct {
	*dra.Device
	// claim is the one that has the device, or nil.
	claim *resourcev1.ResourceClaim
}

// zones is empty for a device without a zone.
func (d *device) zones() numa.Mask { return numa.MaskOf(d.Zone) }

func (d *device) free() bool { return d.claim == nil && !d.Tainted() }

// availableTo reports whether the need could have the device now.
func (d *device) availableTo(need *Need) bool {
	if need.Allocation == nil {
		return d.free()
	}
	return slices.ContainsFunc(need.Allocation.Devices.Results, func(r resourcev1.DeviceRequestAllocationResult) bool {
		return r.Device == d.Name && r.Driver == d.Slice.Spec.Driver && r.Pool == d.Slice.Spec.Pool.Name
	})
}

var expressions = sync.OnceValue(func() *cel.Cache {
	const size = 256
	return cel.NewCache(size, cel.Features{EnableConsumableCapacity: true, EnableListTypeAttributes: true})
})

func selects(ctx context.Context, selectors []resourcev1.DeviceSelector, driver string, d *resourcev1.Device) bool {
	return zoned.Selects(ctx, expressions(), selectors, driver, d)
}
