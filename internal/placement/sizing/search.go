package sizing

import (
	"cmp"
	"slices"
)

const (
	// searchWork limits the work on a cheaper size, and again that on fewer steps. It is a second or two.
	searchWork = 20_000_000
	// maxSwap is the most cheaper nodes that are tried in place of one.
	maxSwap = 16
)

// candidate is a size that holds for some steps.
type candidate struct {
	size   size
	steps  []step
	proven bool
}

// check says whether every pod finds a node, whichever nodes the scheduler picks.
func (p *planner) check(s size, steps []step) (candidate, *failure) {
	p.checked++
	if p.request.Progress != nil {
		p.request.Progress(p.checked)
	}
	doubt, unproven := p.prove(s, steps)
	if unproven == 0 {
		return candidate{s, steps, true}, nil
	}
	small := p.mayExhaust(s, steps[:unproven])
	if doubt != nil && !small {
		return candidate{}, doubt
	}
	if failed := p.simulate(s, steps[:unproven]); failed != nil {
		return candidate{}, failed
	}
	if small {
		// The proof shares pods among fractions of nodes, so it can doubt a size that holds.
		if failed, complete := p.exhaust(s, steps[:unproven]); failed != nil || complete {
			return candidate{s, steps, true}, failed
		}
	}
	return candidate{s, steps, false}, doubt
}

// search returns the cheapest candidate that it finds, or else a class that no size has held for.
func (p *planner) search() (candidate, *failure) {
	var best *candidate
	var firstFailure *failure
	for _, steps := range p.firstOrders() {
		found, failed := p.grow(p.bound.size, steps)
		if failed != nil {
			firstFailure = cmp.Or(firstFailure, failed)
			continue
		}
		found = p.shrink(found)
		if best == nil || p.cheaper(found.size, best.size) || found.proven && !best.proven && !p.cheaper(best.size, found.size) {
			best = &found
		}
		// Another order may bring a proof, but not for affinity or spread.
		if p.cost(best.size) <= p.bound.cost && (best.proven || p.hasDependents()) {
			break
		}
	}
	if best == nil {
		return candidate{}, firstFailure
	}
	p.work = 0
	for better := best; better != nil; better = p.improve(*best) {
		best = better
	}
	return *best, nil
}

// grow adds nodes until the size holds. Where that has not helped, it adds ever more to each group that takes the class.
func (p *planner) grow(from size, steps []step) (candidate, *failure) {
	s, enough := slices.Clone(from), min(p.pods, MaxNodes)
	fewestMissing, stride := map[*class]int{}, map[*class]int{}
	for {
		found, failed := p.check(s, steps)
		if failed == nil {
			return found, nil
		}
		c := failed.class
		groups := slices.DeleteFunc(p.groupsFor(c), func(g *group) bool { return s[g.index] >= enough })
		if len(groups) == 0 {
			return candidate{}, failed
		}
		if fewest, seen := fewestMissing[c]; !seen || failed.missing < fewest {
			fewestMissing[c] = failed.missing
			g := slices.MinFunc(groups, func(a, b *group) int {
				return cmp.Or(cmp.Compare(a.cost*b.terms[c.index].perNode, b.cost*a.terms[c.index].perNode), cmp.Compare(a.bulk, b.bulk))
			})
			s[g.index] += (failed.missing-1)/g.terms[c.index].perNode + 1
			continue
		}
		stride[c] = max(2*stride[c], 1)
		for _, g := range groups {
			s[g.index] = min(s[g.index]+stride[c], enough)
		}
	}
}

// shrink takes from each group as many nodes as it can, the costliest first.
func (p *planner) shrink(best candidate) candidate {
	holds := func(g *group, nodes int) bool {
		s := best.size.with(g, nodes)
		if nodes < 0 || p.cost(s) < p.bound.cost {
			return false
		}
		found, failed := p.check(s, best.steps)
		if failed == nil {
			best = found
		}
		return failed == nil
	}
	for _, g := range p.costliestFirst() {
		// A group without nodes is no domain for spread or affinity, so none can hold where few do not.
		if best.size[g.index] == 0 || holds(g, 0) {
			continue
		}
		stride := 1
		for holds(g, best.size[g.index]-stride) {
			stride *= 2
		}
		for stride /= 2; stride > 0; stride /= 2 {
			holds(g, best.size[g.index]-stride)
		}
	}
	return best
}

// improve looks for an order in which one node can go, or give way to cheaper ones. It returns nil if it finds none.
func (p *planner) improve(best candidate) *candidate {
	for _, s := range p.neighbours(best.size) {
		if p.work > searchWork {
			break
		}
		if found, holds := p.findOrder(s, best.steps); holds {
			return new(p.shrink(found))
		}
	}
	return nil
}

// neighbours are the cheaper sizes that lack one node, and that the bound does not rule out.
func (p *planner) neighbours(s size) []size {
	var fewer, swapped []size
	for _, g := range p.costliestFirst() {
		if s[g.index] == 0 {
			continue
		}
		less := s.with(g, s[g.index]-1)
		fewer = append(fewer, less)
		for _, other := range slices.Backward(p.costliestFirst()) {
			more := min(max((g.cost-1)/other.cost, 1), maxSwap)
			swapped = append(swapped, less.with(other, less[other.index]+more))
		}
	}
	return slices.DeleteFunc(append(fewer, swapped...), func(n size) bool { return !p.cheaper(n, s) || p.cost(n) < p.bound.cost })
}
