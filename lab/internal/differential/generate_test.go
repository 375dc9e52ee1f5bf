package differential

import (
	"fmt"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubelet/config/v1beta1"
	"k8s.io/utils/cpuset"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/lab/internal/managers"
)

const (
	gi         = 1 << 30
	smallPages = corev1.ResourceName("hugepages-2Mi")
	largePages = corev1.ResourceName("hugepages-1Gi")
	gpu        = "example.com/gpu"
	nic        = "example.com/nic"
	notAPlugin = "example.com/licence"
	zoneMemory = 16 * gi
)

type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

func (d dice) machine() managers.Machine {
	shape := managers.Shape{
		Zones:          pick(d, 1, 2, 2, 2, 2, 3, 4, 4),
		CoresPerZone:   pick(d, 2, 3, 4, 4, 6),
		ThreadsPerCore: pick(d, 1, 2, 2),
		CoresPerL3:     pick(d, 0, 0, 2),
		Memory:         zoneMemory,
		HugePages:      map[corev1.ResourceName]int64{smallPages: 2 * gi, largePages: 4 * gi},
	}
	if shape.Zones%2 == 0 {
		shape.Sockets = pick(d, 1, 2, shape.Zones)
	}
	m := shape.Machine()
	for i := range m.Zones {
		zone := &m.Zones[i]
		if d.chance(15) {
			zone.Memory += int64(d.IntN(8)) * gi
			zone.HugePages = map[corev1.ResourceName]int64{smallPages: pick[int64](d, 0, gi), largePages: pick[int64](d, 0, 6*gi)}
		}
		for j := range i {
			if d.chance(30) {
				zone.Distances[j] += 3
				m.Zones[j].Distances[i] += 3
			}
		}
	}
	if last := &m.Zones[len(m.Zones)-1]; len(m.Zones) > 2 && d.chance(20) {
		last.Cores = nil
	} else if len(m.Zones) > 1 && d.chance(10) {
		last.ID += 3
	}
	if *uneven && d.chance(80) {
		d.roughen(&m)
	}
	return m
}

// roughen takes some cores and threads offline, and can renumber the CPUs so that a core's threads are neighbours.
func (d dice) roughen(m *managers.Machine) {
	hybrid, renumber, next := d.chance(40), d.chance(40), 0
	for i := range m.Zones {
		zone := &m.Zones[i]
		if len(zone.Cores) > 2 && d.chance(50) {
			zone.Cores = zone.Cores[:len(zone.Cores)-pick(d, 1, 1, len(zone.Cores)-2)]
		}
		for j := range zone.Cores {
			core := &zone.Cores[j]
			if hybrid && d.chance(35) {
				core.CPUs = core.CPUs[:1]
			}
			for k := 0; renumber && k < len(core.CPUs); k++ {
				core.CPUs[k], next = next, next+1
			}
		}
	}
}

// config may be one that no kubelet starts with. The caller then rolls again.
func (d dice) config(m managers.Machine) *v1beta1.KubeletConfiguration {
	c := &v1beta1.KubeletConfiguration{
		TopologyManagerPolicy:        pick(d, "none", "best-effort", "best-effort", "restricted", "restricted", "single-numa-node", "single-numa-node"),
		TopologyManagerScope:         pick(d, "container", "pod"),
		FeatureGates:                 map[string]bool{},
		TopologyManagerPolicyOptions: map[string]string{},
	}
	// With gaps in the zones' ids, this option crashes the kubelet.
	if d.chance(30) && m.Zones[len(m.Zones)-1].ID < len(m.Zones) {
		c.TopologyManagerPolicyOptions["prefer-closest-numa-nodes"] = "true"
	}
	if since138 && d.chance(65) {
		c.FeatureGates["TopologyManagerPolicyAlphaOptions"] = true
		c.TopologyManagerPolicyOptions["numa-allocation-strategy"] = pick(d, "none", "most-allocated", "most-allocated", "least-allocated", "least-allocated")
		c.TopologyManagerPolicyOptions["numa-score-weights"] = pick(d, "", "", "cpu=3, memory=1,", gpu+"=1", "hugepages-2Mi=5,memory=0",
			"cpu=1,memory=2,hugepages-1Gi=3,"+gpu+"=7,"+nic+"=100")
	}
	if d.chance(20) {
		c.FeatureGates["PodLevelResourceManagers"] = true
	}
	if d.chance(70) {
		c.MemoryManagerPolicy = "Static"
		c.SystemReserved = map[string]string{"memory": "924Mi"}
		c.ReservedMemory = []v1beta1.MemoryReservation{{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}}}
	}
	if d.chance(90) {
		d.pinCPUs(c, m)
	}
	return c
}

func (d dice) pinCPUs(c *v1beta1.KubeletConfiguration, m managers.Machine) {
	c.CPUManagerPolicy, c.CPUManagerPolicyOptions = "static", map[string]string{}
	switch cpus := m.CPUs(); d.IntN(3) {
	case 0:
		c.ReservedSystemCPUs = cpuset.New(m.Zones[0].Cores[0].CPUs...).String()
	case 1:
		c.ReservedSystemCPUs = cpuset.New(pick(d, cpus...), pick(d, cpus...)).String()
	default:
		c.KubeReserved = map[string]string{"cpu": pick(d, "500m", "2")}
	}
	if len(m.CPUs()) == 2 {
		c.ReservedSystemCPUs = "0"
	}
	for _, option := range []string{
		"full-pcpus-only", "strict-cpu-reservation", "distribute-cpus-across-numa",
		"prefer-align-cpus-by-uncorecache", "align-by-socket", "distribute-cpus-across-cores",
	} {
		if !d.chance(22) {
			continue
		}
		c.CPUManagerPolicyOptions[option] = "true"
		if option == "align-by-socket" || option == "distribute-cpus-across-cores" {
			c.FeatureGates["CPUManagerPolicyAlphaOptions"] = true
		}
	}
}

func (d dice) devices(m managers.Machine) []managers.Device {
	style := pick(d, "plain", "plain", "plain", "spanning", "mixed", "no topology")
	var devices []managers.Device
	for _, zone := range m.Zones {
		for range pick(d, 0, 1, 2, 2, 3) {
			device := managers.Device{ID: fmt.Sprint("dev", len(devices)), Zones: []int{zone.ID}, Unhealthy: d.chance(4)}
			switch other := pick(d, m.Zones...).ID; {
			case style == "no topology", style == "mixed" && d.chance(30):
				device.Zones = nil
			case style != "plain" && other != zone.ID && d.chance(50):
				device.Zones = append(device.Zones, other)
			}
			devices = append(devices, device)
		}
	}
	if len(devices) == 0 {
		devices = []managers.Device{{ID: "only", Zones: []int{m.Zones[0].ID}}}
	}
	// With no healthy device that has topology, nothing tells whether the resource has any.
	if i := slices.IndexFunc(devices, func(d managers.Device) bool { return d.Zones != nil }); i >= 0 {
		devices[i].Unhealthy = false
	}
	return devices
}

func (d dice) pod(n int, cpusPerZone int) *corev1.Pod {
	name := fmt.Sprint("pod-", n)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name)}}
	for i := range pick(d, 0, 0, 0, 0, 1, 1, 2, 3) {
		c := d.container(fmt.Sprint("init", i), cpusPerZone)
		if d.chance(35) {
			c.RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways)
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
	}
	for i := range pick(d, 1, 1, 1, 2, 2, 3) {
		pod.Spec.Containers = append(pod.Spec.Containers, d.container(fmt.Sprint("app", i), cpusPerZone))
	}
	switch {
	case d.chance(12):
		d.budget(pod)
	case d.chance(8):
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}
	}
	managers.Default(pod)
	return pod
}

func (d dice) container(name string, cpusPerZone int) corev1.Container {
	limits := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(pick(d, "250m", "1500m", "1", "2", "2", "2", "4", fmt.Sprint(1+d.IntN(cpusPerZone*2)))),
		corev1.ResourceMemory: resource.MustParse(pick(d, "256Mi", "512Mi", "1Gi", "1Gi", "1Gi", "2Gi", "2Gi", "4Gi", "7Gi", "12Gi")),
	}
	for _, extra := range []struct {
		name    corev1.ResourceName
		percent int
		amounts []string
	}{
		{corev1.ResourceMemory, 1, []string{"1.1Gi", "25Gi"}},
		{smallPages, 10, []string{"0", "512Mi", "1Gi", "3Gi"}},
		{largePages, 10, []string{"1Gi", "2Gi", "5Gi"}},
		{gpu, 18, []string{"0", "1", "1", "1", "2", "3"}},
		{nic, 10, []string{"1", "1", "2", "4"}},
		{notAPlugin, 3, []string{"1"}},
	} {
		if d.chance(extra.percent) {
			limits[extra.name] = resource.MustParse(pick(d, extra.amounts...))
		}
	}
	return corev1.Container{Name: name, Resources: corev1.ResourceRequirements{Limits: limits}}
}

// budget gives the pod resources of its own that cover its containers, some of which then ask for nothing.
func (d dice) budget(pod *corev1.Pod) {
	total := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(pick(d, "0", "0", "2")),
		corev1.ResourceMemory: resource.MustParse(pick(d, "0", "1Gi")),
	}
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for i, c := range containers {
		if i > 0 && d.chance(40) {
			clear(c.Resources.Limits)
		}
		for name, amount := range c.Resources.Limits {
			if name != gpu && name != nic && name != notAPlugin {
				amount.Add(total[name])
				total[name] = amount
			}
		}
	}
	pod.Spec.Resources = &corev1.ResourceRequirements{Limits: total, Requests: total.DeepCopy()}
}
