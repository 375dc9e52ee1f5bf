package controllers

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/operator/machinepool"
)

// maxNodeTerms bounds a node affinity, which multiplies with each pool that it must avoid.
const maxNodeTerms = 64

// onLinux is what every exporter requires of its node, besides the pool's selector.
var onLinux = map[string]string{corev1.LabelOSStable: string(corev1.Linux)}

// assignNodes gives each Linux node to one pool, since a node has room for one exporter.
func assignNodes(pools []*pool, nodes []corev1.Node) {
	pools = slices.Clone(pools)
	slices.SortStableFunc(pools, func(a, b *pool) int { return cmp.Compare(machinepool.Rank(a.mcp), machinepool.Rank(b.mcp)) })
	linux := labels.SelectorFromValidatedSet(onLinux)
	owners := make([]*pool, len(nodes))
	for rank, p := range pools {
		p.outrankedBy = pools[:rank]
		selector, _ := metav1.LabelSelectorAsSelector(p.selector) // checked when the pool was added
		for i := range nodes {
			switch set := labels.Set(nodes[i].Labels); {
			case !selector.Matches(set) || !linux.Matches(set):
			case owners[i] == nil:
				owners[i], p.nodes = p, append(p.nodes, &nodes[i])
			case !slices.Contains(p.losesNodesTo, owners[i]):
				p.losesNodesTo = append(p.losesNodesTo, owners[i])
			}
		}
	}
}

// nodeTerms is the part of the pool's placement that a plain nodeSelector cannot say: its
// matchExpressions, and that a node is not one of a higher-ranked pool. The terms follow from the
// selectors alone, because a node that joins must not change the pod template and restart the
// exporters. Only where that takes too many terms do they avoid just the pools that share a node now.
func (p *pool) nodeTerms() ([]corev1.NodeSelectorTerm, error) {
	terms, err := p.termsAvoiding(p.outrankedBy)
	if len(terms) > maxNodeTerms {
		terms, err = p.termsAvoiding(p.losesNodesTo)
	}
	if len(terms) > maxNodeTerms {
		return nil, condition.Blocked(v1.ReasonInvalidNodeGroups,
			"pool %s shares nodes with %d other pools, too many to avoid; narrow its selector", p.name, len(p.losesNodesTo))
	}
	var result []corev1.NodeSelectorTerm
	for _, term := range terms {
		if len(term) > 0 {
			result = append(result, corev1.NodeSelectorTerm{MatchExpressions: term})
		}
	}
	return result, err
}

// termsAvoiding stops as soon as it has more than maxNodeTerms.
func (p *pool) termsAvoiding(others []*pool) ([]requirements, error) {
	given := requirementsOf(labels.Merge(onLinux, p.selector.MatchLabels), nil)
	terms := []requirements{requirementsOf(nil, p.selector.MatchExpressions)}
	for _, other := range slices.SortedFunc(slices.Values(others), func(a, b *pool) int { return cmp.Compare(a.name, b.name) }) {
		terms = subtract(terms, requirementsOf(other.selector.MatchLabels, other.selector.MatchExpressions), given)
		if len(terms) == 0 {
			return nil, condition.Blocked(v1.ReasonInvalidNodeGroups,
				"pool %s can have no node, because %s selects them all; list %[2]s last", p.name, other.name)
		}
		if len(terms) > maxNodeTerms {
			break
		}
	}
	return terms, nil
}

// selectedNodes matches the nodes of all pools. With no pool it has no term, and so matches none.
func selectedNodes(pools []*pool) *corev1.NodeSelector {
	terms := make([]corev1.NodeSelectorTerm, len(pools))
	for i, p := range pools {
		terms[i].MatchExpressions = slices.Concat(requirementsOf(p.selector.MatchLabels, p.selector.MatchExpressions), requirementsOf(onLinux, nil))
	}
	return &corev1.NodeSelector{NodeSelectorTerms: terms}
}
