package gang

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// OfCurrentControllers leaves out the pods of a controller that has been deleted and created again under its name.
// The garbage collector is about to delete those, and the new pods are another run.
func OfCurrentControllers(pods []*corev1.Pod) []*corev1.Pod {
	return newest(pods, func(_ *corev1.Pod, controller *metav1.OwnerReference) (name, version string) {
		return controller.Name, string(controller.UID)
	})
}

// ofCurrentRevisions leaves out the pods that the rollout of a Deployment or a StatefulSet is replacing.
func ofCurrentRevisions(pods []*corev1.Pod) []*corev1.Pod {
	return newest(pods, func(pod *corev1.Pod, controller *metav1.OwnerReference) (name, version string) {
		// A ReplicaSet has its Deployment's name, followed by the hash.
		if hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; hash != "" {
			return strings.TrimSuffix(controller.Name, hash), hash
		}
		return controller.Name, pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	})
}

// newest keeps the pods that have the same version as the last pod of their workload, and those without a controller.
func newest(pods []*corev1.Pod, identify func(*corev1.Pod, *metav1.OwnerReference) (name, version string)) []*corev1.Pod {
	type workload struct{ apiVersion, kind, name string }
	read := func(pod *corev1.Pod) (workload, string) {
		controller := metav1.GetControllerOfNoCopy(pod)
		if controller == nil {
			return workload{}, ""
		}
		name, version := identify(pod, controller)
		return workload{controller.APIVersion, controller.Kind, name}, version
	}
	last := map[workload]*corev1.Pod{}
	for _, pod := range pods {
		if w, _ := read(pod); last[w] == nil || last[w].CreationTimestamp.Before(&pod.CreationTimestamp) {
			last[w] = pod
		}
	}
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		w, version := read(pod)
		_, current := read(last[w])
		return version != current
	})
}
