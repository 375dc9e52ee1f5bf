package node

import (
	"context"
	"fmt"
	"slices"
	"sync"

	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/machine"
)

// drivers stands in for a node's DRA drivers. They publish devices, and prepare none.
type drivers struct {
	mu         sync.Mutex
	pools      []machine.DRAPool
	generation int64
	published  []resourcev1.ResourceSlice
}

// DRAZone tells where a DRA device really is, whatever its driver publishes. It is not ok for an unknown one, or one without a zone.
func (n *Node) DRAZone(driver, device string) (zone int, ok bool) {
	for _, pool := range n.DRADevices() {
		if zone, known := pool.Zones[device]; known && pool.Driver == driver {
			return zone, zone != machine.NoZone
		}
	}
	return machine.NoZone, false
}

// DRADevices returns what the drivers publish, which must not be changed.
func (n *Node) DRADevices() []machine.DRAPool {
	n.drivers.mu.Lock()
	defer n.drivers.mu.Unlock()
	return n.drivers.pools
}

// SetDRADevices has the drivers publish these devices, as a new generation of their ResourceSlices.
func (n *Node) SetDRADevices(ctx context.Context, pools []machine.DRAPool) error {
	d := &n.drivers
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pools, d.generation = pools, d.generation+1
	api, wanted := n.client.ResourceV1().ResourceSlices(), machine.Slices(n.Name, d.generation, pools)
	for i := range wanted {
		slice := &wanted[i]
		slice.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: n.Name, UID: n.object.Load().UID, Controller: new(true)}}
		_, err := api.Update(ctx, slice, metav1.UpdateOptions{})
		if apierrors.IsNotFound(err) {
			_, err = api.Create(ctx, slice, metav1.CreateOptions{})
		}
		if err != nil {
			return fmt.Errorf("publishing ResourceSlice %s: %w", slice.Name, err)
		}
	}
	for _, old := range d.published {
		if slices.ContainsFunc(wanted, func(slice resourcev1.ResourceSlice) bool { return slice.Name == old.Name }) {
			continue
		}
		if err := api.Delete(ctx, old.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting ResourceSlice %s: %w", old.Name, err)
		}
	}
	d.published = wanted
	return nil
}
