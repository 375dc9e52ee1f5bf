package controllers

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/api/nodetopology/v1alpha1"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/operator/machinepool"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

// pool is the unit that gets a DaemonSet: a MachineConfigPool, a NodePool or a nodeSelector group.
type pool struct {
	name  string
	group *v1.NodeGroup
	// mcp is nil unless the pool is a MachineConfigPool.
	mcp      *mcov1.MachineConfigPool
	selector *metav1.LabelSelector

	// nodes are those that the pool's exporter should run on.
	nodes []*corev1.Node
	// outrankedBy are the pools that would get a node before this one, and losesNodesTo those that do now.
	outrankedBy, losesNodesTo []*pool

	// named is the machine pool that the group names. That of a nodeSelector group has no name.
	named *machinePool
	// machinePools are those of the nodes, or only named while there is no node.
	machinePools []*machinePool
}

func (p *pool) paused() bool { return p.group.EffectiveConfig().InfoRefreshPause == v1.Enabled }

// layout is what the node groups amount to in the cluster as it is.
type layout struct {
	pools []*pool
	// mcps are all MachineConfigPools, selected or not.
	mcps []mcov1.MachineConfigPool
	// nodes are all nodes, by name. MachinePoolOf has an entry for those that are in a pool.
	nodes         []corev1.Node
	machinePoolOf map[string]*machinePool
	// invalid has an error for each group that yields no pool. The other groups go ahead.
	invalid error
	// tolerated are mistakes that cost no pool.
	tolerated error
}

func (l *layout) poolNamed(name string) *pool {
	if i := slices.IndexFunc(l.pools, func(p *pool) bool { return p.name == name }); i >= 0 {
		return l.pools[i]
	}
	return nil
}

func (l *layout) mcpNamed(name string) *mcov1.MachineConfigPool {
	if i := slices.IndexFunc(l.mcps, func(mcp mcov1.MachineConfigPool) bool { return mcp.Name == name }); i >= 0 {
		return &l.mcps[i]
	}
	return nil
}

// observeLayout resolves the node groups to pools and nodes, and finds what configures each node.
func observeLayout(ctx context.Context, cli client.Client, on platform.Platform, nro *v1.NUMAResourcesOperator) (*layout, error) {
	l := &layout{}
	var err error
	if on == platform.OpenShift {
		if l.mcps, err = listMCPs(ctx, cli); err != nil {
			return nil, err
		}
	}
	for i := range nro.Spec.NodeGroups {
		pools, err := poolsOf(ctx, cli, on, &nro.Spec.NodeGroups[i])
		if _, failed := errors.AsType[listError](err); failed {
			return nil, err
		}
		l.addGroup(nro, i, pools, err)
	}
	if l.nodes, err = listNodes(ctx, cli); err != nil {
		return nil, err
	}
	configs, err := listKubeletConfigs(ctx, cli, on)
	if err != nil {
		return nil, err
	}
	assignNodes(l.pools, l.nodes)
	l.findMachinePools(on, configs)
	return l, nil
}

func listNodes(ctx context.Context, cli client.Reader) ([]corev1.Node, error) {
	var list corev1.NodeList
	if err := cli.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	slices.SortFunc(list.Items, func(a, b corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	return list.Items, nil
}

// listError is a failed request, which says nothing about a node group.
type listError struct{ error }

func byName(a, b metav1.Object) int { return strings.Compare(a.GetName(), b.GetName()) }

func listMCPs(ctx context.Context, cli client.Reader) ([]mcov1.MachineConfigPool, error) {
	var list mcov1.MachineConfigPoolList
	if err := cli.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, listError{fmt.Errorf("listing MachineConfigPools: %w", err)}
	}
	slices.SortFunc(list.Items, func(a, b mcov1.MachineConfigPool) int { return byName(&a, &b) })
	return list.Items, nil
}

// addGroup adds the pools of the group at an index, or notes why it has none.
func (l *layout) addGroup(nro *v1.NUMAResourcesOperator, index int, pools []*pool, invalid error) {
	fault := func(err error) error {
		return condition.Blocked(v1.ReasonInvalidNodeGroups, "spec.nodeGroups[%d]: %v", index, err)
	}
	if invalid != nil {
		l.invalid = errors.Join(l.invalid, fault(invalid))
	}
	if len(pools) > 1 && !v1.MultiplePoolsPerGroup.On(nro.Annotations) {
		l.tolerated = errors.Join(l.tolerated, fault(fmt.Errorf(
			"the selector matches %d MachineConfigPools; give each a group, or annotate this resource %s=%s",
			len(pools), v1.MultiplePoolsPerGroup.Key, v1.MultiplePoolsPerGroup.Value)))
	}
	for _, p := range pools {
		if err := l.add(p); err != nil {
			l.invalid = errors.Join(l.invalid, fault(err))
		}
	}
}

func (l *layout) add(p *pool) error {
	if l.poolNamed(p.name) != nil {
		return fmt.Errorf("pool %s already belongs to an earlier group; select it only once", p.name)
	}
	selector, err := metav1.LabelSelectorAsSelector(p.selector)
	if err != nil {
		return fmt.Errorf("the node selector of pool %s is not valid: %w", p.name, err)
	}
	if p.mcp != nil && (p.selector == nil || selector.Empty()) {
		return fmt.Errorf("MachineConfigPool %s selects no nodes; set its spec.nodeSelector", p.name)
	}
	l.pools = append(l.pools, p)
	return nil
}

// poolsOf repeats checks of the CRD, because stored objects can be older than its rules.
func poolsOf(ctx context.Context, cli client.Client, on platform.Platform, group *v1.NodeGroup) ([]*pool, error) {
	ways := slices.DeleteFunc([]bool{group.MachineConfigPoolSelector != nil, group.PoolName != nil, group.NodeSelector != nil},
		func(set bool) bool { return !set })
	switch {
	case len(ways) != 1:
		return nil, errors.New("set exactly one of machineConfigPoolSelector, poolName and nodeSelector")
	case group.PoolName != nil && *group.PoolName == "":
		return nil, errors.New("poolName is empty; name a pool")
	case len(group.Annotations) > 8:
		return nil, errors.New("a node group takes at most 8 annotations")
	case group.NodeSelector != nil:
		return []*pool{{name: selectorGroupName(group), group: group, selector: group.NodeSelector}}, nil
	case on == platform.Kubernetes:
		return nil, errors.New("plain Kubernetes has no pools; select the nodes with nodeSelector")
	case on == platform.HyperShift && group.PoolName == nil:
		return nil, errors.New("HyperShift has no MachineConfigPools; name the NodePool in poolName")
	case on == platform.HyperShift:
		selector := &metav1.LabelSelector{MatchLabels: map[string]string{machinepool.NodePoolLabel: *group.PoolName}}
		return []*pool{{name: *group.PoolName, group: group, selector: selector}}, nil
	}
	matched, err := GetNodeGroupsMCPs(ctx, cli, []v1alpha1.NodeGroup{*group})
	if cause := errors.Unwrap(err); cause != nil {
		err = cause // the caller knows the group's place in the spec
	}
	pools := make([]*pool, len(matched))
	for i, mcp := range matched {
		pools[i] = &pool{name: mcp.Name, group: group, mcp: mcp, selector: mcp.Spec.NodeSelector}
	}
	return pools, err
}

// selectorGroupName does not depend on the group's place in the list, so reordering restarts nothing.
func selectorGroupName(group *v1.NodeGroup) string {
	selector := group.NodeSelector
	switch {
	case group.Name != "":
		return group.Name
	case len(selector.MatchLabels)+len(selector.MatchExpressions) == 0:
		return "all-nodes"
	default:
		return fmt.Sprintf("nodes-%.4x", sha256.Sum256([]byte(metav1.FormatLabelSelector(selector))))
	}
}

func matchMCPs(group *v1.NodeGroup, mcps []mcov1.MachineConfigPool) ([]*mcov1.MachineConfigPool, error) {
	if group.PoolName != nil {
		if i := slices.IndexFunc(mcps, func(mcp mcov1.MachineConfigPool) bool { return mcp.Name == *group.PoolName }); i >= 0 {
			return []*mcov1.MachineConfigPool{&mcps[i]}, nil
		}
		return nil, fmt.Errorf("there is no MachineConfigPool %s; create it, or correct poolName", *group.PoolName)
	}
	selector, err := metav1.LabelSelectorAsSelector(group.MachineConfigPoolSelector)
	if err != nil {
		return nil, fmt.Errorf("machineConfigPoolSelector is not valid: %w", err)
	}
	var matched []*mcov1.MachineConfigPool
	for i := range mcps {
		if selector.Matches(labels.Set(mcps[i].Labels)) {
			matched = append(matched, &mcps[i])
		}
	}
	if len(matched) == 0 {
		return nil, fmt.Errorf("no MachineConfigPool has the labels %q; label one, or correct machineConfigPoolSelector", selector)
	}
	return matched, nil
}

// GetNodeGroupsMCPs returns the MachineConfigPools that each group selects, group by group, with
// duplicates. A group that names no pool is skipped; one that matches none is an error.
func GetNodeGroupsMCPs(ctx context.Context, cli client.Client, nodeGroups []v1alpha1.NodeGroup) ([]*mcov1.MachineConfigPool, error) {
	mcps, err := listMCPs(ctx, cli)
	if err != nil {
		return nil, err
	}
	var all []*mcov1.MachineConfigPool
	for i := range nodeGroups {
		group := &nodeGroups[i]
		if group.MachineConfigPoolSelector == nil && group.PoolName == nil {
			continue
		}
		matched, err := matchMCPs(group, mcps)
		if err != nil {
			return nil, fmt.Errorf("node group %d: %w", i, err)
		}
		for _, mcp := range matched {
			all = append(all, mcp.DeepCopy())
		}
	}
	return all, nil
}
