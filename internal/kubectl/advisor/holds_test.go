package advisor_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/placement/room"
)

// heldFor has node a, which has room, held for the waiting pod du.
func heldFor(moving bool, left time.Duration) *snapshot.Snapshot {
	s, du := cluster(node("a").Free(6, 6)), pinned("du", 6)
	notice := room.Notice{Nodes: []string{"a"}, Until: build.Now.Add(left), Moving: moving}
	du.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "No node. " + notice.String()}}
	s.Pods = append(s.Pods, *du.Pod)
	return s
}

var _ = DescribeTable("a node that the scheduler holds",
	func(s *snapshot.Snapshot, priority int, cause string) {
		e := explain(s, pod("app 2").With(func(p *corev1.Pod) { p.Spec.Priority = new(int32(priority)) }))
		Expect(e.Groups).To(ConsistOf(HaveField("Cause", cause)))
		Expect(e.Fits).To(Equal(cause == "fits"))
		Expect(explainLive(s, "du").Fits).To(BeTrue())
	},
	Entry("takes no other pod", heldFor(false, time.Minute), 0, "held"),
	Entry("takes one of a higher priority", heldFor(false, time.Minute), 1, "fits"),
	Entry("does not while pods are moved", heldFor(true, time.Minute), 1, "held"),
	Entry("is open after the deadline", heldFor(true, -time.Second), 0, "fits"),
)

var _ = It("keeps a held node from a pod that is explained together with the one that it is held for", func() {
	c, other := fromFile(heldFor(false, time.Minute), pod("app 2"))
	du, err := c.FromCluster("default", "du")
	Expect(err).NotTo(HaveOccurred())
	Expect(c.ExplainAll([]advisor.Subject{other, du}, nil)).To(HaveExactElements(HaveField("Fits", false), HaveField("Fits", true)))
})
