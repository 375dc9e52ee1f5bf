package cache

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// ShapeWithout reads a pod as if it did not ask for the given resources.
func ShapeWithout(pod *corev1.Pod, names []corev1.ResourceName) *numa.Pod {
	if len(names) == 0 {
		return numa.NewPod(pod)
	}
	pod = pod.DeepCopy()
	for c := range podinfo.Containers(&pod.Spec) {
		for _, name := range names {
			delete(c.Resources.Requests, name)
			delete(c.Resources.Limits, name)
		}
	}
	return numa.NewPod(pod)
}

// boundShape leaves out the extended resources that DRA serves, as the kubelet's device manager does.
func boundShape(pod *corev1.Pod) *numa.Pod {
	var names []corev1.ResourceName
	if claim := pod.Status.ExtendedResourceClaimStatus; claim != nil {
		for _, mapping := range claim.RequestMappings {
			names = append(names, corev1.ResourceName(mapping.ResourceName))
		}
	}
	return ShapeWithout(pod, names)
}
