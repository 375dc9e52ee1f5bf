package kueue

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/podinfo"
)

// leaveOutDRA takes from the pod the extended resources that DRA will serve, which no node's
// totals have. It names them and the pod's claims, since the answer does not cover either.
func (r *Round) leaveOutDRA(pod *corev1.Pod) (unjudged []string) {
	if len(pod.Spec.ResourceClaims) > 0 {
		unjudged = append(unjudged, "resource claims")
	}
	for c := range podinfo.Containers(&pod.Spec) {
		for name := range c.Resources.Requests {
			if r.hasDeviceClass(name) && !r.hasDevicePlugin(pod, name) {
				unjudged = append(unjudged, string(name)+" from DRA")
				delete(c.Resources.Requests, name)
				delete(c.Resources.Limits, name)
			}
		}
	}
	return unjudged
}

func (r *Round) hasDeviceClass(name corev1.ResourceName) bool {
	serves := func(class resourcev1.DeviceClass) bool {
		return ptr.Deref(class.Spec.ExtendedResourceName, "") == string(name)
	}
	return strings.HasPrefix(string(name), resourcev1.ResourceDeviceClassPrefix) || slices.ContainsFunc(r.objects.DeviceClasses, serves)
}

// hasDevicePlugin reports whether a node that the pod selects offers the resource itself.
func (r *Round) hasDevicePlugin(pod *corev1.Pod, name corev1.ResourceName) bool {
	selector := nodeaffinity.GetRequiredNodeAffinity(pod)
	for i := range r.objects.Nodes {
		node := &r.objects.Nodes[i]
		if selected, _ := selector.Match(node); selected && !node.Status.Allocatable.Name(name, "").IsZero() {
			return true
		}
	}
	return false
}
