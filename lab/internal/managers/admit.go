package managers

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/pod"
	"k8s.io/kubernetes/pkg/apis/core"
	coreconversion "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/utils/cpuset"

	"github.com/nearside-operator/nearside/internal/podinfo"
)

// Verdict is the kubelet's answer to a pod.
type Verdict struct {
	Admit bool
	// Reason and Message are what a refused pod's status would show.
	Reason, Message string
	// Zones is the Topology Manager's mask for each container of an admitted
	// pod. A container for which it chose none is absent.
	Zones map[string][]int
}

// Placement is what one container holds.
type Placement struct {
	// Zones is the Topology Manager's mask, if it chose one.
	Zones []int
	// CPUs is empty for a container in the shared pool.
	CPUs        cpuset.CPUSet
	MemoryZones []int
	// Devices gives the IDs for each resource.
	Devices map[string][]string
}

// Default fills a pod in as the API server would, above all requests from limits.
func Default(pod *corev1.Pod) {
	coreconversion.SetObjectDefaults_Pod(pod)
	if pod.Spec.Resources == nil {
		return
	}
	// Pod-level requests are defaulted later, on the server's internal type.
	// Conversions between these two types cannot fail.
	var internal core.Pod
	_ = coreconversion.Convert_v1_Pod_To_core_Pod(pod, &internal, nil)
	podutil.DefaultPodLevelResources(&internal)
	_ = coreconversion.Convert_core_Pod_To_v1_Pod(&internal, pod, nil)
}

// Admit puts a defaulted pod to the Topology Manager. An admitted pod holds its
// resources until End. The pod needs a UID of its own, and must not change afterwards.
// If the managers panic or stall, the verdict has the [Failure].
func (k *Kubelet) Admit(pod *corev1.Pod) Verdict {
	m, done := k.change()
	defer done()
	return k.admit(m, pod)
}

// AdmitOn is Admit followed by the kubelet's general predicates: totals, node
// affinity, host ports and taints. Critical pods do not evict others.
func (k *Kubelet) AdmitOn(node *corev1.Node, pod *corev1.Pod) Verdict {
	m, done := k.change()
	defer done()
	getNode := func(context.Context, bool) (*corev1.Node, error) { return node, nil }
	predicates := lifecycle.NewPredicateAdmitHandler(getNode, lifecycle.NewAdmissionFailureHandlerStub(), m.devices.UpdatePluginResources)
	return k.admit(m, pod, predicates)
}

// Try returns the verdict that AdmitOn would give, or Admit if node is nil, and changes nothing.
func (k *Kubelet) Try(node *corev1.Node, pod *corev1.Pod) (verdict Verdict, err error) {
	err = inScratch(func(dir string) error {
		fork, err := k.Fork(dir)
		switch {
		case err != nil:
		case node == nil:
			verdict = fork.Admit(pod)
		default:
			verdict = fork.AdmitOn(node, pod)
		}
		return err
	})
	return verdict, err
}

func (k *Kubelet) admit(m *managers, pod *corev1.Pod, later ...lifecycle.PodAdmitHandler) Verdict {
	attrs := &lifecycle.PodAdmitAttributes{Pod: pod, OtherPods: k.pods.active(), Operation: lifecycle.AddOperation}
	// Unless the pod is active, the sweep before each container frees the one before it.
	k.pods.add(pod)
	result := k.contain(m, func() lifecycle.PodAdmitResult {
		k.checkZones(m, pod)
		for _, handler := range append([]lifecycle.PodAdmitHandler{m.topology}, later...) {
			if result := handler.Admit(quietCtx, attrs); !result.Admit {
				return result
			}
		}
		return lifecycle.PodAdmitResult{Admit: true}
	})
	if !result.Admit {
		k.end(m, pod.UID)
		return Verdict{Reason: result.Reason, Message: result.Message}
	}
	verdict := Verdict{Admit: true, Zones: map[string][]int{}}
	for container := range podinfo.Containers(&pod.Spec) {
		if zones := m.affinity(pod.UID, container.Name); zones != nil {
			verdict.Zones[container.Name] = zones
		}
	}
	return verdict
}

func (m *managers) affinity(uid types.UID, container string) []int {
	if mask := m.topology.GetAffinity(quiet, string(uid), container).NUMANodeAffinity; mask != nil {
		return mask.GetBits()
	}
	return nil
}

// StartContainer tells the managers that a container starts. That frees the
// memory of the init containers before it, and takes any devices that admission left for later.
func (k *Kubelet) StartContainer(uid types.UID, name string) error {
	m, done := k.change()
	defer done()
	pod := k.pods.get(uid)
	if pod == nil || podinfo.Container(&pod.Spec, name) == nil {
		return fmt.Errorf("no active pod %s with a container %q", uid, name)
	}
	if failure := m.failure.Load(); failure != nil {
		return failure
	}
	container := podinfo.Container(&pod.Spec, name)
	if _, err := m.devices.GetDeviceRunContainerOptions(quietCtx, pod, container); err != nil {
		return fmt.Errorf("container %q: %w", name, err)
	}
	m.addContainer(pod, container)
	k.pods.update(uid, func(e *podEntry) {
		if !slices.Contains(e.started, name) {
			e.started = append(e.started, name)
		}
	})
	return nil
}

// StartPod starts all of a pod's containers in order.
func (k *Kubelet) StartPod(uid types.UID) error {
	pod := k.pods.get(uid)
	if pod == nil {
		return fmt.Errorf("no active pod %s", uid)
	}
	for container := range podinfo.Containers(&pod.Spec) {
		if err := k.StartContainer(uid, container.Name); err != nil {
			return err
		}
	}
	return nil
}

func (m *managers) addContainer(pod *corev1.Pod, container *corev1.Container) {
	id := containerID(pod, container.Name)
	m.cpu.AddContainer(quiet, pod, container, id)
	m.memory.AddContainer(quiet, pod, container, id)
	m.topology.AddContainer(quiet, pod, container, id)
}

// End records that a pod has stopped. The managers free what it held lazily,
// so it stays in the state files until they next sweep.
func (k *Kubelet) End(uid types.UID) {
	m, done := k.change()
	defer done()
	k.end(m, uid)
}

// Forget records that an active, ended or refused pod was deleted.
func (k *Kubelet) Forget(uid types.UID) {
	k.End(uid)
	k.pods.remove(uid)
}

func (k *Kubelet) end(m *managers, uid types.UID) {
	pod := k.pods.update(uid, func(e *podEntry) { e.ended, e.started = true, nil })
	if pod == nil {
		return
	}
	// The Topology Manager drops a mask only along with a container that it knows.
	for container := range podinfo.Containers(&pod.Spec) {
		id := containerID(pod, container.Name)
		m.topology.AddContainer(quiet, pod, container, id)
		_ = m.topology.RemoveContainer(quiet, id) // never fails
	}
}

// Pods lists the active pods in order of arrival.
func (k *Kubelet) Pods() []*corev1.Pod { return k.pods.active() }

// Placement returns what each container of an active pod holds, or nil for any other pod.
func (k *Kubelet) Placement(uid types.UID) map[string]Placement {
	m, done := k.change()
	defer done()
	pod := k.pods.get(uid)
	if pod == nil {
		return nil
	}
	placements := map[string]Placement{}
	for container := range podinfo.Containers(&pod.Spec) {
		placement := Placement{
			Zones:       m.affinity(uid, container.Name),
			CPUs:        m.cpu.GetExclusiveCPUs(string(uid), container.Name),
			MemoryZones: sets.List(m.memory.GetMemoryNUMANodes(quiet, pod, container)),
			Devices:     map[string][]string{},
		}
		for resource, devices := range m.devices.GetDevices(string(uid), container.Name) {
			placement.Devices[resource] = slices.Sorted(maps.Keys(devices))
		}
		placements[container.Name] = placement
	}
	return placements
}
