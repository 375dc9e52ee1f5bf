// Package managers runs the kubelet's own topology, CPU, memory and device
// managers in this process, over a made-up machine. It reads nothing from the
// host and writes only in the directory that it is given.
package managers

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-base/version"
	"k8s.io/kubelet/config/v1beta1"
	"k8s.io/kubernetes/pkg/kubelet/cm/containermap"
	memorystate "k8s.io/kubernetes/pkg/kubelet/cm/memorymanager/state"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"

	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

// Version is the minor version of Kubernetes whose managers these are.
const Version = "v" + version.DefaultKubeBinaryVersion

// Kubelet is one node's resource managers. It is safe for concurrent use, and
// holds no goroutine or open file, so there is nothing to close.
type Kubelet struct {
	machine  Machine
	dir      string
	managers atomic.Pointer[managers]
	pods     podList

	// mu makes changes serial. As in a real kubelet, readers do not take it
	// and can see an admission half done.
	mu       sync.Mutex
	plugins  map[string][]Device
	choose   Chooser
	patience time.Duration

	abandoned   chan struct{}
	abandonOnce sync.Once
}

// New starts the managers with their state files in dir, which stands for
// /var/lib/kubelet. Keep it short, since it holds sockets, and on a tmpfs,
// since every change is synced. Errors name the configuration's field.
func New(machine Machine, config *v1beta1.KubeletConfiguration, dir string) (*Kubelet, error) {
	s, err := resolve(machine, config)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	k := &Kubelet{machine: machine, dir: dir, plugins: map[string][]Device{}, patience: defaultPatience, abandoned: make(chan struct{})}
	defer s.enter()()
	m, err := k.launch(s, containermap.NewContainerMap())
	if err != nil {
		return nil, err
	}
	m.sources.ready.Store(true)
	return k, nil
}

func (k *Kubelet) launch(s *settings, running containermap.ContainerMap) (*managers, error) {
	m, err := newManagers(k.machine, s, k.dir)
	if err != nil {
		return nil, err
	}
	if err := m.start(k.pods.active, running); err != nil {
		return nil, err
	}
	k.managers.Store(m)
	return m, nil
}

// change begins a change of state, which lasts until done is called.
func (k *Kubelet) change() (m *managers, done func()) {
	k.mu.Lock()
	m, leave := k.read()
	return m, func() {
		for _, b := range m.batches {
			b.flush()
		}
		leave()
		k.mu.Unlock()
	}
}

// read gives access to the managers until done is called.
func (k *Kubelet) read() (m *managers, done func()) {
	m = k.managers.Load()
	return m, m.enter()
}

// Machine returns the hardware.
func (k *Kubelet) Machine() Machine { return k.machine }

// Dir returns the kubelet's root directory.
func (k *Kubelet) Dir() string { return k.dir }

// Config returns the effective configuration, as /configz shows it.
func (k *Kubelet) Config() *v1beta1.KubeletConfiguration {
	return k.managers.Load().effective.DeepCopy()
}

// Resources returns what the kubelet would put in its Node's status.
func (k *Kubelet) Resources() (capacity, allocatable corev1.ResourceList) {
	m, done := k.change()
	defer done()
	capacity, allocatable = m.capacity.DeepCopy(), m.allocatable()
	devices, healthy, _ := m.devices.GetCapacity(quiet)
	maps.Copy(capacity, devices)
	maps.Copy(allocatable, healthy)
	return capacity, allocatable
}

// Sweep frees the CPUs of ended pods, as the kubelet does every
// cpuManagerReconcilePeriod. Any admission does so too.
func (k *Kubelet) Sweep() {
	m, done := k.change()
	defer done()
	if m.failure.Load() == nil {
		m.cpu.GetTopologyHints(quiet, &corev1.Pod{}, &corev1.Container{}, lifecycle.AddOperation)
	}
}

// Restart replaces the managers with new ones that load the state files, and
// admits the active pods again while their containers run on. It returns the
// pods that were refused. As on a real node, the memory manager can reject its
// own state file; the old managers then stay in place.
func (k *Kubelet) Restart() (map[types.UID]Verdict, error) {
	m, done := k.change()
	defer done()
	m, err := k.launch(m.settings, k.pods.containers())
	if err != nil {
		return nil, err
	}
	// Plugins notice the restart only after the first pods are admitted.
	refused := k.readmit(m)
	return refused, k.connectPlugins(m)
}

// Reboot starts afresh with another configuration and no state files, and
// admits the active pods again once the device plugins have registered. It
// returns the pods that were refused. A bad configuration changes nothing.
func (k *Kubelet) Reboot(config *v1beta1.KubeletConfiguration) (map[types.UID]Verdict, error) {
	if err := Check(k.machine, config); err != nil {
		return nil, err
	}
	s, err := resolve(k.machine, config)
	if err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	defer s.enter()()
	for _, file := range []string{CPUStateFile, MemoryStateFile, DeviceStateFile} {
		if err := os.Remove(filepath.Join(k.dir, file)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	m, err := k.launch(s, containermap.NewContainerMap())
	if err != nil {
		return nil, err
	}
	if err := k.connectPlugins(m); err != nil {
		return nil, err
	}
	return k.readmit(m), nil
}

func (k *Kubelet) readmit(m *managers) map[types.UID]Verdict {
	pods := k.pods.active()
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	refused := map[types.UID]Verdict{}
	for _, pod := range pods {
		if verdict := k.admit(m, pod); !verdict.Admit {
			refused[pod.UID] = verdict
			continue
		}
		for _, name := range k.pods.started(pod.UID) {
			m.addContainer(pod, podinfo.Container(&pod.Spec, name))
		}
	}
	m.sources.ready.Store(true)
	return refused
}

// Check tells whether a kubelet would start on the machine with this configuration.
func Check(machine Machine, config *v1beta1.KubeletConfiguration) error {
	return inScratch(func(dir string) error {
		_, err := New(machine, config, dir)
		return err
	})
}

func inScratch(use func(dir string) error) error {
	dir, err := os.MkdirTemp(process.ScratchParent(), "nearside-kubelet-")
	if err != nil {
		return err
	}
	return errors.Join(use(dir), os.RemoveAll(dir))
}

// Fork returns an independent kubelet in the same state, with its files in dir.
func (k *Kubelet) Fork(dir string) (*Kubelet, error) {
	m, done := k.change()
	defer done()
	fork := &Kubelet{machine: k.machine, dir: dir, plugins: maps.Clone(k.plugins), choose: k.choose, patience: k.patience, abandoned: make(chan struct{})}
	fork.pods.copyFrom(&k.pods)
	for _, file := range []string{CPUStateFile, DeviceStateFile} {
		if err := copyFile(filepath.Join(k.dir, file), filepath.Join(dir, file)); err != nil {
			return nil, err
		}
	}
	forked, err := fork.launch(m.settings, k.pods.containers())
	if err != nil {
		return nil, err
	}
	// The memory manager does not accept every state that it can reach, so this one bypasses the file.
	from := m.memory.State()
	to, writable := forked.memory.State().(memorystate.State)
	if !writable {
		return nil, fmt.Errorf("the memory manager's state, a %T, cannot be written", from)
	}
	to.SetMachineState(from.GetMachineState())
	to.SetMemoryAssignments(from.GetMemoryAssignments())
	to.SetPodMemoryAssignments(from.GetPodMemoryAssignments())
	forked.sources.ready.Store(true)
	return fork, fork.connectPlugins(forked)
}

// copyFile copies a file if it exists.
func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o750); err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o600)
}
