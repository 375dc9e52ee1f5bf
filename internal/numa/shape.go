package numa

import (
	"fmt"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/podinfo"
)

// key is an interned resource name, which compares as fast as a pointer.
type key = unique.Handle[corev1.ResourceName]

var (
	cpuKey    = unique.Make(corev1.ResourceCPU)
	memoryKey = unique.Make(corev1.ResourceMemory)
)

type amount struct {
	resource key
	n        int64
}

// quote is an amount as the pod has it.
type quote struct {
	resource key
	text     string
}

// request is what a container, or a whole pod, asks of the managers.
type request struct {
	cpus    int64
	memory  []amount
	devices []amount
	// partialBytes marks a memory request such as 1.1Gi, which the memory manager cannot serve.
	partialBytes bool
	// quotes has the amounts that would read differently if they were printed from their numbers.
	quotes []quote
}

type container struct {
	request
	name               string
	plainInit, sidecar bool
}

// shape is a pod's requests in the order of admission.
type shape struct {
	containers []container
	// total is what pod scope aligns.
	total request
	// podLevel marks a total that comes from spec.resources.
	podLevel bool
	// flat marks a pod with app containers only, whose total is therefore a plain sum.
	flat bool
}

func newShape(pod *corev1.Pod, pinned func(*corev1.Container) bool) *shape {
	s := &shape{flat: len(pod.Spec.InitContainers) == 0}
	for i := range pod.Spec.InitContainers {
		c := &pod.Spec.InitContainers[i]
		sidecar := podinfo.IsSidecar(c)
		s.containers = append(s.containers, container{newRequest(&c.Resources, pinned(c)), c.Name, !sidecar, sidecar})
	}
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		s.containers = append(s.containers, container{request: newRequest(&c.Resources, pinned(c)), name: c.Name})
	}

	s.total.cpus = s.peak(cpuKey)
	for i := range s.containers {
		c := &s.containers[i]
		s.total.partialBytes = s.total.partialBytes || c.partialBytes
		s.total.devices = s.withPeaks(s.total.devices, c.devices)
		// Until 1.37 the kubelet leaves out memory types that only init containers and sidecars ask for.
		if !c.plainInit && !c.sidecar {
			s.total.memory = s.withPeaks(s.total.memory, c.memory)
		}
	}
	return s
}

// withInitMemory returns the shape with a total of all memory types. That is usually the same shape.
func (s *shape) withInitMemory() *shape {
	memory := slices.Clip(s.total.memory)
	for i := range s.containers {
		memory = s.withPeaks(memory, s.containers[i].memory)
	}
	if len(memory) == len(s.total.memory) {
		return s
	}
	whole := *s
	whole.total.memory = memory
	return &whole
}

// written quotes what a container asks for, or the pod if the name is empty. A sum over containers has no quote.
func (s *shape) written(name string, resource key) string {
	asker := &s.total
	if name != "" || !s.podLevel {
		askers := 0
		for i := range s.containers {
			if c := &s.containers[i]; c.of(resource) > 0 && (name == "" || name == c.name) {
				asker, askers = &c.request, askers+1
			}
		}
		if askers != 1 {
			return ""
		}
	}
	if i := slices.IndexFunc(asker.quotes, func(q quote) bool { return q.resource == resource }); i >= 0 {
		return asker.quotes[i].text
	}
	return ""
}

func (s *shape) withPeaks(total, named []amount) []amount {
	for _, a := range named {
		if !slices.ContainsFunc(total, func(b amount) bool { return b.resource == a.resource }) {
			total = append(total, amount{a.resource, s.peak(a.resource)})
		}
	}
	return total
}

// peak is the most that the pod's containers need of a resource at one time.
func (s *shape) peak(resource key) int64 {
	var lasting, peak int64
	for i := range s.containers {
		c := &s.containers[i]
		now := min(lasting+c.of(resource), maxAmount)
		peak = max(peak, now)
		if !c.plainInit {
			lasting = now
		}
	}
	return peak
}

// sum adds up a resource over the containers that match.
func (s *shape) sum(resource key, match func(*container) bool) int64 {
	var n int64
	for i := range s.containers {
		if c := &s.containers[i]; match(c) {
			n = min(n+c.of(resource), maxAmount)
		}
	}
	return n
}

// askedAfter reports whether a container after the one at index names the resource.
func (s *shape) askedAfter(index int, resource key) bool {
	return slices.ContainsFunc(s.containers[index+1:], func(c container) bool {
		return c.of(resource) > 0 || slices.ContainsFunc(c.devices, func(a amount) bool { return a.resource == resource })
	})
}

// budgeted reports whether the pod's CPUs and memory are allocated as one block.
func (s *shape) budgeted(r *rules) bool { return s.podLevel && r.podScope }

func (s *shape) empty() bool {
	return s.total.empty() && !slices.ContainsFunc(s.containers, func(c container) bool { return !c.empty() })
}

func (r *request) empty() bool { return r.cpus == 0 && len(r.memory) == 0 && len(r.devices) == 0 }

func (r *request) of(resource key) int64 {
	if resource == cpuKey {
		return r.cpus
	}
	for _, list := range [][]amount{r.memory, r.devices} {
		for _, a := range list {
			if a.resource == resource {
				return a.n
			}
		}
	}
	return 0
}

func (r *request) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "cpu=%d,%t", r.cpus, r.partialBytes)
	for _, a := range slices.Concat(r.memory, r.devices) {
		fmt.Fprintf(&b, ",%s=%d", a.resource.Value(), a.n)
	}
	return b.String()
}
