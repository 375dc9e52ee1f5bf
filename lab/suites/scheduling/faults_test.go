package scheduling_test

import (
	"context"
	"errors"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/lab/internal/node"
)

var _ = Describe("After a fault", func() {
	// fillsUp expects a node on which one 5-CPU pod runs to take exactly one more.
	fillsUp := func(ctx context.Context) {
		GinkgoHelper()
		pinned("second", strict, 5).run(ctx)
		eventually(ctx, pinned("third", strict, 5).create(ctx)).Should(waitWith("free: 3, 3"))
	}

	It("gives back the room of a bind that failed", func(ctx SpecContext) {
		var failures atomic.Int32
		interceptBindings(ctx, func(_ context.Context, binding *corev1.Binding) error {
			if binding.Name == "unlucky" && failures.Add(1) == 1 {
				return errors.New("not this time")
			}
			return nil
		})
		holdReports(strict)
		pinned("unlucky", strict, 5).run(ctx)
		Expect(failures.Load()).To(BeEquivalentTo(2))
		fillsUp(ctx)
	})

	It("counts a refusal that it could not have foreseen", func(ctx SpecContext) {
		refusals := metric(ctx, `kubelet_refusals_total{reason="TopologyAffinityError"}`)
		Eventually(refusals).Should(BeZero())
		pinned("first", strict, 5).run(ctx)
		arrived, release := holdBind(ctx, "late")
		late := pinned("late", strict, 5).create(ctx)
		Eventually(arrived).Should(BeClosed())
		intruder := pinned("intruder", strict, 5)
		intruder.Spec.NodeName = strict
		intruder.run(ctx)
		release()
		eventually(ctx, late).Should(Equal("Failed TopologyAffinityError"))
		Eventually(refusals).Should(BeEquivalentTo(1))
		remove(ctx, late)
		eventually(ctx, late).Should(beGone())
	})

	It("has a standby take over from a scheduler that was killed with binds in flight", func(ctx SpecContext) {
		var old *corev1.Pod
		token := metricsToken(ctx)
		Eventually(func() (err error) { old, err = leader(ctx, token); return err }).Should(Succeed())
		holdReports(strict)
		pinned("first", strict, 5).run(ctx)
		arrived, release := holdBind(ctx, "in-flight")
		inFlight, queued := pinned("in-flight", strict, 5).create(ctx), pinned("queued", strict, 1).create(ctx)
		Eventually(arrived).Should(BeClosed())

		once(lab.Node(old.Spec.NodeName).Suspend(node.Scheduler))
		release()
		eventually(ctx, inFlight).Should(beRunning())
		eventually(ctx, queued).Should(beRunning())
		Expect(leader(ctx, token)).To(HaveField("Name", Not(Equal(old.Name))))
		eventually(ctx, pinned("last", strict, 4).create(ctx)).Should(waitWith("free: 2, 3"))
	})

	It("stays exact when the exporter restarts", func(ctx SpecContext) {
		pinned("first", strict, 5).run(ctx)
		Expect(lab.Node(strict).Kill(node.Exporter)).NotTo(BeZero())
		fillsUp(ctx)
		Eventually(func() ([]types.UID, error) { return reportedPods(ctx, strict) }).Should(HaveLen(2))
	})

	It("binds nothing while the kubelet is away, and stays exact when it is back", func(ctx SpecContext) {
		pinned("first", strict, 5).run(ctx)
		lab.Node(strict).StopKubelet()
		start := once(func() { Expect(lab.Node(strict).StartKubelet(context.WithoutCancel(ctx))).To(Succeed()) })
		Eventually(metric(ctx, `nodes{report="exporter_down"}`)).Should(BeEquivalentTo(1))
		second := pinned("second", strict, 5).create(ctx)
		eventually(ctx, second).Should(waitWith("no ready topology exporter"))
		start()
		eventually(ctx, second).Should(beRunning())
		eventually(ctx, pinned("third", strict, 5).create(ctx)).Should(waitWith("free: 3, 3"))
	})

	It("stays exact when the API server restarts in the middle of a bind", func(ctx SpecContext) {
		arrived, release := holdBind(ctx, "first")
		first := pinned("first", strict, 5).create(ctx)
		Eventually(arrived).Should(BeClosed())
		lab.StopAPIServer()
		release()
		Expect(lab.StartAPIServer(ctx)).To(Succeed())
		eventually(ctx, first).Should(beRunning())
		fillsUp(ctx)
		Expect(lab.AwaitScheduler(ctx)).To(Succeed())
	})
})
