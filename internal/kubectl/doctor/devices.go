package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

const (
	// cpuDriver is the name of dra-driver-cpu.
	cpuDriver = "dra.cpu"
	// channelDriver publishes NVIDIA's IMEX channels, which are in no zone.
	channelDriver = "compute-domain.nvidia.com"
)

func checkDevices(e *exam) {
	if e.cluster.DRA() == nil {
		return
	}
	e.checkSchedulersOfDevices()
	for _, n := range e.nodes {
		e.checkDoubleAllocations(n)
		if n.Report == nil || n.Report.Config.CPUPolicy != numa.CPUPolicyStatic {
			continue
		}
		for i := range n.Devices().Devices {
			e.checkDevice(n, &n.Devices().Devices[i])
		}
		for _, pod := range n.Pods {
			e.checkAlignedDevices(pod)
		}
	}
}

// checkSchedulersOfDevices goes by pools, since a pod that got one node's device could as well have got another's.
func (e *exam) checkSchedulersOfDevices() {
	type supply struct{ pool, driver string }
	users := map[supply][]*corev1.Pod{}
	for _, n := range e.nodes {
		for _, pod := range n.Pods {
			for driver := range e.driversOf(pod) {
				users[supply{n.Pool, driver}] = append(users[supply{n.Pool, driver}], pod)
			}
		}
	}
	byName := func(a, b supply) int { return cmp.Or(cmp.Compare(a.driver, b.driver), cmp.Compare(a.pool, b.pool)) }
	for _, s := range slices.SortedFunc(maps.Keys(users), byName) {
		schedulers := sets.New[string]()
		for _, pod := range users[s] {
			schedulers.Insert(cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName))
		}
		if len(schedulers) < 2 {
			continue
		}
		message := fmt.Sprintf("devices of %s are handed out by %s, which can give one device to two pods", s.driver, strings.Join(sets.List(schedulers), " and "))
		for _, pod := range users[s] {
			if pod.Spec.SchedulerName != e.SchedulerName() {
				addPod(e.onNode(pod.Spec.NodeName, answer.Warning, "two_schedulers", message, e.oneScheduler()), pod)
			}
		}
	}
}

func (e *exam) driversOf(pod *corev1.Pod) sets.Set[string] {
	drivers := sets.New[string]()
	for _, claim := range e.cluster.ClaimsOf(pod) {
		for _, result := range dra.Held(claim.ResourceClaim) {
			drivers.Insert(result.Driver)
		}
	}
	return drivers
}

func (e *exam) oneScheduler() string {
	return fmt.Sprintf("set schedulerName: %s in these pods' templates, or label their namespaces %s=%s", e.SchedulerName(), nropv1.RoutingLabel, nropv1.RoutingAll)
}

func (e *exam) checkDoubleAllocations(n *placement.Node) {
	owners := map[*dra.Device]string{}
	for _, claim := range n.Claims() {
		for _, result := range dra.Held(claim) {
			device, name := n.Devices().Find(&result), claim.Namespace+"/"+claim.Name
			if other := owners[device]; other != "" && device != nil && result.ShareID == nil {
				e.onNode(n.Name, answer.Failure, "allocated_twice",
					fmt.Sprintf("device %s of %s is allocated to both ResourceClaim %s and %s", result.Device, result.Driver, other, name),
					"delete the pods of one of the claims, and give all pods that use the driver to one scheduler")
			}
			owners[device] = name
		}
	}
}

// checkDevice is for a node whose kubelet pins CPUs.
func (e *exam) checkDevice(n *placement.Node, device *dra.Device) {
	driver := device.Slice.Spec.Driver
	published, named := dra.PublishedZone(driver, device.Device)
	switch {
	case driver == cpuDriver || device.NodeAllocatableResources[corev1.ResourceCPU].Mapping != nil:
		e.onNode(n.Name, answer.Failure, "two_cpu_managers",
			fmt.Sprintf("both the static CPU manager and the DRA driver %s hand out the node's CPUs, so two pods can be pinned to the same ones", driver),
			fmt.Sprintf("keep the driver's DaemonSet off the node with a node selector; or, to use the driver, %s",
				e.settingsOf(n).changePolicy("cpu_manager_state", "cpuManagerPolicy: none")))
	case device.Zone != dra.NoZone, n.Devices().Geometry.Homes().Width() < 2, isVirtual(device):
	case named:
		e.onNode(n.Name, answer.Warning, "unknown_device_zone",
			fmt.Sprintf("devices of %s name zone %d, which the node lacks, so they are not aligned", driver, published),
			"restart the driver's pod on the node, so that it publishes the zones that the machine has now")
	default:
		e.onNode(n.Name, answer.Warning, "device_without_zone", fmt.Sprintf("devices of %s publish no zone, so they are not aligned with pinned CPUs", driver),
			fmt.Sprintf("upgrade the driver to a release that publishes %s; if the device's numa_node in sysfs is -1, turn on NUMA affinity for PCI in the firmware", dra.ZoneAttribute))
	}
}

func isVirtual(device *dra.Device) bool {
	return device.Slice.Spec.Driver == channelDriver || ptr.Deref(device.Attributes["dra.net/virtual"].BoolValue, false)
}

func (e *exam) checkAlignedDevices(pod *corev1.Pod) {
	if pod.DeletionTimestamp != nil || len(e.cluster.Misses(pod)) == 0 {
		return
	}
	required := fmt.Sprintf("annotate them %s: %s, so that they wait for aligned devices", wellknown.AlignmentAnnotation, numa.AlignmentRequired)
	remedy := required + "; then delete them, to have them placed again"
	switch _, insists := pod.Annotations[wellknown.AlignmentAnnotation]; {
	case pod.Spec.SchedulerName != e.SchedulerName():
		remedy = e.oneScheduler() + "; then delete them, to have them placed again"
	case insists, tokens.Steered(pod):
		remedy = "delete them, to have them placed again"
	case !e.cluster.Steers():
		remedy = "run `kubectl numa enable tokens`, so that kubelets pin CPUs where devices are free, or " + remedy
	}
	addPod(e.onNode(pod.Spec.NodeName, answer.Warning, "misaligned", "pods have DRA devices in other zones than their pinned CPUs", remedy), pod)
}
