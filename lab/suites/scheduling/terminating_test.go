package scheduling_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// terminate runs pods that take an hour to stop, and deletes them.
func terminate(ctx context.Context, node string, count int, build func(name string) podBuilder) []*corev1.Pod {
	GinkgoHelper()
	var pods []*corev1.Pod
	for i := range count {
		pods = append(pods, build(fmt.Sprint("old-", i)).timed("stop-in", "1h").create(ctx))
	}
	for _, pod := range pods {
		eventually(ctx, pod).Should(beRunning())
		awaitReported(ctx, node, pod)
		remove(ctx, pod, client.GracePeriodSeconds(3600))
	}
	return pods
}

var _ = Describe("Beside many terminating pods", func() {
	DescribeTable("a pod runs where there is room",
		func(ctx SpecContext, node string) {
			old := terminate(ctx, node, 7, func(name string) podBuilder { return pinned(name, node, 1) })
			pinned("new", node, 1).run(ctx)
			Expect(fate(ctx, old[0])).To(Equal("terminating"))
		},
		Entry("under single-numa-node", strict),
		Entry("under policy none", unaligned),
	)

	It("a burst runs without waiting for a report, under Static memory and with devices", func(ctx SpecContext) {
		terminate(ctx, telco, 10, func(name string) podBuilder { return pinned(name, telco, 2) })
		holdReports(telco)
		burst := []*corev1.Pod{
			pinned("gpu", telco, 4).asking(gpu, "1").create(ctx),
			pinned("pages", telco, 2).asking("hugepages-1Gi", "2Gi").asking(function, "1").create(ctx),
			pinned("meshed", telco, 2).withSidecar(2).create(ctx),
		}
		for i := range 5 {
			burst = append(burst, pinned(fmt.Sprint("new-", i), telco, 2).create(ctx))
		}
		for _, pod := range burst {
			eventually(ctx, pod).Should(beRunning())
		}
	})

	It("a pod that needs their room names them, and runs once they have stopped", func(ctx SpecContext) {
		old := terminate(ctx, strict, 10, func(name string) podBuilder { return pinned(name, strict, 1) })
		pinned("stays", strict, 1).run(ctx)
		// The node's totals have room, so only its zones can turn the pod away.
		remove(ctx, old[0], client.GracePeriodSeconds(0))
		large := pinned("large", strict, 6).create(ctx)
		eventually(ctx, large).Should(And(waitWith("it waits for terminating pods default/old-"), waitWith("and 6 more to stop")))
		for _, pod := range old[1:] {
			remove(ctx, pod, client.GracePeriodSeconds(0))
		}
		eventually(ctx, large).Should(beRunning())
	})
})
