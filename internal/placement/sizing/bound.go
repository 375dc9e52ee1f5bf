package sizing

import (
	"cmp"
	"math"
	"slices"

	"github.com/nearside-operator/nearside/internal/placement/simplex"
)

const (
	// maxBranches and maxBoundWork end the search for whole numbers of nodes. The bound is then weaker.
	maxBranches, maxBoundWork = 300, 100_000_000
	// tolerance is more than the solver's rounding errors.
	tolerance = 1e-4
)

// bound is what no placement can beat.
type bound struct {
	cost int
	// floor costs no more than that. Size is the cheapest that was found not to be ruled out, and usually the same.
	floor, size size
}

// packing is the linear program that shares the pods among fractions of nodes. Its first rows are
// the classes, and its first columns the groups' numbers of nodes.
type packing struct {
	*planner
	rows    []simplex.Row
	columns []simplex.Column
	// sets are the groups whose nodes must add up to a whole number: those of one cost, and then each alone.
	sets [][]*group

	best     size
	branches int
	// open is the cheapest solution whose branches were not searched.
	open *simplex.Solution
}

// limit bounds the nodes of some groups together.
type limit struct {
	groups []*group
	simplex.Row
}

// lowerBound looks only at sizes within most, if that is not nil.
func (p *planner) lowerBound(most size) bound {
	lp := &packing{planner: p, sets: p.wholeSets(), best: most}
	for _, c := range p.classes {
		lp.rows = append(lp.rows, simplex.Row{Sense: simplex.AtLeast, Bound: float64(c.total)})
	}
	for _, g := range p.groups {
		lp.columns = append(lp.columns, simplex.Column{Cost: float64(g.cost)})
	}
	var limits []limit
	for _, g := range p.groups {
		lp.addGroup(g)
		if most != nil {
			limits = append(limits, limit{[]*group{g}, simplex.Row{Bound: float64(most[g.index])}})
		}
	}
	nothing := &simplex.Solution{Values: make([]float64, len(p.groups))}
	lp.branch(limits, nothing)
	p.work = 0
	if lp.best == nil {
		lp.best, lp.open = lp.round(nothing, math.Ceil), nothing
	}
	if lp.open != nil && wholeCost(lp.open) < p.cost(lp.best) {
		return bound{wholeCost(lp.open), lp.round(lp.open, math.Floor), lp.best}
	}
	return bound{p.cost(lp.best), lp.best, lp.best}
}

func (p *planner) wholeSets() [][]*group {
	var tiers, singles [][]*group
	for _, g := range p.costliestFirst() {
		if last := len(tiers) - 1; last >= 0 && tiers[last][0].cost == g.cost {
			tiers[last] = append(tiers[last], g)
		} else {
			tiers = append(tiers, []*group{g})
		}
		singles = append(singles, []*group{g})
	}
	return append(tiers, singles...)
}

func (p *planner) costliestFirst() []*group {
	return slices.SortedStableFunc(slices.Values(p.groups), func(a, b *group) int {
		return cmp.Or(cmp.Compare(b.cost, a.cost), cmp.Compare(b.bulk, a.bulk))
	})
}

// addGroup adds a column for each load. A class that has too many to list counts only against the sums of the nodes' totals.
func (lp *packing) addGroup(g *group) {
	loads, loose := g.listLoads()
	nodes := lp.addRoom(g)
	sums := map[int]int{}
	for resource, free := range g.free {
		if free > 0 && len(loose) > 0 {
			sums[resource] = lp.addRoom(g)
		}
	}
	addColumn := func(entries []simplex.Entry, used func(resource int) int64) {
		for resource, free := range g.free {
			if row, counted := sums[resource]; counted && used(resource) > 0 {
				entries = append(entries, simplex.Entry{Row: row, Factor: float64(used(resource)) / float64(free)})
			}
		}
		lp.columns = append(lp.columns, simplex.Column{Entries: entries})
	}
	for _, l := range loads {
		addColumn(append(l.entries(), simplex.Entry{Row: nodes, Factor: 1}), func(resource int) int64 { return g.free[resource] - l.free[resource] })
	}
	for _, c := range loose {
		addColumn([]simplex.Entry{{Row: c.index, Factor: 1}}, func(resource int) int64 { return c.requests[resource] })
	}
}

// addRoom adds a row whose sum is at most the group's number of nodes.
func (lp *packing) addRoom(g *group) (row int) {
	row, lp.rows = len(lp.rows), append(lp.rows, simplex.Row{})
	lp.columns[g.index].Entries = append(lp.columns[g.index].Entries, simplex.Entry{Row: row, Factor: -1})
	return row
}

// entries are a load's pods, for a program whose first rows are the classes.
func (l *load) entries() []simplex.Entry {
	var entries []simplex.Entry
	for class, count := range l.counts {
		if count > 0 {
			entries = append(entries, simplex.Entry{Row: class, Factor: float64(count)})
		}
	}
	return entries
}

// listLoads lists the loads of as many classes as it can, the largest first, and returns the other classes.
func (g *group) listLoads() (loads []load, loose []*class) {
	zoned, unzoned := []*class{}, []*class{}
	for _, c := range g.planner.classes {
		if t := &g.terms[c.index]; t.open && t.zoned {
			zoned = append(zoned, c)
		} else if t.open {
			unzoned = append(unzoned, c)
		}
	}
	totals := g.planner.counts(g.planner.units)
	loads = g.reach(g.idleLoads(), zoned, totals)
	if loads == nil {
		// A pod can steer another to the zone that it needs, so the zones bound nothing unless all that use them are listed.
		return g.withoutZones().listLoads()
	}
	slices.SortStableFunc(unzoned, func(a, b *class) int { return cmp.Compare(g.mostPerNode(a), g.mostPerNode(b)) })
	for ; len(unzoned) > 0; unzoned = unzoned[1:] {
		more := g.reach(loads, unzoned[:1], totals)
		if more == nil {
			break
		}
		loads = more
	}
	return distinct(loads, func(*load) bool { return true }), unzoned
}

// mostPerNode is how many pods of the class a node's totals and anti-affinity allow, however few there are.
func (g *group) mostPerNode(c *class) int64 {
	most := int64(math.MaxInt64)
	for resource, amount := range c.requests {
		if amount > 0 {
			most = min(most, g.free[resource]/amount)
		}
	}
	if slices.Contains(g.terms[c.index].excluded, c.index) {
		return 1
	}
	return most
}

func (g *group) withoutZones() *group {
	plain := *g
	plain.terms, plain.partial = slices.Clone(g.terms), false
	for i := range plain.terms {
		plain.terms[i].zoned = false
	}
	return &plain
}

// branch searches the sizes within the limits. Parent is the solution without the last of them.
func (lp *packing) branch(limits []limit, parent *simplex.Solution) {
	solution := lp.solve(limits)
	if solution.Outcome == simplex.GaveUp && (lp.open == nil || parent.Cost < lp.open.Cost) {
		lp.open = parent
	}
	if solution.Outcome != simplex.Optimal {
		return
	}
	if rounded := lp.round(&solution, math.Ceil); lp.best == nil || lp.cost(rounded) < lp.cost(lp.best) {
		lp.best = rounded
	}
	for _, groups := range lp.sets {
		sum := 0.0
		for _, g := range groups {
			sum += solution.Values[g.index]
		}
		if math.Abs(sum-math.Round(sum)) < tolerance {
			continue
		}
		for _, row := range []simplex.Row{{Sense: simplex.AtMost, Bound: math.Floor(sum)}, {Sense: simplex.AtLeast, Bound: math.Ceil(sum)}} {
			if wholeCost(&solution) < lp.cost(lp.best) {
				lp.branch(append(slices.Clip(limits), limit{groups, row}), &solution)
			}
		}
		return
	}
}

func (lp *packing) solve(limits []limit) simplex.Solution {
	lp.branches++
	if lp.branches > maxBranches || lp.work > maxBoundWork {
		return simplex.Solution{Outcome: simplex.GaveUp}
	}
	rows, columns := slices.Clone(lp.rows), slices.Clone(lp.columns)
	for _, l := range limits {
		for _, g := range l.groups {
			columns[g.index].Entries = append(slices.Clip(columns[g.index].Entries), simplex.Entry{Row: len(rows), Factor: 1})
		}
		rows = append(rows, l.Row)
	}
	solution := simplex.Minimize(rows, columns)
	lp.work += solution.Work
	return solution
}

// round takes math.Ceil or math.Floor, and leaves numbers that are whole but for rounding errors.
func (lp *packing) round(solution *simplex.Solution, direction func(float64) float64) size {
	rounded := make(size, len(lp.groups))
	for g, nodes := range solution.Values[:len(rounded)] {
		if math.Abs(nodes-math.Round(nodes)) < tolerance {
			nodes = math.Round(nodes)
		}
		rounded[g] = int(direction(nodes))
	}
	return rounded
}

// wholeCost is the least whole number that the solution's cost allows.
func wholeCost(solution *simplex.Solution) int {
	return int(math.Ceil(solution.Cost*(1-1e-9) - tolerance))
}
