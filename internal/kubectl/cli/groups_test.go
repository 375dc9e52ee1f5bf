package cli_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/numa"
)

var _ = Describe("an explanation for people", func() {
	explaining := func(p build.Pod, nodes []*build.Node, args ...string) string {
		s := build.Of(nodes...)
		s.Pods = append(s.Pods, *p.Pod)
		return on(s, append([]string{"explain", p.Name}, args...)...).Out
	}
	selecting := func(rack string) build.Pod {
		return build.Pinned("du", 8).With(func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"rack": rack} })
	}
	withSidecar := func(limits corev1.ResourceList) build.Pod {
		return build.NewPod("du", "app 4", "log 100m").With(func(p *corev1.Pod) {
			p.Spec.Containers[1].Resources.Limits, p.Status.QOSClass = limits, corev1.PodQOSBurstable
		})
	}
	racks := []*build.Node{build.NewNode("near").Label("rack", "1"), build.NewNode("far").Pool("web")}

	It("has no row for a node that the pod's selector excludes, which JSON still lists", func() {
		Expect(explaining(selecting("1"), racks)).To(And(ContainSubstring("1 node that the pod is not meant for"), Not(ContainSubstring("far"))))
		Expect(explaining(selecting("1"), racks, "-o", "json")).To(And(ContainSubstring(`"far"`), ContainSubstring(`"excluded": true`)))
	})

	It("keeps those rows if the selector excludes every node", func() {
		Expect(explaining(selecting("7"), racks)).To(MatchRegexp(`far +the pod's node selector`))
	})

	It("says first that preemption is making room", func() {
		urgent := build.Pinned("urgent", 8).With(func(p *corev1.Pod) { p.Status.NominatedNodeName = "b" })
		nodes := []*build.Node{build.NewNode("a").Free(6, 6), build.NewNode("b").Free(16, 0).Run(0, build.Pinned("victim", 16).Deleted())}
		Expect(explaining(urgent, nodes)).To(HavePrefix("Pod default/urgent waits while preemption is making room for it on b.\n"))
	})

	DescribeTable("gives no zones to what holds nothing", func(policy numa.Policy) {
		nodes := []*build.Node{build.NewNode("a").Policy(policy).Kubelet(func(c *numa.Config) { c.MemoryPolicy = numa.MemoryPolicyNone })}
		Expect(explaining(build.NewPod("launcher", "app 100m"), nodes)).To(ContainSubstring("fits, with no alignment\n"))
		Expect(explaining(build.NewPod("launcher", "app 100m"), nodes, "-o", "json")).NotTo(ContainSubstring(`"zones"`))
		Expect(explaining(build.NewPod("du", "app 4", "log 100m"), nodes)).To(ContainSubstring("fits in zone 0\n"))
	}, Entry(nil, numa.PolicyRestricted), Entry(nil, numa.PolicyBestEffort), Entry(nil, numa.PolicySingleNUMANode))

	It("remarks on a running pod's containers in different zones", func() {
		running := func(sidecarCPU int) string {
			n := build.NewNode("a").Run(0, build.NewPod("cu", "app 4", "log 1"))
			holding := &n.Report.Pods[0]
			holding.Containers = append(holding.Containers, numa.ContainerHolding{Name: "log", CPUs: numa.CPUSetOf(sidecarCPU)})
			return on(build.Of(n), "explain", "cu").Out
		}
		Expect(running(20)).To(ContainSubstring("containers are in different zones (app in 0, log in 1)"))
		Expect(running(10)).NotTo(ContainSubstring("different zones"))
	})

	It("names the container that unpins a pod, before it runs and after", func() {
		Expect(explaining(withSidecar(nil), racks)).To(ContainSubstring("container log has no cpu limit, so the CPUs of app are not pinned"))
		higher := build.Pinned("other", 1).Spec.Containers[0].Resources.Limits
		Expect(on(build.Of(build.NewNode("a").Bind(withSidecar(higher))), "explain", "du").Out).To(
			ContainSubstring("holds nothing in any zone: container log requests less cpu than its limit"))
	})
})
