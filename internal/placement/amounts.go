package placement

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// Amounts are in the scheduler's units: thousandths of a CPU, and whole ones of all else.
type Amounts map[corev1.ResourceName]int64

// maxAmount is more than any node has, and small enough to be added up over a node's pods.
const maxAmount = 1 << 52

func amountsOf(list corev1.ResourceList) Amounts {
	a := make(Amounts, len(list)+1)
	for name, quantity := range list {
		a[name] = AmountOf(name, quantity)
	}
	return a
}

// AmountOf converts a quantity to the scheduler's units.
func AmountOf(name corev1.ResourceName, quantity resource.Quantity) int64 {
	if quantity.AsApproximateFloat64()*float64(Unit(name)) >= maxAmount {
		return maxAmount
	}
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// Unit is the amount that the model counts as 1.
func Unit(name corev1.ResourceName) int64 {
	if name == corev1.ResourceCPU {
		return 1000
	}
	return 1
}

// IsBytes reports whether the resource is counted in bytes.
func IsBytes(name corev1.ResourceName) bool {
	return numa.IsMemory(name) || name == corev1.ResourceEphemeralStorage
}

func (a Amounts) add(other Amounts, times int64) {
	for name, amount := range other {
		a[name] += times * amount
	}
}

// holds is how often a pod's requests go into the node's totals.
func (n *Node) holds(requests Amounts) int {
	times := int64(math.MaxInt32)
	for name, amount := range requests {
		if amount > 0 {
			times = min(times, max(n.Available(name), 0)/amount)
		}
	}
	return int(times)
}

// RequestsOf is what the scheduler charges a node for the pod, its place among the node's pods included.
func RequestsOf(pod *corev1.Pod) Amounts {
	// Kubernetes' helper makes many maps for each pod, which would be most of the time to read a cluster.
	a, exact := containerRequests(pod)
	if !exact || pod.Spec.Resources != nil || pod.Spec.Overhead != nil || statusMayCount(pod, a) {
		a = amountsOf(quantitiesOf(pod))
	}
	a[corev1.ResourcePods] = 1
	return a
}

// quantitiesOf counts a pod that is being resized as the scheduler does, with the larger of its old and new requests.
func quantitiesOf(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true})
}

// containerRequests is the most that the pod's containers request at any one time. It gives up on an amount that would be rounded or capped.
func containerRequests(pod *corev1.Pod) (running Amounts, exact bool) {
	running, initializing := Amounts{}, Amounts{}
	for c := range podinfo.Containers(&pod.Spec) {
		peak := running
		if IsPlainInit(pod, c) {
			peak = initializing
		}
		for name, quantity := range c.Resources.Requests {
			amount := AmountOf(name, quantity)
			if running[name]+amount >= maxAmount || !isAmount(name, quantity, amount) {
				return nil, false
			}
			peak[name] = max(peak[name], running[name]+amount)
		}
	}
	for name, amount := range initializing {
		running[name] = max(running[name], amount)
	}
	return running, true
}

func isAmount(name corev1.ResourceName, quantity resource.Quantity, amount int64) bool {
	if name == corev1.ResourceCPU {
		return quantity.Cmp(*resource.NewMilliQuantity(amount, resource.DecimalSI)) == 0
	}
	return quantity.CmpInt64(amount) == 0
}

// statusMayCount is false only if the pod's status has no more of anything than its spec, whose total is requests.
func statusMayCount(pod *corev1.Pod, requests Amounts) bool {
	inTotal := func(name corev1.ResourceName) (int64, bool) {
		amount, requested := requests[name]
		return amount, requested
	}
	if resourcehelper.IsPodResizeInfeasible(pod) || exceeds(pod.Status.AllocatedResources, pod.Status.Resources, inTotal) {
		return true
	}
	for c := range podinfo.Containers(&pod.Spec) {
		inContainer := func(name corev1.ResourceName) (int64, bool) {
			quantity, requested := c.Resources.Requests[name]
			return AmountOf(name, quantity), requested
		}
		for _, statuses := range [][]corev1.ContainerStatus{pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses} {
			for i := range statuses {
				if s := &statuses[i]; s.Name == c.Name && exceeds(s.AllocatedResources, s.Resources, inContainer) {
					return true
				}
			}
		}
	}
	return false
}

// exceeds takes actual resources that may be nil.
func exceeds(allocated corev1.ResourceList, actual *corev1.ResourceRequirements, requestOf func(corev1.ResourceName) (int64, bool)) bool {
	for name, quantity := range allocated {
		if request, requested := requestOf(name); !requested || AmountOf(name, quantity) > request {
			return true
		}
	}
	return actual != nil && exceeds(actual.Requests, nil, requestOf)
}
