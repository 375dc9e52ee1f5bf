package doctor

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/operator/machinepool"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// groups says what the NUMAResourcesOperator asks of each node.
type groups struct {
	// known is false if there is no such resource, or if it could not be read.
	known bool
	// selected has the nodes of status.selectedNodes. It is nil until the operator has set that.
	selected *ledger.Selection
	// pools are in the order in which they get a node that they share.
	pools []pool
}

// pool is the nodes that a group selects, or those of one of its MachineConfigPools.
type pool struct {
	nodes   labels.Selector
	untuned bool
	rank    int
}

func groupsOf(s *snapshot.Snapshot) groups {
	i := slices.IndexFunc(s.Operators, func(o nropv1.NUMAResourcesOperator) bool { return o.Name == nropv1.OperatorObjectName })
	if i < 0 {
		return groups{}
	}
	operator, g := &s.Operators[i], groups{known: true}
	if operator.Status.SelectedNodes != nil {
		g.selected = new(ledger.NewSelection(operator.Status.SelectedNodes))
	}
	for _, group := range operator.Spec.NodeGroups {
		g.pools = append(g.pools, poolsOf(s, &group)...)
	}
	slices.SortStableFunc(g.pools, func(a, b pool) int { return cmp.Compare(a.rank, b.rank) })
	return g
}

// poolsOf leaves out what is malformed, which the operator's own conditions report.
func poolsOf(s *snapshot.Snapshot, group *nropv1.NodeGroup) []pool {
	var pools []pool
	if nodes, err := metav1.LabelSelectorAsSelector(group.NodeSelector); err == nil {
		pools = append(pools, pool{nodes: nodes, untuned: group.Untuned})
	}
	if group.PoolName != nil {
		pools = append(pools, pool{nodes: labels.SelectorFromValidatedSet(labels.Set{machinepool.NodePoolLabel: *group.PoolName}), untuned: group.Untuned})
	}
	byLabels, err := metav1.LabelSelectorAsSelector(group.MachineConfigPoolSelector)
	for i := range s.Pools {
		mcp := &s.Pools[i]
		if group.PoolName != nil && *group.PoolName == mcp.Name || err == nil && byLabels.Matches(labels.Set(mcp.Labels)) {
			pools = append(pools, pool{nodes: machinepool.Selector(mcp.Spec.NodeSelector), untuned: group.Untuned, rank: machinepool.Rank(mcp)})
		}
	}
	return pools
}

// poolOf returns nil for a node that no group selects.
func (g groups) poolOf(node *corev1.Node) *pool {
	for i := range g.pools {
		if g.pools[i].nodes.Matches(labels.Set(node.Labels)) {
			return &g.pools[i]
		}
	}
	return nil
}

func (g groups) selects(node *corev1.Node) bool {
	if g.selected == nil {
		return g.poolOf(node) != nil
	}
	return g.selected.Selects(node)
}

// leavesOut reports whether the node is known to be in no group.
func (g groups) leavesOut(node *corev1.Node) bool { return g.known && !g.selects(node) }

// wantsAlignment is false for a node of an untuned group, and for one that is closed to workloads as part of the control plane.
func (g groups) wantsAlignment(node *corev1.Node) bool {
	p := g.poolOf(node)
	return (p == nil || !p.untuned) && !slices.ContainsFunc(node.Spec.Taints, wellknown.ReservesForControlPlane)
}
