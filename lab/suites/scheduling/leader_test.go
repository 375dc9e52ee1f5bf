package scheduling_test

import (
	"context"
	"sync/atomic"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

var _ = Describe("A leader that is frozen past its lease", func() {
	holder := func(ctx context.Context) (string, error) {
		var lease coordinationv1.Lease
		err := lab.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: "numa-scheduler-leader"}, &lease)
		return ptr.Deref(lease.Spec.HolderIdentity, ""), err
	}
	// freeze stops the scheduler replicas of the nodes that match, until thaw is called or the spec ends.
	freeze := func(match func(node string) bool) (thaw func()) {
		var pids []int
		for _, n := range lab.Nodes() {
			for _, p := range n.Processes(node.Scheduler) {
				if match(n.Name) {
					pids = append(pids, p.PID())
					Expect(syscall.Kill(p.PID(), syscall.SIGSTOP)).To(Succeed())
				}
			}
		}
		return once(func() {
			for _, pid := range pids {
				Expect(syscall.Kill(pid, syscall.SIGCONT)).To(Succeed())
			}
		})
	}

	It("has no bind in flight by the takeover, and neither binds nor evicts when it resumes", func(ctx SpecContext) {
		Expect(lab.AwaitScheduler(ctx)).To(Succeed())
		victims := []*corev1.Pod{pinned("a", restricted, 8).run(ctx), pinned("b", restricted, 8).run(ctx)}
		old, err := leader(ctx, metricsToken(ctx))
		Expect(err).NotTo(HaveOccurred())
		oldHolder, err := holder(ctx)
		Expect(err).NotTo(HaveOccurred())

		var first atomic.Bool
		arrived, holderWhenDropped := make(chan struct{}), make(chan string, 1)
		interceptBindings(ctx, func(call context.Context, _ *corev1.Binding) error {
			if first.CompareAndSwap(false, true) {
				close(arrived)
				<-call.Done()
				name, _ := holder(ctx) // an empty name fails the spec
				holderWhenDropped <- name
			}
			return call.Err()
		})
		inFlight := pinned("in-flight", strict, 5).create(ctx)
		Eventually(arrived).Should(BeClosed())
		thawOld := freeze(func(name string) bool { return name == old.Spec.NodeName })
		Eventually(holderWhenDropped).Should(Receive(Equal(oldHolder)), "the API server should drop the bind before the takeover")
		eventually(ctx, inFlight).Should(beRunning())
		Expect(holder(ctx)).NotTo(Equal(oldHolder))

		By("letting only the old leader see new pods")
		thawOthers := freeze(func(name string) bool { return name != old.Spec.NodeName })
		pods := []*corev1.Pod{
			pinned("pinned", strict, 5).create(ctx), pinned("shared", strict, 1).unpinned().create(ctx),
			pinned("preemptor", restricted, 8).urgent().create(ctx),
		}
		thawOld()
		Consistently(func(g Gomega) {
			for _, pod := range pods {
				g.Expect(fate(ctx, pod)).To(Equal("unbound: "))
			}
			for _, victim := range victims {
				g.Expect(fate(ctx, victim)).To(beRunning())
			}
		}).WithTimeout(3 * time.Second).Should(Succeed())
		thawOthers()
		for _, pod := range pods {
			eventually(ctx, pod).Should(beRunning())
		}

		By("exiting, to come back as a standby")
		Eventually(func() (*corev1.Pod, error) { return current(ctx, old) }).Should(HaveField("Status.ContainerStatuses", ConsistOf(And(
			HaveField("RestartCount", BeNumerically(">", old.Status.ContainerStatuses[0].RestartCount)), HaveField("Ready", true)))))
	})
})
