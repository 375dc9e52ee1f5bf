package agent

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/klog/v2"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

// socketPattern names the agent's sockets. Each has a new name, since a kubelet refuses one that it believes to be connected.
const socketPattern = "nstoken-%s.sock"

// plugin is the device plugin of one class.
type plugin struct {
	resource corev1.ResourceName
	dir      string
	// wake asks for another sync.
	wake   func()
	server *server

	mu   sync.Mutex
	list list
	// changed is closed when list is replaced.
	changed chan struct{}
}

func (p *plugin) current() (list, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.list, p.changed
}

func (p *plugin) set(next list) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !next.sameAs(p.list) {
		close(p.changed)
		p.changed = make(chan struct{})
	}
	p.list = next
}

// register makes sure that the kubelet knows the plugin. A kubelet that starts deletes all sockets.
func (p *plugin) register(ctx context.Context) error {
	if p.server == nil || !exists(p.server.socket) {
		if err := p.listen(ctx); err != nil {
			return err
		}
	}
	if p.server.registered.Swap(true) {
		return nil
	}
	request := &pluginapi.RegisterRequest{Version: pluginapi.Version, Endpoint: filepath.Base(p.server.socket), ResourceName: string(p.resource)}
	err := call(ctx, filepath.Join(p.dir, filepath.Base(pluginapi.KubeletSocket)), func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := pluginapi.NewRegistrationClient(conn).Register(ctx, request)
		return err
	})
	if err != nil {
		p.server.registered.Store(false)
		return fmt.Errorf("registering %s: %w", p.resource, err)
	}
	klog.FromContext(ctx).Info("Registered with the kubelet", "resource", p.resource)
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (p *plugin) listen(ctx context.Context) error {
	p.stop()
	socket := filepath.Join(p.dir, fmt.Sprintf(socketPattern, rand.String(5)))
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return err
	}
	s := &server{plugin: p, socket: socket, grpc: grpc.NewServer()}
	pluginapi.RegisterDevicePluginServer(s.grpc, s)
	go s.grpc.Serve(listener) //nolint:errcheck // it ends with Stop, which also removes the socket
	p.server = s
	return nil
}

func (p *plugin) stop() {
	if p.server != nil {
		p.server.grpc.Stop()
		p.server = nil
	}
}

// server answers one kubelet on one socket.
type server struct {
	pluginapi.UnimplementedDevicePluginServer
	plugin     *plugin
	socket     string
	grpc       *grpc.Server
	registered atomic.Bool
}

func (*server) GetDevicePluginOptions(context.Context, *pluginapi.Empty) (*pluginapi.DevicePluginOptions, error) {
	return &pluginapi.DevicePluginOptions{}, nil
}

// Allocate gives a container nothing: its devices come from the DRA driver.
func (*server) Allocate(_ context.Context, request *pluginapi.AllocateRequest) (*pluginapi.AllocateResponse, error) {
	response := &pluginapi.AllocateResponse{}
	for range request.GetContainerRequests() {
		response.ContainerResponses = append(response.ContainerResponses, &pluginapi.ContainerAllocateResponse{})
	}
	return response, nil
}

func (s *server) ListAndWatch(_ *pluginapi.Empty, stream pluginapi.DevicePlugin_ListAndWatchServer) error {
	defer s.plugin.wake()
	defer s.registered.Store(false)
	for {
		current, changed := s.plugin.current()
		if err := stream.Send(responseFor(current)); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-stream.Context().Done():
			return nil
		}
	}
}

func responseFor(l list) *pluginapi.ListAndWatchResponse {
	response := &pluginapi.ListAndWatchResponse{}
	for _, t := range l.sorted() {
		device := &pluginapi.Device{ID: t.id(), Health: pluginapi.Unhealthy}
		if l[t].healthy {
			device.Health = pluginapi.Healthy
		}
		if t.zones != 0 {
			device.Topology = &pluginapi.TopologyInfo{}
		}
		for zone := range t.zones.All() {
			device.Topology.Nodes = append(device.Topology.Nodes, &pluginapi.NUMANode{ID: int64(zone)})
		}
		response.Devices = append(response.Devices, device)
	}
	return response
}
