package disks_test

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/standin/storage"
)

// sizes polls the capacity of each claim.
func (w *workload) sizes(ctx context.Context) map[string]string {
	sizes := map[string]string{}
	for _, claim := range w.claims(ctx) {
		sizes[claim.Name] = claim.Status.Capacity.Storage().String()
	}
	return sizes
}

// allReady waits until status lists that many disks, all below the trigger.
func (w *workload) allReady(ctx context.Context, count int) {
	GinkgoHelper()
	Eventually(ctx, current(w.config)).Should(HaveField("Status.Disks", And(HaveLen(count), HaveEach(HaveField("State", v1.DiskReady)))))
}

func (w *workload) fillNamed(ctx context.Context, name string) {
	GinkgoHelper()
	claim := Must(current(w.plainClaim(name, class))(ctx))
	w.unhurried(ctx, func() { lab.storage.Change(claim, func(v *storage.Volume) { v.Used = storage.Space(claim) / 10 * 9 }) })
}

var _ = Describe("The claims of a StatefulSet that runs already", Ordered, func() {
	w := newWorkload(func(w *workload) {
		w.pod.Name, w.config.Spec.PodSelector, w.config.Spec.StorageClassName = "db-0", nil, ""
		w.config.Spec.ClaimSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"set": "db"}}
		w.config.Spec.Policy.ExtendCapacity, w.config.Spec.Policy.ExtendPercentage = size("128Mi"), 50
	})
	var before *corev1.Pod

	BeforeAll(func(ctx SpecContext) {
		w.makeNamespace(ctx)
		for name, replicas := range map[string]int32{"db": 2, "other": 1} {
			set := w.statefulSet(name, replicas)
			set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{*w.plainClaim("data", class), *w.plainClaim("log", class)}
			create(ctx, set)
		}
		Eventually(ctx, w.sizes).Should(And(HaveLen(6), HaveEach("1Gi")))
		Eventually(ctx, current(w.pod)).Should(HaveField("Status.Phase", corev1.PodRunning))
		before = Must(current(w.pod)(ctx))
	})

	It("grow by a percentage once a DiskConfig selects them, and no others do", func(ctx SpecContext) {
		create(ctx, w.config)
		w.allReady(ctx, 4)
		w.fillNamed(ctx, "data-other-0")
		w.fillNamed(ctx, "data-db-0")
		Eventually(ctx, w.sizes).Should(HaveKeyWithValue("data-db-0", "1536Mi"))
		w.allReady(ctx, 4)
		passes(ctx, 3)
		Expect(w.sizes(ctx)).To(And(HaveKeyWithValue("data-db-1", "1Gi"), HaveKeyWithValue("data-other-0", "1Gi")))
	})

	It("are kept at one size on request, each template by itself", func(ctx SpecContext) {
		edit(ctx, w.config, func() { w.config.Spec.Policy.KeepSameSize = true })
		Eventually(ctx, w.sizes).Should(HaveKeyWithValue("data-db-1", "1536Mi"))
		w.allReady(ctx, 4)
		passes(ctx, 3)
		Expect(w.sizes(ctx)).To(Equal(map[string]string{
			"data-db-0": "1536Mi", "data-db-1": "1536Mi", "log-db-0": "1Gi", "log-db-1": "1Gi", "data-other-0": "1Gi", "log-other-0": "1Gi",
		}))
	})

	It("need no webhook and no change to a pod, and hold no pod up while the module is down", func(ctx SpecContext) {
		Expect(current(w.pod)(ctx)).To(HaveField("ResourceVersion", before.ResourceVersion))
		for _, webhook := range Must(current(&registrationv1.MutatingWebhookConfiguration{ObjectMeta: ownName})(ctx)).Webhooks {
			Expect(webhook.NamespaceSelector.MatchExpressions[0].Values).NotTo(ContainElement(w.pod.Namespace))
		}
		restartModule(ctx, func() { create(ctx, w.sibling("new")) })
	})

	It("are left to the older of two DiskConfigs, and both say so", func(ctx SpecContext) {
		all := &v1.DiskConfig{ObjectMeta: metav1.ObjectMeta{Namespace: w.pod.Namespace, Name: "all"}}
		all.Spec.ClaimSelector, all.Spec.Policy.RecommendOnly = &metav1.LabelSelector{}, true
		create(ctx, all)
		Eventually(ctx, current(w.config)).Should(haveCondition("Degraded", metav1.ConditionTrue, v1.ReasonClaimConflict, "DiskConfig all also selects data-db-0"))
		Eventually(ctx, current(all)).Should(And(
			haveCondition("Degraded", metav1.ConditionTrue, v1.ReasonClaimConflict, "DiskConfig data"),
			HaveField("Status.Disks", ConsistOf(HaveField("Claim", "data-other-0"), HaveField("Claim", "log-other-0")))))
	})
})

var _ = Describe("The disks that a DiskConfig gives a StatefulSet", func() {
	It("are kept at one size on request, but not with another set's", func(ctx SpecContext) {
		w := newWorkload(mode(v1.ReadWriteOrdinal), policy(func(p *v1.Policy) { p.KeepSameSize = true })).declare(ctx)
		create(ctx, w.statefulSet("other", 1))
		create(ctx, w.statefulSet("db", 2))
		w.allReady(ctx, 3)
		claims := w.claims(ctx)
		largest := &claims[slices.IndexFunc(claims, func(c corev1.PersistentVolumeClaim) bool { return c.Annotations["nearside.dev/disk-pod"] == "db-1" })]
		edit(ctx, largest, func() { largest.Spec.Resources.Requests[corev1.ResourceStorage] = size("3Gi") })
		byPod := func(ctx context.Context) (sizes []string) {
			for _, disk := range Must(current(w.config)(ctx)).Status.Disks {
				sizes = append(sizes, disk.Pod+"="+disk.Capacity.String())
			}
			return sizes
		}
		Eventually(ctx, byPod).Should(ConsistOf("db-0=3Gi", "db-1=3Gi", "other-0=1Gi"))
	})
})
