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

	It("goes on with the later templates if it is asked to", func() {
		c, question := machines(cpus(6, 5)).ask(0, pinned("huge", 7), pinned("large", 6), pinned("vast", 8))
		question.Partial = true
		a := c.InOrder(question)
		Expect(steps(a)).To(HaveExactElements("large on n0/0"))
		Expect(a.Failed.Pod.Name).To(Equal("huge"))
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
		Expect(steps(a)).To(HaveExactElements("three on n0/0", "three on n0/0", "four on n0/1"))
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

var _ = Describe("A job of hundreds of pods on thousands of nodes, with the default budget", func() {
	// In the first 64 nodes, each zone has room for two workers and nothing else. The others have room only for a launcher, or none.
	cluster := func(others int) scene {
		return machines(slices.Concat(slices.Repeat([][]zone{cpus(8, 8)}, 64), slices.Repeat([][]zone{cpus(others, others)}, 2000))...)
	}
	job := func(launcher, workers int) []*corev1.Pod {
		return append(times(workers, pinned("worker", 4)), pinned("launcher", launcher))
	}
	decides := func(s scene, pods []*corev1.Pod, some, all bool) {
		GinkgoHelper()
		c, question := s.ask(0, pods...)
		question.Budget = nil
		Expect(c.InSomeOrder(question)).To(And(HaveField("Fits", some), HaveField("CutShort", false)))
		Expect(c.InAnyOrder(question)).To(And(HaveField("Fits", all), HaveField("CutShort", false)))
	}

	It("is decided for a launcher and workers", func() {
		s := cluster(2)
		decides(s, job(2, 255), true, true)
		decides(s, job(2, 256), true, false)
		decides(s, job(3, 256), false, false)
		decides(s, job(2, 257), false, false)
	})

	It("is decided for workers that spread", func() {
		worker := pinned("worker", 4)
		worker.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: "rack", WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: app("worker")},
		}
		s := cluster(1)
		decides(s, times(256, worker), true, true)
		decides(s, times(257, worker), false, false)
	})

	It("finds the one rack that has room for workers that must be together", func() {
		s, worker := cluster(2), near(pinned("worker", 4), "worker", "rack")
		s.Nodes[0].Spec.Unschedulable = true
		for workers, fits := range map[int]bool{128: true, 129: false} {
			c, question := s.ask(0, append(times(workers, worker), pinned("launcher", 2))...)
			question.Budget = nil
			Expect(c.InSomeOrder(question)).To(And(HaveField("Fits", fits), HaveField("CutShort", false)))
		}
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
