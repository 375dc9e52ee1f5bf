package dra

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/nearside-operator/nearside/internal/podinfo"
)

// ClassResource is the name by which a container can ask for devices of any class.
func ClassResource(class string) corev1.ResourceName {
	return corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix + class)
}

// IsClassResource reports whether a name is one that [ClassResource] gives.
func IsClassResource(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), resourcev1.ResourceDeviceClassPrefix)
}

// ClassOf names the class that serves an extended resource, if any does. Of several, the scheduler takes the newest.
func ClassOf(name corev1.ResourceName, classes []resourcev1.DeviceClass) string {
	if class, implicit := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix); implicit {
		return class
	}
	serving := slices.DeleteFunc(slices.Clone(classes), func(class resourcev1.DeviceClass) bool {
		return class.Spec.ExtendedResourceName == nil || *class.Spec.ExtendedResourceName != string(name)
	})
	if len(serving) == 0 {
		return ""
	}
	return slices.MinFunc(serving, func(a, b resourcev1.DeviceClass) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}).Name
}

// requestPrefix begins the scheduler's name for a request that serves the container at that position.
func requestPrefix(position int) string { return fmt.Sprintf("container-%d-", position) }

// ExtendedRequests returns the requests that the scheduler makes of a pod's extended resource. Each container that stays has
// its own. An init container borrows from those after it, and the one that still lacks most has a request for the rest.
func ExtendedRequests(pod *corev1.Pod, name corev1.ResourceName, class string) []resourcev1.DeviceRequest {
	var requests []resourcev1.DeviceRequest
	add := func(position int, c *corev1.Container, count int64) {
		index := 0
		for other := range c.Resources.Requests {
			if other < name {
				index++
			}
		}
		exactly := &resourcev1.ExactDeviceRequest{DeviceClassName: class, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: count}
		requests = slices.Insert(requests, 0, resourcev1.DeviceRequest{Name: requestPrefix(position) + "request-" + strconv.Itoa(index), Exactly: exactly})
	}
	containers := slices.Collect(podinfo.Containers(&pod.Spec))
	var later, mostLacking int64
	neediest := 0
	for position, c := range slices.Backward(containers) {
		switch count := c.Resources.Requests.Name(name, "").Value(); {
		case count == 0:
		case position >= len(pod.Spec.InitContainers) || podinfo.IsSidecar(c):
			add(position, c, count)
			later += count
		case count-later >= mostLacking:
			neediest, mostLacking = position, count-later
		}
	}
	if mostLacking > 0 {
		add(neediest, containers[neediest], mostLacking)
	}
	return requests
}
