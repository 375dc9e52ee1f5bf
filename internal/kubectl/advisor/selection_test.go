package advisor_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// mixed has the node "plain" with no exporter, and selects only the other nodes.
func mixed(others ...*build.Node) *snapshot.Snapshot {
	s := cluster(append(others, node("plain").With(func(n *build.Node) { n.Exporter, n.Report = nil, nil }))...)
	s.Operators[0].Status.SelectedNodes = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: host, Operator: corev1.NodeSelectorOpNotIn, Values: []string{"plain"}}},
	}}}
	return s
}

func routing(s *snapshot.Snapshot) {
	s.Namespaces = []corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: "default", Labels: map[string]string{nropv1.RoutingLabel: "enabled"}}}}
}

func annotated(key, value string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value) }
}

var _ = DescribeTable("a pod with a claim is routed, and so may go to a node in no node group",
	func(label string, routed bool) {
		s := changed(mixed(), routing)
		s.Namespaces[0].Labels[nropv1.RoutingLabel] = label
		claiming := pod("app 8").Scheduler("").With(func(p *corev1.Pod) { p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} })
		Expect(explain(s, claiming).Fits).To(Equal(routed))
	},
	Entry("if its namespace asks for all", nropv1.RoutingAll, true),
	Entry("and not otherwise", nropv1.RoutingEnabled, false),
)

var _ = Describe("a node in no node group", func() {
	DescribeTable("takes only the pods that have not asked for alignment",
		func(s *snapshot.Snapshot, p build.Pod, replicas int) {
			Expect(explain(s, p).Fits).To(Equal(replicas > 0))
			Expect(capacity(s, p).Replicas).To(Equal(replicas))
		},
		Entry("one that pins no CPU", mixed(), pod("app 500m"), 64),
		Entry("one that routing will rewrite", changed(mixed(), routing), pod("app 8").Scheduler(""), 4),
		Entry("one that routing has rewritten", mixed(), pod("app 8").With(annotated(wellknown.RoutedAnnotation, "true")), 4),
		Entry("not one that names the scheduler and pins CPUs", changed(mixed(), routing), pod("app 8"), 0),
		Entry("not one with the annotation", mixed(), pod("app 500m").With(annotated(wellknown.AlignmentAnnotation, "required")), 0),
		Entry("any node, with no operator resource", changed(mixed(), func(s *snapshot.Snapshot) { s.Operators = nil }), pod("app 500m"), 64),
		Entry("no node, until the selection is published",
			changed(mixed(), func(s *snapshot.Snapshot) { s.Operators[0].Status.SelectedNodes = nil }), pod("app 500m"), 0),
		Entry("no node, if the operator resource cannot be read",
			changed(mixed(), func(s *snapshot.Snapshot) {
				s.Operators, s.Gaps = nil, []snapshot.Gap{{Resource: snapshot.ResourceOperators}}
			}), pod("app 500m"), 0),
	)

	It("is offered to a node group, if its totals have room", func() {
		e := explain(mixed(), pod("app 8"))
		Expect(e.Groups).To(ConsistOf(And(HaveField("Cause", "no_exporter"), HaveField("Message", ContainSubstring("in no node group")))))
		Expect(e.Remedies).To(ConsistOf(And(HaveField("Type", answer.RemedyNodeGroup), HaveField("Node", "plain"))))
		Expect(explain(mixed(), pod("app 40")).Remedies).To(BeEmpty())
	})

	It("is where defrag moves a routed pod, but not one that asked for alignment", func() {
		plan := func(web build.Pod) *answer.Plan {
			c, subject := fromFile(mixed(node("a").Free(16, 4).Run(0, web)), pod("app 12"))
			p, err := c.Defrag(subject, advisor.Search{Moves: 2, Trials: 1000})
			Expect(err).NotTo(HaveOccurred())
			return p
		}
		Expect(plan(replica("web", 10).With(annotated(wellknown.RoutedAnnotation, "true"))).Moves).To(ConsistOf(HaveField("To", "plain")))
		Expect(plan(replica("web", 10)).Found).To(BeFalse())
	})
})
