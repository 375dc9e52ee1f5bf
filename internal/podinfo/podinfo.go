// Package podinfo answers small questions about a pod, from the object alone.
package podinfo

import (
	"iter"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Ended reports whether the pod's phase is final, so that it holds nothing.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// IsMirror reports whether the pod stands for a static pod, which keeps running when its mirror is deleted.
func IsMirror(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

// IsPlaceholder reports whether the pod exists only to make an autoscaler add a node. It does not count as waiting.
func IsPlaceholder(pod *corev1.Pod) bool { return pod.Labels[wellknown.PlaceholderLabel] != "" }

// Condition returns the pod's condition of that type, or the zero value if it has none.
func Condition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return corev1.PodCondition{}
}

// IsReady reports whether the pod's Ready condition is true.
func IsReady(pod *corev1.Pod) bool {
	return Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// Containers yields the pod's init containers and then the others.
func Containers(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// Container returns the pod's container or init container of that name, or nil.
func Container(spec *corev1.PodSpec, name string) *corev1.Container {
	for c := range Containers(spec) {
		if c.Name == name {
			return c
		}
	}
	return nil
}

// IsSidecar reports whether an init container keeps running beside the app containers.
func IsSidecar(init *corev1.Container) bool {
	return init.RestartPolicy != nil && *init.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// RequiredTerms returns the terms of pod affinity and anti-affinity that a node must meet.
func RequiredTerms(affinity *corev1.Affinity) (together, apart []corev1.PodAffinityTerm) {
	if affinity != nil && affinity.PodAffinity != nil {
		together = affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if affinity != nil && affinity.PodAntiAffinity != nil {
		apart = affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return together, apart
}
