package module_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/module"
)

var _ = Describe("the report of the manager's pods", func() {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(seconds int) metav1.Time { return metav1.NewTime(start.Add(time.Duration(seconds) * time.Second)) }
	leader := func(name string, elected int) corev1.Pod {
		return corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "manager"}}},
			Status: corev1.PodStatus{
				Conditions: []corev1.PodCondition{
					{Type: corev1.PodReady, Status: corev1.ConditionTrue},
					{Type: module.LeaderCondition, Status: corev1.ConditionTrue, LastTransitionTime: at(elected)},
					{Type: module.ConditionPrefix + "red", Status: corev1.ConditionTrue, Reason: string(module.Running), Message: name},
				},
				ContainerStatuses: []corev1.ContainerStatus{{Name: "manager", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: at(0)}}}},
			},
		}
	}

	It("is that of the last to be elected", func() {
		Expect(module.ReadReport([]corev1.Pod{leader("a", 0), leader("b", 300), leader("c", 5)})).To(Equal(module.Report{
			Leader: "b", Modules: []module.Health{{Name: "red", State: module.Running, Message: "b"}},
		}))
	})

	DescribeTable("has nothing from a leader",
		func(change func(*corev1.Pod)) {
			pod := leader("a", 5)
			change(&pod)
			Expect(module.ReadReport([]corev1.Pod{pod})).To(BeZero())
		},
		Entry("that is being deleted", func(pod *corev1.Pod) { pod.DeletionTimestamp = new(at(60)) }),
		Entry("that has crashed", func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].State.Running = nil }),
		Entry("whose container has started again", func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].State.Running.StartedAt = at(60) }),
		Entry("whose node is lost", func(pod *corev1.Pod) { pod.Status.Conditions[0].Status = corev1.ConditionFalse }),
		Entry("that was evicted", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }),
	)

	It("tells a manager that does not report from one that does not lead", func() {
		pod := leader("a", 5)
		pod.Status.Conditions = pod.Status.Conditions[:1]
		Expect(module.ReadReport([]corev1.Pod{pod})).To(Equal(module.Report{Silent: true}))
	})
})
