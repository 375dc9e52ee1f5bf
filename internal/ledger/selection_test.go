package ledger_test

import (
	"math/rand/v2"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

var _ = Describe("The selection", func() {
	type requirements = []corev1.NodeSelectorRequirement
	gpuNode := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"pool": "gpu"}}}
	selecting := func(terms ...corev1.NodeSelectorTerm) ledger.Selection {
		return ledger.NewSelection(&corev1.NodeSelector{NodeSelectorTerms: terms})
	}
	pool := func(operator corev1.NodeSelectorOperator, name string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: requirements{{Key: "pool", Operator: operator, Values: []string{name}}}}
	}

	DescribeTable("says whether a node is ours",
		func(selection ledger.Selection, known, want bool) {
			Expect(selection.Ours(gpuNode, known)).To(Equal(want))
		},
		Entry("not without the resource", ledger.Selection{}, false, false),
		Entry("unless it has a report or an exporter", ledger.Selection{}, true, true),
		Entry("until the status is written", ledger.NewSelection(nil), false, true),
		Entry("not with no groups", selecting(), false, false),
		Entry("not in another group", selecting(pool("In", "telco")), false, false),
		Entry("in any of the groups", selecting(pool("In", "telco"), pool("In", "gpu")), false, true),
		Entry("if the status cannot be understood", selecting(pool("Near", "telco")), false, true),
	)

	It("matches as node affinity does, without allocating", func() {
		random := rand.New(rand.NewPCG(1, 0))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		for range 500 {
			terms := make([]corev1.NodeSelectorTerm, random.IntN(3))
			for i := range terms {
				for range random.IntN(3) {
					r := corev1.NodeSelectorRequirement{Key: pick("pool", "rack"), Operator: corev1.NodeSelectorOperator(pick("Exists", "DoesNotExist"))}
					if random.IntN(2) == 0 {
						r.Operator, r.Values = corev1.NodeSelectorOperator(pick("In", "NotIn")), []string{pick("gpu", "telco")}
					}
					terms[i].MatchExpressions = append(terms[i].MatchExpressions, r)
				}
				if random.IntN(3) == 0 {
					operator := corev1.NodeSelectorOperator(pick("In", "NotIn"))
					terms[i].MatchFields = requirements{{Key: metav1.ObjectNameField, Operator: operator, Values: []string{pick("a", "b")}}}
				}
			}
			library, err := nodeaffinity.NewNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: terms})
			Expect(err).NotTo(HaveOccurred())
			selection, selected := selecting(terms...), false
			Expect(testing.AllocsPerRun(10, func() { selected = selection.Selects(gpuNode) })).To(BeZero())
			Expect(selected).To(Equal(library.Match(gpuNode)), "%v", terms)
		}
	})
})

var _ = DescribeTable("A pod asks for alignment",
	func(pinned, want bool, annotations ...string) {
		pod := ledgertest.Pod("p", ledgertest.Zone{CPUs: 2, GPUs: 1})
		if !pinned {
			pod.Status.QOSClass = corev1.PodQOSBurstable
		}
		for _, key := range annotations {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, "true")
		}
		Expect(ledger.NewRequest(pod).AsksForAlignment).To(Equal(want))
	},
	Entry("if it pins CPUs", true, true),
	Entry("not if it only has a device", false, false),
	Entry("not if routing sent it", true, false, wellknown.RoutedAnnotation),
	Entry("whenever it says so", false, true, wellknown.RoutedAnnotation, wellknown.AlignmentAnnotation),
)
