// Package allocator joins package zoned to the stock DynamicResources plugin: it takes
// inventories of the scheduler's DRA manager, and steps between the plugin and its allocator.
package allocator

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"

	"github.com/nearside-operator/nearside/internal/numa/dra/zoned"
)

// recent is how old the inventory may be by which nodes are scored for pods without claims.
const recent = time.Second

// Source takes inventories of the scheduler's DRA manager. It is safe for concurrent use.
type Source struct {
	manager fwk.SharedDRAManager
	catalog *zoned.Catalog
	latest  atomic.Pointer[dated]
}

type dated struct {
	inventory *zoned.Inventory
	takenAt   time.Time
}

// NewSource returns a source whose allocator has the features of the stock plugin's.
func NewSource(manager fwk.SharedDRAManager, features feature.Features) *Source {
	return &Source{manager: manager, catalog: zoned.NewCatalog(manager.DeviceClasses(), dynamicresources.AllocatorFeatures(features))}
}

// Take returns a new inventory.
func (s *Source) Take(ctx context.Context) (*zoned.Inventory, error) {
	all, err := s.manager.ResourceSlices().ListWithDeviceTaintRules()
	if err != nil {
		return nil, fmt.Errorf("listing ResourceSlices: %w", err)
	}
	var allocated *structured.AllocatedState
	// The manager fails, with an error that it does not export, when a claim changes while it reads.
	err = wait.PollUntilContextTimeout(ctx, time.Microsecond, 5*time.Second, true, func(context.Context) (bool, error) {
		var changed error
		allocated, changed = s.manager.ResourceClaims().GatherAllocatedState()
		return changed == nil, nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading the allocated devices: %w", err)
	}
	return s.catalog.NewInventory(all, *allocated), nil
}

// Recent returns an inventory that knows of every allocation before the last [Source.Outdate], but may lack the latest releases.
func (s *Source) Recent(ctx context.Context) (*zoned.Inventory, error) {
	if latest := s.latest.Load(); latest != nil && time.Since(latest.takenAt) < recent {
		return latest.inventory, nil
	}
	now := time.Now()
	inventory, err := s.Take(ctx)
	if err == nil {
		s.latest.Store(&dated{inventory, now})
	}
	return inventory, err
}

// Outdate makes [Source.Recent] take a new inventory.
func (s *Source) Outdate() { s.latest.Store(nil) }
