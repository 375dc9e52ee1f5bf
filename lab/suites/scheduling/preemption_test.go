package scheduling_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

var _ = Describe("Preemption", func() {
	// fill runs four 4-CPU pods: two in zone 0, then two in zone 1.
	fill := func(ctx context.Context, node string, change func(int, podBuilder)) (pods []*corev1.Pod) {
		for i := range 4 {
			pod := pinned(fmt.Sprint("low-", i), node, 4)
			if change != nil {
				change(i, pod)
			}
			pods = append(pods, pod.run(ctx))
		}
		return pods
	}
	fates := func(ctx context.Context, pods []*corev1.Pod) (all []string) {
		for _, pod := range pods {
			state, err := fate(ctx, pod)
			Expect(err).NotTo(HaveOccurred())
			all = append(all, state)
		}
		return all
	}
	firstZone, secondZone := []string{"gone", "gone", "Running", "Running"}, []string{"Running", "Running", "gone", "gone"}
	untouched := []string{"Running", "Running", "Running", "Running"}

	DescribeTable("evicts exactly two 4-CPU pods for one of 8",
		func(ctx SpecContext, node string, fromOneZone bool) {
			low := fill(ctx, node, nil)
			pinned("high", node, 8).urgent().run(ctx)
			Expect(fates(ctx, low)).To(ConsistOf(firstZone))
			if fromOneZone {
				Expect(fates(ctx, low)).To(BeElementOf(firstZone, secondZone))
			}
		},
		Entry("from one zone under single-numa-node", strict, true),
		Entry("from one zone under restricted", restricted, true),
		Entry("under best-effort", bestEffort, false),
		Entry("under none", unaligned, false),
	)

	It("evicts nothing if no eviction would help", func(ctx SpecContext) {
		low := fill(ctx, strict, func(i int, pod podBuilder) {
			if i%2 == 0 {
				pod.urgent()
			}
		})
		eventually(ctx, pinned("high", strict, 8).urgent().create(ctx)).Should(waitWith("would not take the pod after any eviction"))
		Consistently(func() []string { return fates(ctx, low) }).Should(Equal(untouched))
	})

	It("counts the sidecars of victims and of the pod", func(ctx SpecContext) {
		low := []*corev1.Pod{
			pinned("small", strict, 4).run(ctx), pinned("kept", strict, 4).urgent().run(ctx),
			pinned("meshed", strict, 2).withSidecar(5).run(ctx), pinned("tiny", strict, 1).run(ctx),
		}
		pinned("high", strict, 2).withSidecar(5).urgent().run(ctx)
		Expect(fates(ctx, low)).To(Equal([]string{"Running", "Running", "gone", "Running"}))
	})

	It("waits for a disruption budget, and then takes the zone that it frees", func(ctx SpecContext) {
		low := fill(ctx, strict, nil)
		var budgets []*policyv1.PodDisruptionBudget
		for _, pod := range []*corev1.Pod{low[0], low[3]} {
			budget := &policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod.Name},
				Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}},
			}
			Expect(lab.Client.Create(ctx, budget)).To(Succeed())
			DeferCleanup(func(ctx context.Context) error { return client.IgnoreNotFound(lab.Client.Delete(ctx, budget)) })
			Eventually(func() (int64, error) {
				err := lab.Client.Get(ctx, client.ObjectKeyFromObject(budget), budget)
				return budget.Status.ObservedGeneration, err
			}).ShouldNot(BeZero())
			budgets = append(budgets, budget)
		}
		high := pinned("high", strict, 8).urgent().create(ctx)
		eventually(ctx, high).Should(waitWith("only at the cost of a disruption budget"))
		remove(ctx, budgets[1])
		eventually(ctx, high).Should(beRunning())
		Expect(fates(ctx, low)).To(Equal(secondZone))
	})

	It("keeps the freed room for the nominated pod", func(ctx SpecContext) {
		quick, slow := pinned("quick", strict, 4).run(ctx), pinned("slow", strict, 2).timed("stop-in", "1h").run(ctx)
		kept := pinned("kept", strict, 3).urgent().run(ctx)
		high := pinned("high", strict, 8).urgent().create(ctx)
		eventually(ctx, quick).Should(beGone())
		eventually(ctx, slow).Should(Equal("terminating"))

		// The node's totals allow this pod beside the nominee, but the kubelet would put it in the freed zone.
		thief := pinned("thief", strict, 3).create(ctx)
		eventually(ctx, thief).Should(waitWith("keep their NUMA zones for a nominated pod"))
		remove(ctx, slow, client.GracePeriodSeconds(0))
		eventually(ctx, high).Should(beRunning())
		eventually(ctx, thief).Should(beRunning())
		Expect(fate(ctx, kept)).To(beRunning())
	})

	It("is off unless enabled, and a pod that it would help says so", func(ctx SpecContext) {
		low := fill(ctx, strict, nil)
		configure(ctx, "preemptionMode", "null")
		enable := once(func() { configure(context.WithoutCancel(ctx), "preemptionMode", `"Enabled"`) })
		high := pinned("high", strict, 8).urgent().create(ctx)
		expectEvent(ctx, high, "set preemptionMode to Enabled")
		Expect(fates(ctx, low)).To(Equal(untouched))
		enable()
		eventually(ctx, high).Should(beRunning())
	})
})

// configure sets a field of the scheduler's spec to a value in JSON, and returns once no scheduler pod has the old one.
func configure(ctx context.Context, field, value string) {
	GinkgoHelper()
	old, err := schedulerPods(ctx)
	Expect(err).NotTo(HaveOccurred())
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {%q: %s}}`, field, value))
	Expect(lab.Client.Patch(ctx, cluster.SchedulerResource(), patch)).To(Succeed())
	const revision = appsv1.DefaultDeploymentUniqueLabelKey
	Eventually(func() ([]corev1.Pod, error) { return schedulerPods(ctx) }).
		Should(HaveEach(HaveField("Labels", Not(HaveKeyWithValue(revision, old[0].Labels[revision])))))
}
