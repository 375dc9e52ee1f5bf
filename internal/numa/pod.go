package numa

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/nearside-operator/nearside/internal/podinfo"
)

const mebibyte = 1 << 20

// Pod is a pod as the kubelet's resource managers see it.
type Pod struct {
	// plain and withInitMemory differ only in the memory types that pod scope counts.
	plain, withInitMemory *shape
	// A pod with spec.resources looks different to a kubelet that manages such pods and to one that skips them.
	managed, skipped *shape

	initializing bool
	constraints  constraints
}

// NewPod reads a pod. Missing requests are taken from limits, as the API server would.
// A bound pod counts with what its status says that it was allocated.
func NewPod(pod *corev1.Pod) *Pod {
	pod = asAllocated(pod)
	guaranteed := isGuaranteed(pod)
	p := &Pod{
		plain:        newShape(pod, func(*corev1.Container) bool { return guaranteed }),
		initializing: pod.Status.Phase == corev1.PodPending,
	}
	p.constraints.alignment, p.constraints.misspelt = AlignmentOf(pod)
	p.withInitMemory = p.plain.withInitMemory()
	if hasBudget(pod) {
		p.skipped = newShape(pod, func(*corev1.Container) bool { return false })
		p.managed = newShape(pod, func(c *corev1.Container) bool { return guaranteed && isFixed(&c.Resources) })
		budget := newRequest(pod.Spec.Resources, guaranteed)
		budget.memory = slices.DeleteFunc(budget.memory, func(a amount) bool { return a.n == 0 })
		budget.devices = p.managed.total.devices
		p.managed.total, p.managed.podLevel, p.managed.flat = budget, true, false
	}
	return p
}

// Indifferent reports whether the pod fits every node, as it asks for nothing that any kubelet aligns.
func (p *Pod) Indifferent() bool {
	return p.plain.empty() && (p.managed == nil || p.managed.empty()) && p.Misspelt() == nil
}

// WantsExclusiveCPUs reports whether a static CPU manager would pin some of the pod's containers.
func (p *Pod) WantsExclusiveCPUs() bool {
	return p.plain.total.cpus > 0 || p.managed != nil && p.managed.total.cpus > 0
}

// Extended lists the extended resources that the pod names.
func (p *Pod) Extended() []corev1.ResourceName {
	var names []corev1.ResourceName
	for _, device := range p.plain.total.devices {
		names = append(names, device.resource.Value())
	}
	return names
}

// Signature is equal for pods that every node treats alike.
func (p *Pod) Signature() string {
	if p.Indifferent() {
		return ""
	}
	var b strings.Builder
	for _, s := range []*shape{p.plain, p.managed} {
		if s == nil {
			continue
		}
		for i := range s.containers {
			c := &s.containers[i]
			fmt.Fprintf(&b, "%t,%t,%s;", c.plainInit, c.sidecar, &c.request)
		}
		fmt.Fprintf(&b, "=%s|", &s.total)
	}
	p.constraints.sign(&b, p.plain)
	return b.String()
}

func (r *rules) shapeOf(p *Pod) *shape {
	switch {
	case p.managed != nil && r.podLevelManaged:
		return p.managed
	case p.managed != nil && r.podLevelSkipped:
		return p.skipped
	case r.initMemoryTypes:
		return p.withInitMemory
	}
	return p.plain
}

func (r *rules) holds(p *Pod, managed func(corev1.ResourceName) bool) bool {
	s := r.shapeOf(p)
	for _, device := range s.total.devices {
		if device.n > 0 && managed(device.resource.Value()) {
			return true
		}
	}
	pins := func(want *request) bool { return r.pinCPUs && want.cpus > 0 || r.pinMemory && len(want.memory) > 0 }
	if s.budgeted(r) {
		return pins(&s.total)
	}
	return slices.ContainsFunc(s.containers, func(c container) bool { return pins(&c.request) })
}

func isGuaranteed(pod *corev1.Pod) bool {
	switch {
	case pod.Status.QOSClass != "":
		return pod.Status.QOSClass == corev1.PodQOSGuaranteed
	case hasBudget(pod):
		return isFixed(defaultedBudget(pod))
	}
	return !slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers),
		func(c corev1.Container) bool { return !isFixed(&c.Resources) })
}

// isFixed reports whether CPU and memory are both requested, and limited to the same amount.
func isFixed(resources *corev1.ResourceRequirements) bool {
	asked := requests(resources)
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if limit := resources.Limits[name]; limit.IsZero() || !limit.Equal(asked[name]) {
			return false
		}
	}
	return true
}

func hasBudget(pod *corev1.Pod) bool {
	if pod.Spec.Resources == nil {
		return false
	}
	for name := range requests(pod.Spec.Resources) {
		if name == corev1.ResourceCPU || IsMemory(name) {
			return true
		}
	}
	return false
}

// defaultedBudget fills in pod-level requests as the API server does: from the
// containers where one of them asks, and only otherwise from the limit.
func defaultedBudget(pod *corev1.Pod) *corev1.ResourceRequirements {
	defaulted := pod.DeepCopy()
	for c := range podinfo.Containers(&defaulted.Spec) {
		c.Resources.Requests = requests(&c.Resources)
	}
	budget := defaulted.Spec.Resources
	asked := resourcehelper.AggregateContainerRequests(defaulted, resourcehelper.PodResourcesOptions{})
	maps.Copy(asked, budget.Requests)
	budget.Requests = asked
	return budget
}

func requests(resources *corev1.ResourceRequirements) corev1.ResourceList {
	all := make(corev1.ResourceList, len(resources.Requests))
	maps.Copy(all, resources.Limits)
	maps.Copy(all, resources.Requests)
	return all
}

func newRequest(resources *corev1.ResourceRequirements, pinned bool) request {
	var r request
	asked := requests(resources)
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		n, whole := wholeAmount(asked[name])
		switch {
		case IsExtended(name):
			r.devices = append(r.devices, amount{unique.Make(name), n})
		case pinned && IsMemory(name):
			r.memory = append(r.memory, amount{unique.Make(name), n})
			r.partialBytes = r.partialBytes || !whole
		case pinned && name == corev1.ResourceCPU && whole:
			r.cpus = n
		default:
			continue
		}
		if q := asked[name]; n == maxAmount || IsMemory(name) && (q.Format != resource.BinarySI || n%mebibyte != 0) {
			r.quotes = append(r.quotes, quote{unique.Make(name), q.String()})
		}
	}
	return r
}

func wholeAmount(q resource.Quantity) (n int64, whole bool) {
	if q.CmpInt64(maxAmount) > 0 {
		return maxAmount, true
	}
	n = max(q.Value(), 0)
	return n, q.CmpInt64(n) == 0
}

// IsMemory reports whether the resource is memory or huge pages, and so is counted in bytes.
func IsMemory(name corev1.ResourceName) bool {
	return name == corev1.ResourceMemory || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// IsExtended reports whether a device plugin could serve the resource.
func IsExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}
