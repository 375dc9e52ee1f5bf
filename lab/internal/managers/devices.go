package managers

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

// Device is one unit of a device plugin's resource.
type Device struct {
	ID string
	// Zones is empty for a device without topology.
	Zones     []int
	Unhealthy bool
}

// Chooser stands for a plugin's GetPreferredAllocation: it picks n of the
// available devices, among them all of mustInclude. Both lists are sorted. It
// runs during an admission, and must not call any Kubelet.
type Chooser func(resource string, available, mustInclude []string, n int) []string

// SetDevices registers a device plugin for the resource, if there is none, and
// has it report these devices.
func (k *Kubelet) SetDevices(resource string, devices []Device) error {
	m, done := k.change()
	defer done()
	if _, connected := k.plugins[resource]; !connected {
		if err := k.connect(m, resource); err != nil {
			return err
		}
	}
	k.plugins[resource] = slices.Clone(devices)
	m.report(resource, devices)
	return nil
}

// Devices returns a copy of what each resource was last given by SetDevices.
func (k *Kubelet) Devices() map[string][]Device {
	k.mu.Lock()
	defer k.mu.Unlock()
	devices := map[string][]Device{}
	for resource, reported := range k.plugins {
		devices[resource] = slices.Clone(reported)
	}
	return devices
}

// DisconnectPlugin ends a resource's plugin, which makes all its devices unhealthy.
func (k *Kubelet) DisconnectPlugin(resource string) {
	m, done := k.change()
	defer done()
	delete(k.plugins, resource)
	m.devices.PluginDisconnected(quiet, resource, (&plugin{resource: resource}).SocketPath())
}

// ChooseDevices gives every plugin a preference. With none, the kubelet's choice follows Go's map order.
func (k *Kubelet) ChooseDevices(choose Chooser) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.choose = choose
}

func (k *Kubelet) connect(m *managers, resource string) error {
	return m.devices.PluginConnected(quietCtx, resource, &plugin{resource: resource, kubelet: k})
}

func (k *Kubelet) connectPlugins(m *managers) error {
	for resource, devices := range k.plugins {
		if err := k.connect(m, resource); err != nil {
			return err
		}
		m.report(resource, devices)
	}
	return nil
}

func (m *managers) report(resource string, devices []Device) {
	list := &pluginapi.ListAndWatchResponse{}
	for _, device := range devices {
		reported := &pluginapi.Device{ID: device.ID, Health: pluginapi.Healthy}
		if device.Unhealthy {
			reported.Health = pluginapi.Unhealthy
		}
		if len(device.Zones) > 0 {
			reported.Topology = &pluginapi.TopologyInfo{}
		}
		for _, zone := range device.Zones {
			reported.Topology.Nodes = append(reported.Topology.Nodes, &pluginapi.NUMANode{ID: int64(zone)})
		}
		list.Devices = append(list.Devices, reported)
	}
	m.devices.PluginListAndWatchReceiver(quiet, resource, list)
}

// plugin answers the device manager's calls without gRPC. The embedded client
// is nil: the manager never calls the methods that are not defined here.
type plugin struct {
	pluginapi.DevicePluginClient
	resource string
	kubelet  *Kubelet
}

func (p *plugin) API() pluginapi.DevicePluginClient { return p }

func (p *plugin) Resource() string { return p.resource }

func (p *plugin) SocketPath() string { return p.resource + ".sock" }

func (*plugin) GetDevicePluginOptions(context.Context, *pluginapi.Empty, ...grpc.CallOption) (*pluginapi.DevicePluginOptions, error) {
	return &pluginapi.DevicePluginOptions{GetPreferredAllocationAvailable: true}, nil
}

func (*plugin) Allocate(context.Context, *pluginapi.AllocateRequest, ...grpc.CallOption) (*pluginapi.AllocateResponse, error) {
	return &pluginapi.AllocateResponse{ContainerResponses: []*pluginapi.ContainerAllocateResponse{{}}}, nil
}

func (p *plugin) GetPreferredAllocation(
	_ context.Context, request *pluginapi.PreferredAllocationRequest, _ ...grpc.CallOption,
) (*pluginapi.PreferredAllocationResponse, error) {
	response := &pluginapi.PreferredAllocationResponse{}
	if p.kubelet.choose == nil {
		return response, nil
	}
	for _, r := range request.GetContainerRequests() {
		slices.Sort(r.GetAvailableDeviceIDs())
		slices.Sort(r.GetMustIncludeDeviceIDs())
		chosen := p.kubelet.choose(p.resource, r.GetAvailableDeviceIDs(), r.GetMustIncludeDeviceIDs(), int(r.GetAllocationSize()))
		response.ContainerResponses = append(response.ContainerResponses, &pluginapi.ContainerPreferredAllocationResponse{DeviceIDs: chosen})
	}
	return response, nil
}
