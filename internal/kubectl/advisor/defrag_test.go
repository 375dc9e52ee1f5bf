package advisor_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
)

var ample = advisor.Search{Moves: 4, Trials: 10_000}

func defrag(s *snapshot.Snapshot, p build.Pod, limits advisor.Search) *answer.Plan {
	GinkgoHelper()
	c, subject := fromFile(s, p)
	plan, err := c.Defrag(subject, limits)
	Expect(err).NotTo(HaveOccurred())
	return plan
}

func movesOf(plan *answer.Plan) []string {
	var moves []string
	for _, move := range plan.Moves {
		moves = append(moves, move.Pod.Name+" to "+move.To)
	}
	return moves
}

// crowded has the pods in zone 0, and zone 1 full.
func crowded(name string, pods ...build.Pod) *build.Node {
	n := node(name).Free(16, 0)
	for _, p := range pods {
		n.Run(0, p)
	}
	return n
}

func budget(allowed int32) func(*snapshot.Snapshot) {
	return func(s *snapshot.Snapshot) {
		s.Budgets = append(s.Budgets, policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default"},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
			Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
		})
	}
}

func twoMoves() *snapshot.Snapshot {
	return cluster(crowded("a", replica("x", 4), replica("y", 6)), node("b").Free(6, 6))
}

var _ = DescribeTable("a plan for 16 CPUs",
	func(s *snapshot.Snapshot, want ...string) {
		plan := defrag(s, pinned("new", 16), ample)
		Expect(movesOf(plan)).To(HaveExactElements(want))
		Expect(plan).To(And(HaveField("Found", len(want) > 0), HaveField("CutShort", false)))
	},
	Entry("moves a pod to a node with room", cluster(crowded("a", replica("x", 4)), node("b").Free(4, 0)), "x to b"),
	Entry("moves the largest pod first", twoMoves(), "y to b", "x to b"),
	Entry("prefers one move on a fuller node to two",
		cluster(crowded("a", replica("x", 2), replica("y", 2)), crowded("b", replica("z", 14)), node("c").Free(14, 14)), "z to c"),
	Entry("moves a pod to the other zone of its own node", cluster(node("a").Free(12, 16).Run(1, replica("x", 4))), "x to a"),
	Entry("does not, if the pod could return to the zone that it left", cluster(node("a").Free(16, 12).Run(0, replica("x", 4)))),
	Entry("needs a place for the pod", cluster(crowded("a", replica("x", 4)), node("b").Free(3, 3))),
	Entry("does not give two pods one place", cluster(crowded("a", replica("x", 4), replica("y", 4)), node("b").Free(4, 0))),
	Entry("is none if one replacement could take the other's only place",
		cluster(crowded("a", replica("x", 4).With(selecting("b")), replica("y", 6)), node("b").Free(6, 0), node("c").Free(6, 0))),
	Entry("keeps to the pod's selector", cluster(crowded("a", replica("x", 4).With(selecting("c"))), node("b").Free(8, 8), node("c").Free(8, 8)), "x to c"),
	Entry("keeps to the pod's anti-affinity",
		cluster(crowded("a", replica("x", 4).Apart("db", host)), node("b").Free(8, 8).Run(0, pinned("db", 2).Label("app", "db")), node("c").Free(8, 8)), "x to c"),
	Entry("keeps a pod with its volume", changed(cluster(crowded("a", replica("x", 4).With(withClaim)), node("b").Free(8, 8)), volumeOn("a"))),
	Entry("keeps within a budget that is large enough", changed(twoMoves(), budget(2)), "y to b", "x to b"),
	Entry("keeps within one that is too small", changed(twoMoves(), budget(1))),
)

func selecting(name string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{host: name} }
}

var _ = DescribeTable("a pod stays",
	func(p build.Pod, change func(*snapshot.Snapshot), why string) {
		s := cluster(crowded("a", p), node("b").Free(8, 8))
		if change != nil {
			change(s)
		}
		Expect(defrag(s, pinned("new", 16), ample)).To(And(HaveField("Found", false), HaveField("Unmovable", HaveKey(ContainSubstring(why)))))
	},
	Entry("without a controller", pinned("x", 4), nil, "no controller"),
	Entry("of a Job", pinned("x", 4).OwnedBy("Job", "batch"), nil, "Job"),
	Entry("of a scheduler that does not see zones", replica("x", 4).Scheduler(corev1.DefaultSchedulerName), nil, "another scheduler"),
	Entry("that asks not to be evicted", replica("x", 4).With(func(p *corev1.Pod) {
		p.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
	}), nil, "annotated"),
	Entry("whose volume is unknown", replica("x", 4).With(withClaim), nil, "claims"),
	Entry("whose budget is spent", replica("x", 4), budget(0), "disruption budget"),
	Entry("when budgets cannot be read", replica("x", 4), func(s *snapshot.Snapshot) { s.Gaps = []snapshot.Gap{{Resource: snapshot.ResourceBudgets}} }, "cannot be read"),
)

var _ = Describe("the search", func() {
	It("moves nothing for a pod that fits", func() {
		Expect(defrag(cluster(node("a")), pinned("new", 16), ample)).To(And(HaveField("Found", true), HaveField("Node", "a"), HaveField("Moves", BeEmpty())))
	})

	DescribeTable("says when it was cut short",
		func(limits advisor.Search, flag string) {
			Expect(defrag(twoMoves(), pinned("new", 16), limits)).To(And(HaveField("Found", false), HaveField("CutShort", true), noting(flag)))
		},
		Entry("by the number of moves", advisor.Search{Moves: 1, Trials: 10_000}, "--max-moves"),
		Entry("by the number of trials", advisor.Search{Moves: 4, Trials: 3}, "--max-trials"),
	)

	It("refuses a pod that has a node", func() {
		c := advisor.New(cluster(crowded("a", replica("x", 4))))
		subject, err := c.FromCluster("default", "x")
		Expect(err).NotTo(HaveOccurred())
		Expect(c.Defrag(subject, ample)).Error().To(MatchError(ContainSubstring("already on node a")))
	})
})
