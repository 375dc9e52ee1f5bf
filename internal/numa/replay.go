package numa

import (
	"cmp"
	"slices"
)

// replay follows the kubelet's full merge, for best-effort's compromise under a strategy. There an
// intersection is scored by the hints that it came from, so the result depends on the order of the merge.
type replay struct {
	// hints is the storage of all lists.
	hints        []scoredHint
	lists, order []hintList
	orders       choices
	winners      []Mask
	steps        allowance
}

// hintList is one resource's hints, as a range of replay.hints.
type hintList struct {
	*pool
	from, to int
}

// applyStrategyToCompromise chooses among the possible intersections that are as good as the given one.
func (a *admission) applyStrategyToCompromise(possible *subsets, common, zones Mask) Mask {
	a.ties = a.ties[:0]
	for i := 1; i < 1<<common.Width(); i++ {
		if other := common.subset(i); possible[i] && a.tied(other, zones) {
			a.ties = append(a.ties, other)
		}
	}
	if len(a.ties) < 2 || a.from.hasLeftovers || !a.listHints() || !a.replayMerges() {
		return a.anyOf(a.ties)
	}
	return a.anyOf(a.replay.winners)
}

// listHints fills the lists in the order of the managers, and reports false if one would be too long.
func (a *admission) listHints() bool {
	r := &a.replay
	r.hints, r.lists = r.hints[:0], r.lists[:0]
	for _, manager := range [...]kind{kindDevice, kindCPU, kindMemory} {
		for i := range a.demands {
			d := &a.demands[i]
			if d.kind != manager || d.narrowest == 0 {
				continue
			}
			if d.universe.Width() > maxMergeZones {
				return false
			}
			for _, want := range d.needs {
				a.listHintsOf(d, want.pool)
			}
		}
	}
	return true
}

func (a *admission) listHintsOf(d *demand, p *pool) {
	r := &a.replay
	from := len(r.hints)
	for i := 1; i < 1<<d.universe.Width(); i++ {
		if zones := d.universe.subset(i); a.offers(d, zones) {
			r.hints = append(r.hints, scoredHint{zones, a.score(p, zones)})
		}
	}
	slices.SortFunc(r.hints[from:], func(x, y scoredHint) int { return inListedOrder(x.zones, y.zones) })
	r.lists = append(r.lists, hintList{p, from, len(r.hints)})
}

// replayMerges finds the winner for each order of one manager's lists, which the kubelet takes
// from a map. It reports false if that is too much work.
func (a *admission) replayMerges() bool {
	r := &a.replay
	r.winners, r.steps = r.winners[:0], maxReplaySteps
	r.orders.reset()
	for more := true; more && !r.steps.spent(); more = r.orders.next() {
		r.shuffle()
		best := a.mergeLists(r.order, a.zones, meanScore{}, scoredHint{})
		if !slices.Contains(r.winners, best.zones) {
			r.winners = append(r.winners, best.zones)
		}
	}
	a.steps -= (maxReplaySteps - r.steps) / replayStepsPerStep
	slices.SortFunc(r.winners, cmp.Compare)
	return !r.steps.spent()
}

func (r *replay) shuffle() {
	r.order = append(r.order[:0], r.lists...)
	for i := range r.order {
		last := i
		for last+1 < len(r.order) && r.order[last+1].kind == r.order[i].kind {
			last++
		}
		j := r.orders.choose(int64(i), int64(last))
		r.order[i], r.order[j] = r.order[j], r.order[i]
	}
}

// mergeLists returns the best hint after every combination from the lists has been intersected with zones.
func (a *admission) mergeLists(lists []hintList, zones Mask, mean meanScore, best scoredHint) scoredHint {
	if !a.replay.steps.spend() {
		return best
	}
	if len(lists) == 0 {
		if slices.Contains(a.ties, zones) {
			return a.winner(best, scoredHint{zones, mean.value()})
		}
		return best
	}
	list := lists[0]
	for _, h := range a.replay.hints[list.from:list.to] {
		if both := zones & h.zones; both.Width() >= a.ties[0].Width() {
			best = a.mergeLists(lists[1:], both, mean.with(h.score, list.weight), best)
		}
	}
	return best
}
