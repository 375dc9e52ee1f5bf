package numa_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/numa"
)

var (
	restricted = numa.PolicyRestricted
	bestEffort = numa.PolicyBestEffort
)

var _ = DescribeTable("a verdict",
	func(node *numa.Node, p *numa.Pod, reason, text string) {
		verdict := node.Judge(p)
		Expect(verdict.String()).To(Equal(text))
		Expect(verdict.Reason).To(Equal(reason))
		Expect(node.Check(p)).To(Equal(verdict.Fit))
	},
	Entry("fills the first zone that has room", zones(2).free(4, 14).node(), pod("app 6"), "", "fits in zone 1"),
	Entry("gives the free CPUs of each zone", zones(2).free(6, 6).node(), pod("app 8"),
		numa.ReasonTopology, "app needs 8 CPUs in one zone; free: 6, 6"),
	Entry("does not let restricted span zones for what could fit one", zones(2).policy(restricted).node(), pod("app 16"),
		numa.ReasonTopology, "app needs 16 CPUs in one zone; free: 14, 14"),
	Entry("lets restricted span zones for what could not", zones(2).policy(restricted).node(), pod("app 17"), "", "fits in zones 0-1"),
	Entry("names resources of different widths", zones(2).policy(restricted).pinMemory().node(), pod("app 20 memory=4Gi"), numa.ReasonTopology,
		"app needs 20 CPUs in 2 zones and 4Gi of memory in one zone, but the kubelet aligns only resources that need equally many zones"),
	Entry("names resources that lie apart", zones(2).free(2, 8).gpus(in(0, 1)).node(), pod("app 4 example.com/gpu=1"), numa.ReasonTopology,
		"app needs 4 CPUs and 1 example.com/gpu together in one zone; free: cpu 2, 8; example.com/gpu 1, 0"),
	Entry("leaves fractional CPUs to the shared pool", zones(2).free(2, 2).node(), pod("app 2500m"), "", "fits"),
	Entry("ignores memory that is not pinned", zones(2).node(), pod("app 2 memory=40Gi"), "", "fits in zone 0"),
	Entry("fails late for memory that fits no zone", zones(2).pinMemory().node().Admit("a", pod("a 1 memory=20Gi")).Admit("b", pod("b 1 memory=20Gi")),
		pod("app 2 memory=16Gi"), numa.ReasonUnexpected, "app needs 16Gi of memory in one zone; free: 12Gi, 12Gi"),
	Entry("says how many CPUs make whole cores", zones(2).option(numa.OptionFullCores).node(), pod("app 1"),
		numa.ReasonSMT, "app asks for 1 CPU, but the node gives only whole cores of 2 threads; ask for 2"),
	Entry("gives whole cores no credit for an init container's", zones(2).option(numa.OptionFullCores).free(12, 0).node(), pod("init 8", "app 8"),
		numa.ReasonSMT, "app needs 8 CPUs in whole cores; free: 4"),
	Entry("ties a container to its init container's zone", zones(2).free(4, 14).node(), pod("init 2", "app 8"),
		numa.ReasonTopology, "app needs 8 CPUs in one zone, and must stay where its init container ran; free: 4, 14"),
	Entry("keeps a sidecar's CPUs taken", zones(2).podScope().free(6, 2).node(), pod("sidecar 4", "app 4"),
		numa.ReasonTopology, "the pod needs 8 CPUs in one zone; free: 6, 2"),
	Entry("counts only pinned CPUs for the pod", zones(2).podScope().free(4, 4).node(), pod("app 4", "helper 500m"), "", "fits in zone 0"),
	Entry("names a memory group in the way", zones(2).policy(bestEffort).pinMemory().node().Admit("a", pod("a 1")), pod("app 500m memory=40Gi"),
		numa.ReasonUnexpected, "app needs 40Gi of memory in 2 zones, but a zone's memory serves either alone or in one group, and other pods have decided which; free: 31Gi, 32Gi"),
	Entry("counts unhealthy devices for the width",
		zones(2).policy(restricted).gpus(numa.DeviceGroup{Zones: 1, Healthy: 1, Unhealthy: 1}, in(1, 1)).node(), pod("app 100m example.com/gpu=2"),
		numa.ReasonTopology, "app needs 2 example.com/gpu in one zone; free: 1, 1"),
	Entry("waits where unlocated devices could change the width",
		zones(2).policy(restricted).gpus(in(0, 1), in(1, 1)).with(func(r *numa.Report) { r.Devices[0].Unlocated = 1 }).node(), pod("app 100m example.com/gpu=2"),
		numa.ReasonTopology, "app needs 2 example.com/gpu in one zone; free: 1, 1 (in one of the states that the node could be in)"),
	Entry("refuses a fraction of a byte", zones(2).pinMemory().node(), pod("app 2 memory=1.1Gi"),
		numa.ReasonUnexpected, "app asks for memory that is not a whole number of bytes; give it in Mi"),
	Entry("quotes absurd CPUs as they were written", zones(2).pinMemory().node(), pod("app 1e18 memory=1e30", "more 1e30"),
		numa.ReasonTopology, "app needs 1e18 CPUs in one zone; free: 14, 14"),
	Entry("quotes many CPUs", zones(2).podScope().node(), pod("app 4294967298"), numa.ReasonTopology, "the pod needs 4294967298 CPUs in one zone; free: 14, 14"),
	Entry("quotes absurd memory", zones(2).pinMemory().node(), pod("app 2 memory=1e30"), numa.ReasonUnexpected, "app needs 1e30 of memory in one zone; free: 32Gi, 32Gi"),
	Entry("quotes memory in decimal units", zones(2).pinMemory().node(), pod("app 2 memory=70G"), numa.ReasonUnexpected, "app needs 70G of memory in one zone; free: 32Gi, 32Gi"),
	Entry("quotes absurd devices", zones(2).podScope().gpus(in(0, 1)).node(), pod("app 2 example.com/gpu=1e30", "helper 1"),
		numa.ReasonTopology, "the pod needs 1e30 example.com/gpu in one zone; free: 1, 0"),
	Entry("gives an absurd sum as a lower bound", zones(2).podScope().node(), pod("app 1e18", "more 1e30"),
		numa.ReasonTopology, "the pod needs at least 72057594037927936 CPUs in one zone; free: 14, 14"),
	Entry("does not guess at an unknown option", zones(2).option("pin-harder").node(), pod("app 2"),
		"", `the kubelet has policy option "pin-harder", which this release does not know; upgrade Nearside`),
	Entry("does not guess at an unread configuration", zones(2).policy(numa.PolicyUnknown).node(), pod("app 2"),
		"", "the exporter cannot read the kubelet's configuration; see its log"),
)

var _ = Describe("kubelet versions", func() {
	fits := func(h host, p *numa.Pod) bool { return h.node().Check(p).Cause == numa.Fits }

	It("skip pods with their own resources from 1.34 on, unless the gate is on", func() {
		p := budgeted("8", "1Gi", "app 8")
		Expect(fits(zones(2).free(6, 6).version("v1.33.4"), p)).To(BeFalse())
		Expect(fits(zones(2).free(6, 6).version("v1.34.0+k3s1"), p)).To(BeTrue())
		Expect(fits(zones(2).free(6, 6).version("v1.36.0").with(func(r *numa.Report) {
			r.Config.Gates = map[string]bool{numa.GatePodLevelManagers: true}
		}), p)).To(BeFalse())
	})

	It("let a wide hint break a memory group until 1.31", func() {
		judge := func(version string) numa.Cause {
			// Memory offers no hint, so the Topology Manager chooses both zones.
			node := zones(2).policy(bestEffort).pinMemory().version(version).node().Admit("a", pod("a 1"))
			return node.Check(pod("app 500m memory=40Gi")).Cause
		}
		Expect(judge("v1.31.9")).To(Equal(numa.Fits))
		Expect(judge("v1.32.0")).To(Equal(numa.CauseMemoryGroup))
	})

	It("offer zones without devices for a device until 1.35", func() {
		p := pod("app 4 example.com/gpu=0")
		Expect(fits(zones(2).free(2, 8).gpus(in(0, 1)).version("v1.35.0"), p)).To(BeTrue())
		Expect(fits(zones(2).free(2, 8).gpus(in(0, 1)).version("v1.36.0"), p)).To(BeFalse())
	})
})

func eightZones() host {
	h := zones(8).policy(restricted).pinMemory().free(14, 2, 14, 2, 14, 14, 2, 14)
	return h.gpus(in(0, 1), in(1, 1), in(2, 1), in(3, 1), in(4, 1), in(5, 1), in(6, 1), in(7, 1))
}

var _ = DescribeTable("a machine with many zones is judged within the step limit",
	func(h host, p *numa.Pod, cause numa.Cause, want numa.Mask) {
		fit := h.node().Check(p)
		Expect(fit.Cause).To(Equal(cause))
		Expect(fit.Zones).To(Equal(want))
	},
	Entry("8 zones, four of each resource", eightZones(), pod("app 52 memory=120Gi example.com/gpu=4"), numa.Fits, numa.MaskOf(0, 2, 4, 5)),
	Entry("8 zones, no agreement", eightZones(), pod("app 52 memory=120Gi example.com/gpu=3"), numa.CauseWidths, numa.Mask(0)),
	Entry("34 zones, one socket", superchip(in(0, 2), in(1, 2)), pod("init 2", "app 8 example.com/gpu=2"), numa.Fits, numa.MaskOf(0)),
	Entry("34 zones, both sockets", superchip(in(0, 2), in(1, 2)).policy(restricted), pod("app 20 example.com/gpu=4"), numa.Fits, numa.MaskOf(0, 1)),
	Entry("34 zones, best effort", superchip(in(0, 2), in(1, 2)), pod("app 4 example.com/gpu=4"), numa.Fits, numa.MaskOf(0, 1)),
	Entry("18 zones, memory over 9", zones(18).policy(restricted).pinMemory(), pod("app 500m memory=280Gi"), numa.Fits, numa.Mask(1<<9-1)),
	Entry("12 zones, a compromise that is too wide to work out", zones(12).policy(bestEffort).pinMemory(), pod("app 150"), numa.CauseUncertain, numa.Mask(0)),
)

var _ = Describe("Check", func() {
	DescribeTable("allocates nothing for a pod of one container that fits",
		func(h host, p *numa.Pod) {
			node := h.node()
			Expect(node.Check(p).Cause).To(Equal(numa.Fits))
			Expect(testing.AllocsPerRun(100, func() { node.Check(p) })).To(BeZero())
		},
		Entry("in one zone", zones(2).pinMemory().gpus(in(1, 1)), pod("app 4 example.com/gpu=1")),
		Entry("over several", eightZones(), pod("app 52 memory=120Gi example.com/gpu=4")),
		Entry("by a compromise", zones(2).policy(bestEffort).pinMemory().free(6, 6), pod("app 8")),
	)

	It("tells an aligned pod from one that best-effort merely admits", func() {
		node := zones(2).policy(bestEffort).free(6, 6).node()
		Expect(node.Check(pod("app 6"))).To(Equal(numa.Fit{Zones: 1, Aligned: true}))
		Expect(node.Check(pod("app 8"))).To(Equal(numa.Fit{Zones: 3}))
	})
})

var _ = It("ranks the node that lacks least as the closest", func() {
	shortfall := func(h host) float64 { return h.node().Judge(pod("app 8")).Shortfall() }
	Expect(shortfall(zones(2).free(6, 6))).To(Equal(0.25))
	Expect(shortfall(zones(2).free(2, 4))).To(Equal(0.5))
})

func BenchmarkCheck(b *testing.B) {
	for name, c := range map[string]struct {
		host
		pod *numa.Pod
	}{
		"one zone":       {zones(2).pinMemory(), pod("app 4")},
		"refused":        {zones(2).pinMemory().free(2, 2), pod("app 4")},
		"init container": {zones(2).pinMemory(), pod("init 2", "app 4")},
		"8 zones":        {eightZones(), pod("app 52 memory=120Gi example.com/gpu=4")},
		"34 zones":       {superchip(in(0, 2), in(1, 2)).policy(restricted), pod("app 20 example.com/gpu=4")},
		"stalling":       {fourZones(8), pod("app 2" + oneOfEach(8))},
		"strategy":       {zones(4).pinMemory().strategy("most-allocated", ""), pod("app 4")},
	} {
		b.Run(name, func(b *testing.B) {
			node := c.node()
			b.ReportAllocs()
			for b.Loop() {
				node.Check(c.pod)
			}
		})
	}
}
