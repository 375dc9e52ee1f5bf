package advisor_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
)

// scaledDown gives zone 0 that many terminating pods of one CPU.
func scaledDown(n *build.Node, pods int) *build.Node {
	for i := range pods {
		n.Run(0, pinned(fmt.Sprintf("old-%02d", i), 1).Deleted())
	}
	return n
}

func usageOf(s *snapshot.Snapshot) answer.NodeUsage {
	c := advisor.New(s)
	return c.Usage(c.Nodes).Pools[0].Nodes[0]
}

var _ = Describe("a node with many terminating pods", func() {
	It("takes a pod that fits whichever of them have gone", func() {
		Expect(explain(cluster(scaledDown(node("a"), 12)), pod("app 4")).Fits).To(BeTrue())
	})

	It("stays in top, with their room in use", func() {
		usage := usageOf(cluster(scaledDown(node("a"), 12)))
		Expect(usage.Problem).To(BeEmpty())
		Expect(usage.Zones[0].Resources[0].Free).To(BeEquivalentTo(4))
		Expect(usage.Largest.CPUs).To(BeEquivalentTo(16))
	})

	It("stays in capacity, with their room free", func() {
		Expect(capacity(cluster(scaledDown(node("a"), 12)), pod("app 1"))).To(And(HaveField("Replicas", 32), noting("room of 12 pods being deleted is counted as free")))
	})

	It("is left out of capacity's note if the pod cannot use it", func() {
		s := cluster(scaledDown(node("a"), 12).Taint("ran"), scaledDown(node("b"), 8).With(exporterDown))
		Expect(capacity(s, pod("app 1")).Notes).To(BeEmpty())
	})

	It("names those that hold the room, and says to wait", func() {
		e := explain(cluster(scaledDown(node("a").Free(16, 6), 12)), pod("app 8"))
		Expect(e.Groups[0].Message).To(HaveSuffix("free: 4, 6; it waits for terminating pods default/old-00, default/old-01, default/old-02 and 9 more to stop"))
		Expect(remediesOf(e, answer.RemedyRemove)).To(ConsistOf(HavePrefix("wait for the deletion of default/old-00")))
	})

	It("names those whose going would tie the pod to the wrong zone", func() {
		e := explain(cluster(scaledDown(node("a"), 16)), pod("init 1", "app 8"))
		Expect(e.Groups[0].Message).To(ContainSubstring("if it first releases terminating pod default/old-00; it fits once"))
		Expect(remediesOf(e, answer.RemedyRemove)).To(ConsistOf(HaveSuffix("and 12 more to finish")))
		Expect(remediesOf(e, answer.RemedyResize)).To(ContainElement(ContainSubstring("900m instead of 1 for init")))
	})

	It("is the one remedy for a pod that the scheduler is making room for", func() {
		s := cluster(node("a").Free(16, 6).Run(0, pinned("web", 10)), scaledDown(node("b").Free(16, 0), 16))
		s.Pods = append(s.Pods, *pinned("urgent", 8).With(func(p *corev1.Pod) { p.Status.NominatedNodeName = "b" }).Pod)
		Expect(explainLive(s, "urgent").Remedies).To(ConsistOf(And(HaveField("Node", "b"), HaveField("Message", HavePrefix("wait for the deletion")))))
	})
})

var _ = Describe("a node with too many unreported pods to try in every order", func() {
	burst := func() *snapshot.Snapshot {
		n := node("a")
		for i := range 6 {
			n.Bind(pinned(fmt.Sprint("fresh-", i), 1+i%2).Aged(time.Second))
		}
		return cluster(n)
	}
	const doubt = "it depends on the zones of pods default/fresh-0, default/fresh-1, default/fresh-2 and 3 more, which the node's next report gives"

	It("names them", func() {
		Expect(explain(burst(), pod("app 2")).Groups).To(ConsistOf(And(HaveField("Cause", "uncertain"), HaveField("Message", HaveSuffix(doubt)))))
	})

	It("stays in top and capacity", func() {
		Expect(usageOf(burst())).To(And(HaveField("Problem", HaveSuffix(doubt)), HaveField("Zones", HaveLen(2))))
		Expect(capacity(burst(), pod("app 1"))).To(And(HaveField("Replicas", 23), noting("may change the number")))
	})
})
