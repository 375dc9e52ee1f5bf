package managers

import (
	"context"
	"net"
	"os"
	"path/filepath"

	"github.com/go-logr/logr"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"
	kubeletgrpc "k8s.io/kubernetes/pkg/kubelet/apis/grpc"
	"k8s.io/kubernetes/pkg/kubelet/apis/podresources"
	"k8s.io/kubernetes/pkg/kubelet/cm/devicemanager"
	memorystate "k8s.io/kubernetes/pkg/kubelet/cm/memorymanager/state"
	"k8s.io/kubernetes/pkg/kubelet/cm/qos"
	"k8s.io/utils/cpuset"
)

// ListEndedPods makes List keep ended pods until they are forgotten, as kubelets before 1.34 do.
func (k *Kubelet) ListEndedPods(on bool) {
	k.pods.mu.Lock()
	defer k.pods.mu.Unlock()
	k.pods.listEnded = on
}

// List returns the pod-resources API's reply to List.
func (k *Kubelet) List() *api.ListPodResourcesResponse {
	server, done := k.podResources()
	defer done()
	reply, _ := server.List(quietCtx, &api.ListPodResourcesRequest{}) // never fails
	return reply
}

// Allocatable returns the pod-resources API's reply to GetAllocatableResources.
func (k *Kubelet) Allocatable() *api.AllocatableResourcesResponse {
	server, done := k.podResources()
	defer done()
	reply, _ := server.GetAllocatableResources(quietCtx, &api.AllocatableResourcesRequest{}) // never fails
	return reply
}

func (k *Kubelet) podResources() (server api.PodResourcesListerServer, done func()) {
	m, done := k.read()
	p := provider{m}
	return podresources.NewV1PodResourcesServer(quietCtx, podresources.PodResourcesProviders{
		Pods: &k.pods, Devices: p, Cpus: p, Memory: p, DynamicResources: p,
	}), done
}

// Serve offers the pod-resources API on PodResourcesSocket, under the kubelet's
// rate limit, until stop is called.
func (k *Kubelet) Serve() (stop func(), err error) {
	socket := filepath.Join(k.dir, PodResourcesSocket)
	if err := os.MkdirAll(filepath.Dir(socket), 0o750); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(quietCtx, "unix", socket)
	if err != nil {
		return nil, err
	}
	server := grpc.NewServer(kubeletgrpc.WithRateLimiter(quietCtx, "podresources", podresources.DefaultQPS, podresources.DefaultBurstTokens))
	api.RegisterPodResourcesListerServer(server, service{kubelet: k})
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = server.Serve(listener) // ends with Stop
	}()
	return func() {
		server.Stop()
		<-served
	}, nil
}

// service passes each call to the kubelet's own server over the current managers.
type service struct {
	api.UnsafePodResourcesListerServer
	kubelet *Kubelet
}

func (s service) List(context.Context, *api.ListPodResourcesRequest) (*api.ListPodResourcesResponse, error) {
	return s.kubelet.List(), nil
}

func (s service) GetAllocatableResources(context.Context, *api.AllocatableResourcesRequest) (*api.AllocatableResourcesResponse, error) {
	return s.kubelet.Allocatable(), nil
}

func (s service) Get(ctx context.Context, request *api.GetPodResourcesRequest) (*api.GetPodResourcesResponse, error) {
	server, done := s.kubelet.podResources()
	defer done()
	return server.Get(ctx, request)
}

// provider stands in for the container manager, whose adapters are not exported.
type provider struct{ *managers }

func (p provider) UpdateAllocatedDevices(logger logr.Logger) {
	p.devices.UpdateAllocatedDevices(logger)
}

func (p provider) GetDevices(uid, container string) []*api.ContainerDevices {
	return deviceEntries(p.devices.GetDevices(uid, container))
}

func (p provider) GetAllocatableDevices(logger logr.Logger) []*api.ContainerDevices {
	return deviceEntries(p.devices.GetAllocatableDevices(logger))
}

func (p provider) GetCPUs(pod *corev1.Pod, container *corev1.Container) []int64 {
	if p.cpu.GetResourceIsolationLevel(pod, container) != qos.ResourceIsolationContainer {
		return nil
	}
	return cpuIDs(p.cpu.GetExclusiveCPUs(string(pod.UID), container.Name))
}

func (p provider) GetPodCPUs(uid string) []int64 { return cpuIDs(p.cpu.GetPodCPUs(uid)) }

func (p provider) GetAllocatableCPUs() []int64 { return cpuIDs(p.cpu.GetAllocatableCPUs()) }

func (p provider) GetMemory(logger logr.Logger, pod *corev1.Pod, container *corev1.Container) []*api.ContainerMemory {
	if p.memory.GetResourceIsolationLevel(pod, container) != qos.ResourceIsolationContainer {
		return nil
	}
	return memoryEntries(p.memory.GetMemory(logger, string(pod.UID), container.Name))
}

func (p provider) GetPodMemory(_ logr.Logger, uid string) []*api.ContainerMemory {
	return memoryEntries(p.podMemory(uid))
}

func (p provider) GetAllocatableMemory(logger logr.Logger) []*api.ContainerMemory {
	return memoryEntries(p.memory.GetAllocatableMemory(logger))
}

func (provider) GetDynamicResources(logr.Logger, *corev1.Pod, *corev1.Container) []*api.DynamicResource {
	return nil
}

// cpuIDs keeps the kubelet's lack of order, so that no client comes to rely on one.
func cpuIDs(cpus cpuset.CPUSet) []int64 {
	ids := make([]int64, 0, cpus.Size())
	for _, cpu := range cpus.UnsortedList() {
		ids = append(ids, int64(cpu))
	}
	return ids
}

func topologyOf(zones ...int) *api.TopologyInfo {
	topology := &api.TopologyInfo{}
	for _, zone := range zones {
		topology.Nodes = append(topology.Nodes, &api.NUMANode{ID: int64(zone)})
	}
	return topology
}

func memoryEntries(blocks []memorystate.Block) []*api.ContainerMemory {
	entries := make([]*api.ContainerMemory, 0, len(blocks))
	for _, block := range blocks {
		entries = append(entries, &api.ContainerMemory{MemoryType: string(block.Type), Size: block.Size, Topology: topologyOf(block.NUMAAffinity...)})
	}
	return entries
}

// deviceEntries lists a device once for each of its zones, or once if it has no topology.
func deviceEntries(resources devicemanager.ResourceDeviceInstances) []*api.ContainerDevices {
	var entries []*api.ContainerDevices
	for resource, devices := range resources {
		for id, device := range devices {
			add := func(topology *api.TopologyInfo) {
				entries = append(entries, &api.ContainerDevices{ResourceName: resource, DeviceIds: []string{id}, Topology: topology})
			}
			if device.GetTopology() == nil {
				add(nil)
			}
			for _, zone := range device.GetTopology().GetNodes() {
				add(topologyOf(int(zone.GetID())))
			}
		}
	}
	return entries
}
