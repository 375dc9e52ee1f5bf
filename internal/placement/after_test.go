package placement_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/placement"
)

var _ = Describe("After an answer", func() {
	It("the cluster has its pods, with their anti-affinity", func() {
		c, question := machines(cpus(4, 4), cpus(2, 2)).ask(ample, apart(pinned("first", 4), "second", host))
		after := c.InOrder(question).After()
		Expect(after.NewQuery(pinned("second", 2)).Check(after.Node("n0")).Cause).To(Equal(placement.CauseAntiAffinity))
		Expect(after.NewQuery(pinned("third", 4)).Try(after.Node("n0")).Message()).To(Equal("fits in zone 1"))
		Expect(c.NewQuery(pinned("second", 2)).Try(c.Node("n0")).Message()).To(Equal("fits in zone 0"))
	})

	It("more pods take what is left, and the answer stays as it was", func() {
		c, question := machines(cpus(4, 4)).ask(ample, pinned("first", 4))
		first := c.InOrder(question)
		more := placement.Question{Pods: []placement.Replicas{
			{Query: c.NewQuery(pinned("small", 1)), Count: 1}, {Query: c.NewQuery(pinned("large", 3)), Count: 2},
		}}
		for range 2 {
			then := first.Then(more)
			Expect(steps(then)).To(HaveExactElements("first on n0/0", "large on n0/1", "small on n0/1"))
			Expect(then).To(And(HaveField("Fits", false), HaveField("Failed.Pod.Name", "large")))
		}
	})
})

var _ = It("keeps the zones of each earlier answer taken", func() {
	c, _ := machines(cpus(8, 8)).ask(0)
	for _, fits := range []bool{true, true, false} {
		answer := c.InOrder(placement.Question{Pods: []placement.Replicas{{Query: c.NewQuery(pinned("a", 5)), Count: 1}}})
		Expect(answer.Fits).To(Equal(fits))
		c = answer.After()
	}
})
