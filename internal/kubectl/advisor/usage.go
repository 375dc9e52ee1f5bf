package advisor

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/placement"
)

// Usage says what is used and free in each zone of the nodes.
func (c *Cluster) Usage(nodes []*placement.Node) *answer.Usage {
	usage := &answer.Usage{Header: c.Header("Usage"), Pools: []answer.PoolUsage{}}
	probes := c.newProbes()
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
		for _, supply := range suppliesOf(n, state) {
			for _, stock := range supply.stocks {
				totals = addTotal(totals, totalOf(supply.resource, stock))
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
	node.Holders = append(node.Holders, c.deviceHolders(n)...)
	slices.SortStableFunc(node.Holders, func(a, b answer.Holder) int { return cmp.Compare(a.Pod, b.Pod) })
	return usage
}

func usageOf(n *placement.Node, probes *probes) answer.NodeUsage {
	u := answer.NodeUsage{Name: n.Name, Report: n.Standing.String(), Problem: n.Problem(), Cordoned: n.Object.Spec.Unschedulable}
	if n.Report != nil {
		config := &n.Report.Config
		u.Policy, u.Scope = string(cmp.Or(config.TopologyPolicy, numa.PolicyNone)), string(cmp.Or(config.TopologyScope, numa.ScopeContainer))
		u.Inexact = n.Report.Inexact
	}
	if state := n.Sampled().View.State; state != nil {
		u.Zones, u.WithoutZone = zonesOf(n, state)
		u.Totals = totalsOf([]*placement.Node{n})
		probes.measure(n, &u)
	}
	return u
}

func zonesOf(n *placement.Node, state *numa.Node) (zones []answer.ZoneUsage, withoutZone []answer.ZoneAmount) {
	byID := map[int][]answer.ZoneAmount{}
	for _, supply := range suppliesOf(n, state) {
		for _, stock := range supply.stocks {
			amount := answer.ZoneAmount{Total: totalOf(supply.resource, stock)}
			if stock.Attached.Width() > 1 {
				amount.AttachedTo = stock.Attached.IDs()
			}
			byID[stock.Zone] = append(byID[stock.Zone], amount)
		}
	}
	for id := range state.Zones().All() {
		zones = append(zones, answer.ZoneUsage{ID: id, Resources: append([]answer.ZoneAmount{}, byID[id]...)})
	}
	return zones, byID[dra.NoZone]
}

func totalOf(name corev1.ResourceName, stock numa.Stock) answer.Total {
	return answer.Total{Amount: answer.Amount{Resource: name, Allocatable: stock.Allocatable, Free: stock.Free}, Stranded: stock.Stranded}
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

func holders(n *placement.Node, holding *numa.Holding) []answer.Holder {
	name := n.NameOf(holding.UID)
	var holders []answer.Holder
	for i := range holding.Containers {
		c := &holding.Containers[i]
		holder := answer.Holder{Pod: name, Container: c.Name, Zones: n.Report.ZonesOf(c).IDs(), CPUs: c.CPUs.String(), Resources: placement.Amounts{}}
		for _, share := range slices.Concat(c.Memory, c.Devices) {
			if !tokens.IsToken(share.Resource) {
				holder.Resources[share.Resource] += share.Amount
			}
		}
		if holder.CPUs != "" || len(holder.Resources) > 0 {
			holders = append(holders, holder)
		}
	}
	return holders
}
