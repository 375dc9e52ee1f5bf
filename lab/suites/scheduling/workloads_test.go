package scheduling_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/lab/internal/managers"
)

var _ = Describe("Real workloads", func() {
	launcher := func(name string, cpus int, pages string) podBuilder {
		pod := pinned(name, telco, cpus).asking("hugepages-1Gi", pages)
		pod.Spec.Containers = append(pod.Spec.Containers, container("helper", "200m"))
		return pod
	}

	It("places a virtual machine's launcher in each zone, and no more than their huge pages hold", func(ctx SpecContext) {
		a, b := launcher("a", 18, "6Gi").create(ctx), launcher("b", 18, "6Gi").create(ctx)
		eventually(ctx, a).Should(beRunning())
		eventually(ctx, b).Should(beRunning())
		Expect(zonesOf(telco, a)).NotTo(Equal(zonesOf(telco, b)))
		eventually(ctx, launcher("c", 2, "4Gi").create(ctx)).Should(waitWith("app needs 4Gi of hugepages-1Gi in one zone; free: 2Gi, 2Gi"))
	})

	It("waits until a GPU and an SR-IOV function are free in the same zone", func(ctx SpecContext) {
		functions := pinned("functions", telco, 16).asking(function, "2").run(ctx)
		pinned("trainer", telco, 6).asking(gpu, "1").run(ctx)
		both := pinned("both", telco, 2).asking(gpu, "1").asking(function, "1").create(ctx)
		eventually(ctx, both).Should(waitWith("free resources are in different NUMA zones"))
		remove(ctx, functions)
		eventually(ctx, both).Should(beRunning())
	})

	It("tells a 1-CPU pod on a node of whole cores to ask for 2", func(ctx SpecContext) {
		pod := pinned("odd", telco, 1).create(ctx)
		expectEvent(ctx, pod, "ask for 2")
		consistently(ctx, pod).Should(HavePrefix("unbound"))
	})

	It("follows devices that register late, turn unhealthy and come back", func(ctx SpecContext) {
		const late = "example.com/late"
		set := func(secondIsUnhealthy bool) {
			Expect(lab.Node(strict).SetDevices(ctx, late, []managers.Device{
				{ID: "a", Zones: []int{1}}, {ID: "b", Zones: []int{1}, Unhealthy: secondIsUnhealthy}, {ID: "c", Zones: []int{0}},
			})).To(Succeed())
		}
		release := holdReports(strict)
		early := pinned("early", strict, 1).asking(late, "2").create(ctx)
		eventually(ctx, early).Should(waitWith("Insufficient " + late))
		set(true)
		eventually(ctx, early).Should(waitWith("have not reported where their devices are yet"))
		release()
		eventually(ctx, early).Should(waitWith("app needs 2 " + late + " in one zone; free: 1, 1"))
		set(false)
		eventually(ctx, early).Should(beRunning())

		remove(ctx, early)
		eventually(ctx, early).Should(beGone())
		set(true)
		Eventually(func() (int64, error) { return reportedAllocatable(ctx, strict, late, 1) }).Should(BeEquivalentTo(1))
		later := pinned("later", strict, 1).asking(late, "2").create(ctx)
		eventually(ctx, later).Should(waitWith("free: 1, 1"))
		set(false)
		eventually(ctx, later).Should(beRunning())
	})

	It("words a refusal as users' scripts expect", func(ctx SpecContext) {
		eventually(ctx, pinned("wide", strict, 10).create(ctx)).Should(And(
			waitWith("1 node(s) cannot align the pod: "), waitWith("cannot align container"), waitWith("Preemption is not helpful for scheduling")))
		group := twoByEight("single-numa-node")
		group.Kubelet.TopologyManagerScope = "pod"
		join(ctx, "pod-scope", group)
		eventually(ctx, pinned("whole", "pod-scope", 10).create(ctx)).Should(waitWith("cannot align pod"))
	})

	It("prefers a node that really aligns the pod to an emptier best-effort node that would split it", func(ctx SpecContext) {
		pinned("a", bestEffort, 3).run(ctx)
		filler := pinned("filler", bestEffort, 5).run(ctx)
		pinned("b", bestEffort, 3).run(ctx)
		remove(ctx, filler)
		eventually(ctx, filler).Should(beGone())
		pinned("c", strict, 8).run(ctx)
		pinned("d", strict, 2).run(ctx)
		Eventually(metric(ctx, `stranded{resource="cpu"}`)).Should(BeEquivalentTo(3), "what the split node's roomier zone lacks, and nothing on the idle nodes")

		pod := pinned("choosy", "", 6).onAnyOf(strict, bestEffort)
		Expect(current(ctx, pod.run(ctx))).To(HaveField("Spec.NodeName", strict))
	})
})
