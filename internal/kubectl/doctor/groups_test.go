package doctor_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/doctor"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/numa"
)

var strict = doctor.Options{Selector: labels.Everything(), Strict: true}

// untuned is a node whose kubelet has the default settings, with a label for each role.
func untuned(name string, roles ...string) *build.Node {
	n := build.NewNode(name).Kubelet(func(c *numa.Config) { *c = numa.Config{Source: "configz"} })
	for _, role := range roles {
		n.Label(role, "")
	}
	return n
}

func inRole(role string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{role: ""}}
}

func onOpenShift(s *snapshot.Snapshot, groups ...nropv1.NodeGroup) *snapshot.Snapshot {
	for _, name := range []string{"master", "worker", "cnf"} {
		s.Pools = append(s.Pools, mcov1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: mcov1.MachineConfigPoolSpec{NodeSelector: inRole(name)}})
	}
	s.Operators[0].Spec.NodeGroups = groups
	return s
}

var _ = Describe("a kubelet that aligns nothing", func() {
	It("passes in a group that is untuned on purpose, and fails in one that comes before it", func() {
		s := build.Of(untuned("web"), untuned("gpu-0", "gpu"))
		s.Operators[0].Spec.NodeGroups = []nropv1.NodeGroup{{NodeSelector: inRole("gpu")}, {NodeSelector: &metav1.LabelSelector{}, Untuned: true}}
		Expect(examine(s, strict).Findings).To(And(ContainElement(finding(failure, "topology_policy")), HaveEach(HaveField("Nodes", []string{"gpu-0"}))))
		s.Operators[0].Spec.NodeGroups[0].Untuned = true
		Expect(examine(s, strict)).To(HaveField("Healthy", true))
	})

	It("is in the custom pool's group, although an untuned worker pool is listed first", func() {
		s := onOpenShift(build.Of(untuned("web", "worker"), untuned("du", "worker", "cnf")),
			nropv1.NodeGroup{PoolName: new("worker"), Untuned: true}, nropv1.NodeGroup{PoolName: new("cnf")})
		Expect(examine(s, strict).Findings).To(HaveEach(HaveField("Nodes", []string{"du"})))
	})

	It("passes on a control plane that takes no workloads", func() {
		Expect(examine(build.Of(untuned("cp").Taint("node-role.kubernetes.io/control-plane")), strict)).To(HaveField("Healthy", true))
	})

	DescribeTable("is mended in the node's real pool",
		func(pool string, roles ...string) {
			s := onOpenShift(build.Of(untuned("n", roles...)), nropv1.NodeGroup{PoolName: new("worker")})
			Expect(examine(s, strict).Findings).To(HaveEach(HaveField("Remedy", ContainSubstring("of MachineConfigPool "+pool))))
		},
		Entry(nil, "worker", "worker"),
		Entry(nil, "master", "worker", "master"),
		Entry(nil, "cnf", "worker", "cnf"),
	)
})

var _ = Describe("a node that the operator's status does not select", func() {
	var s *snapshot.Snapshot
	BeforeEach(func() {
		s = build.Of(build.NewNode("well").Label("linux", ""), untuned("windows", "other").With(unreported), untuned("leaving", "other"))
		s.Operators[0].Status.SelectedNodes = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "linux", Operator: corev1.NodeSelectorOpExists}},
		}}}
	})

	It("is passed over without a report, and is no failure with one", func() {
		Expect(examine(s, everything)).To(And(HaveField("Healthy", true), HaveField("Findings", HaveEach(HaveField("Nodes", []string{"leaving"})))))
	})

	It("is no failure when it is asked about", func() {
		asked := doctor.Options{Selector: labels.Set{"other": ""}.AsSelector()}
		Expect(examine(s, asked)).To(And(HaveField("Healthy", true), HaveField("Findings", ContainElement(finding(warning, "no_exporter")))))
	})
})

var _ = DescribeTable("a condition of the operator that is False",
	func(conditionType, reason string, want OmegaMatcher) {
		s := build.Of(build.NewNode("well"))
		s.Operators[0].Status.Conditions = append(s.Operators[0].Status.Conditions,
			metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, Message: "the cause"})
		Expect(examine(s, strict)).To(want)
	},
	Entry("for a degraded pool fails a strict run", nropv1.ConditionKubeletAligned, nropv1.ReasonPoolDegraded, surfaced()),
	Entry("for a mismatch does", nropv1.ConditionKubeletAligned, nropv1.ReasonKubeletMismatch, surfaced()),
	Entry("for a reason of a later release does", nropv1.ConditionPredictionExact, "Novel", surfaced()),
	Entry("for a missing exporter does", nropv1.ConditionNodesCovered, nropv1.ReasonExporterMissing, surfaced()),
	Entry("is not repeated where the nodes are checked for it", nropv1.ConditionKubeletAligned, nropv1.ReasonAlignmentOff, HaveField("Findings", BeEmpty())),
)

func surfaced() OmegaMatcher {
	return And(HaveField("Healthy", false), HaveField("Findings", ConsistOf(And(finding(warning, "condition"), HaveField("Message", HaveSuffix("the cause"))))))
}
