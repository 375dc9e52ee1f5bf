package controllers

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/condition"
)

// maxNodeTerms bounds a node affinity, which multiplies with each pool that it must avoid.
const maxNodeTerms = 64

// rank orders the pools that share a node as the Machine Config Operator does:
// master first, worker last, and the others as the spec lists them.
func (p *pool) rank() int {
	switch {
	case p.mcp != nil && p.name == "master":
		return -1
	case p.mcp != nil && p.name == "worker":
		return 1
	default:
		return 0
	}
}

// assignNodes gives each node to one pool, since a node has room for one exporter.
func assignNodes(pools []*pool, nodes []corev1.Node) {
	pools = slices.Clone(pools)
	slices.SortStableFunc(pools, func(a, b *pool) int { return cmp.Compare(a.rank(), b.rank()) })
	owners := make([]*pool, len(nodes))
	for _, p := range pools {
		selector, _ := metav1.LabelSelectorAsSelector(p.selector) // checked when the pool was added
		for i := range nodes {
			switch {
			case !selector.Matches(labels.Set(nodes[i].Labels)):
			case owners[i] == nil:
				owners[i], p.nodes = p, append(p.nodes, &nodes[i])
			case !slices.Contains(p.yieldsTo, owners[i]):
				p.yieldsTo = append(p.yieldsTo, owners[i])
			}
		}
		slices.SortFunc(p.yieldsTo, func(a, b *pool) int { return cmp.Compare(a.name, b.name) })
	}
}

// nodeTerms is the part of the pool's placement that a plain nodeSelector cannot say: its
// matchExpressions, and for each pool that it yields to, a miss on one of that pool's requirements.
func (p *pool) nodeTerms() ([]corev1.NodeSelectorTerm, error) {
	terms := [][]corev1.NodeSelectorRequirement{requirements(nil, p.selector.MatchExpressions)}
	for _, other := range p.yieldsTo {
		var product [][]corev1.NodeSelectorRequirement
		for _, requirement := range requirements(other.selector.MatchLabels, other.selector.MatchExpressions) {
			requirement.Operator = opposite[requirement.Operator]
			for _, term := range terms {
				product = append(product, append(slices.Clone(term), requirement))
			}
		}
		if len(product) == 0 {
			return nil, condition.Blocked(v1.ReasonInvalidNodeGroups,
				"pool %s can have no node, because %s selects them all; list %[2]s last", p.name, other.name)
		}
		if terms = product; len(terms) > maxNodeTerms {
			return nil, condition.Blocked(v1.ReasonInvalidNodeGroups,
				"pool %s shares nodes with %d other pools, too many to avoid; narrow its selector", p.name, len(p.yieldsTo))
		}
	}
	var result []corev1.NodeSelectorTerm
	for _, term := range terms {
		if len(term) > 0 {
			result = append(result, corev1.NodeSelectorTerm{MatchExpressions: term})
		}
	}
	return result, nil
}

var opposite = map[corev1.NodeSelectorOperator]corev1.NodeSelectorOperator{
	corev1.NodeSelectorOpIn:           corev1.NodeSelectorOpNotIn,
	corev1.NodeSelectorOpNotIn:        corev1.NodeSelectorOpIn,
	corev1.NodeSelectorOpExists:       corev1.NodeSelectorOpDoesNotExist,
	corev1.NodeSelectorOpDoesNotExist: corev1.NodeSelectorOpExists,
}

func requirements(equal map[string]string, expressions []metav1.LabelSelectorRequirement) []corev1.NodeSelectorRequirement {
	var all []corev1.NodeSelectorRequirement
	for _, key := range slices.Sorted(maps.Keys(equal)) {
		all = append(all, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{equal[key]}})
	}
	for _, e := range expressions {
		all = append(all, corev1.NodeSelectorRequirement{Key: e.Key, Operator: corev1.NodeSelectorOperator(e.Operator), Values: e.Values})
	}
	return all
}
