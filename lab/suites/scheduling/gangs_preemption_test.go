package scheduling_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("Preemption with gangs", func() {
	both := on(strict, restricted)
	// fill gives each zone of the two nodes a pod of 8 CPUs.
	fill := func() members {
		return members{pinned("a", strict, 8), pinned("b", strict, 8), pinned("c", restricted, 8), pinned("d", restricted, 8)}
	}

	It("evicts nothing unless the whole gang then fits, and then no more than it needs", stockCluster, func(ctx SpecContext) {
		low := fill()
		low[0].urgent()
		low.run(ctx)
		large := gangOf("large", both, 8, 8, 8, 8).urgent().create(ctx)
		large.eventually(ctx).Should(allWaitWith("0 of 4 pods fit"))
		low.consistently(ctx).Should(HaveEach(beRunning()))
		gangOf("small", both, 8, 8).urgent().run(ctx)
		Expect(low.fates(ctx)).To(ConsistOf("Running", "Running", "gone", "gone"))
	})

	It("counts the victims of all members against a disruption budget", func(ctx SpecContext) {
		low := fill().run(ctx)
		budget := &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "everything"},
			Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(3)), Selector: &metav1.LabelSelector{}},
		}
		forSpec(ctx, budget)
		Eventually(func() (int32, error) {
			err := lab.Client.Get(ctx, client.ObjectKeyFromObject(budget), budget)
			return budget.Status.DisruptionsAllowed, err
		}).Should(BeEquivalentTo(1))
		job := gangOf("job", both, 8, 8).urgent().create(ctx)
		job.eventually(ctx).Should(allWaitWith("only at the cost of a disruption budget"))
		Expect(low.fates(ctx)).To(HaveEach(beRunning()))
		mergePatch(ctx, budget, `{"spec": {"minAvailable": 2}}`)
		job.eventually(ctx).Should(HaveEach(beRunning()))
		Expect(low.fates(ctx)).To(ConsistOf("Running", "Running", "gone", "gone"))
	})

	It("keeps the room while the victims leave, and evicts no more", func(ctx SpecContext) {
		low := fill().with(func(pod podBuilder) { pod.timed("stop-in", "1h") }).run(ctx)
		job := gangOf("job", on(strict), 8, 8).urgent().create(ctx)
		job.eventually(ctx).Should(allWaitWith("preemption: waiting for pods to leave " + strict))
		Expect(current(ctx, job[0].Pod)).To(HaveField("Status.NominatedNodeName", strict))
		low[:1].remove(ctx)
		eventually(ctx, pinned("thief", strict, 1).urgent().create(ctx)).Should(waitWith("kept for the waiting gang default/job"))
		low[1:2].remove(ctx)
		job.eventually(ctx).Should(HaveEach(beRunning()))
		Expect(low[2:].fates(ctx)).To(HaveEach(beRunning()))
	})

	It("evicts nothing while the pods of its last run are leaving the room that it needs", func(ctx SpecContext) {
		low := fill()[2:].run(ctx)
		last := gangOf("job", both, 8, 8).urgent().with(func(pod podBuilder) { pod.timed("stop-in", "1h") }).run(ctx)
		last.with(func(pod podBuilder) { remove(ctx, pod.Pod) })
		next := gangOf("job", both, 8, 8).urgent().with(func(pod podBuilder) { pod.Name += "-again" }).create(ctx)
		next.eventually(ctx).Should(allWaitWith("preemption: waiting for pods to leave " + strict))
		last.remove(ctx)
		next.eventually(ctx).Should(HaveEach(beRunning()))
		Expect(low.fates(ctx)).To(HaveEach(beRunning()))
	})

	burstable := func() members {
		pod := pinned("high", strict, 0).unpinned()
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8")}
		return members{pod}
	}
	DescribeTableSubtree("by", func(preemptor func() members) {
		// spread runs a gang with one pod on the preemptor's node, and two elsewhere.
		spread := func(ctx SpecContext) members {
			job := gangOf("low", on(restricted), 8, 8, 8)
			job[0].onAnyOf(strict)
			return job.run(ctx)
		}

		It("takes two single pods rather than one member of a gang of three", func(ctx SpecContext) {
			job, singles := spread(ctx), members{pinned("a", strict, 4), pinned("b", strict, 4)}.run(ctx)
			preemptor().urgent().run(ctx)
			Expect(append(singles, job...).fates(ctx)).To(Equal([]string{"gone", "gone", "Running", "Running", "Running"}))
		})

		It("evicts all of a gang that loses one member", func(ctx SpecContext) {
			job := spread(ctx)
			pinned("kept", strict, 8).urgent().run(ctx)
			preemptor().urgent().run(ctx)
			job.eventually(ctx).Should(HaveEach(beGone()))
		})
	},
		Entry("a gang", func() members { return gangOf("high", on(strict), 4, 4) }),
		Entry("a single pod", func() members { return members{pinned("high", strict, 8)} }),
		Entry("a pod that no kubelet aligns", burstable),
	)
})
