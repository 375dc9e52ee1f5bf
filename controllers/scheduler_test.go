package controllers_test

import (
	"math"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/controllers"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/manifests"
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
		setReplicas(0)
		awaitAvailable(scheduler())
		Expect(replicas()).To(BeZero())
	})

	It("goes on repairing while a control-plane node is being replaced", func() {
		create(node("cp1", "control-plane"), node("cp2", "control-plane"))
		setReplicas(3)
		start(platform.Kubernetes)
		awaitAvailable(scheduler())
		remove(schedulerDeployment())
		Eventually(replicas).Should(BeEquivalentTo(3))
	})

	It("has a lease that outlasts an API server restart on a single node, and only there", func() {
		create(node("cp", "control-plane", "worker"))
		start(platform.Kubernetes)
		Eventually(schedulerConfig).Should(And(
			ContainSubstring("leaseDuration: 2m17s"), ContainSubstring("renewDeadline: 1m47s"), ContainSubstring("retryPeriod: 2s")))
		create(node("w", "worker"))
		Eventually(schedulerConfig).ShouldNot(ContainSubstring("leaseDuration"))
	})

	It("names what is missing for nodes to have reports", func() {
		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: named(manifests.NRTDefinitionName)}
		remove(crd)
		Eventually(presence(crd)).Should(BeFalse())
		start(platform.Kubernetes)
		reports := conditionOf(awaitAvailable(scheduler()), v1.ConditionReportsAvailable)
		Expect(reports()).To(is("False", v1.ReasonNoOperator, "create one named numaresourcesoperator"))
		Expect(conditionOf(scheduler(), v1.ConditionPredictionExact)()).To(is("Unknown", v1.ReasonNoReports))

		nro := operator()
		nro.Annotations = switchedOn(v1.ClusterProvidesNRT)
		create(nro)
		Eventually(reports).Should(is("False", v1.ReasonNoNRTAPI, manifests.NRTDefinitionName))
		edit(operator(), func(nro *v1.NUMAResourcesOperator) { nro.Annotations = nil })
		Eventually(reports).Should(HaveField("Status", metav1.ConditionTrue))
		awaitAvailable(operator())
	})

	It("reports a new pod that cannot start while the old one runs", func() {
		start(platform.Kubernetes)
		awaitAvailable(scheduler())
		p := pod(namespace, "new")
		p.Labels = map[string]string{"app": "secondary-scheduler"}
		create(p)
		show := func(status corev1.ContainerStatus) {
			status.Name, status.Image = "app", "plugins:typo"
			editStatus(p, func(p *corev1.Pod) { p.Status.ContainerStatuses = []corev1.ContainerStatus{status} })
		}
		waiting := func(reason string) corev1.ContainerState {
			return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
		}
		exit := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: "starting\nstrict decoding error\n"}}

		show(corev1.ContainerStatus{State: waiting("ImagePullBackOff")})
		awaitDegraded(scheduler(), v1.ReasonRolloutFailed, "pod nearside/new", `cannot pull image "plugins:typo"`)
		show(corev1.ContainerStatus{State: waiting("CrashLoopBackOff"), LastTerminationState: exit, RestartCount: 2})
		awaitDegraded(scheduler(), v1.ReasonRolloutFailed, `keeps exiting with status 1: "strict decoding error"`)
		running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
		show(corev1.ContainerStatus{State: running, LastTerminationState: exit, RestartCount: 3, Ready: true})
		awaitAvailable(scheduler())
	})

	DescribeTable("is refused at admission",
		func(spec string, want OmegaMatcher) {
			Expect(submit("NUMAResourcesScheduler", v1.SchedulerObjectName, spec)).To(want)
		},
		Entry("with a blank in its name", "schedulerName: A B", refusal("up to 63 letters")),
		Entry("with a name that ends in a dash", "schedulerName: numa-", refusal("up to 63 letters")),
		Entry("with a resource that has a blank", "scoringStrategy: {resources: [{name: a b}]}", refusal("no pod can request")),
		Entry("with a device that has no domain", "scoringStrategy: {resources: [{name: gpu}]}", refusal("no pod can request")),
		Entry("with too many replicas", "replicas: 33", refusal("at most 32")),
		// Validation comes before the server finds that the object exists.
		Entry("but not with what works", "schedulerName: example.com/NUMA_2, replicas: 32, "+
			"scoringStrategy: {resources: [{name: cpu}, {name: memory}, {name: hugepages-1Gi}, {name: nvidia.com/mig-1g.5gb}]}", refusal("already exists")),
	)

	It("still serves an object that was stored before those rules", func() {
		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: named("numaresourcesschedulers.nodetopology.openshift.io")}
		strict := fetch(crd).Spec.DeepCopy()
		edit(crd, func(crd *apiextensionsv1.CustomResourceDefinition) {
			crd.Spec.Versions[0].Schema.OpenAPIV3Schema = &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
		})
		Eventually(func() error {
			nrs := fetch(scheduler())
			nrs.Spec.SchedulerName, nrs.Spec.Replicas = "A B", new(int32(math.MaxInt32))
			nrs.Spec.ScoringStrategy = &v1.ScoringStrategy{Resources: []v1.ResourceWeight{{Name: "a b"}}}
			return admin.Update(ctx, nrs)
		}).Should(Succeed())
		edit(crd, func(crd *apiextensionsv1.CustomResourceDefinition) { crd.Spec = *strict })
		Eventually(func() error {
			return admin.Create(ctx, &v1.NUMAResourcesScheduler{ObjectMeta: named("other")}, client.DryRunAll)
		}).ShouldNot(Succeed())

		edit(scheduler(), func(nrs *v1.NUMAResourcesScheduler) { nrs.Spec.LogLevel = v1.LogLevelDebug })
		start(platform.Kubernetes)
		awaitDegraded(scheduler(), v1.ReasonInvalidReplicas, "spec.replicas is 2147483647")
		Expect(replicas()).To(BeEquivalentTo(2))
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
