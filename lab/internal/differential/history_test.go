package differential

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/managers"
)

// history is one node's life: a kubelet, an exporter's view of it, and a scheduler's.
type history struct {
	dice
	kubelet *managers.Kubelet
	devices map[string][]managers.Device
	pods    []*corev1.Pod

	zones   []numa.Zone
	config  numa.Config
	trimmed map[types.UID]*kubelet.Pod
	known   []numa.DevicePool

	// replayed is an earlier report with the admissions and releases since then played on top.
	replayed *numa.Node
	tally    tally
}

func newHistory(seed, number uint64, dir string) (*history, error) {
	h := &history{dice: dice{rand.New(rand.NewPCG(seed, number))}, trimmed: map[types.UID]*kubelet.Pod{}}
	machine := h.machine()
	var err error
	for try := 0; h.kubelet == nil; try++ {
		if h.kubelet, err = managers.New(machine, h.dice.config(machine), filepath.Join(dir, fmt.Sprint(try))); try == 100 {
			return nil, fmt.Errorf("no configuration starts: %w", err)
		}
	}
	h.devices = map[string][]managers.Device{gpu: h.dice.devices(machine), nic: h.dice.devices(machine)}
	if h.chance(70) {
		h.kubelet.ChooseDevices(h.chooseDevices)
	}
	return h, h.connect(dir)
}

// connect registers the devices, and reads the machine and the configuration as an exporter does.
func (h *history) connect(dir string) (err error) {
	for name, devices := range h.devices {
		if err := h.kubelet.SetDevices(name, devices); err != nil {
			return err
		}
	}
	if err := h.kubelet.BatchWrites(); err != nil {
		return err
	}
	sysfs := filepath.Join(dir, "sys")
	if err := h.kubelet.Machine().WriteSysfs(sysfs); err != nil {
		return err
	}
	if h.zones, err = kubelet.ReadMachine(os.DirFS(sysfs)); err != nil {
		return err
	}
	configz, err := json.Marshal(h.kubelet.Config())
	if err != nil {
		return err
	}
	h.config, err = kubelet.ParseConfig(configz)
	h.config.Version = managers.Version
	return err
}

// chooseDevices is a plugin with whims. It does not use the history's dice, as the kubelet asks in map order.
func (h *history) chooseDevices(_ string, available, mustInclude []string, n int) []string {
	rest := slices.DeleteFunc(slices.Clone(available), func(id string) bool { return slices.Contains(mustInclude, id) })
	rand.New(rand.NewPCG(uint64(h.tally.admissions), 0)).Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	return append(slices.Clone(mustInclude), rest...)[:n]
}

// step lets some time pass on the node, and then sends it a pod.
func (h *history) step() error {
	if err := h.churn(); err != nil {
		return err
	}
	pod := h.pod(h.tally.admissions, len(h.kubelet.Machine().Zones[0].CPUs()))
	views, err := h.views()
	if err != nil {
		return err
	}
	truth := h.kubelet.Admit(pod)
	h.tally.record(truth)
	if err := h.compareAlignment(views, pod, truth); err != nil {
		return err
	}
	shape := numa.NewPod(pod)
	for _, v := range views {
		if err := h.tally.compare(v, shape, truth); err != nil {
			spec, _ := json.Marshal(pod.Spec)
			return fmt.Errorf("%s, %s: %w\npod: %s\n%s", pod.Name, v.kind, err, spec, describe(views[0].report, v.report))
		}
	}
	if err := h.compareCPUs(views[0], pod); err != nil {
		return err
	}
	if h.replayed == nil || h.replayed.Overflowed() || h.chance(15) {
		h.replayed = views[0].node
	}
	h.replayed = h.replayed.Admit(pod.UID, shape)
	if !truth.Admit {
		h.kubelet.Forget(pod.UID)
		h.replayed = h.replayed.Release(pod.UID)
		return nil
	}
	h.pods = append(h.pods, pod)
	// The devices of a pod with its own resources are taken as it starts, so that cannot wait.
	if pod.Spec.Resources != nil || h.chance(80) {
		return h.start(pod)
	}
	h.setPhase(pod, corev1.PodPending)
	return nil
}

// compareCPUs checks the ids of the CPUs, which a verdict shows only now and then.
func (h *history) compareCPUs(v view, pod *corev1.Pod) error {
	// The containers of a pod with its own resources need not have all of its CPUs.
	if pod.Spec.Resources != nil {
		return nil
	}
	var given numa.CPUSet
	for _, placement := range h.kubelet.Placement(pod.UID) {
		given = given.Union(numa.CPUSetOf(placement.CPUs.UnsortedList()...))
	}
	after := v.node.Admit(pod.UID, numa.NewPod(pod))
	if foreseen := after.CPUsOf(pod.UID); !after.Overflowed() && given.Without(foreseen).Len() > 0 {
		spec, _ := json.Marshal(pod.Spec)
		return fmt.Errorf("%s: the model picks CPUs %s, the kubelet %s\npod: %s\n%s", pod.Name, foreseen, given, spec, describe(v.report, nil))
	}
	return nil
}

func (h *history) start(pod *corev1.Pod) error {
	h.setPhase(pod, corev1.PodRunning)
	if err := h.kubelet.StartPod(pod.UID); err != nil {
		if pod.Spec.Resources == nil {
			return err
		}
		// It was admitted without its devices, which the scheduler's node totals would have prevented.
		h.end(slices.Index(h.pods, pod))
		h.replayed = nil
	}
	return nil
}

func (h *history) setPhase(pod *corev1.Pod, phase corev1.PodPhase) {
	inAPI := *pod
	inAPI.Status.Phase, inAPI.Status.StartTime = phase, &pod.CreationTimestamp
	h.trimmed[pod.UID] = kubelet.NewPod(&inAPI)
}

func (h *history) end(index int) types.UID {
	uid := h.pods[index].UID
	h.kubelet.Forget(uid)
	h.pods = slices.Delete(h.pods, index, index+1)
	delete(h.trimmed, uid)
	return uid
}

func (h *history) churn() error {
	var ended []types.UID
	for len(h.pods) > 0 && h.chance(20+4*min(len(h.pods), 10)) {
		ended = append(ended, h.end(h.IntN(len(h.pods))))
	}
	if h.replayed != nil {
		h.replayed = h.replayed.Release(ended...)
	}
	for _, pod := range slices.Clone(h.pods) {
		if !h.trimmed[pod.UID].Started && h.chance(50) {
			if err := h.start(pod); err != nil {
				return err
			}
		}
	}
	name := pick(h.dice, gpu, nic)
	devices := slices.Clone(h.devices[name])
	located := slices.IndexFunc(devices, func(d managers.Device) bool { return d.Zones != nil })
	if !h.chance(4) {
		return nil
	}
	if i := h.IntN(len(devices)); i != located {
		devices[i].Unhealthy = !devices[i].Unhealthy
	}
	h.devices[name], h.replayed = devices, nil
	return h.kubelet.SetDevices(name, devices)
}
