package node

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/managers"
)

// Device is one of a node's made-up devices.
type Device struct {
	// Resource is a device plugin's resource, or a DRA driver.
	Resource, ID string
	Zones        numa.Mask
	DRA, Failed  bool
}

// ListDevices returns those of the device plugins, and then those of the DRA drivers.
func (n *Node) ListDevices() []Device {
	var all []Device
	plugins := n.Kubelet.Devices()
	for _, resource := range slices.Sorted(maps.Keys(plugins)) {
		for _, d := range plugins[resource] {
			all = append(all, Device{Resource: resource, ID: d.ID, Zones: numa.MaskOf(d.Zones...), Failed: d.Unhealthy})
		}
	}
	for _, pool := range n.DRADevices() {
		for _, d := range pool.Devices {
			all = append(all, Device{Resource: pool.Driver, ID: d.Name, Zones: numa.MaskOf(pool.Zones[d.Name]), DRA: true, Failed: pool.Failed[d.Name]})
		}
	}
	return all
}

// SetFailed has a listed device's plugin report it unhealthy, or its driver stop publishing it; or undoes that.
func (n *Node) SetFailed(ctx context.Context, device Device, failed bool) error {
	if device.DRA {
		return n.changePool(ctx, device.Resource, func(pool machine.DRAPool) machine.DRAPool { return pool.WithFailed(device.ID, failed) })
	}
	devices := n.Kubelet.Devices()[device.Resource]
	for i := range devices {
		if devices[i].ID == device.ID {
			devices[i].Unhealthy = failed
		}
	}
	return n.SetDevices(ctx, device.Resource, devices)
}

// AddDevice gives one more device to a DRA driver of the node, or to a device plugin, which may be new. It returns the device's ID.
func (n *Node) AddDevice(ctx context.Context, resource string, zone int) (id string, err error) {
	if zone != machine.NoZone && !slices.ContainsFunc(n.Machine.Zones, func(z managers.Zone) bool { return z.ID == zone }) {
		return "", fmt.Errorf("node %s has no zone %d; its last is %d", n.Name, zone, n.Machine.Zones[len(n.Machine.Zones)-1].ID)
	}
	if slices.ContainsFunc(n.DRADevices(), func(pool machine.DRAPool) bool { return pool.Driver == resource }) {
		err = n.changePool(ctx, resource, func(pool machine.DRAPool) machine.DRAPool {
			pool = pool.WithDevice(zone)
			id = pool.Devices[len(pool.Devices)-1].Name
			return pool
		})
		return id, err
	}
	devices, served := n.Kubelet.Devices()[resource]
	if !served {
		if err := n.checkNewResource(corev1.ResourceName(resource)); err != nil {
			return "", err
		}
	}
	for index := 0; ; index++ {
		added := fleet.NewDevice(resource, numa.MaskOf(zone), index)
		if !slices.ContainsFunc(devices, func(d managers.Device) bool { return d.ID == added.ID }) {
			return added.ID, n.SetDevices(ctx, resource, append(devices, added))
		}
	}
}

func (n *Node) checkNewResource(name corev1.ResourceName) error {
	capacity, _ := n.Kubelet.Resources()
	_, taken := capacity[name]
	switch {
	case !corehelper.IsExtendedResourceName(name):
		return fmt.Errorf("%.80q is neither a DRA driver of node %s nor a resource such as example.com/nic", name, n.Name)
	case taken:
		return fmt.Errorf("a device plugin that runs as a pod serves %s on node %s; choose another resource", name, n.Name)
	case len(n.Kubelet.Devices()) >= machine.MaxDeviceKinds:
		return fmt.Errorf("node %s has %d kinds of device, which is the limit; add to one of those", n.Name, machine.MaxDeviceKinds)
	}
	return nil
}

func (n *Node) changePool(ctx context.Context, driver string, change func(machine.DRAPool) machine.DRAPool) error {
	pools := slices.Clone(n.DRADevices())
	for i := range pools {
		if pools[i].Driver == driver {
			pools[i] = change(pools[i])
		}
	}
	return n.SetDRADevices(ctx, pools)
}
