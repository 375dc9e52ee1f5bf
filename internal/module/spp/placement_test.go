package spp_test

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
)

type node = snapshottest.Node

// machine has CPUs 0-17 and 18-35, of which the first two of each zone are reserved, and so many pages in each zone.
func machine(pages ...int64) *node {
	return snapshottest.NewNode("cnf-0").With(func(n *node) {
		status := &n.Object.Status
		status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		status.Capacity = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("36")}
		status.Allocatable[spp.HugePages] = *resource.NewQuantity((pages[0]+pages[1])<<30, resource.BinarySI)
		for i, count := range pages {
			zone := &n.Report.Zones[i]
			zone.Memory = slices.Insert(zone.Memory, 0, numa.ZoneMemory{Type: spp.HugePages, Capacity: count << 30, Allocatable: count << 30, Free: count << 30})
		}
	})
}

func roomy() *node { return machine(16, 16) }

func unreported(n *node) { n.Report, n.Exporter = nil, nil }

func judge(n *node, changes ...change) spp.Fit { return judgeWithout(n, "", changes...) }

// judgeWithout lets the pod of that name go first.
func judgeWithout(n *node, name string, changes ...change) spp.Fit {
	s := stack(changes...)
	if refusal := s.Screen(&n.Object); refusal != "" {
		return spp.Fit{Hostname: n.Object.Name, Refusal: refusal}
	}
	objects := snapshottest.Of(n)
	in := placement.Input{Now: snapshottest.Now, Nodes: objects.Nodes, Pods: objects.Pods, Selection: ledger.EveryNode(), ExporterNamespace: objects.Namespace}
	for _, topology := range objects.Topologies {
		in.Reports = map[string]*ledger.Report{topology.Name: ledger.ReadReport(&numa.Topology{NodeResourceTopology: topology})}
	}
	var gone []*corev1.Pod
	if i := slices.IndexFunc(in.Pods, func(pod corev1.Pod) bool { return pod.Name == name }); i >= 0 {
		gone = append(gone, in.Pods[i].DeepCopy())
	}
	return s.Judge(in, s.Processes, gone...)
}

// sharedMemory makes the report that of a kubelet without the Static memory manager.
func sharedMemory(n *node) {
	n.Report.Config.MemoryPolicy = numa.MemoryPolicyNone
	for i := range n.Report.Zones {
		n.Report.Zones[i].Memory = nil
	}
}

func lcores(list string) change { return func(s *v1.SppSpec) { s.Apps[1].EAL.Lcores = list } }

var _ = DescribeTable("judging a node",
	func(n *node, want string, changes ...change) {
		fit := judge(n, changes...)
		if fit.Refusal == "" {
			fit.Refusal = fmt.Sprintf("fits in [%s]", fit.Zones)
		}
		Expect(fit.Refusal).To(Equal(want))
	},
	Entry("passes over one that is not ready", roomy().With(func(n *node) { n.Object.Status.Conditions = nil }), "the node is not ready"),
	Entry("or cordoned", roomy().With(func(n *node) { n.Object.Spec.Unschedulable = true }), "the node is cordoned"),
	Entry("or tainted", roomy().Taint("dpdk"), "the pod does not tolerate taint dpdk:NoSchedule"),
	Entry("unless that is tolerated", roomy().Taint("dpdk"), "fits in [0]",
		func(s *v1.SppSpec) {
			s.Tolerations = []corev1.Toleration{{Key: "dpdk", Operator: corev1.TolerationOpExists}}
		}),
	Entry("passes over the control plane", roomy().Label("node-role.kubernetes.io/control-plane", ""), "a control-plane node is used only if spec.nodeSelector matches it"),
	Entry("unless it is selected", roomy().Label("node-role.kubernetes.io/master", "").Label("nic", "x"), "fits in [0]",
		func(s *v1.SppSpec) { s.NodeSelector = map[string]string{"nic": "x"} }),
	Entry("follows the selector", roomy(), "spec.nodeSelector does not match", func(s *v1.SppSpec) { s.NodeSelector = map[string]string{"nic": ""} }),
	Entry("wants huge pages", machine(0, 0), "the node has no hugepages-1Gi"),
	Entry("counts them for the whole switch", machine(4, 3), "at peer:1, pod 8 of 8: the pod needs 1Gi of hugepages-1Gi; the whole node has 0 free"),

	Entry("finds the zones of host lcores", roomy(), "fits in [0-1]", lcores("20")),
	Entry("and of socket-mem", roomy(), "fits in [0-1]", func(s *v1.SppSpec) { s.Primary.EAL.SocketMem = "0,1024" }),
	Entry("wants the pages in that zone", machine(1, 16), "primary needs 2Gi of hugepages-1Gi in zone 0; free: 1Gi"),
	Entry("and the zone to exist", roomy(), "primary has socket-mem for zone 2, which the node lacks", func(s *v1.SppSpec) { s.Primary.EAL.SocketMem = "0,0,1" }),
	Entry("needs no Static memory manager", roomy().With(sharedMemory), "fits in [0]"),
	Entry("and then goes by the node's pages", machine(1, 0).With(sharedMemory),
		"at primary, pod 2 of 8: the pod needs 2Gi of hugepages-1Gi; the whole node has 1Gi free"),
	Entry("wants the lcores to exist", roomy(), "peer:1 names lcores 36-37, but the node has CPUs 0-35", lcores("35-37")),
	Entry("and to be nobody's", roomy().Run(0, snapshottest.Pinned("radio", 2)),
		"nfv:1 names lcores 2, which the kubelet keeps for others; name other CPUs, or set spec.pinning to Exclusive"),

	Entry("keeps exclusive pods in one zone", roomy(), "fits in [0]", exclusive),
	Entry("pays no heed to their lcores' ids", roomy(), "fits in [0]", exclusive, lcores("99")),
	Entry("counts whole cores", roomy().FullCores().Free(14, 16), "fits in [0-1]", exclusive),
	Entry("refuses what the totals would allow", roomy().Free(2, 2).With(func(n *node) { n.Object.Status.Allocatable["cpu"] = resource.MustParse("64") }),
		"at vf:2, pod 4 of 8: the pod needs 3 CPUs in one zone; free: 1, 0", exclusive),
	Entry("counts a pod that is bound and not yet reported", roomy().Bind(snapshottest.Pinned("radio", 16).Aged(0)), "fits in [1]", exclusive),
	Entry("wants the static policy", roomy().Kubelet(func(c *numa.Config) { c.CPUPolicy = numa.CPUPolicyNone }),
		"spec.pinning is Exclusive, but the kubelet's cpuManagerPolicy is not static", exclusive),
	Entry("waits for an exporter's first report", roomy().With(func(n *node) { n.Report = nil }), "at primary, pod 2 of 8: the exporter has not reported yet", exclusive),

	Entry("goes by totals without a report", roomy().With(unreported), "fits in []", exclusive),
	Entry("which can refuse too", roomy().With(unreported), "at peer:1, pod 8 of 8: the pod needs 30 CPUs; the whole node has 19.95 free", exclusive, lcores("1-30")),
	Entry("and bound host lcores", roomy().With(unreported), "peer:1 names lcore 36, but the node has 36 CPUs", lcores("36")),
)

var _ = It("ranks one zone before two, before totals, before the refusal that came closest", func() {
	ranked := []spp.Fit{
		judge(roomy(), exclusive), judge(roomy().Free(6, 16), exclusive), judge(roomy().With(unreported), exclusive),
		judge(machine(4, 3), exclusive), judge(machine(2, 1), exclusive), judge(machine(0, 0), exclusive),
	}
	for i := range len(ranked) - 1 {
		Expect(ranked[i].Compare(ranked[i+1])).To(Equal(-1), "%+v and %+v", ranked[i], ranked[i+1])
		Expect(ranked[i].Ideal()).To(Equal(i == 0))
	}
})

var _ = It("explains a refusal with the switch's needs, and the closest node first", func() {
	fits := []spp.Fit{{Hostname: "a", Refusal: "the node is not ready"}, judge(machine(4, 3)), {Hostname: "b", Refusal: "the node is not ready"}}
	Expect(stack().NoFit(fits)).To(MatchError("no node fits a switch that needs 8.55 CPUs, 7296Mi of memory and 8Gi of hugepages-1Gi. " +
		"cnf-0: at peer:1, pod 8 of 8: the pod needs 1Gi of hugepages-1Gi; the whole node has 0 free. a, b: the node is not ready"))
})

var _ = It("counts the CPUs of the pods that go first, in either pinning", func() {
	full := func() *node {
		return roomy().Run(0, snapshottest.Pinned("old", 16)).Run(1, snapshottest.Pinned("other", 16))
	}
	for _, pinning := range []change{exclusive, func(*v1.SppSpec) {}} {
		Expect(judge(full(), pinning).Refusal).NotTo(BeEmpty())
		Expect(judgeWithout(full(), "old", pinning).Refusal).To(BeEmpty())
	}
})
