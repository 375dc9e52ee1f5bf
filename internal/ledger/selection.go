package ledger

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Selection is the set of nodes that the node groups select. The zero value has no node, as when there is no NUMAResourcesOperator.
type Selection struct {
	// terms are alternatives. They are matched here because the library for node affinity allocates for each node.
	terms []selectorTerm
}

type selectorTerm struct {
	labels labels.Selector
	// names are requirements on metadata.name, the only field that a node selector can match.
	names []corev1.NodeSelectorRequirement
}

// EveryNode is the selection to assume while the real one is not known.
func EveryNode() Selection { return Selection{[]selectorTerm{{labels: labels.Everything()}}} }

// NewSelection reads status.selectedNodes of the NUMAResourcesOperator, which is nil until the operator has set it.
func NewSelection(selected *corev1.NodeSelector) Selection {
	if selected == nil {
		return EveryNode()
	}
	var s Selection
	for _, term := range selected.NodeSelectorTerms {
		if len(term.MatchExpressions)+len(term.MatchFields) == 0 {
			continue // an empty term matches no node
		}
		selector, err := labelSelectorOf(term.MatchExpressions)
		if err != nil {
			return EveryNode()
		}
		s.terms = append(s.terms, selectorTerm{selector, term.MatchFields})
	}
	return s
}

func labelSelectorOf(requirements []corev1.NodeSelectorRequirement) (labels.Selector, error) {
	selector := &metav1.LabelSelector{}
	for _, r := range requirements {
		selector.MatchExpressions = append(selector.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: r.Key, Operator: metav1.LabelSelectorOperator(r.Operator), Values: r.Values})
	}
	return metav1.LabelSelectorAsSelector(selector)
}

// Ours reports whether Nearside answers for the node's alignment. Known says that the node has a
// report or an exporter pod. A node of ours takes aligned pods only while its report is usable.
func (s Selection) Ours(node *corev1.Node, known bool) bool { return known || s.Selects(node) }

// Selects reports whether a node group selects the node. It does not allocate.
func (s Selection) Selects(node *corev1.Node) bool {
	return slices.ContainsFunc(s.terms, func(term selectorTerm) bool { return term.matches(node) })
}

func (t selectorTerm) matches(node *corev1.Node) bool {
	for _, r := range t.names {
		if slices.Contains(r.Values, node.Name) != (r.Operator == corev1.NodeSelectorOpIn) {
			return false
		}
	}
	return t.labels.Matches(labels.Set(node.Labels))
}
