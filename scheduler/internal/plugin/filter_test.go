package plugin

import (
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

var _ = Describe("Filter", func() {
	It("accepts without allocating", func(ctx SpecContext) {
		r, pod := sceneOf(zone{CPUs: 8, GPUs: 1}, zone{CPUs: 8}).rig(ctx, Default), ledgertest.Pod("p", zone{CPUs: 4, GPUs: 1})
		state := r.begin(ctx, Default, pod)
		var status *fwk.Status
		Expect(testing.AllocsPerRun(10, func() { status = r.plugin.Filter(ctx, state, pod, r.nodes[0]) })).To(BeZero())
		Expect(status).To(BeNil())
	})

	DescribeTable("on a node with neither a report nor an exporter",
		func(ctx SpecContext, selection ledger.Selection, routed bool, want string) {
			r := (&scene{unreported: []*corev1.Node{nodeOf(ledgertest.Machine("node", zone{CPUs: 8}))}}).rig(ctx, Default)
			r.plugin.cache.Select(selection)
			pod := ledgertest.Pod("p", zone{CPUs: 4})
			if routed {
				pod.Annotations = map[string]string{wellknown.RoutedAnnotation: "true"}
			}
			state := r.begin(ctx, Default, pod)
			var status *fwk.Status
			allocations := testing.AllocsPerRun(10, func() { status = r.plugin.Filter(ctx, state, pod, r.nodes[0]) })
			Expect(status.Message()).To(Equal(want))
			if status.IsSuccess() {
				Expect(allocations).To(BeZero())
			}
		},
		Entry("accepts a routed pod, without allocating, if no group selects it", ledger.Selection{}, true, ""),
		Entry("but not a pod that asked for alignment", ledger.Selection{}, false, "node(s) are in no NUMA node group"),
		Entry("nor any, if it is selected", ledger.EveryNode(), true, "node(s) are in a NUMA node group but have no topology exporter"),
	)

	It("leaves a small pod to the stock scores once it can go to a node that is not ours", func(ctx SpecContext) {
		s := sceneOf(zone{CPUs: 8})
		s.unreported = []*corev1.Node{nodeOf(ledgertest.Machine("plain", zone{CPUs: 8}))}
		r, web, pinned := s.rig(ctx, Default), ledgertest.Pod("web", zone{}), ledgertest.Pod("pinned", zone{CPUs: 2})
		web.Spec.Containers[0].Resources.Limits[corev1.ResourceCPU] = resource.MustParse("100m")
		skips := func(pod *corev1.Pod) bool {
			return r.plugin.PreScore(ctx, r.begin(ctx, Default, pod), pod, r.nodes).IsSkip()
		}
		Expect(skips(web)).To(BeFalse())
		r.plugin.cache.Select(ledger.Selection{})
		Expect(skips(web)).To(BeTrue())
		Expect(skips(pinned)).To(BeFalse())
	})

	It("does not ask a report for devices that DRA serves on the node", func(ctx SpecContext) {
		s := sceneOf(zone{CPUs: 8, GPUs: 1})
		s.reports[0].Devices[0].Groups = nil // the device plugin has gone
		r, pod := s.rig(ctx, Default), ledgertest.Pod("p", zone{CPUs: 1, GPUs: 1})
		state := r.begin(ctx, Default, pod)
		c := cycleOf(state)
		c.classResources = []corev1.ResourceName{ledgertest.GPU}
		c.withoutDRA = new(ledger.NewRequest(pod, c.classResources...))
		Expect(r.plugin.Filter(ctx, state, pod, r.nodes[0]).IsRejected()).To(BeTrue(), "while the Node offers the resource itself")
		delete(r.nodes[0].GetAllocatable().GetScalarResources(), ledgertest.GPU)
		Expect(r.plugin.Filter(ctx, state, pod, r.nodes[0])).To(BeNil())
	})

	It("reuses a verdict only for a like pod on an unchanged node", func(ctx SpecContext) {
		r, pod := sceneOf(zone{CPUs: 6}, zone{CPUs: 4}).rig(ctx, Default), ledgertest.Pod("a", zone{CPUs: 5})
		score := func() fwk.CycleState {
			state := r.begin(ctx, Default, pod)
			Expect(r.plugin.Score(ctx, state, pod, r.nodes[0])).To(BeNumerically(">", 0))
			return state
		}
		score()
		Expect(r.filter(ctx, ledgertest.Pod("larger", zone{CPUs: 7})).IsRejected()).To(BeTrue())
		Expect(r.plugin.Reserve(ctx, score(), pod, "node")).To(BeNil())
		Expect(r.filter(ctx, ledgertest.Pod("b", zone{CPUs: 5})).IsRejected()).To(BeTrue())
	})

	It("waits for a report of a device that the Node already offers", func(ctx SpecContext) {
		status := sceneOf(zone{CPUs: 8}).rig(ctx, Default).filter(ctx, ledgertest.Pod("p", zone{CPUs: 1, GPUs: 1}))
		Expect(status.Message()).To(Equal(deviceUnreported))
	})

	DescribeTable("keeps a nominated pod's room",
		func(ctx SpecContext, secondZone, priority int, want string) {
			s := sceneOf(zone{CPUs: secondZone}, zone{CPUs: 8}, zone{CPUs: 3})
			s.nominated = []*corev1.Pod{ranked("nominee", 10, zone{CPUs: 8})}
			Expect(s.rig(ctx, Default).filter(ctx, ranked("p", int32(priority), zone{CPUs: 4})).Message()).To(Equal(want))
		},
		Entry("from a pod that would take it", 3, 0, keptForNominee),
		Entry("but lets one in beside it", 4, 0, ""),
		Entry("but not from one of higher priority", 3, 11, ""),
	)

	It("signs like pods alike, so that the scheduler batches them", func(ctx SpecContext) {
		r := sceneOf(zone{CPUs: 8}).rig(ctx, Default)
		whole := r.SignPod(ctx, ledgertest.Pod("a", zone{CPUs: 4}))
		Expect(whole).NotTo(BeEmpty())
		Expect(r.SignPod(ctx, ledgertest.Pod("b", zone{CPUs: 4}))).To(Equal(whole))

		unpinned := ledgertest.Pod("c", zone{CPUs: 4})
		unpinned.Spec.Containers[0].Resources.Limits = nil
		Expect(r.SignPod(ctx, unpinned)).NotTo(Equal(whole))
	})
})

var _ = Describe("The configuration", func() {
	DescribeTable("is refused with the field and the remedy",
		func(ctx SpecContext, args, want string) {
			_, err := newPlugin(ctx, &runtime.Unknown{Raw: []byte(args)}, nil, &Replica{})
			Expect(err).To(MatchError(ContainSubstring(want)))
		},
		Entry(nil, `{"preemptionMode": "on"}`, "use Enabled or Disabled"),
		Entry(nil, `{"scoringStrategy": {"type": "Packed"}}`, "use one of BalancedAllocation, LeastAllocated"),
		Entry(nil, `{"scoringStrategy": {"resources": [{"name": "cpu", "weight": -1}]}}`, "resources[0]"),
		Entry(nil, `{"scoring": {}}`, `unknown field "scoring"`),
	)

	DescribeTable("drops the default spread of aligned pods",
		func(strategy, otherConfig string, want int) {
			profile := &configv1.KubeSchedulerProfile{
				Plugins: &configv1.Plugins{MultiPoint: configv1.PluginSet{Enabled: []configv1.Plugin{{Name: Name}}}},
				PluginConfig: []configv1.PluginConfig{
					{Name: Name, Args: runtime.RawExtension{Raw: fmt.Appendf(nil, `{"scoringStrategy": {"type": %q}}`, strategy)}},
					{Name: otherConfig},
				},
			}
			CompleteProfile(profile)
			CompleteProfile(profile)
			Expect(profile.Plugins.MultiPoint.Enabled[2:]).To(HaveLen(want))
			Expect(profile.Plugins.Score.Disabled).To(HaveLen(want))
		},
		Entry("under MostAllocated", "MostAllocated", "NodeAffinity", 1),
		Entry("under LeastStranded", "LeastStranded", "NodeAffinity", 1),
		Entry("but not under a strategy that spreads", "LeastAllocated", "NodeAffinity", 0),
		Entry("nor if the profile has its own default constraints", "MostAllocated", "PodTopologySpread", 0),
	)

	It("needs only the plugin's name", func() {
		profile := &configv1.KubeSchedulerProfile{Plugins: &configv1.Plugins{MultiPoint: configv1.PluginSet{Enabled: []configv1.Plugin{{Name: Name}}}}}
		CompleteProfile(profile)
		CompleteProfile(profile)
		Expect(profile.Plugins.MultiPoint.Disabled).To(ConsistOf(
			HaveField("Name", "DefaultBinder"), HaveField("Name", "DefaultPreemption"), HaveField("Name", "DynamicResources")))
	})
})

// busyRig has 500 half-full nodes, and an attempt to place a one-container pod that fits on each.
func busyRig(b *testing.B) (*rig, fwk.CycleState, *corev1.Pod) {
	g, ctx, s := NewWithT(b), b.Context(), &scene{}
	for i := range 500 {
		one := &scene{reports: []*numa.Report{ledgertest.Machine(fmt.Sprint("worker-", i), zone{CPUs: 30}, zone{CPUs: 30})}}
		for j := range 7 {
			one.run(fmt.Sprint("pod-", i, "-", j), 0, 0, zone{CPUs: 4})
		}
		s.reports, s.running = append(s.reports, one.reports...), append(s.running, one.running...)
	}
	r, pod := s.rig(ctx, g), ledgertest.Pod("p", zone{CPUs: 4})
	state := r.begin(ctx, g, pod)
	for _, node := range r.nodes { // a node's first verdict builds its view
		r.plugin.Filter(ctx, state, pod, node)
	}
	return r, state, pod
}

// BenchmarkFilter scores no node, so no verdict is reused.
func BenchmarkFilter(b *testing.B) {
	r, state, pod := busyRig(b)
	ctx := b.Context()
	strategy := &config.ScoringStrategy{Type: config.LeastAllocated, Resources: []config.ResourceSpec{{Name: "cpu", Weight: 1}}}
	stock, err := noderesources.NewFit(ctx, &config.NodeResourcesFitArgs{ScoringStrategy: strategy}, r, feature.Features{})
	NewWithT(b).Expect(err).NotTo(HaveOccurred())
	for _, filter := range []fwk.FilterPlugin{stock.(fwk.FilterPlugin), r.plugin} {
		b.Run(filter.Name(), func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if status := filter.Filter(ctx, state, pod, r.nodes[i%len(r.nodes)]); status != nil {
					b.Fatal(status)
				}
			}
		})
	}
}
