// Package sizing says how many nodes of each group a set of workloads needs.
//
// The scheduler picks the nodes, so it is not enough that some placement exists. A size holds
// if every pod finds a node whichever nodes the earlier ones got. The only thing that a plan
// chooses is the order in which the workloads come: as steps, each of whose pods come in any order.
//
//   - A class is the pods, of one template or several, that every node treats alike.
//   - A layout is what pods hold of a node's zones, and a load is a node's pods with their layout.
//   - A size is a number of nodes for each group.
//
// A linear program over loads gives the cheapest size that is not ruled out (bound.go). The search starts from
// it (search.go), and checks each size by a proof (proof.go), or else by playing schedulers (simulate.go, exhaust.go).
package sizing

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/placement"
)

// The limits on a plan.
const (
	MaxNodes = 20_000
	MaxCost  = 1_000_000
)

// Group is a kind of node.
type Group struct {
	// Node is one of them while it is idle. The others differ only in their names and hostname labels.
	Node *placement.Node
	// Cost is that of one node, from 1 to MaxCost.
	Cost int
}

// Request has queries of the cluster that the groups' nodes are in. No pod may name a node or a hostname.
type Request struct {
	Groups []Group
	// Others are nodes that are there anyway and take no pod, but that spread constraints may count.
	Others []corev1.Node
	// Daemons run on each node that is open to them, before any workload comes.
	Daemons []*placement.Query
	// Workloads each have the pods that are created together.
	Workloads [][]placement.Replicas
	// AnyOrder asks for a plan of one step.
	AnyOrder bool
	// Spare, if not nil, gives the nodes to add to those that a group needs.
	Spare func(group, needed int) int
	// Progress, if not nil, is told the number of sizes checked so far.
	Progress func(checked int)
}

// Plan has an entry for each group in each of its sizes.
type Plan struct {
	// Nodes includes Spare.
	Nodes, Spare []int
	// ByTotals is what the groups of the plan would need if kubelets did not align, without spare nodes.
	ByTotals []int
	// LowerBound is a size than which no cheaper one has room for the pods, however they are placed.
	LowerBound []int
	// Least is set if the plan, without its spare nodes, costs no more than that.
	Least bool

	// Steps has the positions of the workloads. Each step comes when the pods of the one before have nodes.
	Steps [][]int
	// AtRisk is a pod that may find no node if all steps come at once. It is nil if none is known.
	AtRisk *placement.Query
	// Proven is false if the plan has held only for the schedulers that were played.
	Proven bool
	// Example has each group's nodes as a scheduler that prefers empty nodes leaves them.
	Example [][]*placement.Node

	// Unplaced are the pods whose workloads the plan leaves out, and the daemons that its nodes have no room for.
	Unplaced []Unplaced
}

// Cover gives the plan at least the nodes of another, for workloads that take the place of some of its own later on.
// Those come among pods that are there already, so no proof covers them.
func (p *Plan) Cover(other *Plan) {
	for g, nodes := range other.Nodes {
		if nodes > p.Nodes[g] {
			p.Nodes[g], p.Spare[g], p.Example[g], p.Least = nodes, other.Spare[g], other.Example[g], false
		}
		p.ByTotals[g] = max(p.ByTotals[g], other.ByTotals[g])
	}
	p.Proven, p.Unplaced = false, append(p.Unplaced, other.Unplaced...)
}

// Unplaced is a pod for which no size was found.
type Unplaced struct {
	Query *placement.Query
	// Trials are on the idle node of each group, or for a daemon of those that refuse it.
	Trials []placement.Trial
	// Rule is set if an idle node has room, and affinity or spread then keeps the pod off it.
	Rule *placement.Result
}

// Solve returns an error only if the workloads need more than MaxNodes.
func Solve(request Request) (*Plan, error) {
	plan := &Plan{}
	wanted := slices.Clone(request.Workloads)
	for {
		p := newPlanner(&request, wanted)
		unplaced := p.withoutGroup()
		if len(unplaced) == 0 {
			var err error
			unplaced, err = p.solve(plan)
			if err != nil {
				return nil, err
			}
		}
		if len(unplaced) == 0 {
			plan.Unplaced = append(plan.Unplaced, p.unplacedDaemons(plan.Nodes)...)
			return plan, nil
		}
		plan.Unplaced = append(plan.Unplaced, unplaced...)
		for _, u := range unplaced {
			for i, pods := range wanted {
				if slices.ContainsFunc(pods, func(r placement.Replicas) bool { return r.Query == u.Query }) {
					wanted[i] = nil
				}
			}
		}
	}
}

// solve fills in the plan, or returns a pod for which it has found no size.
func (p *planner) solve(plan *Plan) ([]Unplaced, error) {
	p.bound = p.lowerBound(nil)
	if nodes := p.bound.size.nodes(); nodes > MaxNodes {
		return nil, fmt.Errorf("the workloads need at least %d nodes, and a plan has at most %d; plan for a part of them", nodes, MaxNodes)
	}
	best, failed := p.search()
	if failed != nil {
		return p.unplaced(failed), nil
	}
	withSpare, failed := p.addSpare(best)
	if failed != nil {
		return p.unplaced(failed), nil
	}
	plan.Nodes, plan.LowerBound, plan.Least = slices.Clone(withSpare.size), p.bound.floor, p.cost(best.size) <= p.bound.cost
	for g, nodes := range withSpare.size {
		plan.Spare = append(plan.Spare, nodes-best.size[g])
	}
	plan.Proven = best.proven && withSpare.proven
	steps := p.mergeSteps(best.steps, plan.Proven, best.size, withSpare.size)
	for _, step := range steps {
		plan.Steps = append(plan.Steps, workloadsOf(step))
	}
	if len(steps) > 1 {
		plan.AtRisk = p.atRisk(best.size, withSpare.size)
	}
	plan.Example, plan.ByTotals = p.example(withSpare.size, best.steps), slices.Clone(p.byTotals(best))
	return nil, nil
}

// addSpare checks the larger size too, as one more node can close others to a spread constraint.
func (p *planner) addSpare(best candidate) (candidate, *failure) {
	if p.request.Spare == nil {
		return best, nil
	}
	larger := slices.Clone(best.size)
	for g, needed := range best.size {
		larger[g] += p.request.Spare(g, needed)
	}
	return p.grow(larger, best.steps)
}

// byTotals is the cheapest size, of the plan's groups, that has room by node totals.
func (p *planner) byTotals(best candidate) size {
	unaligned := *p.request
	unaligned.Daemons = nil
	for _, q := range p.request.Daemons {
		unaligned.Daemons = append(unaligned.Daemons, totalsOnly(q))
	}
	totals := p.withTotalsOnly(&unaligned)
	totals.bound = totals.lowerBound(best.size)
	// The bound knows nothing of affinity and spread, so the workloads that have to do with those are checked by themselves.
	related := func(c *class) bool { return c.dependent || len(c.watchers) > 0 }
	var steps []step
	for _, st := range best.steps {
		steps = append(steps, slices.DeleteFunc(slices.Clone(st), func(u *unit) bool { return !slices.ContainsFunc(u.classes, related) }))
	}
	if found, failed := totals.grow(totals.bound.size, steps); failed == nil && p.cost(found.size) < p.cost(best.size) {
		return found.size
	}
	return best.size
}

func totalsOnly(q *placement.Query) *placement.Query {
	byTotals := *q
	byTotals.TotalsOnly = true
	return &byTotals
}

// withoutGroup lists the pods that no idle node takes.
func (p *planner) withoutGroup() []Unplaced {
	var all []Unplaced
	for _, c := range p.classes {
		if len(p.groupsFor(c)) == 0 {
			all = append(all, p.unplaced(&failure{class: c})...)
		}
	}
	return all
}

func (p *planner) unplaced(failed *failure) []Unplaced {
	var all []Unplaced
	for _, q := range failed.class.queries {
		u := Unplaced{Query: q, Rule: failed.rule}
		for _, g := range p.groups {
			u.Trials = append(u.Trials, g.tryIdle(q))
		}
		all = append(all, u)
	}
	return all
}

// unplacedDaemons are those that no group takes, or that a group with nodes has no room for.
func (p *planner) unplacedDaemons(nodes size) []Unplaced {
	var all []Unplaced
	for _, q := range p.request.Daemons {
		var closed, refused []placement.Trial
		for _, g := range p.groups {
			t, isRefused := g.refusedDaemons[q]
			switch {
			case isRefused && nodes[g.index] > 0:
				refused = append(refused, t)
			case isRefused:
				closed = append(closed, t)
			case !slices.Contains(g.node.Pods, q.Pod):
				closed = append(closed, q.Try(g.node))
			}
		}
		if len(refused) > 0 {
			all = append(all, Unplaced{Query: q, Trials: refused})
		} else if len(closed) == len(p.groups) {
			all = append(all, Unplaced{Query: q, Trials: closed})
		}
	}
	return all
}
