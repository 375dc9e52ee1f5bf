package tokens

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// Need is a number of devices that should be in the zone of one container's CPUs.
type Need struct {
	// Container is the one that carries the tokens.
	Container string
	Class     string
	Count     int
	Selectors []resourcev1.DeviceSelector
	// Extended is the resource that stands for the class, if the pod has no claim for it.
	Extended corev1.ResourceName
	// Allocation is set if the claim has its devices already.
	Allocation *resourcev1.AllocationResult
}

func (n *Need) resource() corev1.ResourceName { return Resource(n.Class) }

// NeedsOf lists the devices that follow a pod's pinned CPUs. A claim that is yet to be made from a template has only its spec.
func NeedsOf(pod *corev1.Pod, claims []dra.Claim, classes []resourcev1.DeviceClass) []Need {
	if len(pod.Spec.Containers) == 0 || !numa.NewPod(pod).WantsExclusiveCPUs() {
		return nil
	}
	named := slices.DeleteFunc(slices.Clone(claims), func(claim dra.Claim) bool { return claim.Ref == "" })
	var needs []Need
	for _, r := range leastOf(dra.Requests(pod, named)) {
		needs = append(needs, Need{
			Container: carrier(pod, r.Containers), Class: r.Class, Count: int(r.Count), Selectors: r.Selectors, Allocation: r.Claim.Status.Allocation,
		})
	}
	return append(needs, extendedNeeds(pod, classes)...)
}

// leastOf keeps the smallest alternative of each prioritized list, so that tokens rule out none.
// It drops a list of several classes, since the scheduler has yet to choose among them.
func leastOf(requests []dra.Request) []dra.Request {
	var least []dra.Request
	for _, first := range requests {
		alternatives := slices.DeleteFunc(slices.Clone(requests), func(other dra.Request) bool { return !sameRequest(first, other) })
		if alternatives[0].Name != first.Name || slices.ContainsFunc(alternatives, func(other dra.Request) bool { return other.Class != first.Class }) {
			continue
		}
		slices.Reverse(alternatives) // among equals, the last resort selects most devices
		least = append(least, slices.MinFunc(alternatives, func(a, b dra.Request) int { return cmp.Compare(a.Count, b.Count) }))
	}
	return least
}

func sameRequest(a, b dra.Request) bool {
	nameOfA, _, _ := strings.Cut(a.Name, "/")
	nameOfB, _, _ := strings.Cut(b.Name, "/")
	return a.Claim.Ref == b.Claim.Ref && nameOfA == nameOfB
}

func extendedNeeds(pod *corev1.Pod, classes []resourcev1.DeviceClass) []Need {
	var needs []Need
	for _, c := range lasting(pod) {
		for _, name := range slices.Sorted(maps.Keys(c.Resources.Limits)) {
			count := c.Resources.Limits[name]
			if class := dra.ClassOf(name, classes); class != "" && count.Sign() > 0 {
				needs = append(needs, Need{Container: carrier(pod, []string{c.Name}), Class: class, Count: int(count.Value()), Extended: name})
			}
		}
	}
	return needs
}

// lasting leaves out plain init containers, which must carry no token. A kubelet that
// restarts fails a pod if one of its containers has a device plugin's resource and does not run.
func lasting(pod *corev1.Pod) []*corev1.Container {
	return slices.DeleteFunc(slices.Collect(podinfo.Containers(&pod.Spec)), func(c *corev1.Container) bool { return placement.IsPlainInit(pod, c) })
}

// carrier chooses the container whose CPUs a device follows: a user of it that pins CPUs, or else any that does.
func carrier(pod *corev1.Pod, users []string) string {
	pinned := slices.DeleteFunc(lasting(pod), func(c *corev1.Container) bool {
		cpus := c.Resources.Limits.Cpu()
		return cpus.IsZero() || cpus.MilliValue()%1000 != 0
	})
	if len(pinned) == 0 {
		return pod.Spec.Containers[0].Name
	}
	return pinned[max(slices.IndexFunc(pinned, func(c *corev1.Container) bool { return slices.Contains(users, c.Name) }), 0)].Name
}
