package numa

import "slices"

// goal is what a search wants of a set of zones, for each of its demands.
type goal uint8

const (
	largeEnough goal = iota
	offered
	preferred
)

// search finds the best set of zones of one width. It goes through sets in
// ascending order and skips every branch that cannot supply enough, so that it
// seldom sees more than a few.
type search struct {
	demands []demand
	goal    goal
	// required zones are in every set.
	required Mask
	closest  bool
	best     Mask
	// tiedWith makes the search collect all sets that are as good as this one, in the admission's ties.
	tiedWith Mask
}

func (a *admission) leastWidth(d *demand) int {
	s := search{demands: []demand{*d}, goal: largeEnough}
	for width := 1; width < d.universe.Width(); width++ {
		if a.find(&s, d.universe, width) != 0 {
			return width
		}
	}
	return d.universe.Width()
}

// narrowestOffer returns the demand's best hint that includes the required zones, or none.
func (a *admission) narrowestOffer(d *demand, required Mask, closest bool) Mask {
	s := search{demands: []demand{*d}, goal: offered, required: required, closest: closest}
	for width := max(required.Width(), 1); width <= d.universe.Width() && s.best == 0; width++ {
		a.find(&s, d.universe, width)
	}
	return s.best
}

func (a *admission) find(s *search, universe Mask, width int) Mask {
	if width == 1 {
		for rest := universe; rest != 0; rest &= rest - 1 {
			if a.visit(s, rest&-rest) {
				break
			}
		}
		return s.best
	}
	if s.goal != largeEnough && slices.ContainsFunc(s.demands, func(d demand) bool { return d.kind == kindMemory }) {
		// Memory spans either a group that exists, or zones that are all unused.
		for _, g := range a.groups {
			if g.cells.Width() == width && universe.covers(g.cells) {
				a.visit(s, g.cells)
			}
		}
		universe &= a.unusedZones()
	}
	if universe.covers(s.required) {
		a.walk(s, s.required, universe&^s.required, width-s.required.Width())
	}
	return s.best
}

// walk visits the sets that add n candidates to chosen, and reports whether the search is over.
func (a *admission) walk(s *search, chosen, candidates Mask, n int) bool {
	switch {
	case !a.steps.spend():
		return true
	case n == 0:
		return a.visit(s, chosen)
	case candidates.Width() < n || !a.promising(s, chosen, candidates, n):
		return false
	}
	top := MaskOf(candidates.last())
	return a.walk(s, chosen, candidates&^top, n) || a.walk(s, chosen|top, candidates&^top, n-1)
}

// visit considers one set, and reports whether no later one can beat it.
func (a *admission) visit(s *search, zones Mask) bool {
	if !zones.covers(s.required) {
		return false
	}
	for i := range s.demands {
		if !a.meets(&s.demands[i], s.goal, zones) {
			return false
		}
	}
	if s.tiedWith != 0 {
		if a.tied(zones, s.tiedWith) {
			a.ties = append(a.ties, zones)
		}
		return false
	}
	if s.best == 0 || a.better(zones, s.best, s.closest) {
		s.best = zones
	}
	return !s.closest
}

func (a *admission) meets(d *demand, g goal, zones Mask) bool {
	if g == largeEnough {
		return d.couldHold(zones)
	}
	return a.offers(d, zones) && (g == offered || a.prefers(d, zones))
}

// promising reports whether chosen and the n richest candidates could supply each need.
func (a *admission) promising(s *search, chosen, candidates Mask, n int) bool {
	for i := range s.demands {
		for _, want := range s.demands[i].needs {
			if a.utmost(want.pool, s.goal, chosen, candidates, n) < want.n {
				return false
			}
		}
	}
	return true
}

func (a *admission) utmost(p *pool, g goal, chosen, candidates Mask, n int) int64 {
	var sum int64
	var perZone [MaxZones]int64
	for i := range p.lots {
		l := &p.lots[i]
		stock := l.size
		if g != largeEnough {
			stock = a.free[l.index] + a.reusable[l.index]
		}
		if l.zones&chosen != 0 {
			sum += stock
			continue
		}
		for rest := l.zones & candidates; rest != 0; rest &= rest - 1 {
			perZone[rest.first()] += stock
		}
	}
	gains := perZone[:candidates.last()+1]
	slices.Sort(gains)
	for _, gain := range gains[max(len(gains)-n, 0):] {
		sum += gain
	}
	return sum
}
