package advisor

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
)

// Usage says what is used and free in each zone of the nodes.
func (c *Cluster) Usage(nodes []*placement.Node) *answer.Usage {
	usage := &answer.Usage{Header: c.Header("Usage"), Pools: []answer.PoolUsage{}}
	probes := probes{}
	for _, members := range byPool(nodes, func(n *placement.Node) string { return n.Pool }) {
		pool := answer.PoolUsage{Name: members[0].Pool, Totals: totalsOf(members)}
		for _, n := range members {
			pool.Nodes = append(pool.Nodes, usageOf(n, probes))
		}
		usage.Pools = append(usage.Pools, pool)
	}
	return usage
}

// totalsOf adds up what the nodes have, have free and have stranded.
func totalsOf(nodes []*placement.Node) []answer.Total {
	var totals []answer.Total
	for _, n := range nodes {
		state := n.Sampled().View.State
		if state == nil {
			continue
		}
		for _, name := range state.Resources() {
			for _, stock := range state.Stocks(name) {
				amount := answer.Amount{Resource: name, Allocatable: stock.Allocatable, Free: stock.Free}
				totals = addTotal(totals, answer.Total{Amount: amount, Stranded: stock.Stranded})
			}
		}
	}
	return totals
}

// NodeUsage is Usage for one node, with what each pod holds.
func (c *Cluster) NodeUsage(n *placement.Node) *answer.Usage {
	usage := c.Usage([]*placement.Node{n})
	if n.Report == nil || n.Report.Foreign {
		return usage
	}
	node := &usage.Pools[0].Nodes[0]
	node.ReservedCPUs = n.Report.Reserved.String()
	for i := range n.Report.Pods {
		if holding := &n.Report.Pods[i]; !holding.Ended && placement.FindPod(n.Ended, holding.UID) == nil {
			node.Holders = append(node.Holders, holders(n, holding)...)
		}
	}
	slices.SortStableFunc(node.Holders, func(a, b answer.Holder) int { return cmp.Compare(a.Pod, b.Pod) })
	return usage
}

func usageOf(n *placement.Node, probes probes) answer.NodeUsage {
	u := answer.NodeUsage{Name: n.Name, Report: n.Standing.String(), Problem: n.Problem(), Cordoned: n.Object.Spec.Unschedulable}
	if n.Report != nil {
		config := &n.Report.Config
		u.Policy, u.Scope = string(cmp.Or(config.TopologyPolicy, numa.PolicyNone)), string(cmp.Or(config.TopologyScope, numa.ScopeContainer))
		u.Inexact = n.Report.Inexact
	}
	state := n.Sampled().View.State
	if state == nil {
		return u
	}
	resources := state.Resources()
	for id := range state.Zones().All() {
		zone := answer.ZoneUsage{ID: id, Resources: []answer.Amount{}}
		for _, name := range resources {
			if allocatable := state.Allocatable(name, id); allocatable > 0 {
				amount := answer.Amount{Resource: name, Allocatable: allocatable, Free: state.Free(name, id)}
				zone.Resources, u.Totals = append(zone.Resources, amount), addTotal(u.Totals, answer.Total{Amount: amount})
			}
		}
		u.Zones = append(u.Zones, zone)
	}
	for i := range u.Totals {
		u.Totals[i].Stranded = state.Stranded(u.Totals[i].Resource)
	}
	u.Largest = probes.largest(n)
	return u
}

func addTotal(totals []answer.Total, more answer.Total) []answer.Total {
	i := slices.IndexFunc(totals, func(t answer.Total) bool { return t.Resource == more.Resource })
	if i < 0 {
		return append(totals, more)
	}
	totals[i].Allocatable += more.Allocatable
	totals[i].Free += more.Free
	totals[i].Stranded += more.Stranded
	return totals
}

// probes are Guaranteed pods of one container, by their CPUs and bytes.
type probes map[answer.Largest]*numa.Pod

func (p probes) fits(n *placement.Node, size answer.Largest) bool {
	if p[size] == nil {
		p[size] = numa.NewPod(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{
				corev1.ResourceCPU:    *quantityOf(corev1.ResourceCPU, size.CPUs*1000),
				corev1.ResourceMemory: *quantityOf(corev1.ResourceMemory, size.Memory),
			}},
		}}}})
	}
	return n.View.State.Check(p[size]).Cause == numa.Fits
}

func (p probes) largest(n *placement.Node) *answer.Largest {
	if n.View.State == nil || n.Free[corev1.ResourcePods] < 1 {
		return nil
	}
	memories := memorySizes(n)
	for cpus := min(n.Free[corev1.ResourceCPU]/1000, numa.MaxCPUs); cpus > 0; cpus-- {
		for _, memory := range memories {
			if size := (answer.Largest{CPUs: cpus, Memory: memory}); p.fits(n, size) {
				return &size
			}
		}
	}
	return nil
}

// memorySizes are those that could be the most that fits, in descending order: what
// the node has free, what each zone has, and what the roomiest zones have together.
func memorySizes(n *placement.Node) []int64 {
	total := n.Free[corev1.ResourceMemory]
	var zones []int64
	for id := range n.View.State.Zones().All() {
		zones = append(zones, n.View.State.Free(corev1.ResourceMemory, id))
	}
	slices.Sort(zones)
	sizes, sum := []int64{total}, int64(0)
	for _, free := range slices.Backward(zones) {
		sum += free
		sizes = append(sizes, free, sum)
	}
	for i := range sizes {
		sizes[i] = min(sizes[i], total) &^ (mebibyte - 1)
	}
	slices.SortFunc(sizes, func(a, b int64) int { return cmp.Compare(b, a) })
	return slices.DeleteFunc(slices.Compact(sizes), func(size int64) bool { return size <= 0 })
}

func holders(n *placement.Node, holding *numa.Holding) []answer.Holder {
	name := n.NameOf(holding.UID)
	var holders []answer.Holder
	for i := range holding.Containers {
		c := &holding.Containers[i]
		holder := answer.Holder{Pod: name, Container: c.Name, Zones: n.Report.ZonesOf(c).IDs(), CPUs: c.CPUs.String(), Resources: placement.Amounts{}}
		for _, share := range slices.Concat(c.Memory, c.Devices) {
			holder.Resources[share.Resource] += share.Amount
		}
		if holder.CPUs != "" || len(holder.Resources) > 0 {
			holders = append(holders, holder)
		}
	}
	return holders
}
