package tokens_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// healthy counts the GPU tokens of an offer by their zones.
func healthy(h *host, relief tokens.Relief) map[string]int {
	GinkgoHelper()
	counts := map[string]int{}
	for _, group := range Must(tokens.ParseOffer(h.node().Offer(relief).String())).Groups(gpuToken) {
		counts[group.Zones.String()] = group.Healthy
	}
	return counts
}

var _ = Describe("a node's offer", func() {
	DescribeTable("has a free token for each free device", func(change func(*host), inZero, inOne int) {
		h := strictHost().with(change)
		Expect(healthy(h, tokens.Relief{})).To(Equal(map[string]int{"0": inZero, "1": inOne}))
		Expect(h.node().Settled()).To(BeTrue())
	},
		Entry("when idle", func(*host) {}, 4, 4),
		Entry("beside aligned pods", func(h *host) { h.holding(0, 0, 1).holding(1, 4) }, 4, 4),
		Entry("after a claim without tokens", func(h *host) { h.taken(0, 1, 4) }, 2, 3),
		Entry("after a pod took a token in one zone and a device in another", func(h *host) { h.holding(0, 7) }, 5, 3),
		Entry("when a device is tainted", func(h *host) {
			h.Slices[0].Spec.Devices[0].Taints = []resourcev1.DeviceTaint{{Key: "broken", Effect: resourcev1.DeviceTaintEffectNoSchedule}}
		}, 3, 4),
		Entry("when a monitor has admin access", func(h *host) {
			h.taken(0).Claims[0].Status.Allocation.Devices.Results[0].AdminAccess = new(true)
		}, 4, 4),
		Entry("while the agent is down, and the report shows no token", func(h *host) {
			h.holding(0, 0).Report.Pods[0].Containers[0].Devices = nil
		}, 4, 4),
		Entry("and only the held ones once the driver has gone", func(h *host) { h.holding(0, 0).holding(1, 4, 5).Slices = nil }, 1, 2),
	)

	It("waits for a pod that is on its way to the kubelet, or has just left", func() {
		h := strictHost()
		h.reserve(newPod("app "+string(gpuToken)+"=1"), 0)
		Expect(h.node().Settled()).To(BeFalse())
		h = strictHost().holding(0, 0)
		h.Pods = nil
		Expect(h.node().Settled()).To(BeFalse())
	})

	It("is shown by a report only once the counts of each zone agree", func() {
		h := strictHost()
		before := Must(numa.NewNode(h.Report))
		offer := h.taken(0).node().Offer(tokens.Relief{})
		Expect(offer.ShownBy(before, gpuToken)).To(BeFalse())
		Expect(offer.ShownBy(Must(numa.NewNode(h.Report)), gpuToken)).To(BeTrue())
	})

	DescribeTable("is refused if it is not the manager's", func(text string) {
		Expect(tokens.ParseOffer(text)).Error().To(MatchError(ContainSubstring(tokens.OfferAnnotation)))
	},
		Entry(nil, `{`),
		Entry(nil, `[{"resource": "nvidia.com/gpu"}]`),
		Entry(nil, `[{"resource": "tokens.nearside.dev/a", "groups": [{"zones": "0", "healthy": 1000000}]}]`),
	)
})

var _ = Describe("a pod that waits with tokens", func() {
	var waiter tokens.Waiter
	claimingGPUs := func(count string, claims []dra.Claim) {
		waiter = tokens.Waiter{Pod: newPod("app cpu=4 claim " + string(gpuToken) + "=" + count), Claims: claims}
	}
	roundOf := func(hosts ...*host) *tokens.Round {
		return tokens.NewRound(clusterOf(hosts...).Nodes, hosts[0].Classes)
	}
	relieve := func(ctx SpecContext, round *tokens.Round) tokens.Relief {
		relief, _ := round.Relieve(ctx, waiter)
		return relief
	}
	BeforeEach(func() { claimingGPUs("1", claiming(exactly(gpu, 1))) })

	It("is not helped while it would also wait without them", func(ctx SpecContext) {
		Expect(relieve(ctx, roundOf(strictHost().taken(0, 1, 2, 3, 4, 5, 6, 7)))).To(BeZero())
	})

	It("is not helped on a node whose tokens are about to change", func(ctx SpecContext) {
		h := strictHost()
		h.reserve(&corev1.Pod{}, 0, 1, 2, 3)
		Expect(relieve(ctx, roundOf(h))).To(BeZero())
	})

	It("gets tokens for every zone where the free devices have no CPUs, unless it requires alignment", func(ctx SpecContext) {
		h := strictHost().busy().holding(1, 4, 5, 6, 7)
		relief := relieve(ctx, roundOf(h))
		Expect(relief.Measure).To(Equal(tokens.Loosen))
		Expect(healthy(h, relief)).To(Equal(map[string]int{"0": 0, "1": 4, "0-1": 4}))
		annotated(waiter.Pod, wellknown.AlignmentAnnotation, "required")
		Expect(relieve(ctx, roundOf(h))).To(BeZero())
	})

	It("gets them where its devices are free only in several zones", func(ctx SpecContext) {
		claimingGPUs("2", claiming(exactly(gpu, 2)))
		Expect(relieve(ctx, roundOf(strictHost().taken(0, 1, 2, 4, 5, 6))).Measure).To(Equal(tokens.Loosen))
	})

	It("is steered to the zone of the devices that it selects, and gives that up if it does not help", func(ctx SpecContext) {
		claimingGPUs("1", claiming(exactly(gpu, 1, inZoneOne)))
		h := strictHost()
		relief := relieve(ctx, roundOf(h))
		Expect(relief.Measure).To(Equal(tokens.Narrow))
		Expect(healthy(h, relief)).To(Equal(map[string]int{"0": 0, "1": 4}))
		waiter.TriedOn = relief.Node
		Expect(relieve(ctx, roundOf(h)).Measure).To(Equal(tokens.Loosen))
	})

	It("is steered to the zone of a claim that it shares", func(ctx SpecContext) {
		h := strictHost().holding(1, 4).taken(5, 6, 7)
		waiter.Claims[0].Status = h.Claims[0].Status
		Expect(healthy(h, relieve(ctx, roundOf(h)))).To(Equal(map[string]int{"0": 0, "1": 2}))
	})

	It("moves no tokens in a gang that is too large for the node", func(ctx SpecContext) {
		waiter.Pod = newPod("app cpu=2 claim " + string(gpuToken) + "=1")
		round := roundOf(strictHost())
		for range 8 {
			Expect(relieve(ctx, round)).To(Equal(tokens.Relief{Measure: tokens.Release, Node: "strict"}))
		}
		Expect(relieve(ctx, round)).To(BeZero())
	})

	It("gets them on another node if it still waits once released, as under anti-affinity", func(ctx SpecContext) {
		other := newHost("other", "single-numa-node").busy().holding(1, 4, 5, 6, 7)
		Expect(relieve(ctx, roundOf(strictHost(), other)).Measure).To(Equal(tokens.Release))
		waiter.Pod.Status.Conditions = []corev1.PodCondition{{Type: tokens.ConditionReleased, Status: corev1.ConditionTrue}}
		Expect(relieve(ctx, roundOf(strictHost(), other))).To(And(HaveField("Measure", tokens.Loosen), HaveField("Node", "other")))
		Expect(relieve(ctx, roundOf(strictHost())).Measure).To(Equal(tokens.Leave))
	})

	It("is told when the only node with room has no agent", func(ctx SpecContext) {
		full, down := strictHost().taken(0, 1, 2, 3, 4, 5, 6, 7), newHost("down", "single-numa-node").with(agentDown)
		Expect(relieve(ctx, roundOf(full, down))).To(Equal(tokens.Relief{Measure: tokens.Recreate, Node: "down"}))
	})
})
