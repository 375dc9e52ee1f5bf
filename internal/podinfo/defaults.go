package podinfo

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Default fills in what the API server would on creation, given the LimitRanges
// of the cluster and the pod's RuntimeClass, which may be nil.
func Default(pod *corev1.Pod, ranges []corev1.LimitRange, class *nodev1.RuntimeClass) {
	spec := &pod.Spec
	for c := range Containers(spec) {
		c.Resources.Requests = fill(c.Resources.Requests, c.Resources.Limits)
		for i := range c.Ports {
			if spec.HostNetwork && c.Ports[i].HostPort == 0 {
				c.Ports[i].HostPort = c.Ports[i].ContainerPort
			}
		}
	}
	defaultPodLevel(pod)
	for i := range ranges {
		if ranges[i].Namespace == pod.Namespace {
			applyLimitRange(spec, &ranges[i])
		}
	}
	if class != nil && class.Overhead != nil {
		spec.Overhead = class.Overhead.PodFixed
	}
	if spec.Resources != nil {
		canonicalize(spec.Resources.Requests)
		canonicalize(spec.Resources.Limits)
	}
	if class != nil && class.Scheduling != nil {
		spec.NodeSelector = labels.Merge(spec.NodeSelector, class.Scheduling.NodeSelector)
		spec.Tolerations = append(spec.Tolerations, class.Scheduling.Tolerations...)
	}
}

// canonicalize gives amounts the form that the API server stores. One like 1.5Gi is otherwise
// behind a pointer, through which Kubernetes' sums would add the overhead to the pod itself.
func canonicalize(list corev1.ResourceList) {
	for name, amount := range list {
		if stored, err := resource.ParseQuantity(amount.String()); err == nil && stored.Equal(amount) {
			list[name] = stored
		}
	}
}

// defaultPodLevel takes a missing request from the containers where one of them asks, and otherwise from the limit.
func defaultPodLevel(pod *corev1.Pod) {
	budget := pod.Spec.Resources
	if budget == nil || len(budget.Limits) == 0 {
		return
	}
	asked := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
	for name := range asked {
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory {
			delete(asked, name)
		}
	}
	budget.Requests = fill(fill(budget.Requests, asked), budget.Limits)
}

func applyLimitRange(spec *corev1.PodSpec, limitRange *corev1.LimitRange) {
	for _, item := range limitRange.Spec.Limits {
		if item.Type != corev1.LimitTypeContainer {
			continue
		}
		for c := range Containers(spec) {
			c.Resources.Limits = fill(c.Resources.Limits, item.Default)
			c.Resources.Requests = fill(c.Resources.Requests, item.DefaultRequest)
		}
	}
}

// fill returns the list with the defaults that it lacks.
func fill(list, defaults corev1.ResourceList) corev1.ResourceList {
	if len(defaults) == 0 {
		return list
	}
	filled := maps.Clone(defaults)
	maps.Copy(filled, list)
	return filled
}
