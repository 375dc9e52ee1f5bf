package bench

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

const (
	gpu, nic  = "example.com/gpu", "example.com/nic"
	hugePages = "hugepages-1Gi"
	// noScheduler is named by pods that are created with their node.
	noScheduler = "none"
)

// machines returns a group with two zones, each with two reserved CPUs besides those given.
func machines(name string, count, cpusPerZone int, policy string) fleet.Group {
	cores := cpusPerZone/2 + 1
	return fleet.Group{
		Name: name, Count: count, Zones: 2, CoresPerZone: machine.Each(cores), ThreadsPerCore: machine.Each(2), MemoryPerZone: machine.Each(resource.MustParse("64Gi")),
		Kubelet: v1beta1.KubeletConfiguration{
			TopologyManagerPolicy: policy, CPUManagerPolicy: "static",
			ReservedSystemCPUs: fmt.Sprintf("0,%d,%d,%d", cores, 2*cores, 3*cores),
		},
	}
}

func withPinnedMemory(group fleet.Group) fleet.Group {
	group.HugepagesPerZone = machine.Pools{hugePages: machine.Each(resource.MustParse("16Gi"))}
	group.Kubelet.MemoryManagerPolicy, group.Kubelet.SystemReserved = "Static", map[string]string{"memory": "924Mi"}
	group.Kubelet.ReservedMemory = []v1beta1.MemoryReservation{{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}}}
	return group
}

// mixedFleet has five kinds of node, which between them have every policy, both scopes, whole cores, pinned memory and devices.
func mixedFleet(each int) fleet.Fleet {
	telco := withPinnedMemory(machines("telco", each, 16, "single-numa-node"))
	telco.DevicesPerZone, telco.Kubelet.CPUManagerPolicyOptions = machine.Counts{nic: machine.Each(4)}, map[string]string{"full-pcpus-only": "true"}
	training := machines("training", each, 16, "restricted")
	training.DevicesPerZone, training.Kubelet.TopologyManagerScope = machine.Counts{gpu: machine.Each(2), nic: machine.Each(2)}, "pod"
	edge := machines("edge", each, 16, "single-numa-node")
	edge.DevicesPerZone = machine.Counts{gpu: machine.Each(1), nic: machine.Each(2)}
	return fleet.Fleet{telco, training, edge, withPinnedMemory(machines("hpc", each, 16, "best-effort")), machines("plain", each, 16, "none")}
}

type podBuilder struct{ *corev1.Pod }

func newPod(scheduler string, containers ...corev1.Container) podBuilder {
	return podBuilder{&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: workloadNamespace, Labels: map[string]string{"app": "bench"}},
		Spec:       corev1.PodSpec{SchedulerName: scheduler, Containers: containers},
	}}
}

func (b podBuilder) in(namespace string) podBuilder {
	b.Namespace = namespace
	return b
}

func (b podBuilder) on(node string) podBuilder {
	b.Spec.SchedulerName, b.Spec.NodeName = noScheduler, node
	return b
}

func (b podBuilder) after(init corev1.Container) podBuilder {
	b.Spec.InitContainers = append(b.Spec.InitContainers, init)
	return b
}

func isForeign(pod *corev1.Pod) bool { return pod.Spec.SchedulerName == noScheduler }

// container takes limits: CPUs, memory, and then names and amounts in turn. Empty amounts are left out.
func container(name, cpus, memory string, more ...string) corev1.Container {
	limits := corev1.ResourceList{}
	pairs := append([]string{"cpu", cpus, "memory", memory}, more...)
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			limits[corev1.ResourceName(pairs[i])] = resource.MustParse(pairs[i+1])
		}
	}
	return corev1.Container{Name: name, Image: "example.com/" + name, Resources: corev1.ResourceRequirements{Limits: limits}}
}

func pinnedPod(scheduler string, cpus int) podBuilder {
	return newPod(scheduler, container("app", fmt.Sprint(cpus), "512Mi"))
}

func burstablePod(scheduler string) podBuilder {
	return newPod(scheduler, container("app", "100m", ""))
}

// mixedPod draws from the kinds of pod that such a fleet runs. On average one has about 5 CPUs.
func mixedPod(random *rand.Rand, scheduler string) podBuilder {
	cpus := func(choices ...int) string { return fmt.Sprint(choices[random.IntN(len(choices))]) }
	switch random.IntN(12) {
	case 0:
		return burstablePod(scheduler)
	case 1:
		return newPod(scheduler, container("app", "1500m", "2Gi"))
	case 2:
		return newPod(scheduler, container("app", cpus(2, 4, 8), "4Gi", nic, "1", hugePages, "2Gi"))
	case 3:
		return newPod(scheduler, container("app", cpus(4, 6), "8Gi", gpu, cpus(1, 1, 2), nic, "1"))
	case 4:
		return newPod(scheduler, container("app", cpus(4, 6), "2Gi")).after(container("init", cpus(2, 8), "1Gi"))
	case 5:
		sidecar := container("proxy", "2", "256Mi")
		sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		return newPod(scheduler, container("app", cpus(2, 4), "2Gi")).after(sidecar)
	case 6:
		return newPod(scheduler, container("app", cpus(2, 4), "2Gi"), container("worker", cpus(2, 4), "2Gi", nic, "1"))
	case 7:
		return newPod(scheduler, container("launcher", cpus(8, 10, 14), "1Gi", hugePages, "4Gi"), container("helper", "200m", "64Mi"))
	default:
		return newPod(scheduler, container("app", cpus(1, 2, 3, 4, 6, 8, 12), "2Gi"))
	}
}
