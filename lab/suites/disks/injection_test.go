package disks_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
)

func (w *workload) template() (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	return &metav1.LabelSelector{MatchLabels: w.pod.Labels}, corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: w.pod.Labels}, Spec: w.pod.Spec}
}

// runningWith polls the first claim of each running pod, by a key.
func (w *workload) runningWith(key func(corev1.Pod) string) func(context.Context) map[string]string {
	return func(ctx context.Context) map[string]string {
		var pods corev1.PodList
		Expect(lab.List(ctx, &pods, client.InNamespace(w.pod.Namespace))).To(Succeed())
		claims := map[string]string{}
		for _, pod := range pods.Items {
			if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
				claims[key(pod)] = firstClaimOf(&pod)
			}
		}
		return claims
	}
}

var _ = Describe("A new pod", func() {
	It("gets a disk in each container and nothing else, even right after its DiskConfig", func(ctx SpecContext) {
		w := newWorkload(func(w *workload) { w.config.Spec.PodSelector["first"], w.pod.Labels["first"] = "time", "time" })
		whole := corev1.ResourceList{corev1.ResourceCPU: size("2"), corev1.ResourceMemory: size("1Gi")}
		w.pod.Spec.SchedulerName = "topo-aware-scheduler"
		w.pod.Spec.InitContainers = []corev1.Container{{Name: "init", Image: "db", Resources: corev1.ResourceRequirements{Limits: whole}}}
		w.pod.Spec.Containers = []corev1.Container{w.pod.Spec.InitContainers[0], w.pod.Spec.InitContainers[0]}
		w.pod.Spec.Containers[0].Name, w.pod.Spec.Containers[1].Name = "db", "backup"

		claim := w.declare(ctx).start(ctx).claim(ctx, 0)
		Expect(w.pod.Spec.Containers).To(HaveLen(2))
		Expect(w.pod.Spec.Containers).To(HaveEach(WithTransform(mountPaths, Equal(map[string]string{"/data/disk-0": claim.Name}))))
		Expect(w.pod.Spec.InitContainers).To(ConsistOf(WithTransform(mountPaths, BeEmpty())))
		Expect(w.pod).To(And(HaveField("Spec.SchedulerName", "topo-aware-scheduler"), HaveField("Status.QOSClass", corev1.PodQOSGuaranteed)))
		Expect(w.pod.Labels).To(HaveKeyWithValue(MatchRegexp(`^discoblocks/\d+$`), "data"))
		Expect(claim).To(And(HaveField("Labels", Equal(map[string]string{"discoblocks": "data"})), HaveField("OwnerReferences", BeEmpty())))
	})

	DescribeTable("shares a family by mode", func(ctx SpecContext, availability v1.AvailabilityMode, families int) {
		w := newWorkload(mode(availability)).declare(ctx)
		for range 2 {
			pod := w.sibling("")
			pod.GenerateName = "db-"
			Expect(lab.Create(ctx, pod)).To(Succeed())
		}
		Eventually(ctx, w.runningWith(func(pod corev1.Pod) string { return pod.Name })).Should(HaveLen(2))
		Expect(w.claims(ctx)).To(HaveLen(families))
	}, Entry(nil, v1.ReadWriteOnce, 2), Entry(nil, v1.ReadWriteSame, 1))

	It("of a DaemonSet finds the claim that Discoblocks made for its node", func(ctx SpecContext) {
		w := newWorkload(mode(v1.ReadWriteDaemon))
		w.config.Namespace, w.pod.Namespace, w.pod.Spec.NodeSelector = metav1.NamespaceDefault, metav1.NamespaceDefault, nil
		old := w.plainClaim("discoblocks-1422144387-3631407781-2470140894", class)
		set := &appsv1.DaemonSet{ObjectMeta: w.pod.ObjectMeta}
		set.Spec.Selector, set.Spec.Template = w.template()
		for _, object := range []client.Object{old, w.config, set} {
			Expect(lab.Create(ctx, object)).To(Succeed())
		}
		DeferCleanup(remove, w.config)
		Eventually(ctx, w.runningWith(func(pod corev1.Pod) string { return pod.Spec.NodeName })).Should(And(
			HaveKeyWithValue("node-1", old.Name), HaveKeyWithValue("node-2", And(HavePrefix("discoblocks-"), Not(Equal(old.Name))))))
		Eventually(ctx, current(old)).Should(And(HaveField("Labels", HaveKeyWithValue("discoblocks", "data")), HaveField("UID", old.UID)))
		Expect(lab.Delete(ctx, set)).To(Succeed())
	})

	It("of a StatefulSet gets the family of its ordinal, each time", func(ctx SpecContext) {
		w := newWorkload(mode(v1.ReadWriteOrdinal)).declare(ctx)
		set := &appsv1.StatefulSet{ObjectMeta: w.pod.ObjectMeta, Spec: appsv1.StatefulSetSpec{Replicas: new(int32(2)), PodManagementPolicy: appsv1.ParallelPodManagement}}
		set.Spec.Selector, set.Spec.Template = w.template()
		Expect(lab.Create(ctx, set)).To(Succeed())
		byName := w.runningWith(func(pod corev1.Pod) string { return pod.Name })
		Eventually(ctx, byName).Should(HaveLen(2))
		before := byName(ctx)
		Expect(before["db-0"]).NotTo(Equal(before["db-1"]))

		Expect(lab.Delete(ctx, w.sibling("db-1"))).To(Succeed())
		Eventually(ctx, byName).Should(Equal(before))
		Expect(w.claims(ctx)).To(HaveLen(2))
	})

	DescribeTable("is refused by a mode that is for other pods", func(ctx SpecContext, availability v1.AvailabilityMode, reason string) {
		Expect(lab.Create(ctx, newWorkload(mode(availability)).declare(ctx).pod)).To(MatchError(ContainSubstring(reason)))
	}, Entry(nil, v1.ReadWriteDaemon, "only for the pods of a DaemonSet"), Entry(nil, v1.ReadWriteOrdinal, "only for the pods of a StatefulSet"))

	It("gets a family from each DiskConfig, unless two want one path", func(ctx SpecContext) {
		w := newWorkload().declare(ctx)
		another := func(name, pattern string) {
			config := newWorkload().config
			config.Namespace, config.Name, config.Spec.MountPointPattern = w.pod.Namespace, name, pattern
			Expect(lab.Create(ctx, config)).To(Succeed())
		}
		another("logs", "")
		Expect(mountPaths(w.start(ctx).pod.Spec.Containers[0])).To(And(HaveLen(2), HaveKey("/data/disk-0"), HaveKey("/media/discoblocks/logs-0")))
		another("twin", "/data/disk-0")
		Expect(lab.Create(ctx, w.sibling("second"))).To(MatchError(And(ContainSubstring("DiskConfig twin"), ContainSubstring("already has volume"))))
	})

	It("is scheduled by the DiskConfig's nodeSelector, expressions included", func(ctx SpecContext) {
		w := newWorkload(func(w *workload) {
			w.pod.Spec.NodeSelector = nil
			w.config.Spec.NodeSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: corev1.LabelHostname, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"node-2"}},
			}}
		}).declare(ctx).start(ctx)
		Expect(w.pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms).To(HaveLen(1))
		Eventually(ctx, current(w.pod)).Should(HaveField("Spec.NodeName", "node-1"))
	})

	It("leaves no claim behind after a dry run or a refusal", func(ctx SpecContext) {
		w := newWorkload(mode(v1.ReadWriteOnce)).declare(ctx)
		tried, invalid := w.sibling("tried"), w.sibling("invalid")
		Expect(lab.Create(ctx, tried, client.DryRunAll)).To(Succeed())
		Expect(firstClaimOf(tried)).NotTo(BeEmpty())
		invalid.Spec.Containers[0].Name = "Not valid"
		Expect(lab.Create(ctx, invalid)).To(MatchError(ContainSubstring("Invalid value")))

		w.start(ctx).claim(ctx, 0)
		Expect(w.claims(ctx)).To(ConsistOf(HaveField("Name", firstClaimOf(w.pod))))
	})

	It("is told why its claim cannot be made, and gets it once it can", func(ctx SpecContext) {
		w := newWorkload().declare(ctx)
		quota := w.limitStorage(ctx, "100Mi")
		Eventually(ctx, w.start(ctx).events).Should(ContainElement(And(HavePrefix("ClaimRefused"), ContainSubstring("exceeded quota"))))
		remove(ctx, quota)
		w.claim(ctx, 0)
	})

	It("is held up by an outage only if a DiskConfig selects it", func(ctx SpecContext) {
		w := newWorkload(func(w *workload) { w.config.Spec.PodSelector["tier"], w.pod.Labels["tier"] = "", "" }).declare(ctx).awaitServed(ctx)
		elsewhere := newWorkload(func(other *workload) { other.pod.Labels = w.pod.Labels }).makeNamespace(ctx)
		restartModule(ctx, func() {
			Eventually(ctx, w.tryPod).Should(beRefused)
			Expect(lab.Create(ctx, w.sibling("without-the-empty-label"))).To(Succeed())
			elsewhere.start(ctx)
		})

		By("being admitted again under the next run's certificate")
		Eventually(ctx, func() error { return lab.Create(ctx, w.pod) }).Should(Succeed())
		Expect(firstClaimOf(w.pod)).NotTo(BeEmpty())

		By("no longer being sent to the webhook when the DiskConfig has gone")
		remove(ctx, w.config)
		registration := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "nearside-disks"}}
		Eventually(ctx, current(registration)).ShouldNot(HaveField("Webhooks", ContainElement(HaveField("ObjectSelector.MatchLabels", HaveKey("tier")))))
		Expect(current(registration)(ctx)).To(HaveField("OwnerReferences", ConsistOf(HaveField("Name", moduleRole))))
	})
})

// limitStorage returns a quota that is in force.
func (w *workload) limitStorage(ctx context.Context, limit string) *corev1.ResourceQuota {
	GinkgoHelper()
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.pod.Namespace, Name: "storage"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourceRequestsStorage: size(limit)}},
	}
	Expect(lab.Create(ctx, quota)).To(Succeed())
	Eventually(ctx, current(quota)).Should(HaveField("Status.Used", Not(BeEmpty())))
	return quota
}
