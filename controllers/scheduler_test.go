package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/controllers"
	"github.com/nearside-operator/nearside/internal/platform"
)

var _ = Describe("the scheduler", func() {
	replicas := func() int32 { return *fetch(schedulerDeployment()).Spec.Replicas }
	setReplicas := func(n int32) {
		edit(scheduler(), func(nrs *v1.NUMAResourcesScheduler) { nrs.Spec.Replicas = &n })
	}
	BeforeEach(func() { create(scheduler()) })

	It("is our own, needs no NUMAResourcesOperator, and elects a leader even alone", func() {
		create(node("cp", "control-plane"))
		start(platform.Kubernetes)
		nrs := awaitAvailable(scheduler())
		Expect(nrs.Status.SchedulerName).To(Equal("topo-aware-scheduler"))
		Expect(nrs.Status.Deployment).To(Equal(v1.NamespacedName{Namespace: namespace, Name: "secondary-scheduler"}))
		Expect(conditionOf(nrs, v1.ConditionPredictionExact)()).To(HaveField("Status", metav1.ConditionTrue))
		Expect(schedulerContainer()).To(And(HaveField("Image", ownImage), HaveField("Command", ConsistOf("/bin/nearside-scheduler"))))
		Expect(replicas()).To(BeEquivalentTo(1))
		Expect(schedulerConfig()).To(ContainSubstring("leaderElect: true"))
	})

	It("sizes itself by the control plane, and takes two replicas where that is hidden", func() {
		start(platform.Kubernetes)
		Eventually(replicas).Should(BeEquivalentTo(2))
		create(node("cp1", "control-plane"), node("cp2", "control-plane"))
		Eventually(replicas).Should(BeEquivalentTo(1))
		create(node("cp3", "control-plane"), node("cp4", "control-plane"))
		Eventually(replicas).Should(BeEquivalentTo(3))
		setReplicas(5)
		awaitDegraded(scheduler(), v1.ReasonInternalError, "spec.replicas is 5", "is 4; lower it")
		Expect(replicas()).To(BeEquivalentTo(3))
		setReplicas(0)
		awaitAvailable(scheduler())
		Expect(replicas()).To(BeZero())
	})

	It("counts workers on HyperShift", func() {
		create(node("w1", "worker"), node("w2", "worker"), node("w3", "worker"))
		start(platform.HyperShift)
		Eventually(replicas).Should(BeEquivalentTo(3))
	})

	It("follows a rollout, and reports one that is stuck", func() {
		start(platform.Kubernetes)
		awaitAvailable(scheduler())
		editStatus(schedulerDeployment(), func(d *appsv1.Deployment) { d.Status.UpdatedReplicas = 1 })
		awaitProgressing(scheduler(), "Progressing", "of 2 pods, 1 are current")
		editStatus(schedulerDeployment(), func(d *appsv1.Deployment) {
			d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse, Message: "timed out"}}
		})
		awaitDegraded(scheduler(), v1.ReasonRolloutFailed, "timed out")
	})

	It("runs another image as given, and says what that costs", func() {
		setImage := func(image string) {
			edit(scheduler(), func(nrs *v1.NUMAResourcesScheduler) { nrs.Spec.SchedulerImage = image })
		}
		setImage("plugins:tag")
		m := start(platform.OpenShift)
		nrs := awaitAvailable(scheduler())
		Expect(schedulerContainer().Image).To(Equal("plugins:tag"))
		Expect(conditionOf(nrs, v1.ConditionPredictionExact)()).To(is("False", v1.ReasonCustomImage, "clear it"))
		Expect(conditionOf(nrs, v1.ConditionDedicatedInformerActive)()).To(HaveField("Status", metav1.ConditionTrue))

		By("limiting it to the digests that the administrator lists")
		m.stop()
		start(platform.OpenShift, func(o *controllers.Options) { o.AllowedSchedulerDigests = []string{"sha256:abc"} })
		awaitDegraded(scheduler(), v1.ReasonInvalidSchedulerImage, "SCHEDULER_IMAGE_DIGESTS")
		setImage("plugins@sha256:abc")
		awaitAvailable(scheduler())
		edit(scheduler(), func(nrs *v1.NUMAResourcesScheduler) {
			nrs.Spec.ScoringStrategy = &v1.ScoringStrategy{Type: v1.LeastStranded}
		})
		awaitDegraded(scheduler(), v1.ReasonInvalidSchedulerImage, "LeastStranded")
	})

	DescribeTable("says when the cluster's version is untested",
		func(minor int, emulated, advice string) {
			start(platform.Kubernetes, func(o *controllers.Options) { o.Cluster.Minor, o.Cluster.MutatingPolicies = uint(minor), false })
			nrs := awaitAvailable(scheduler())
			Expect(schedulerContainer().Args).To(ContainElement("--emulated-version=" + emulated))
			Expect(conditionOf(nrs, v1.ConditionVersionSupported)()).To(is("False", v1.ReasonUntestedVersion, "1.34 to 1.37", advice))
			Expect(conditionOf(nrs, v1.ConditionRoutingAvailable)()).To(is("False", v1.ReasonAdmissionAPIIsOff, "1.36 or later"))
		},
		Entry("older", 31, "1.34", "without dynamic resource allocation"),
		Entry("newer", 38, "1.37", "upgrade Nearside"),
	)
})
