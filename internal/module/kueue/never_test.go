package kueue_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

var _ = Describe("rejecting a Workload", func() {
	type zone = ledgertest.Zone
	gpus := func(count string, w *api.Workload) *api.Workload {
		limitsOf(w, len(templateOf(w).Spec.Containers)-1)[ledgertest.GPU] = resource.MustParse(count)
		return w
	}

	DescribeTable("happens if no node could take a pod", func(w *api.Workload, why string) {
		Expect(nodes(2).answer(w)).To(be(api.Rejected, "no node of flavor pinned could take a pod of set main", why))
	},
		Entry("for its zones' CPUs", workload("job", 1, 10), "app needs 10 CPUs in one zone; free: 8, 8"),
		Entry("for its zones' devices", gpus("3", workload("job", 1, 2)), "needs 3"),
		Entry("for its totals", workload("job", 1, 8, 8, 8), "the pod needs 24 CPUs"),
		Entry("for a later container", workload("job", 1, 2, 10), "app2 needs 10 CPUs"),
	)

	It("happens for a misspelt alignment", func() {
		w := workload("job", 1, 5)
		templateOf(w).Annotations = map[string]string{wellknown.AlignmentAnnotation: "require"}
		Expect(nodes(1).answer(w)).To(be(api.Rejected, `"require"`))
	})

	DescribeTable("is not put off by a node that the pod is not meant for", func(change func(*corev1.Node)) {
		s := nodes(2)
		delete(s.reports, "n1")
		Expect(s.answer(gpus("3", workload("job", 1, 2)))).To(be(api.Retry))
		change(&s.Nodes[1])
		Expect(s.answer(gpus("3", workload("job", 1, 2)))).To(be(api.Rejected))
	},
		Entry("of another flavor", func(n *corev1.Node) { n.Labels["kind"] = "other" }),
		Entry("without such devices", func(n *corev1.Node) { delete(n.Status.Capacity, ledgertest.GPU) }),
		Entry("of the control plane", func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: wellknown.ControlPlaneRole, Effect: corev1.TaintEffectNoSchedule}}
		}),
	)

	DescribeTable("does not happen", func(change func(*scene, *corev1.Node, *numa.Report)) {
		s, w := nodes(1), gpus("2", workload("job", 1, 8))
		Expect(s.answer(w)).To(be(api.Ready))
		change(s, &s.Nodes[0], s.reports["n0"])
		Expect(s.answer(w)).To(be(api.Retry))
	},
		Entry("for a flavor with no nodes yet", func(s *scene, _ *corev1.Node, _ *numa.Report) { s.Nodes = nil }),
		Entry("for a node that is cordoned", func(_ *scene, n *corev1.Node, _ *numa.Report) { n.Spec.Unschedulable = true }),
		Entry("for a node that is tainted", func(_ *scene, n *corev1.Node, _ *numa.Report) {
			n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoExecute}}
		}),
		Entry("for a node without a report", func(s *scene, _ *corev1.Node, _ *numa.Report) { clear(s.reports) }),
		Entry("for a node that is full", func(_ *scene, _ *corev1.Node, r *numa.Report) {
			ledgertest.Hold(r, "a", 0, zone{CPUs: 1})
			ledgertest.Hold(r, "b", 1, zone{CPUs: 1})
		}),
		Entry("for a node whose device plugin has not come yet", func(_ *scene, n *corev1.Node, r *numa.Report) {
			delete(n.Status.Capacity, ledgertest.GPU)
			delete(n.Status.Allocatable, ledgertest.GPU)
			r.Devices = nil
		}),
		Entry("for a node whose device plugin is not back from a reboot", func(_ *scene, n *corev1.Node, r *numa.Report) {
			n.Status.Capacity[ledgertest.GPU], n.Status.Allocatable[ledgertest.GPU] = resource.Quantity{}, resource.Quantity{}
			r.Devices = nil
		}),
		Entry("for devices that have just failed", func(_ *scene, _ *corev1.Node, r *numa.Report) {
			for i := range r.Devices[0].Groups {
				r.Devices[0].Groups[i].Healthy, r.Devices[0].Groups[i].Unhealthy = 1, 1
			}
		}),
	)

	It("does not happen for more pods than the nodes hold, or by a report that is inexact", func() {
		s := nodes(1)
		Expect(s.answer(workload("job", 1<<31-1, 5))).To(be(api.Retry, "2 of 2147483647"))
		s.reports["n0"].Inexact = "the state files cannot be read"
		Expect(s.answer(workload("job", 1, 10))).To(be(api.Retry))
	})

	It("does not happen for memory that other pods hold", func() {
		s, w := nodes(1), workload("job", 1, 5)
		report := s.reports["n0"]
		report.Config.MemoryPolicy = numa.MemoryPolicyStatic
		for i := range report.Zones {
			report.Zones[i].Memory = []numa.ZoneMemory{{Type: corev1.ResourceMemory, Capacity: 1 << 30, Allocatable: 1 << 30}}
			report.Zones[i].Cells, report.Zones[i].Assignments = numa.MaskOf(0, 1), 1
		}
		Expect(s.answer(w)).To(be(api.Retry, "memory"))
	})

	It("does not happen for a pod that an empty node refuses and a fuller one admits", func() {
		s, w := nodes(1), gpus("1", workload("job", 1, 5, 5))
		s.reports["n0"] = ledgertest.Machine("n0", zone{CPUs: 8, GPUs: 4}, zone{CPUs: 8})
		limitsOf(w, 1)[corev1.ResourceCPU] = resource.MustParse("4")
		Expect(s.answer(w)).To(be(api.Retry))
		s.bind(workload("neighbour", 1, 4), "n0")
		Expect(s.answer(w)).To(be(api.Ready))
	})
})
