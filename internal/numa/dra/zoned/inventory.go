// Package zoned has Kubernetes' DRA allocator choose among the devices in given zones, and counts devices by zone.
//
// For each node, the allocator gets copies of the slices and claims in which a request cannot match the
// devices of other zones. Selectors, constraints, prioritized lists, taints and counters keep their meaning.
package zoned

import (
	"context"
	"reflect"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
)

const (
	// maxExpressions is the number of compiled selectors that are kept.
	maxExpressions = 64
	// maxMemberships is the number of pairs of a slice and a class for which the members are kept.
	maxMemberships = 1 << 16
	// maxNodes is the number of nodes for which the zones of the devices are kept.
	maxNodes = 1 << 14
)

// Catalog is what inventories have in common: the classes, and what is known of their selectors. It is safe for concurrent use.
type Catalog struct {
	classes     structured.DeviceClassLister
	features    structured.Features
	expressions *cel.Cache
	// memberships has the names of devices by membership, and nodes has a readNode by its name.
	memberships, nodes *lru.Cache
}

// NewCatalog returns a catalog whose allocator has the features.
func NewCatalog(classes structured.DeviceClassLister, features structured.Features) *Catalog {
	language := cel.Features{EnableConsumableCapacity: features.ConsumableCapacity, EnableListTypeAttributes: features.ListTypeAttributes}
	return &Catalog{
		classes: classes, features: features, expressions: cel.NewCache(maxExpressions, language),
		memberships: lru.New(maxMemberships), nodes: lru.New(maxNodes),
	}
}

// Inventory is the cluster's devices at one moment, and which of them are allocated. It is immutable.
type Inventory struct {
	catalog *Catalog
	// local has the slices that name one node, and shared the others.
	local     map[string][]*resourcev1.ResourceSlice
	shared    []*resourcev1.ResourceSlice
	allocated structured.AllocatedState
}

// NewInventory keeps its arguments, which must not be changed afterwards.
func (c *Catalog) NewInventory(all []*resourcev1.ResourceSlice, allocated structured.AllocatedState) *Inventory {
	inventory := &Inventory{catalog: c, local: make(map[string][]*resourcev1.ResourceSlice, len(all)), allocated: allocated}
	for _, slice := range all {
		if node := ptr.Deref(slice.Spec.NodeName, ""); node != "" {
			inventory.local[node] = append(inventory.local[node], slice)
		} else {
			inventory.shared = append(inventory.shared, slice)
		}
	}
	return inventory
}

// AllocatedTo returns the inventory in which just these claims have devices.
func (i *Inventory) AllocatedTo(claims []*resourcev1.ResourceClaim) *Inventory {
	after := *i
	after.allocated = structured.AllocatedState{
		AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity: structured.NewConsumedCapacityCollection(),
	}
	for _, claim := range claims {
		for _, result := range dra.Held(claim) {
			id := structured.MakeDeviceID(result.Driver, result.Pool, result.Device)
			if result.ShareID == nil {
				after.allocated.AllocatedDevices.Insert(id)
				continue
			}
			after.allocated.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, result.ShareID))
			after.allocated.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
		}
	}
	return &after
}

// Unconfined returns an allocator for one node that takes devices in any zone.
func (i *Inventory) Unconfined(ctx context.Context, node string) (structured.Allocator, error) {
	return i.allocator(ctx, node, slices.Clip(i.reachable(node)), i.catalog.classes)
}

// allocator takes the slices that a node can reach, or copies of them.
func (i *Inventory) allocator(ctx context.Context, node string, reachable []*resourcev1.ResourceSlice,
	classes structured.DeviceClassLister,
) (structured.Allocator, error) {
	all := reachable
	// The allocator takes nothing from a pool unless it sees all of it, and a pool can span nodes.
	if slices.ContainsFunc(reachable, func(slice *resourcev1.ResourceSlice) bool { return lacksPartOfPool(reachable, slice) }) {
		for other, local := range i.local {
			if other != node {
				all = append(all, local...)
			}
		}
	}
	return structured.NewAllocator(ctx, i.catalog.features, i.allocated, classes, all, i.catalog.expressions)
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

// readNode is a node's devices, with the slices that they were read from.
type readNode struct {
	*dra.Node
	slices sets.Set[*resourcev1.ResourceSlice]
}

// Node returns the devices that are in a node, which must not be changed.
// Their attributes are read again only if a slice has been replaced, as that takes most of the time of a search.
func (i *Inventory) Node(name string, geometry numa.Geometry) *dra.Node {
	reachable := i.reachable(name)
	if kept, found := i.catalog.nodes.Get(name); found {
		read := kept.(readNode)
		if len(read.slices) == len(reachable) && read.slices.HasAll(reachable...) && reflect.DeepEqual(read.Geometry, geometry) {
			return read.Node
		}
	}
	node := dra.NewNode(name, geometry, reachable)
	i.catalog.nodes.Add(name, readNode{node, sets.New(reachable...)})
	return node
}

// reachable returns the slices that a node may have devices of. The caller must not change them.
func (i *Inventory) reachable(node string) []*resourcev1.ResourceSlice {
	if len(i.shared) == 0 {
		return i.local[node]
	}
	return slices.Concat(i.local[node], i.shared)
}

// Without returns the inventory after the claims have given back the devices that they have to themselves.
func (i *Inventory) Without(claims []*resourcev1.ResourceClaim) *Inventory {
	if len(claims) == 0 {
		return i
	}
	after := *i
	after.allocated.AllocatedDevices = i.allocated.AllocatedDevices.Clone()
	for _, claim := range claims {
		for _, result := range dra.Held(claim) {
			after.allocated.AllocatedDevices.Delete(structured.MakeDeviceID(result.Driver, result.Pool, result.Device))
		}
	}
	return &after
}

// Frees reports whether one of a node's devices is free that was taken in an earlier inventory.
func (i *Inventory) Frees(node *dra.Node, earlier *Inventory) bool {
	return slices.ContainsFunc(node.Devices, func(d dra.Device) bool { return earlier.Taken(d.Slice, d.Device) && !i.Taken(d.Slice, d.Device) })
}

// Taken reports whether a claim has the device to itself.
func (i *Inventory) Taken(slice *resourcev1.ResourceSlice, device *resourcev1.Device) bool {
	return i.allocated.AllocatedDevices.Has(structured.MakeDeviceID(slice.Spec.Driver, slice.Spec.Pool.Name, device.Name))
}
