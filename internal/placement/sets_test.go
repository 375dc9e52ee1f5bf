package placement_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
)

var _ = Describe("In a given order", func() {
	It("names the first pod that fails, and why on the closest node", func() {
		c, question := machines(cpus(2, 2), cpus(6, 5)).ask(0, pinned("small", 3), pinned("large", 6), pinned("last", 1))
		a := c.InOrder(question)
		Expect(steps(a)).To(HaveExactElements("small on n1/0"))
		Expect(a).To(And(HaveField("Fits", false), HaveField("CutShort", false), HaveField("Failed.Pod.Name", "large")))
		Expect(a.Why().Message()).To(Equal("app needs 6 CPUs in one zone; free: 3, 5"))
	})

	It("counts the room of the pods that go first, and leaves the query as it was", func() {
		c, question := machines(cpus(4)).bind(pinned("old", 4), "n0").ask(0, apart(pinned("new", 4), "old", "rack"))
		question.Gone = c.Nodes[0].Pods
		Expect(c.InOrder(question).Fits).To(BeTrue())
		Expect(question.Pods[0].Query.FitsWithout(c.Nodes[0], c.Nodes[0].Pods...)).To(BeTrue())
		question.Gone = nil
		Expect(c.InOrder(question).Fits).To(BeFalse())
	})
})

var _ = Describe("In some order", func() {
	It("takes pods with devices first, and then larger ones", func() {
		gpu := ledgertest.Pod("gpu", zone{CPUs: 2, GPUs: 1})
		a := machines([]zone{{CPUs: 4, GPUs: 1}, {CPUs: 4}}).inSomeOrder(0, pinned("small", 1), pinned("large", 4), gpu)
		Expect(a.Fits).To(BeTrue())
		Expect(steps(a)).To(HaveExactElements("gpu on n0/0", "large on n0/1", "small on n0/0"))
	})

	three, four := pinned("three", 3), pinned("four", 4)
	It("tries other orders", func() {
		a := machines(cpus(6, 4)).inSomeOrder(ample, four, three, three)
		Expect(a.Fits).To(BeTrue())
		Expect(steps(a)).To(HaveExactElements("three on n0/0", "four on n0/1", "three on n0/0"))
	})

	It("says when the budget ended the search, and what failed in the first attempt", func() {
		Expect(machines(cpus(6, 4)).inSomeOrder(2, four, three, three)).To(And(
			HaveField("Fits", false), HaveField("CutShort", true), HaveField("Placed", HaveLen(2)), HaveField("Failed.Pod", three)))
	})

	It("needs no budget to say how many like pods fit", func() {
		a := machines(slices.Repeat([][]zone{cpus(8, 8)}, 50)...).inSomeOrder(0, times(256, apart(pinned("worker", 3), "other", host))...)
		Expect(a).To(And(HaveField("Fits", false), HaveField("CutShort", false), HaveField("Placed", HaveLen(200))))
	})
})

var _ = Describe("In any order", func() {
	It("shows an order that strands a pod", func() {
		a := machines(cpus(6, 3)).inAnyOrder(ample, pinned("large", 6), pinned("small", 3))
		Expect(a).To(And(HaveField("Fits", false), HaveField("CutShort", false), HaveField("Failed.Pod.Name", "large")))
		Expect(steps(a)).To(HaveExactElements("small on n0/0"))
	})

	It("never says yes when the budget has run out", func() {
		s, pods := machines(cpus(4, 4), cpus(4)), []*corev1.Pod{pinned("a", 4), pinned("b", 3), pinned("c", 2)}
		c, question := s.ask(ample, pods...)
		Expect(c.InAnyOrder(question).Fits).To(BeTrue())
		Expect(s.inAnyOrder(3, pods...)).To(And(HaveField("Fits", false), HaveField("CutShort", true), HaveField("Failed", BeNil())))
	})

	It("decides for many like pods without trying their orders", func() {
		s, worker := machines(slices.Repeat([][]zone{cpus(8, 8)}, 50)...), pinned("worker", 3)
		Expect(s.inAnyOrder(10_000, times(200, worker)...).Fits).To(BeTrue())
		Expect(s.inAnyOrder(10_000, times(50, apart(pinned("db", 3), "db", host))...).Fits).To(BeTrue())
		Expect(s.inAnyOrder(ample, times(201, worker)...)).To(And(HaveField("Fits", false), HaveField("CutShort", false)))
	})

	It("lets rivals take room, though they need not fit", func() {
		c, question := machines(cpus(4), cpus(4)).ask(ample, pinned("new", 4))
		rivals := func(cpus, count int) placement.Replicas {
			return placement.Replicas{Query: c.NewQuery(pinned("rival", cpus)), Count: count}
		}
		Expect(c.InAnyOrder(question, rivals(1, 1), rivals(9, 5)).Fits).To(BeTrue())
		Expect(c.InAnyOrder(question, rivals(1, 2)).Fits).To(BeFalse())
	})

	It("allows for a rival that fits in only one of the node's possible states", func() {
		s, report := machines(cpus(6, 2)), ledgertest.Machine("n0", cpus(6, 2)...)
		ledgertest.Hold(report, "unseen", 0, zone{CPUs: 3})
		s.Reports["n0"] = ledger.NewReport(report)
		c, question := s.ask(ample, pinned("new", 3))
		rival := c.NewQuery(pinned("rival", 4))
		Expect(rival.Try(c.Nodes[0]).Verdict).To(And(HaveField("Cause", numa.CauseCPU), HaveField("Varies", true)))
		Expect(c.InAnyOrder(question).Fits).To(BeTrue())
		Expect(c.InAnyOrder(question, placement.Replicas{Query: rival, Count: 1}).Fits).To(BeFalse())
	})
})
