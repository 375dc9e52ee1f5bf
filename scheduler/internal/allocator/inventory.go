// Package allocator has the stock DRA allocator choose among the devices in given zones, and counts devices by zone.
//
// It writes nothing to the API. For each node, the allocator gets copies of the slices in which the devices of
// the wanted zones have one more attribute, and copies of the claims with a constraint that asks for it.
// Selectors, the claims' own constraints, prioritized lists, taints and counters so keep their meaning.
package allocator

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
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
	// recent is how old the inventory may be by which nodes are scored for pods without claims.
	recent = time.Second
)

// Source takes inventories of the scheduler's DRA manager. It is safe for concurrent use.
type Source struct {
	manager     fwk.SharedDRAManager
	features    structured.Features
	expressions *cel.Cache
	memberships *lru.Cache
	latest      atomic.Pointer[Inventory]
}

// NewSource returns a source whose allocator has the features of the stock plugin's.
func NewSource(manager fwk.SharedDRAManager, features feature.Features) *Source {
	language := cel.Features{EnableConsumableCapacity: features.EnableDRAConsumableCapacity, EnableListTypeAttributes: features.EnableDRAListTypeAttributes}
	return &Source{
		manager: manager, features: dynamicresources.AllocatorFeatures(features),
		expressions: cel.NewCache(maxExpressions, language), memberships: lru.New(maxMemberships),
	}
}

// Inventory is the cluster's devices at one moment, and which of them are allocated. It is immutable.
type Inventory struct {
	source  *Source
	takenAt time.Time
	all     []*resourcev1.ResourceSlice
	// local has the slices that name one node, and shared the others.
	local     map[string][]*resourcev1.ResourceSlice
	shared    []*resourcev1.ResourceSlice
	allocated structured.AllocatedState
}

// Take returns a new inventory.
func (s *Source) Take(ctx context.Context) (*Inventory, error) {
	all, err := s.manager.ResourceSlices().ListWithDeviceTaintRules()
	if err != nil {
		return nil, fmt.Errorf("listing ResourceSlices: %w", err)
	}
	inventory := &Inventory{source: s, takenAt: time.Now(), all: all, local: make(map[string][]*resourcev1.ResourceSlice, len(all))}
	for _, slice := range all {
		if node := ptr.Deref(slice.Spec.NodeName, ""); node != "" {
			inventory.local[node] = append(inventory.local[node], slice)
		} else {
			inventory.shared = append(inventory.shared, slice)
		}
	}
	// The manager fails, with an error that it does not export, when a claim changes while it reads.
	err = wait.PollUntilContextTimeout(ctx, time.Microsecond, 5*time.Second, true, func(context.Context) (bool, error) {
		state, changed := s.manager.ResourceClaims().GatherAllocatedState()
		if changed == nil {
			inventory.allocated = *state
		}
		return changed == nil, nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading the allocated devices: %w", err)
	}
	return inventory, nil
}

// Recent returns an inventory that knows of every allocation before the last [Source.Outdate], but may lack the latest releases.
func (s *Source) Recent(ctx context.Context) (*Inventory, error) {
	if latest := s.latest.Load(); latest != nil && time.Since(latest.takenAt) < recent {
		return latest, nil
	}
	inventory, err := s.Take(ctx)
	s.latest.Store(inventory)
	return inventory, err
}

// Outdate makes [Source.Recent] take a new inventory.
func (s *Source) Outdate() { s.latest.Store(nil) }

// Node returns the devices that are in a node.
func (i *Inventory) Node(name string, geometry numa.Geometry) *dra.Node {
	return dra.NewNode(name, geometry, i.reachable(name))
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
		for _, result := range claim.Status.Allocation.Devices.Results {
			if !ptr.Deref(result.AdminAccess, false) {
				after.allocated.AllocatedDevices.Delete(structured.MakeDeviceID(result.Driver, result.Pool, result.Device))
			}
		}
	}
	return &after
}

// Frees reports whether one of a node's devices is free that was taken in an earlier inventory.
func (i *Inventory) Frees(node *dra.Node, earlier *Inventory) bool {
	return slices.ContainsFunc(node.Devices, func(d dra.Device) bool { return earlier.taken(d.Slice, d.Device) && !i.taken(d.Slice, d.Device) })
}

// taken reports whether a claim has the device to itself.
func (i *Inventory) taken(slice *resourcev1.ResourceSlice, device *resourcev1.Device) bool {
	return i.allocated.AllocatedDevices.Has(structured.MakeDeviceID(slice.Spec.Driver, slice.Spec.Pool.Name, device.Name))
}
