package managers

import (
	"context"
	"path/filepath"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	pluginserver "k8s.io/kubernetes/pkg/kubelet/cm/devicemanager/plugin/v1beta1"
)

// ServePlugins runs the kubelet's own registration server, so that real device plugins reach the device manager.
// As on a node, it first deletes their sockets. Changed is called when their devices change, and must not block.
func (k *Kubelet) ServePlugins(changed func()) (stop func(), err error) {
	r := &registrations{kubelet: k, changed: changed, resources: sets.New[string]()}
	server, err := pluginserver.NewServer(quiet, filepath.Join(k.dir, registrationSocket), k.managers.Load().devices, r)
	if err != nil {
		return nil, err
	}
	if err := server.Start(quiet); err != nil {
		return nil, err
	}
	return func() {
		r.end()
		_ = server.Stop(quiet) // never fails
	}, nil
}

// registrations hands plugins' calls to the device manager, and keeps their devices for [Kubelet.Fork].
type registrations struct {
	kubelet *Kubelet
	changed func()

	// These are guarded by the kubelet's lock.
	resources sets.Set[string]
	ended     bool
}

func (r *registrations) apply(change func(*managers)) {
	m, done := r.kubelet.change()
	defer done()
	if !r.ended {
		change(m)
		r.changed()
	}
}

// end forgets the plugins, which have to register with the next kubelet by themselves.
func (r *registrations) end() {
	r.apply(func(*managers) {
		r.ended = true
		for resource := range r.resources {
			delete(r.kubelet.plugins, resource)
		}
	})
}

func (r *registrations) PluginConnected(ctx context.Context, resource string, p pluginserver.DevicePlugin) (err error) {
	r.apply(func(m *managers) { err = m.devices.PluginConnected(logr.NewContext(ctx, quiet), resource, p) })
	return err
}

func (r *registrations) PluginDisconnected(_ logr.Logger, resource, socket string) {
	r.apply(func(m *managers) {
		delete(r.kubelet.plugins, resource)
		m.devices.PluginDisconnected(quiet, resource, socket)
	})
}

func (r *registrations) PluginListAndWatchReceiver(_ logr.Logger, resource string, list *pluginapi.ListAndWatchResponse) {
	var devices []Device
	for _, listed := range list.GetDevices() {
		device := Device{ID: listed.GetID(), Unhealthy: listed.GetHealth() != pluginapi.Healthy}
		for _, zone := range listed.GetTopology().GetNodes() {
			device.Zones = append(device.Zones, int(zone.GetID()))
		}
		devices = append(devices, device)
	}
	r.apply(func(m *managers) {
		r.resources.Insert(resource)
		r.kubelet.plugins[resource] = devices
		m.devices.PluginListAndWatchReceiver(quiet, resource, list)
	})
}
