package numa

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// asAllocated returns a bound pod with the amounts that its kubelet has given it. They differ from
// the spec after a resize that the kubelet has deferred or found infeasible. The pod is not changed.
func asAllocated(pod *corev1.Pod) *corev1.Pod {
	if pod.Spec.NodeName == "" {
		return pod
	}
	allocated := *pod
	spec, status := &allocated.Spec, &pod.Status
	spec.InitContainers = allocatedContainers(spec.InitContainers, status.InitContainerStatuses)
	spec.Containers = allocatedContainers(spec.Containers, status.ContainerStatuses)
	if spec.Resources != nil {
		spec.Resources = new(withAllocated(*spec.Resources, withoutOverhead(status.AllocatedResources, spec.Overhead)))
	}
	return &allocated
}

func allocatedContainers(containers []corev1.Container, statuses []corev1.ContainerStatus) []corev1.Container {
	if len(statuses) == 0 {
		return containers
	}
	containers = slices.Clone(containers)
	for _, status := range statuses {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == status.Name }); i >= 0 {
			containers[i].Resources = withAllocated(containers[i].Resources, status.AllocatedResources)
		}
	}
	return containers
}

// withAllocated replaces the requests that can be resized, and the limits that are equal to them.
func withAllocated(resources corev1.ResourceRequirements, allocated corev1.ResourceList) corev1.ResourceRequirements {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		asked, isAsked := resources.Requests[name]
		given, isGiven := allocated[name]
		if !isAsked || !isGiven || given.Equal(asked) {
			continue
		}
		resources = *resources.DeepCopy()
		resources.Requests[name] = given
		if limit, limited := resources.Limits[name]; limited && limit.Equal(asked) {
			resources.Limits[name] = given
		}
	}
	return resources
}

func withoutOverhead(total, overhead corev1.ResourceList) corev1.ResourceList {
	rest := maps.Clone(total)
	for name, amount := range rest {
		amount = amount.DeepCopy()
		amount.Sub(overhead[name])
		rest[name] = amount
	}
	return rest
}
