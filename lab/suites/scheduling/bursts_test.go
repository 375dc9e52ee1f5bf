package scheduling_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("Between two reports", func() {
	It("binds two of three 5-CPU pods, and the third waits with the numbers", func(ctx SpecContext) {
		release := holdReports(strict)
		a, b, c := pinned("a", strict, 5).create(ctx), pinned("b", strict, 5).create(ctx), pinned("c", strict, 5).create(ctx)
		eventually(ctx, a).Should(beRunning())
		eventually(ctx, b).Should(beRunning())
		expectEvent(ctx, c, "Closest is "+strict+": app needs 5 CPUs in one zone; free: 3, 3")
		Expect(reportedPods(ctx, strict)).To(BeEmpty())
		Eventually(metric(ctx, "ledger_entries")).Should(BeEquivalentTo(2))
		Eventually(metric(ctx, "waiting_pods")).Should(BeEquivalentTo(1))
		Eventually(metric(ctx, `verdicts_total{reason="cpu"}`)).Should(BeNumerically(">=", 1))

		release()
		Eventually(metric(ctx, "ledger_entries")).Should(BeZero())
		Expect(fate(ctx, c)).To(waitWith("free: 3, 3"))
		remove(ctx, b)
		eventually(ctx, c).Should(beRunning())
	})

	Context("with 6 and 4 CPUs free", func() {
		BeforeEach(func(ctx SpecContext) {
			pinned("two", strict, 2).run(ctx)
			filler := pinned("filler", strict, 6).run(ctx)
			four := pinned("four", strict, 4).run(ctx)
			remove(ctx, filler)
			eventually(ctx, filler).Should(beGone())
			awaitReported(ctx, strict, four)
			holdReports(strict)
		})

		It("runs 6 then 4, even when the first bind is slow", func(ctx SpecContext) {
			arrived, release := holdBind(ctx, "first")
			first, second := pinned("first", strict, 6).create(ctx), pinned("second", strict, 4).create(ctx)
			Eventually(arrived).Should(BeClosed())
			Eventually(metric(ctx, "ledger_entries")).Should(BeEquivalentTo(2))
			consistently(ctx, second).Should(HavePrefix("unbound"))
			release()
			eventually(ctx, first).Should(beRunning())
			eventually(ctx, second).Should(beRunning())
		})

		It("has the 6 wait after a 4, even when the first bind is slow", func(ctx SpecContext) {
			_, release := holdBind(ctx, "first")
			first, second := pinned("first", strict, 4).create(ctx), pinned("second", strict, 6).create(ctx)
			eventually(ctx, second).Should(waitWith("app needs 6 CPUs in one zone; free: 2, 4"))
			release()
			eventually(ctx, first).Should(beRunning())
			consistently(ctx, second).Should(HavePrefix("unbound"))
		})

		It("withdraws a pod whose room went while it waited for its turn", func(ctx SpecContext) {
			arrived, release := holdBind(ctx, "first")
			first, second := pinned("first", strict, 1).create(ctx), pinned("second", strict, 5).create(ctx)
			Eventually(arrived).Should(BeClosed())
			Eventually(metric(ctx, "ledger_entries")).Should(BeEquivalentTo(2))
			intruder := pinned("intruder", strict, 1)
			intruder.Spec.NodeName = strict
			intruder.run(ctx)
			Eventually(metric(ctx, "ledger_entries")).Should(BeEquivalentTo(3))
			release()
			eventually(ctx, first).Should(beRunning())
			eventually(ctx, second).Should(waitWith("free: 4, 4"))
		})
	})

	It("loses no release when one pod leaves as another arrives", func(ctx SpecContext) {
		pinned("stays", strict, 8).run(ctx)
		previous := pinned("a", strict, 8).run(ctx)
		holdReports(strict)
		for _, name := range []string{"b", "c", "d", "e"} {
			next := pinned(name, strict, 8).create(ctx)
			remove(ctx, previous)
			eventually(ctx, next).Should(beRunning())
			previous = next
		}
	})

	It("tells a re-created pod from the one whose name it has", func(ctx SpecContext) {
		old := pinned("same", strict, 2).run(ctx)
		awaitReported(ctx, strict, old)
		holdReports(strict)
		remove(ctx, old, client.GracePeriodSeconds(0))
		pinned("same", strict, 7).run(ctx)
		pinned("other", strict, 6).run(ctx)
		eventually(ctx, pinned("last", strict, 3).create(ctx)).Should(waitWith("free: 1, 2"))
	})

	DescribeTable("accounts for",
		func(ctx SpecContext, place func(context.Context, podBuilder)) {
			holdReports(strict)
			place(ctx, pinned("theirs", strict, 5))
			Eventually(metric(ctx, "ledger_entries")).Should(BeEquivalentTo(1))
			pinned("ours", strict, 5).run(ctx)
			eventually(ctx, pinned("last", strict, 5).create(ctx)).Should(waitWith("free: 3, 3"))
		},
		Entry("a pod of the default scheduler", func(ctx context.Context, pod podBuilder) {
			pod.Spec.SchedulerName = corev1.DefaultSchedulerName
			pod.run(ctx)
		}),
		Entry("a DaemonSet's pod", func(ctx context.Context, pod podBuilder) {
			pod.Spec.SchedulerName = corev1.DefaultSchedulerName
			set := &appsv1.DaemonSet{ObjectMeta: pod.ObjectMeta, Spec: appsv1.DaemonSetSpec{
				Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: templateOf(pod),
			}}
			Expect(lab.Client.Create(ctx, set)).To(Succeed())
			DeferCleanup(func(ctx context.Context) { remove(ctx, set) })
		}),
		Entry("a static pod", func(ctx context.Context, pod podBuilder) {
			mirror, err := lab.Node(strict).AddStaticPod(ctx, pod.Pod)
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(func(ctx context.Context) error { return lab.Node(strict).RemoveStaticPod(ctx, mirror) })
		}),
	)
})

var _ = It("A finished Job's CPUs are used again, though its pod is kept and an older kubelet lists it", func(ctx SpecContext) {
	lab.Node(strict).Kubelet.ListEndedPods(true)
	DeferCleanup(lab.Node(strict).Kubelet.ListEndedPods, false)
	pinned("stays", strict, 8).run(ctx)
	worker := pinned("job", strict, 8).timed("run-for", "200ms")
	worker.Spec.RestartPolicy = corev1.RestartPolicyNever
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "job"}, Spec: batchv1.JobSpec{Template: templateOf(worker)}}
	Expect(lab.Client.Create(ctx, job)).To(Succeed())
	DeferCleanup(func(ctx context.Context) { remove(ctx, job) })
	Eventually(func() (int32, error) {
		err := lab.Client.Get(ctx, client.ObjectKeyFromObject(job), job)
		return job.Status.Succeeded, err
	}).Should(BeEquivalentTo(1))

	awaitReported(ctx, strict, pinned("next", strict, 8).run(ctx))
	Expect(lab.Node(strict).Kubelet.List().GetPodResources()).To(ContainElement(HaveField("Name", HavePrefix("job-"))))
})

func templateOf(pod podBuilder) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
}
