package managers

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"sync/atomic"
	_ "unsafe" // for go:linkname

	"github.com/go-logr/logr"
	cadvisor "github.com/google/cadvisor/lib/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/kubelet/cm/containermap"
	"k8s.io/kubernetes/pkg/kubelet/cm/cpumanager"
	"k8s.io/kubernetes/pkg/kubelet/cm/devicemanager"
	"k8s.io/kubernetes/pkg/kubelet/cm/memorymanager"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
)

// Paths under a kubelet's root directory.
const (
	CPUStateFile       = "cpu_manager_state"
	MemoryStateFile    = "memory_manager_state"
	DeviceStateFile    = "device-plugins/kubelet_internal_checkpoint"
	PodResourcesSocket = "pod-resources/kubelet.sock"

	registrationSocket = "device-plugins/kubelet.sock"
)

// The exported constructor is tied to the host's /var/lib/kubelet, where it
// would delete every socket. The compiler cannot check this signature: compare
// it with the original when Kubernetes is upgraded.
//
//go:linkname newDeviceManager k8s.io/kubernetes/pkg/kubelet/cm/devicemanager.newManagerImpl
func newDeviceManager(logger logr.Logger, socket string, topology []cadvisor.Node, store topologymanager.Store) (*devicemanager.ManagerImpl, error)

// The managers log several lines for each admission.
var (
	quiet    = logr.Discard()
	quietCtx = logr.NewContext(context.Background(), quiet)
)

// managers is one run of the kubelet process: a restart makes a new set.
type managers struct {
	*settings
	topology topologymanager.Manager
	devices  *devicemanager.ManagerImpl
	cpu      cpumanager.Manager
	memory   memorymanager.Manager
	sources  sources
	batches  []*batch
	failure  atomic.Pointer[Failure]
}

func newManagers(machine Machine, s *settings, dir string) (*managers, error) {
	info, err := machine.info()
	if err != nil {
		return nil, err
	}
	m, c := &managers{settings: s}, &s.config
	m.topology, err = topologymanager.NewManager(quiet, info.Topology, c.TopologyManagerPolicy, c.TopologyManagerScope, c.TopologyManagerPolicyOptions)
	if err != nil {
		return nil, fmt.Errorf("topologyManagerPolicy %s and its options: %w", c.TopologyManagerPolicy, err)
	}
	m.devices, err = newDeviceManager(quiet, filepath.Join(dir, registrationSocket), info.Topology, m.topology)
	if err != nil {
		return nil, fmt.Errorf("device manager: %w", err)
	}
	m.cpu, err = cpumanager.NewManager(quiet, c.CPUManagerPolicy, c.CPUManagerPolicyOptions, c.CPUManagerReconcilePeriod.Duration,
		info, s.reservedCPUs, s.reservation, dir, m.topology)
	if err != nil {
		return nil, fmt.Errorf("cpuManagerPolicy %s, its options and reservedSystemCPUs: %w", c.CPUManagerPolicy, err)
	}
	m.memory, err = memorymanager.NewManager(quiet, c.MemoryManagerPolicy, info, s.reservation, c.ReservedMemory, dir, m.topology)
	if err != nil {
		return nil, fmt.Errorf("memoryManagerPolicy %s and reservedMemory: %w", c.MemoryManagerPolicy, err)
	}
	guard := &mergeGuard{policy: c.TopologyManagerPolicy}
	m.topology.AddHintProvider(quiet, guard.watch(m.devices))
	m.topology.AddHintProvider(quiet, guard.watch(m.cpu))
	m.topology.AddHintProvider(quiet, guard.watch(m.memory))
	return m, nil
}

// start loads the state files. The containers are those that are already running.
func (m *managers) start(active func() []*corev1.Pod, containers containermap.ContainerMap) error {
	if err := m.startCPU(active, containers.Clone()); err != nil {
		return fmt.Errorf("starting the CPU manager: %w", err)
	}
	if err := m.memory.Start(quietCtx, active, &m.sources, nil, nil, containers.Clone()); err != nil {
		return fmt.Errorf("starting the memory manager: %w", err)
	}
	running := sets.New[string]()
	containers.Visit(func(_, _, id string) { running.Insert(id) })
	if err := m.devices.Start(quiet, active, &m.sources, containers.Clone(), running); err != nil {
		return fmt.Errorf("starting the device manager: %w", err)
	}
	// Plugins are attached directly, so the registration server has no callers.
	return m.devices.Stop(quiet)
}

// startCPU starts the CPU manager without its reconcile loop, which cannot be
// stopped and would keep every instance alive. Kubelet.Sweep does its work.
func (m *managers) startCPU(active func() []*corev1.Pod, containers containermap.ContainerMap) error {
	trap := &loopTrap{sources: &m.sources, sprung: make(chan struct{})}
	if err := m.cpu.Start(quietCtx, active, trap, nil, nil, containers); err != nil {
		return err
	}
	if m.config.CPUManagerPolicy == string(cpumanager.PolicyStatic) {
		<-trap.sprung
	}
	trap.disarmed.Store(true)
	return nil
}

// sources tells the managers whether the list of active pods is complete.
type sources struct{ ready atomic.Bool }

func (*sources) AddSource(string) {}

func (s *sources) AllReady() bool { return s.ready.Load() }

// loopTrap ends the goroutine that first calls it. Calling it is the first
// thing that the reconcile loop does, before it takes any lock.
type loopTrap struct {
	*sources
	disarmed atomic.Bool
	sprung   chan struct{}
}

func (t *loopTrap) AllReady() bool {
	if !t.disarmed.Load() {
		close(t.sprung)
		runtime.Goexit()
	}
	return t.sources.AllReady()
}
