package kubelet

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// Pod is the little that a report needs of a pod in the API.
type Pod struct {
	types.NamespacedName
	UID   types.UID
	Shape *numa.Pod
	Progress

	// localUID is the UID in the state files. It differs for a static pod.
	localUID  types.UID
	plainInit []string
}

// Progress is how far the API says that a pod has come.
type Progress struct {
	Admitted, Started, Terminating, Ended bool
}

// NewPod trims a pod. One without a phase counts as running.
func NewPod(pod *corev1.Pod) *Pod {
	// The kubelet creates a mirror pod only after it has admitted the static pod.
	staticUID := types.UID(pod.Annotations[corev1.MirrorPodAnnotationKey])
	started := pod.Status.Phase != corev1.PodPending
	p := &Pod{
		NamespacedName: types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name},
		UID:            pod.UID,
		Shape:          numa.NewPod(pod),
		Progress: Progress{
			Admitted:    started || pod.Status.StartTime != nil || staticUID != "",
			Started:     started,
			Terminating: pod.DeletionTimestamp != nil,
			Ended:       podinfo.Ended(pod),
		},
		localUID: cmp.Or(staticUID, pod.UID),
	}
	for i := range pod.Spec.InitContainers {
		c := &pod.Spec.InitContainers[i]
		if !podinfo.IsSidecar(c) {
			p.plainInit = append(p.plainInit, c.Name)
		}
	}
	return p
}

func (p *Pod) isPlainInit(container string) bool { return slices.Contains(p.plainInit, container) }
