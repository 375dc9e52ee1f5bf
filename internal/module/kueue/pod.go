package kueue

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/module/compact"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
)

// Pod is what the cache keeps of a pod.
type Pod struct {
	compact.Pod
	// job is [jobOf] the pod's Workload, and set is its pod set.
	job, set string
}

// Compact takes the pod apart.
func Compact(pod *corev1.Pod) *Pod {
	p := &Pod{
		job: cmp.Or(pod.Annotations[api.SliceAnnotation], pod.Annotations[api.WorkloadAnnotation]),
		set: cmp.Or(pod.Labels[api.PodSetLabel], pod.Annotations[api.RoleAnnotation]),
	}
	p.Pod = compact.NewPod(pod)
	return p
}
