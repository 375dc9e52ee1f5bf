package sizing

import (
	"fmt"
	"slices"

	"github.com/nearside-operator/nearside/internal/placement/simplex"
)

// A pod finds no node only if the pods before it have closed every node to its class. This
// file shows that there are too few of them to do so, wherever the scheduler puts them.

// maxCachedLoads is the most loads that a group keeps for the orders that have been tried.
const maxCachedLoads = 10 * maxLoads

// reached is what a group's nodes can have after some steps.
type reached struct {
	// key names those of the steps' pods that the group is open to.
	key string
	// loads is nil if there are too many.
	loads []load
	// closed has, by class, those that take no more of it though one is still to come.
	closed map[int][]load
}

// prover goes through the steps for one size.
type prover struct {
	*planner
	size size
	// steps has the counts of each step so far, and come their sum.
	steps [][]int
	come  []int
}

// prove returns the first class that the proof's own model says can find no node, if any. Unproven counts
// the steps up to the last one that has a class without a proof.
func (p *planner) prove(s size, steps []step) (doubt *failure, unproven int) {
	pr := &prover{planner: p, size: s, come: make([]int, len(p.classes))}
	for position, st := range steps {
		counts := p.counts(st)
		pr.steps = append(pr.steps, counts)
		for i, count := range counts {
			pr.come[i] += count
		}
		for _, c := range p.classes {
			if counts[c.index] == 0 {
				continue
			}
			missing, exact := pr.mayLack(c)
			if missing > 0 {
				unproven = position + 1
			}
			if missing > 0 && exact {
				return &failure{class: c, step: position, missing: missing}, len(steps)
			}
		}
	}
	return nil, unproven
}

// mayLack bounds how many pods of the class can find no node. Exact is false if the bound leaves out something that may keep that from happening.
func (pr *prover) mayLack(c *class) (missing int, exact bool) {
	groups := slices.DeleteFunc(slices.Clone(pr.groups), func(g *group) bool { return pr.size[g.index] == 0 || !g.terms[c.index].open })
	switch {
	case len(groups) == 0:
		return pr.come[c.index], true
	case c.dependent:
		return pr.come[c.index], false
	case slices.ContainsFunc(groups, func(g *group) bool { return pr.outlasts(g, c) }):
		return 0, true
	}
	rows, columns, exact := pr.closing(groups, c)
	solution := simplex.Minimize(rows, columns)
	pr.work += solution.Work / 8
	if solution.Outcome == simplex.Infeasible {
		return 0, true
	}
	return max(pr.come[c.index]-wholeCost(&solution), 0), exact && solution.Outcome == simplex.Optimal
}

// outlasts is the quick proof for a class that only totals refuse: the pods so far cannot use up some total on each of a group's nodes.
func (pr *prover) outlasts(g *group, c *class) bool {
	t := &g.terms[c.index]
	if t.zoned {
		return false
	}
	closed := 0.0
	for _, other := range t.excluded {
		closed += float64(pr.come[other])
	}
	for resource, amount := range c.requests {
		if amount == 0 {
			continue
		}
		used := -float64(amount)
		for _, other := range pr.classes {
			if g.terms[other.index].open {
				used += float64(pr.come[other.index]) * float64(other.requests[resource])
			}
		}
		closed += float64(int64(used / float64(g.free[resource]-amount+1)))
	}
	return closed < float64(pr.size[g.index])
}

// closing is the linear program that closes every node to the class with the fewest of its own pods.
func (pr *prover) closing(groups []*group, c *class) (rows []simplex.Row, columns []simplex.Column, exact bool) {
	exact = true
	for _, count := range pr.come {
		rows = append(rows, simplex.Row{Sense: simplex.AtMost, Bound: float64(count)})
	}
	for _, g := range groups {
		r := g.reachedAfter(pr.steps)
		restrained := func(other *class) bool {
			return other.dependent && pr.come[other.index] > 0 && g.terms[other.index].open
		}
		exact = exact && r.loads != nil && !slices.ContainsFunc(pr.classes, restrained)
		if r.loads == nil {
			continue
		}
		for _, l := range g.closedTo(r, c, pr.come[c.index]) {
			entries := append(l.entries(), simplex.Entry{Row: len(rows), Factor: 1})
			columns = append(columns, simplex.Column{Cost: float64(l.counts[c.index]), Entries: entries})
		}
		rows = append(rows, simplex.Row{Sense: simplex.Exactly, Bound: float64(pr.size[g.index])})
	}
	return rows, columns, exact
}

// reachedAfter takes the counts of each step.
func (g *group) reachedAfter(steps [][]int) *reached {
	r, come := &reached{loads: g.idleLoads()}, make([]int, len(g.terms))
	for _, counts := range steps {
		var classes []*class
		key := r.key + ";"
		for _, c := range g.planner.classes {
			if counts[c.index] > 0 && g.terms[c.index].open {
				come[c.index] += counts[c.index]
				classes, key = append(classes, c), fmt.Sprint(key, c.index, "x", counts[c.index], ",")
			}
		}
		if len(classes) == 0 {
			continue
		}
		if g.reached[key] == nil {
			g.remember(&reached{key: key, loads: g.reach(r.loads, classes, come), closed: map[int][]load{}})
		}
		r = g.reached[key]
		if r.loads == nil {
			break
		}
	}
	return r
}

func (g *group) remember(r *reached) {
	if g.cachedLoads > maxCachedLoads {
		g.cachedLoads = 0
		clear(g.reached)
	}
	g.reached[r.key], g.cachedLoads = r, g.cachedLoads+len(r.loads)
}

func (g *group) closedTo(r *reached, c *class, come int) []load {
	closed, known := r.closed[c.index]
	if !known {
		closed = distinct(r.loads, func(l *load) bool { return int(l.counts[c.index]) < come && len(g.admit(l, c)) == 0 })
		r.closed[c.index] = closed
	}
	return closed
}
