package sizing

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nearside-operator/nearside/internal/placement"
)

// maxOrders is the most orders that are tried for one size.
const maxOrders = 24

// firstOrders are those that usually need the fewest nodes: by devices and size, by the share of a node, and by how much choice there is.
func (p *planner) firstOrders() [][]step {
	atOnce := p.atOnce()
	if p.request.AnyOrder || len(p.units) < 2 {
		return [][]step{atOnce}
	}
	hardest := func(a, b *unit) int { return cmp.Compare(a.classes[0].index, b.classes[0].index) }
	by := func(rank func(*class) int) func(a, b *unit) int {
		return func(a, b *unit) int {
			return cmp.Or(cmp.Compare(leastRank(a, rank), leastRank(b, rank)), hardest(a, b))
		}
	}
	comparisons := []func(a, b *unit) int{hardest, by(p.choiceOf), by(p.smallnessOf)}
	if p.hasDependents() {
		comparisons[0], comparisons[1] = comparisons[1], comparisons[0] // a spread that comes late finds nodes full
	}
	var orders [][]step
	for _, compare := range comparisons {
		steps := oneByOne(slices.SortedStableFunc(slices.Values(p.units), compare))
		if !slices.ContainsFunc(orders, func(other []step) bool { return orderKey(other) == orderKey(steps) }) {
			orders = append(orders, steps)
		}
	}
	if p.hasDependents() {
		return append(orders, atOnce) // workloads can wait for each other
	}
	return orders
}

func (p *planner) hasDependents() bool {
	return slices.ContainsFunc(p.classes, func(c *class) bool { return c.dependent })
}

func (p *planner) atOnce() []step {
	if len(p.units) == 0 {
		return nil
	}
	return []step{p.units}
}

func leastRank(u *unit, rank func(*class) int) int {
	return rank(slices.MinFunc(u.classes, func(a, b *class) int { return cmp.Compare(rank(a), rank(b)) }))
}

// choiceOf is lowest for a class whose affinity or spread leaves it few nodes, and else the number of its groups.
func (p *planner) choiceOf(c *class) int {
	groups := p.groupsFor(c)
	if c.dependent || slices.ContainsFunc(groups, func(g *group) bool { return len(g.terms[c.index].excluded) > 0 }) {
		return 0
	}
	return len(groups)
}

// smallnessOf is the most pods of the class that any node's totals allow.
func (p *planner) smallnessOf(c *class) (most int) {
	for _, g := range p.groupsFor(c) {
		most = max(most, int(g.mostPerNode(c)))
	}
	return most
}

// oneByOne gives each unit a step of its own, after those that its pods must be near.
func oneByOne(units []*unit) []step {
	var steps []step
	visited := map[*unit]bool{}
	var visit func(*unit)
	visit = func(u *unit) {
		if visited[u] {
			return
		}
		visited[u] = true
		for _, other := range units {
			if u.wants(other) {
				visit(other)
			}
		}
		steps = append(steps, step{u})
	}
	for _, u := range units {
		visit(u)
	}
	return steps
}

func (u *unit) wants(other *unit) bool {
	return slices.ContainsFunc(other.classes, func(wanted *class) bool {
		return slices.ContainsFunc(wanted.watchers, func(c *class) bool {
			return slices.Contains(u.classes, c) && c.query().Wants(wanted.query().Pod)
		})
	})
}

func orderKey(steps []step) string {
	indexes := make([][]int, len(steps))
	for i, st := range steps {
		for _, u := range st {
			indexes[i] = append(indexes[i], u.index)
		}
	}
	return fmt.Sprint(indexes)
}

// findOrder starts from the given steps, and moves the one that fails to each earlier place.
func (p *planner) findOrder(s size, from []step) (found candidate, holds bool) {
	orders, seen := [][]step{from}, map[string]bool{orderKey(from): true}
	for i := 0; i < len(orders) && p.work <= searchWork; i++ {
		found, failed := p.check(s, orders[i])
		if failed == nil {
			return found, true
		}
		for to := 0; to < failed.step && len(orders) < maxOrders; to++ {
			steps := orders[i]
			moved := oneByOne(slices.Concat(slices.Concat(steps[:to], steps[failed.step:failed.step+1], steps[to:failed.step], steps[failed.step+1:])...))
			if key := orderKey(moved); !seen[key] {
				seen[key], orders = true, append(orders, moved)
			}
		}
	}
	return candidate{}, false
}

// mergeSteps joins neighbouring steps where all sizes then still hold, and with a proof if they had one.
func (p *planner) mergeSteps(steps []step, proven bool, sizes ...size) []step {
	p.work, sizes = 0, slices.CompactFunc(sizes, slices.Equal)
	merged := func(from, to int) []step {
		return slices.Concat(steps[:from], []step{slices.Concat(steps[from:to]...)}, steps[to:])
	}
	holds := func(steps []step) bool {
		return !slices.ContainsFunc(sizes, func(s size) bool {
			found, failed := p.check(s, steps)
			return failed != nil || proven && !found.proven
		})
	}
	for from := 0; from < len(steps)-1 && p.work <= searchWork; from++ {
		// The steps up to good can be one, and those up to bad cannot. The first guess is that all can.
		good, bad := from+1, len(steps)+1
		for to := len(steps); to > good; to = (good + bad) / 2 {
			if holds(merged(from, to)) {
				good = to
			} else {
				bad = to
			}
		}
		steps = merged(from, good)
	}
	return steps
}

// atRisk returns a pod that may find no node if all come at once, or nil if none is known.
func (p *planner) atRisk(sizes ...size) *placement.Query {
	for _, s := range sizes {
		if _, failed := p.check(s, p.atOnce()); failed != nil {
			return failed.class.query()
		}
	}
	return nil
}
