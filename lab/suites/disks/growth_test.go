package disks_test

import (
	"context"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gstruct"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/standin/storage"
)

func beIn(state v1.DiskState, message string) types.GomegaMatcher {
	return And(HaveField("State", state), HaveField("Message", ContainSubstring(message)))
}

// writesTo counts the module's writes to a claim.
func writesTo(claim *corev1.PersistentVolumeClaim) int {
	return len(slices.DeleteFunc(lab.requests.Writes(), func(request string) bool { return !strings.Contains(request, claim.Name) }))
}

// endCoolDown moves a claim's last change into the past.
func endCoolDown(ctx context.Context, claim *corev1.PersistentVolumeClaim) {
	edit(ctx, claim, func() { claim.Annotations[disks.ChangesAnnotation] = time.Now().Add(-time.Minute).Format(time.RFC3339) })
}

var _ = Describe("A disk", func() {
	stepping := prepare(limits("2560Mi", 1))
	It("grows a step at a time, stops at the maximum, and then says so", func(ctx SpecContext) {
		w := stepping
		w.fill(ctx, 0, 79)
		Eventually(ctx, w.disk(0)).Should(And(beIn(v1.DiskReady, ""), HaveField("UsedPercent", gstruct.PointTo(BeEquivalentTo(79)))))
		w.fill(ctx, 0, 80)
		Eventually(ctx, w.requested).Should(Equal("2Gi"))
		Eventually(ctx, w.events).Should(ContainElement(ContainSubstring("DiskGrowing: New capacity of " + firstClaimOf(w.pod) + ": 2Gi")))
		Eventually(ctx, w.disk(0)).Should(And(beIn(v1.DiskReady, ""), HaveField("UsedPercent", gstruct.PointTo(BeEquivalentTo(40)))))

		endCoolDown(ctx, w.claim(ctx, 0))
		w.fill(ctx, 0, 100)
		Eventually(ctx, w.requested).Should(Equal("2560Mi"))
		Eventually(ctx, current(w.config)).Should(And(beAvailable(), haveCondition(v1.ConditionCanGrow, metav1.ConditionFalse, "AtMaximum", "raise that")))
		Eventually(ctx, w.events).Should(ContainElement(HavePrefix("DiskAtMaximum")))
	})

	outOfInodes := prepare()
	It("grows when its inodes run out", func(ctx SpecContext) {
		claim := outOfInodes.claim(ctx, 0)
		outOfInodes.unhurried(ctx, func() { lab.storage.Change(claim, func(v *storage.Volume) { v.Inodes = 60000 }) })
		Eventually(ctx, outOfInodes.requested).Should(Equal("2Gi"))
	})

	frozen := prepare()
	It("gets one request, not a climb, from a provider that leaves its capacity frozen", func(ctx SpecContext) {
		w, claim := frozen, frozen.claim(ctx, 0)
		lab.storage.Change(claim, func(v *storage.Volume) { v.Frozen = true })
		w.fill(ctx, 0, 99)
		Eventually(ctx, w.disk(0)).Should(beIn(v1.DiskResizing, "from 1Gi to 2Gi"))
		endCoolDown(ctx, w.claim(ctx, 0))
		passes(ctx, 5)
		Expect(w.requested(ctx)).To(Equal("2Gi"))
		Expect(writesTo(claim)).To(Equal(1))

		By("saying so when that has lasted too long")
		claim = w.claim(ctx, 0)
		edit(ctx, claim, func() { claim.Annotations[disks.ChangesAnnotation] = time.Now().Add(-time.Hour).Format(time.RFC3339) })
		Eventually(ctx, current(w.config)).Should(haveCondition(v1.ConditionCanGrow, metav1.ConditionFalse, "ResizeStuck", "the driver's resizer"))
		Eventually(ctx, w.events).Should(ContainElement(HavePrefix("DiskResizeStuck")))

		By("reporting the provider's failure")
		claim = w.claim(ctx, 0)
		claim.Status.Conditions = []corev1.PersistentVolumeClaimCondition{{Type: corev1.PersistentVolumeClaimControllerResizeError, Status: corev1.ConditionTrue}}
		Expect(lab.Status().Update(ctx, claim)).To(Succeed())
		Eventually(ctx, current(w.config)).Should(haveCondition(v1.ConditionCanGrow, metav1.ConditionFalse, "ResizeFailed", "ControllerResizeError"))
	})

	pending := prepare(func(w *workload) { w.pod.Spec.NodeName, w.config.Spec.StorageClassName = "node-1", unprovided })
	It("is skipped while its claim is Pending, whatever the kubelet says", func(ctx SpecContext) {
		w := pending
		Eventually(ctx, w.disk(0)).Should(beIn(v1.DiskPending, "not bound"))
		claim := &w.claims(ctx)[0]
		lab.storage.Change(claim, func(v *storage.Volume) {
			v.Distort = func(s *stats.FsStats) { *s.CapacityBytes, *s.UsedBytes = 1<<30, 1<<30 }
		})
		awaitFirstCoolDown(w)
		passes(ctx, 3)
		Expect(w.disk(0)(ctx)).To(beIn(v1.DiskPending, "not bound"))
		Expect(writesTo(claim)).To(BeZero())
	})

	oversized := prepare(limits("2Gi", 1))
	It("is left alone and reported when it is above the maximum", func(ctx SpecContext) {
		w, claim := oversized, oversized.claim(ctx, 0)
		edit(ctx, claim, func() { claim.Spec.Resources.Requests[corev1.ResourceStorage] = size("5Gi") })
		Eventually(ctx, current(w.config)).Should(haveCondition(v1.ConditionCanGrow, metav1.ConditionFalse, "AboveMaximum", "5Gi is more than"))
		w.fill(ctx, 0, 95)
		Eventually(ctx, w.disk(0)).Should(beIn(v1.DiskAtMaximum, "has 5Gi"))
		Expect(w.requested(ctx)).To(Equal("5Gi"))
		Expect(writesTo(claim)).To(BeZero())
	})

	rounded := prepare()
	It("grows from the capacity that it has, not from the one that was requested", func(ctx SpecContext) {
		claim := rounded.claim(ctx, 0)
		claim.Status.Capacity[corev1.ResourceStorage] = size("4Gi")
		Expect(lab.Status().Update(ctx, claim)).To(Succeed())
		rounded.fill(ctx, 0, 90)
		Eventually(ctx, rounded.requested).Should(Equal("5Gi"))
	})

	doubted := prepare()
	It("does not grow on samples that are old or do not add up", func(ctx SpecContext) {
		w, claim := doubted, doubted.claim(ctx, 0)
		awaitFirstCoolDown(w)
		distort := func(used int64, distort func(*stats.FsStats)) {
			lab.storage.Change(claim, func(v *storage.Volume) { v.Used, v.Distort = used, distort })
		}
		distort(1<<30, func(s *stats.FsStats) { s.Time.Time = s.Time.Add(-time.Hour) })
		Eventually(ctx, current(w.config)).Should(haveCondition(v1.ConditionMeasured, metav1.ConditionFalse, "Unmeasured", "from now"))
		distort(1<<30, func(s *stats.FsStats) { *s.CapacityBytes *= 2 })
		Eventually(ctx, w.disk(0)).Should(beIn(v1.DiskUnmeasured, "do not add up"))
		distort(0, func(s *stats.FsStats) { *s.InodesUsed, *s.InodesFree = 12, 0 })
		Eventually(ctx, w.disk(0)).Should(And(beIn(v1.DiskReady, ""), HaveField("InodesUsedPercent", BeNil())))
		Expect(writesTo(claim)).To(BeZero())
	})

	resting, neighbour := prepare(policy(func(p *v1.Policy) { p.MaximumResizesPerDay = new(int32(1)) })), prepare()
	It("rests after a change, across a restart, and holds back no other disk", func(ctx SpecContext) {
		resting.fill(ctx, 0, 85)
		Eventually(ctx, resting.disk(0)).Should(HaveField("Capacity", gstruct.PointTo(Equal(size("2Gi")))))
		claim := resting.claim(ctx, 0)
		due := Must(time.Parse(time.RFC3339, claim.Annotations[disks.ChangesAnnotation])).Add(24 * time.Hour)
		restartModule(ctx, func() { lab.storage.Change(claim, func(v *storage.Volume) { v.Used = 2 << 30 }) })
		Eventually(ctx, resting.disk(0)).Should(beIn(v1.DiskCoolingDown, due.Format(time.RFC3339)))

		neighbour.fill(ctx, 0, 85)
		Eventually(ctx, neighbour.requested).Should(Equal("2Gi"))
		Expect(resting.requested(ctx)).To(Equal("2Gi"))
	})

	racing := prepare(policy(func(p *v1.Policy) { p.MaximumResizesPerDay = new(int32(1)) }))
	It("that fills fast shows when it will be full, and gets enough to last until it may change again", func(ctx SpecContext) {
		w, claim := racing, racing.claim(ctx, 0)
		awaitFirstCoolDown(w)
		epoch := time.Now().Truncate(time.Second)
		// 1Mi a second for the last 100 seconds before the trigger, which is 85Gi a day.
		at := func(ago time.Duration, used int64) func(*storage.Volume) {
			when := metav1.NewTime(epoch.Add(-ago))
			return func(v *storage.Volume) { v.Used, v.Distort = used<<20, func(s *stats.FsStats) { s.Time = when } }
		}
		w.unhurried(ctx, func() { lab.storage.Change(claim, at(100*time.Second, 700)) })
		Eventually(ctx, w.disk(0)).Should(HaveField("UsedPercent", gstruct.PointTo(BeEquivalentTo(71))))
		lab.storage.Change(claim, at(50*time.Second, 750))
		Eventually(ctx, current(w.config)).Should(HaveField("Status.ShortestTimeUntilFull", Equal(&metav1.Duration{Duration: 4 * time.Minute})))
		lab.storage.Change(claim, at(0, 800))
		Eventually(ctx, w.requested).Should(Equal("88Gi"))
	})

	advised := prepare(policy(func(p *v1.Policy) { p.RecommendOnly = true }))
	It("is only given advice in recommend-only mode", func(ctx SpecContext) {
		advised.fill(ctx, 0, 90)
		Eventually(ctx, advised.disk(0)).Should(And(beIn(v1.DiskRecommended, ""), HaveField("RecommendedCapacity", gstruct.PointTo(Equal(size("2Gi"))))))
		Eventually(ctx, advised.events).Should(ContainElement(ContainSubstring("should grow to 2Gi")))
		Expect(writesTo(advised.claim(ctx, 0))).To(BeZero())
	})

	It("is reported before it fills if its own class, which is not the DiskConfig's, is gone", func(ctx SpecContext) {
		w, clone := newWorkload().declare(ctx), ensureClass(ctx, "clone", true)
		claim := w.storedClaim(hash32(string(w.config.UID)))
		claim.Spec.StorageClassName = &clone.Name
		create(ctx, claim)
		Eventually(ctx, w.start(ctx).disk(0)).Should(beIn(v1.DiskReady, ""))
		remove(ctx, clone)
		Eventually(ctx, current(w.config)).Should(haveCondition(v1.ConditionCanGrow, metav1.ConditionFalse, "NotExpandable", "StorageClass clone does not exist"))
		clone = ensureClass(ctx, "clone", false)
		Eventually(ctx, w.disk(0)).Should(beIn(v1.DiskNotExpandable, "set allowVolumeExpansion"))
		edit(ctx, clone, func() { clone.AllowVolumeExpansion = new(true) })
		Eventually(ctx, w.disk(0)).Should(beIn(v1.DiskReady, ""))
	})

	overQuota := prepare()
	It("reports a quota that keeps it from growing, and grows once that is lifted", func(ctx SpecContext) {
		w := overQuota
		w.claim(ctx, 0)
		quota := w.limitStorage(ctx, "1Gi")
		w.fill(ctx, 0, 90)
		Eventually(ctx, w.disk(0)).Should(beIn(v1.DiskResizeFailed, "exceeded quota"))
		remove(ctx, quota)
		Eventually(ctx, w.requested).Should(Equal("2Gi"))
	})

	besideHung, behindHung := prepare(), prepare(on("node-2"))
	It("grows while another node's kubelet hangs, which is asked only once", func(ctx SpecContext) {
		Eventually(ctx, behindHung.disk(0)).Should(beIn(v1.DiskReady, ""))
		nodes[1].Hung.Store(true)
		DeferCleanup(nodes[1].Hung.Store, false)
		passes(ctx, 2)
		asked, askedOthers := nodes[1].Requests.Load(), nodes[0].Requests.Load()
		besideHung.fill(ctx, 0, 90)
		Eventually(ctx, besideHung.requested).Should(Equal("2Gi"))
		// A request that times out, on a very slow machine, is followed by another.
		Expect(nodes[1].Requests.Load() - asked).To(BeNumerically("<=", 1+(nodes[0].Requests.Load()-askedOthers)/50))
	})

	It("is measured with a token that can do nothing else", func(ctx SpecContext) {
		passes(ctx, 1)
		Expect(nodes[0].Caller.Load()).To(gstruct.PointTo(Equal("system:serviceaccount:nearside:nearside-disks-stats")))
	})
})

var _ = Describe("Another disk", func() {
	shared := prepare(limits("1Gi", 2))
	It("is created once, mounted at the next start, and the last that the policy allows", func(ctx SpecContext) {
		w := shared
		twin := w.sibling("twin")
		Expect(lab.Create(ctx, twin)).To(Succeed())
		w.fill(ctx, 0, 90)
		first, second := w.claim(ctx, 0), w.claim(ctx, 1)
		Expect(second.Labels).To(Equal(map[string]string{"discoblocks": "data", "discoblocks-parent": first.Name, "discoblocks-index": "1"}))
		Expect(second.OwnerReferences).To(BeEmpty(), "deleting the first claim must not delete this one")
		Expect(second).To(name("Pod/db,Pod/twin", "nearside.dev/disk-mode", "ReadWriteSame"))
		Expect(second.Annotations).To(HaveKeyWithValue("volume.kubernetes.io/selected-node", "node-1"))
		Eventually(ctx, w.events).Should(ContainElement(HaveSuffix("will be mounted at /data/disk-1 at the pod's next start")))
		Eventually(ctx, w.disk(0)).Should(beIn(v1.DiskSuperseded, "disk 1"))

		next := w.sibling("next")
		Expect(lab.Create(ctx, next)).To(Succeed())
		Expect(mountPaths(next.Spec.Containers[0])).To(Equal(map[string]string{"/data/disk-0": first.Name, "/data/disk-1": second.Name}))
		w.fill(ctx, 1, 90)
		Eventually(ctx, w.disk(1)).Should(beIn(v1.DiskAtMaximum, "maximumNumberOfDisks"))
		Expect(w.claims(ctx)).To(HaveLen(2))
	})

	solitary := prepare(mode(v1.ReadWriteOnce), limits("1Gi", 2))
	It("is not created for a pod whose successor would not get it", func(ctx SpecContext) {
		solitary.fill(ctx, 0, 90)
		Eventually(ctx, solitary.disk(0)).Should(beIn(v1.DiskAtMaximum, "policy.hotAdd"))
		Expect(solitary.claims(ctx)).To(HaveLen(1))
	})
})

// awaitFirstCoolDown keeps a spec from passing only because its pod is too new to be acted on.
func awaitFirstCoolDown(w *workload) {
	time.Sleep(time.Until(w.pod.CreationTimestamp.Add(w.config.Spec.Policy.CoolDown.Duration)))
}
