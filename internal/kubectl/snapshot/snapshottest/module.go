package snapshottest

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// WithModule adds the pod of a manager that leads, and that reports the module in that state.
func WithModule(s *snapshot.Snapshot, name string, state module.State) *snapshot.Snapshot {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: s.Taken}}
	s.Pods = append(s.Pods, corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "manager", UID: uidOf("manager")},
		Spec:       corev1.PodSpec{NodeName: "control-plane", ServiceAccountName: wellknown.ManagerName, Containers: []corev1.Container{{Name: "manager"}}},
		Status: corev1.PodStatus{
			ContainerStatuses: []corev1.ContainerStatus{{Name: "manager", State: running}},
			Conditions: []corev1.PodCondition{
				{Type: corev1.PodReady, Status: corev1.ConditionTrue},
				{Type: module.LeaderCondition, Status: corev1.ConditionTrue, LastTransitionTime: s.Taken},
				{Type: corev1.PodConditionType(module.ConditionPrefix + name), Reason: string(state)},
			},
		},
	})
	return s
}
