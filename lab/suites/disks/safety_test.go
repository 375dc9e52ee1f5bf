package disks_test

import (
	"context"
	"fmt"
	"maps"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apitypes "k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

// name matches a claim that names a workload, and has one more annotation.
func name(workload, key, value string) types.GomegaMatcher {
	return HaveField("Annotations", And(HaveKeyWithValue("nearside.dev/disk-workload", workload), HaveKeyWithValue(key, value)))
}

func distinct(claims map[string]string) []string {
	return slices.Compact(slices.Sorted(maps.Values(claims)))
}

var _ = Describe("A pod's disks", func() {
	It("cannot be swapped by an edit", func(ctx SpecContext) {
		w := newWorkload(mode(v1.ReadWriteOrdinal)).declare(ctx)
		patch := func(spec string) error {
			return lab.Patch(ctx, w.config.DeepCopy(), client.RawPatch(apitypes.MergePatchType, []byte(`{"spec": `+spec+`}`)), client.DryRunAll)
		}
		Expect(patch(`{"podSelector": {"app": "other"}}`)).To(Succeed(), "no pod has a disk to lose yet")
		create(ctx, w.statefulSet("db", 1))
		Eventually(ctx, current(w.config)).Should(HaveField("Status.DiskCount", int32(1)))
		for spec, reason := range map[string]string{
			`{"availabilityMode": "ReadWriteSame"}`:                                "pods would get other disks",
			`{"availabilityMode": null}`:                                           "leaving it out means ReadWriteOnce",
			`{"podSelector": {"app": "typo"}}`:                                     "pods could start without them",
			`{"podSelector": {"tier": "more"}}`:                                    "pods could start without them",
			`{"mountPointPattern": null}`:                                          "pods would not find their data",
			`{"storageClassName": null}`:                                           "name the StorageClass",
			`{"podSelector": null, "storageClassName": null, "claimSelector": {}}`: "cannot replace each other",
			`null`: "give a spec",
		} {
			Expect(patch(spec)).To(MatchError(ContainSubstring(reason)), spec)
		}
		Expect(patch(`{"capacity": "2Gi", "accessModes": ["ReadWriteMany"], "policy": {"maximumNumberOfDisks": 3}}`)).To(Succeed())

		By("nor by recreating the DiskConfig in another mode")
		w.config.Spec.AvailabilityMode = v1.ReadWriteSame
		Expect(w.recreate(ctx)).To(MatchError(ContainSubstring("were made in mode ReadWriteOrdinal")))
	})

	DescribeTable("are not shared between two sets, and are found again by a recreated DiskConfig", func(ctx SpecContext, availability v1.AvailabilityMode) {
		w := newWorkload(mode(availability)).declare(ctx)
		for _, set := range []string{"db", "db-0"} {
			if availability == v1.ReadWriteDaemon {
				create(ctx, w.daemonSet(set))
			} else {
				create(ctx, w.statefulSet(set, 1))
			}
		}
		Eventually(ctx, w.claimsBySet()).Should(WithTransform(distinct, HaveLen(2)))
		before := w.claimsBySet()(ctx)
		Expect(w.recreate(ctx)).To(Succeed())
		w.deletePods(ctx)
		Eventually(ctx, w.claimsBySet()).Should(Equal(before))
		Expect(w.claims(ctx)).To(ConsistOf(
			HaveField("Annotations", HaveKeyWithValue("nearside.dev/disk-workload", HaveSuffix("Set/db"))),
			HaveField("Annotations", HaveKeyWithValue("nearside.dev/disk-workload", HaveSuffix("Set/db-0")))))
	}, Entry(nil, v1.ReadWriteDaemon), Entry(nil, v1.ReadWriteOrdinal))

	It("are found again by a recreated ReadWriteSame DiskConfig", func(ctx SpecContext) {
		w := newWorkload().declare(ctx).start(ctx)
		claim := w.claim(ctx, 0)
		remove(ctx, w.pod)
		Expect(w.recreate(ctx)).To(Succeed())
		Expect(w.nextClaim(ctx)).To(Equal(claim.Name))
	})

	It("cannot be deleted by the manager", func(ctx SpecContext) {
		claim := newWorkload().declare(ctx).start(ctx).claim(ctx, 0)
		manager := Must(client.New(lab.config, client.Options{}))
		Eventually(ctx, func() error { return manager.Delete(ctx, claim, client.DryRunAll) }).Should(MatchError(ContainSubstring("never deletes a claim")))
	})

	It("are mounted in its native sidecars", func(ctx SpecContext) {
		w := newWorkload()
		sidecar := corev1.Container{Name: "backup", Image: "db", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}
		occupied := sidecar
		occupied.Name, occupied.VolumeMounts = "occupied", []corev1.VolumeMount{{Name: "scratch", MountPath: "/data/disk-0"}}
		w.pod.Spec.InitContainers, w.pod.Spec.Volumes = []corev1.Container{sidecar, occupied}, []corev1.Volume{{Name: "scratch"}}
		w.declare(ctx).start(ctx)
		Expect(mountPaths(w.pod.Spec.InitContainers[0])).To(Equal(map[string]string{"/data/disk-0": firstClaimOf(w.pod)}))
		Expect(mountPaths(w.pod.Spec.InitContainers[1])).To(Equal(map[string]string{"/data/disk-0": "scratch"}))
	})

	It("are reported missing if it came before the DiskConfig", func(ctx SpecContext) {
		w := newWorkload().makeNamespace(ctx).start(ctx)
		create(ctx, w.config)
		Eventually(ctx, current(w.config)).Should(haveCondition(v1.ConditionDisksMounted, metav1.ConditionFalse, v1.ReasonPodsWithoutDisks, "created: db."))
		Eventually(ctx, w.events).Should(ContainElement(And(HavePrefix("DisksMissing"), ContainSubstring("then delete the pod"))))
		remove(ctx, w.pod)
		create(ctx, w.sibling("db"))
		Eventually(ctx, current(w.config)).Should(haveCondition(v1.ConditionDisksMounted, metav1.ConditionTrue, v1.ConditionDisksMounted, ""))
	})
})

var _ = Describe("Two DiskConfigs with one path", func() {
	twinOf := func(ctx context.Context, w *workload, selector map[string]string) *v1.DiskConfig {
		twin := newWorkload().config
		twin.Namespace, twin.Name, twin.Spec.PodSelector = w.pod.Namespace, "twin", selector
		return create(ctx, twin)
	}
	conflictWith := func(other string) types.GomegaMatcher {
		return haveCondition("Degraded", metav1.ConditionTrue, v1.ReasonMountPathConflict, "DiskConfig "+other+" also mounts a volume at /data/disk-0")
	}

	It("are both reported, until one goes", func(ctx SpecContext) {
		w := newWorkload().declare(ctx)
		twin := twinOf(ctx, w, w.pod.Labels)
		Eventually(ctx, current(w.config)).Should(conflictWith("twin"))
		Eventually(ctx, current(twin)).Should(conflictWith("data"))
		remove(ctx, twin)
		Eventually(ctx, current(w.config)).Should(beAvailable())
	})

	It("and unrelated selectors are reported only once a pod has the labels of both", func(ctx SpecContext) {
		w := newWorkload().declare(ctx)
		twin := twinOf(ctx, w, map[string]string{"role": "cache"})
		Eventually(ctx, current(twin)).Should(beAvailable())
		w.pod.Labels["role"] = "cache"
		Expect(lab.Create(ctx, w.pod)).To(MatchError(ContainSubstring("already has volume")))
		Eventually(ctx, current(w.config)).Should(conflictWith("twin"))
		Eventually(ctx, current(twin)).Should(conflictWith("data"))
	})
})

var _ = Describe("Pods that never start", func() {
	It("leave no more claims than the limit, each of which names its pod", func(ctx SpecContext) {
		const limit = 20
		w := newWorkload(mode(v1.ReadWriteOnce)).declare(ctx).start(ctx)
		Eventually(ctx, w.claims).Should(ConsistOf(HaveField("Annotations", And(HaveKey("nearside.dev/disk-pod"), Not(HaveKey("nearside.dev/disk-unstarted"))))))
		remove(ctx, w.pod)

		deployment := &appsv1.Deployment{}
		deployment.ObjectMeta, deployment.Spec.Selector, deployment.Spec.Template = w.setTemplate("refused")
		deployment.Spec.Template.Spec.SchedulerName = "nobody"
		create(ctx, deployment)
		var pod *corev1.Pod
		for n := range limit {
			Eventually(ctx, w.claims).Should(HaveLen(2 + n))
			pod = w.awaitPending(ctx)
			Expect(lab.Status().Patch(ctx, pod, client.RawPatch(apitypes.MergePatchType,
				[]byte(`{"status": {"phase": "Failed", "reason": "TopologyAffinityError"}}`)))).To(Succeed())
		}
		Eventually(ctx, current(w.config)).Should(haveCondition("Degraded", metav1.ConditionTrue, v1.ReasonTooManyAbandonedClaims,
			fmt.Sprintf("pods of Deployment/refused never started and have left %d claims", limit)))
		w.pod = w.awaitPending(ctx)
		Eventually(ctx, w.events).Should(ContainElement(And(HavePrefix("ClaimRefused"), ContainSubstring("maximumAbandonedClaims"))))
		Expect(w.claims(ctx)).To(And(HaveLen(1+limit), ContainElement(name("Deployment/refused", "nearside.dev/disk-pod", pod.Name))))

		By("going on when one is deleted")
		remove(ctx, pod)
		remove(ctx, w.plainClaim(firstClaimOf(pod), class))
		Eventually(ctx, w.claims).Should(ContainElement(HaveField("Name", firstClaimOf(w.pod))))
		Eventually(ctx, current(w.config)).Should(beAvailable())
	})
})

func (w *workload) awaitPending(ctx context.Context) *corev1.Pod {
	GinkgoHelper()
	var pods corev1.PodList
	Eventually(ctx, func() ([]corev1.Pod, error) {
		err := lab.List(ctx, &pods, client.InNamespace(w.pod.Namespace), client.MatchingFields{"status.phase": string(corev1.PodPending)})
		return pods.Items, err
	}).Should(HaveLen(1))
	return &pods.Items[0]
}
