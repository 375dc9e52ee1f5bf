package numa_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

const (
	required   = numa.AlignmentRequired
	singleZone = numa.AlignmentSingleZone
)

func asking(alignment numa.Alignment, containers ...string) *numa.Pod {
	p := spec(containers...)
	p.Annotations = map[string]string{wellknown.AlignmentAnnotation: string(alignment)}
	return numa.NewPod(p)
}

func lenient(n int) host { return zones(n).policy(numa.PolicyBestEffort) }

func cpusIn(container string, ids ...int) numa.Placement {
	return numa.Placement{Name: container, Zones: numa.MaskOf(ids...)}
}

var _ = Describe("a pod that asks for alignment", func() {
	DescribeTable("waits where the kubelet would admit it",
		func(h host, p *numa.Pod, cause numa.Cause, message string) {
			node := h.node()
			Expect(node.Check(p.Unconstrained()).Cause).To(Equal(numa.Fits))
			verdict := node.Judge(p)
			Expect(verdict).To(And(HaveField("Cause", cause), HaveField("Reason", "")))
			Expect(verdict.String()).To(HavePrefix(message))
			Expect(node.Check(p)).To(Equal(verdict.Fit))
		},
		Entry("split over two zones", lenient(2).free(6, 6), asking(required, "app 8"), numa.CauseCPU,
			"app needs 8 CPUs in one zone; free: 6, 6 (the pod has nearside.dev/alignment: required)"),
		Entry("away from its GPU", lenient(2).free(14, 2).gpus(in(1, 1)), asking(required, "app 4 example.com/gpu=1"), numa.CauseApart,
			"app needs 4 CPUs and 1 example.com/gpu together in one zone"),
		Entry("in the two zones that it needs", zones(2).policy(numa.PolicyRestricted), asking(singleZone, "app 20"), numa.CauseCPU,
			"app needs 20 CPUs in one zone; free: 14, 14 (the pod has nearside.dev/alignment: single-zone)"),
		Entry("with a container in each zone", zones(2), asking(singleZone, "app 10", "proxy 6"), numa.CauseSplit,
			"the kubelet would spread the pod over zones 0-1"),
		Entry("under policy none", zones(2).policy(numa.PolicyNone), asking(required, "app 2"), numa.CauseNoAlignment,
			"the kubelet's topologyManagerPolicy is none"),
		Entry("without pinning its CPUs", lenient(2).with(func(r *numa.Report) { r.Config.CPUPolicy = numa.CPUPolicyNone }),
			asking(required, "app 2"), numa.CauseNoAlignment, "the kubelet's cpuManagerPolicy is none"),
		Entry("if the value is misspelt", zones(2), asking("single_zone", "app 2"), numa.CauseBadAnnotation,
			`the pod's annotation nearside.dev/alignment is "single_zone"; set it to required or single-zone, or remove it`),
		Entry("if the value is empty, even with nothing to align", lenient(2), asking("", "app 0"), numa.CauseBadAnnotation, "the pod's annotation"),
	)

	DescribeTable("fits", func(h host, p *numa.Pod, ids ...int) {
		Expect(h.node().Check(p)).To(Equal(numa.Fit{Zones: numa.MaskOf(ids...), Aligned: true}))
	},
		Entry("in the zone that has room", lenient(2).free(6, 8), asking(singleZone, "app 8"), 1),
		Entry("in two zones if it needs two", lenient(2), asking(required, "app 20"), 0, 1),
		Entry("with a container in each zone", lenient(2), asking(required, "app 10", "proxy 6"), 0, 1),
	)

	It("is replayed by the kubelet's rules, and is then known to have missed", func() {
		p := asking(required, "app 8")
		split := lenient(2).free(6, 6).node().Admit("p", p)
		Expect(split.CPUsOf("p").Len()).To(Equal(8))
		Expect(split.Missed("p", p)).To(Equal(numa.MaskOf(0, 1)))
		Expect(split.Missed("p", p.Unconstrained())).To(BeZero())
		Expect(lenient(2).node().Admit("p", p).Missed("p", p)).To(BeZero())
	})

	It("shares no verdict with a pod that asks for less", func() {
		p := pod("app 2")
		signatures := []string{
			p.Signature(), asking(required, "app 2").Signature(), asking(singleZone, "app 2").Signature(), asking("x", "app 2").Signature(),
			p.PinnedTo(numa.Pinning{cpusIn("app", 0)}).Signature(), p.PinnedTo(numa.Pinning{cpusIn("app", 1)}).Signature(),
		}
		Expect(slices.Compact(slices.Sorted(slices.Values(signatures)))).To(HaveLen(len(signatures)))
	})

	It("gets the verdict of trying every subset of the leaving pods, also for the zones of its CPUs", func() {
		fitting, doubted := 0, 0
		for seed := range *crowds {
			c := newCrowd(seed)
			c.fill(1+c.IntN(7), c.anyPod)
			states, node := c.everyState(), c.held.Leaving(c.leaving...)
			for range 4 {
				containers := c.anyPod()
				plain := pod(containers...)
				for i, p := range []*numa.Pod{asking(required, containers...), asking(singleZone, containers...), plain.PinnedTo(node.Pinning(plain))} {
					verdict := node.Judge(p)
					Expect(fitsAll(states, p)).To(Equal(verdict.Cause == numa.Fits), "seed %d, kind %d, %+v, %v: %s", seed, i, c.config, containers, verdict)
					Expect(node.Check(p)).To(Equal(verdict.Fit))
					if verdict.Cause == numa.Fits {
						fitting++
					} else if c.held.Check(p).Cause == numa.Fits && fitsAll(states, plain) {
						doubted++
					}
				}
			}
		}
		Expect(min(fitting/10, doubted)).To(BeNumerically(">", *crowds/10))
	})
})

var _ = DescribeTable("the zones of a pod's CPUs",
	func(h host, p *numa.Pod, want ...numa.Placement) {
		node := h.node()
		Expect(node.Pinning(p)).To(HaveExactElements(want))
		Expect(node.Admit("p", p).PinningOf("p")).To(HaveExactElements(want))
		Expect(node.Check(p.PinnedTo(want)).Cause).To(Equal(numa.Fits))
		if len(want) > 0 {
			Expect(node.Check(p.PinnedTo(numa.Pinning{cpusIn(want[0].Name, 5)})).Cause).To(Equal(numa.CauseOtherZones))
		}
	},
	Entry("are the first with room", zones(2).free(2, 8), pod("app 4"), cpusIn("app", 1)),
	Entry("are each container's own", zones(2), pod("app 10", "helper 100m", "proxy 6"), cpusIn("app", 0), cpusIn("proxy", 1)),
	Entry("are the pod's under pod scope", zones(2).podScope().free(4, 8), pod("app 4", "proxy 2"), cpusIn("", 1)),
	Entry("are both where best-effort splits them", lenient(2).free(6, 6), pod("app 8"), cpusIn("app", 0, 1)),
	Entry("are the fullest under policy none", zones(2).policy(numa.PolicyNone).free(14, 8), pod("app 4"), cpusIn("app", 1)),
	Entry("are none for shared CPUs", zones(2), pod("app 100m")),
)
