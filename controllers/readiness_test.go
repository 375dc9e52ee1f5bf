package controllers_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

var _ = Describe("a pool that was ready", func() {
	var m *manager
	var exporter *corev1.Pod
	longAgo := time.Now().Add(-time.Hour)
	setNodeReady := func(status corev1.ConditionStatus, since time.Time) {
		editStatus(node("n1"), func(n *corev1.Node) {
			n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.NewTime(since)}}
		})
	}
	cordon := func(on bool) { edit(node("n1"), func(n *corev1.Node) { n.Spec.Unschedulable = on }) }
	countReady := func(n int32) { editStatus(daemonSet("a"), func(ds *appsv1.DaemonSet) { ds.Status.NumberReady = n }) }
	BeforeEach(func() {
		create(node("n1", "a"), operator(byNodes("a")))
		setNodeReady(corev1.ConditionTrue, longAgo)
		m = start(platform.Kubernetes)
		exporter = runExporter("a", "n1", longAgo)
		Eventually(conditionOf(operator(), v1.ConditionNodesCovered)).Should(HaveField("Status", metav1.ConditionTrue))
		awaitAvailable(operator())
	})

	It("stays Available, with no write, through a node's reboot", func() {
		before := m.rest()
		cordon(true)
		setNodeReady(corev1.ConditionUnknown, longAgo)
		setPodReady(exporter, corev1.ConditionFalse, longAgo)
		m.rest()
		countReady(2)
		m.rest()
		setNodeReady(corev1.ConditionTrue, time.Now())
		cordon(false)
		m.rest()
		setPodReady(exporter, corev1.ConditionTrue, time.Now())
		countReady(3)
		Expect(m.rest()).To(Equal(before))
	})

	It("is not Available once an exporter has had its time to come back", func() {
		setPodReady(exporter, corev1.ConditionFalse, time.Now().Add(2*time.Second-5*time.Minute))
		countReady(2)
		awaitProgressing(operator(), v1.ReasonDaemonSetUpdating, "2 are ready")
		Expect(conditionOf(operator(), "Available")()).To(is("False", v1.ReasonDaemonSetUpdating, "2 are ready"))
	})

	It("is not Available while more exporters are missing than nodes are away", func() {
		cordon(true)
		countReady(1)
		awaitProgressing(operator(), v1.ReasonDaemonSetUpdating, "1 are ready")
	})

	It("stays Available when a reboot has removed an exporter's containers", func() {
		before := m.rest()
		editStatus(exporter, func(p *corev1.Pod) {
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{
				Name: "app", RestartCount: 1, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "PodInitializing"}},
				LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "ContainerStatusUnknown", ExitCode: 137}},
			}}
		})
		Expect(m.rest()).To(Equal(before))
	})

	It("is Degraded by an exporter that keeps crashing", func() {
		editStatus(exporter, func(p *corev1.Pod) {
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{
				Name: "app", RestartCount: 3, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
				LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}},
			}}
		})
		awaitDegraded(operator(), v1.ReasonRolloutFailed, "on node n1", "keeps exiting with status 1")
	})
})
