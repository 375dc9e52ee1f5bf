package numa_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
)

func (h host) strategy(name, weights string) host {
	return h.version("v1.38.0").with(func(r *numa.Report) {
		r.Config.TopologyOptions = map[string]string{"numa-allocation-strategy": name, "numa-score-weights": weights}
	})
}

func (h host) gates(gates map[string]bool) host {
	return h.with(func(r *numa.Report) { r.Config.Gates = gates })
}

var _ = Describe("Kubernetes 1.38", func() {
	It("names a shortage in its reason", func() {
		reason := func(version, container string) string {
			return zones(2).policy(numa.PolicyNone).pinMemory().version(version).node().Judge(pod(container)).Reason
		}
		Expect(reason("v1.37.3", "app 30")).To(Equal(numa.ReasonUnexpected))
		Expect(reason("v1.38.0", "app 30")).To(Equal(numa.ReasonOutOfCPU))
		Expect(reason("v1.38.0", "app 2 memory=70Gi")).To(Equal(numa.ReasonOutOfMemory))
	})

	It("aligns a pod with the pages that only its init container asks for", func() {
		judge := func(version string) numa.Verdict {
			return zones(2).podScope().pinMemory().version(version).with(func(r *numa.Report) {
				r.Zones[1].Memory = append(r.Zones[1].Memory, numa.ZoneMemory{Type: "hugepages-1Gi", Capacity: gi, Allocatable: gi, Free: gi})
			}).node().Judge(pod("init 1 hugepages-1Gi=1Gi", "app 1"))
		}
		Expect(judge("v1.37.3").Cause).To(Equal(numa.CauseHugePages))
		Expect(judge("v1.38.0").Zones).To(Equal(numa.MaskOf(1)))
	})

	DescribeTable("breaks ties by numa-allocation-strategy, and Check allocates nothing",
		func(h host, container string, zones ...int) {
			node, p := h.node(), pod(container)
			Expect(node.Judge(p)).To(And(HaveField("Zones", numa.MaskOf(zones...)), HaveField("Varies", false)))
			Expect(node.Check(p).Zones).To(Equal(numa.MaskOf(zones...)))
			Expect(testing.AllocsPerRun(20, func() { node.Check(p) })).To(BeZero())
		},
		Entry("none", zones(3).free(8, 4, 12).strategy("none", ""), "app 2", 0),
		Entry("most-allocated", zones(3).free(8, 4, 12).strategy("most-allocated", ""), "app 2", 1),
		Entry("least-allocated", zones(3).free(8, 4, 12).strategy("least-allocated", ""), "app 2", 2),
		Entry("by weights that leave CPUs out", zones(3).free(8, 4, 12).strategy("least-allocated", "memory=1"), "app 2", 0),
		Entry("over two zones", zones(3).policy(restricted).free(12, 8, 14).strategy("least-allocated", "cpu=1"), "app 18", 0, 2),
		Entry("in a compromise", zones(3).policy(bestEffort).pinMemory().free(6, 4, 6).strategy("least-allocated", "cpu=1"), "app 8", 0, 2),
	)

	DescribeTable("makes pods wait for a strategy that the model does not know",
		func(name, weights, want string) {
			Expect(zones(2).strategy(name, weights).node().Judge(pod("app 2")).String()).To(ContainSubstring(want))
		},
		Entry("by name", "balanced", "", `numa-allocation-strategy "balanced"`),
		Entry("by weight", "most-allocated", "cpu=1,memory=high", `numa-score-weights "memory=high"`),
	)
})

var _ = DescribeTable("a report is inexact",
	func(h host, want OmegaMatcher) {
		Expect(*attribute(published(h), numa.AttributeFormat)).To(Equal("1"))
		Expect(h.node().Inexact()).To(want)
		Expect(h.node().Check(pod("app 2")).Cause).To(Equal(numa.Fits))
	},
	Entry("not for 1.38", zones(2).version("v1.38.0-rc.0"), BeEmpty()),
	Entry("for a newer kubelet", zones(2).version("v1.39.1+k3s1"),
		Equal(`kubelet "v1.39.1+k3s1" is newer than this release knows, and is given the rules of 1.38; upgrade Nearside`)),
	Entry("for both of its causes", zones(2).version("v2.0.0").with(func(r *numa.Report) { r.Inexact = "no state files" }),
		HavePrefix("no state files; kubelet")),
	Entry("where pinned CPUs can be resized", zones(2).gates(map[string]bool{numa.GateResizeCPUs: true}), ContainSubstring(numa.GateResizeCPUs)),
	Entry("where pinned memory can be resized", zones(2).pinMemory().gates(map[string]bool{numa.GateResizeMemory: true}), ContainSubstring(numa.GateResizeMemory)),
	Entry("not where memory is not pinned", zones(2).gates(map[string]bool{numa.GateResizeMemory: true}), BeEmpty()),
	Entry("where all alpha gates are on", zones(2).gates(map[string]bool{numa.GateAllAlpha: true}), ContainSubstring(numa.GateResizeCPUs)),
	Entry("not where the gate is then turned off", zones(2).gates(map[string]bool{numa.GateAllAlpha: true, numa.GateResizeCPUs: false}), BeEmpty()),
)

var _ = It("finds a kubelet too new although the exporter did not say so", func() {
	nrt := published(zones(2))
	*attribute(nrt, numa.AttributeKubelet) = `{"version":"v1.39.0","cpuManagerPolicy":"static"}`
	report, err := numa.Decode(nrt)
	Expect(err).NotTo(HaveOccurred())
	Expect(report.Inexact).To(ContainSubstring("newer than this release knows"))
	node, err := numa.NewNode(report)
	Expect(err).NotTo(HaveOccurred())
	Expect(node.Judge(pod("app 30")).Reason).To(Equal(numa.ReasonOutOfCPU))
})

var _ = Describe("a pod after an infeasible resize", func() {
	// resized is a bound pod that was given the first amounts of CPUs, and now asks for those in its containers.
	resized := func(given []string, containers ...string) *corev1.Pod {
		p := spec(containers...)
		p.Spec.NodeName = "worker"
		for i := range p.Spec.Containers {
			c := &p.Spec.Containers[i]
			c.Resources.Requests = c.Resources.Limits.DeepCopy()
			allocated := c.Resources.Limits.DeepCopy()
			allocated[corev1.ResourceCPU] = resource.MustParse(given[i])
			p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, AllocatedResources: allocated})
		}
		return p
	}

	DescribeTable("is replayed with what it holds",
		func(asks string) {
			p := resized([]string{"6"}, "app "+asks)
			before := p.DeepCopy()
			Expect(zones(2).node().Admit("a", numa.NewPod(p)).Free(corev1.ResourceCPU, 0)).To(BeEquivalentTo(8))
			Expect(p).To(Equal(before))
		},
		Entry("when it asks for less", "2"),
		Entry("when it asks for more", "20"),
		Entry("when it asks for a fraction", "1500m"),
	)

	It("has its init container's leftovers bounded by what it holds", func() {
		h := zones(2).with(func(r *numa.Report) {
			r.Pods = []numa.Holding{{UID: "a", Containers: []numa.ContainerHolding{{Name: "app", CPUs: numa.CPUSetOf(2, 3)}}}}
		})
		p := numa.NewPod(resized([]string{"2"}, "init 8", "app 8"))
		Expect(h.Complete(&h.Pods[0], p)).To(BeTrue())
		h.Bound("no state files", map[types.UID]*numa.Pod{"a": p})
		Expect(h.Pods[0].Leftovers).To(ConsistOf(numa.Leftover{Resource: corev1.ResourceCPU, Zones: 1, Amount: 6}))
	})

	It("is replayed with the pod-level amounts that it holds", func() {
		p := resized([]string{"2"}, "app 2")
		amounts := func(cpu string) corev1.ResourceList {
			return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse("1Gi")}
		}
		p.Spec.Resources = &corev1.ResourceRequirements{Requests: amounts("2"), Limits: amounts("2")}
		p.Spec.Overhead, p.Status.AllocatedResources = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m")}, amounts("6250m")
		node := zones(2).podScope().gates(map[string]bool{numa.GatePodLevelManagers: true}).node()
		Expect(node.Admit("a", numa.NewPod(p)).Free(corev1.ResourceCPU, 0)).To(BeEquivalentTo(8))
	})
})

var _ = It("expects no reuse of an init container's CPUs where cores differ in size", func() {
	h := zones(1).with(func(r *numa.Report) {
		r.Zones[0].Cores[0].Cores[7] = numa.CPUSetOf(14)
		r.Pods = []numa.Holding{{UID: "a", Containers: []numa.ContainerHolding{{Name: "app", CPUs: numa.CPUSetOf(14)}}}}
	})
	h.Bound("no state files", map[types.UID]*numa.Pod{"a": pod("init 4", "app 1")})
	Expect(h.Pods[0].Leftovers).To(ConsistOf(HaveField("Amount", int64(4))))
})
