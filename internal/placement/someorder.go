package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
)

// InOrder places the pods as they are listed, each template's replicas on one node after another. It needs no budget.
func (c *Cluster) InOrder(question Question) *Answer {
	question.Budget = unlimited()
	s := c.newSearch(question)
	var failed *Query
	for _, r := range s.pods {
		s.fill(r, s.everyNode(), question.Progress)
		if r.Count == 0 {
			continue
		}
		failed = cmp.Or(failed, r.Query)
		if !question.Partial {
			break
		}
	}
	return s.finish(failed)
}

// fill goes round the nodes, as a replica on one can open another to a spread constraint.
func (s *search) fill(r *Replicas, nodes []int, progress func(int)) {
	if r.Query.prefersAlignment() && !r.alignedOnly {
		r.alignedOnly = true
		s.fill(r, nodes, progress)
		r.alignedOnly = false
	}
	open := slices.Clone(nodes)
	for before := 0; r.Count > 0 && r.Count != before; {
		before = r.Count
		open = slices.DeleteFunc(open, func(i int) bool { return r.Count == 0 || !s.offer(r, i) })
		if progress != nil {
			progress(len(s.Placed))
		}
	}
}

// offer places a replica on the node if it fits, and reports whether the node is worth another try.
func (s *search) offer(r *Replicas, i int) bool {
	if cause, _ := r.Query.peers.check(s.nodes[i].Object); cause != Fits {
		return cause != CauseAntiAffinity
	}
	fits := s.fits(r, i)
	if fits {
		s.placeOnTrial(r, i)
	}
	return fits
}

// InSomeOrder is for a caller that chooses the order and the nodes. It takes the pods with devices first and then
// the larger ones. If they do not fit so, it tries every other order and choice of nodes that the budget allows.
// If none is found, Placed and Failed are those of the first attempt.
func (c *Cluster) InSomeOrder(question Question) *Answer {
	question.Pods = slices.SortedStableFunc(slices.Values(question.Pods), HardestFirst)
	first := c.InOrder(question)
	if first.Fits {
		return first
	}
	s := c.newSearch(question)
	if s.findOrder() {
		return s.finish(nil)
	}
	first.CutShort = s.finish(nil).CutShort
	return first
}

// HardestFirst sorts templates with more devices first, and then the larger ones.
func HardestFirst(first, second Replicas) int {
	a, b := first.Query, second.Query
	devices := func(q *Query) (count int64) {
		for name, amount := range q.Requests {
			if numa.IsExtended(name) || dra.IsClassResource(name) {
				count += amount
			}
		}
		return count
	}
	larger := func(name corev1.ResourceName) int { return cmp.Compare(b.Requests[name], a.Requests[name]) }
	return cmp.Or(cmp.Compare(devices(b), devices(a)), larger(corev1.ResourceCPU), larger(corev1.ResourceMemory))
}

// findOrder places all of the pods, after the first attempt has failed.
func (s *search) findOrder() bool {
	s.pods = slices.DeleteFunc(s.pods, func(r *Replicas) bool { return r.Count == 0 })
	if s.fillIsBest() {
		return false
	}
	nodes := slices.DeleteFunc(s.everyNode(), func(i int) bool {
		return !slices.ContainsFunc(s.pods, func(r *Replicas) bool { return s.hasRoom(r, i) })
	})
	key, together := s.together()
	if len(together) == 0 {
		return s.fitOn(nodes)
	}
	for _, members := range s.byDomain(key, nodes) {
		for _, r := range together {
			r.domain = domain{key, s.nodes[members[0]].Object.Labels[key]}
		}
		if len(together) == len(s.pods) {
			if s.fitOn(members) {
				return true
			}
		} else if s.mayFit(together, members) && s.fitOn(nodes) {
			return true
		}
	}
	return false
}

// fillIsBest reports whether every way to place the pods until none fits places equally many.
func (s *search) fillIsBest() bool {
	if len(s.pods) != 1 || s.pods[0].Query.sharesDevices() {
		return false
	}
	p := s.pods[0].Query.peers
	keys := len(p.spreads)
	for _, t := range p.antiAffinity {
		if t.matches(p.cluster, p.pod) && p.spansNodes(t) {
			keys++
		}
	}
	return keys <= 1 && !p.awaitsFirst(p.pod)
}

// fitOn goes from the quick searches to the one that tries everything.
func (s *search) fitOn(nodes []int) bool {
	if !s.withinTotals(s.pods, nodes) {
		return false
	}
	loads, possible := s.shareOut(s.pods, nodes)
	if !possible {
		return false
	}
	asShared := func() bool {
		s.placeLoads(loads, s.fits)
		return s.left() == 0
	}
	if s.attempt(asShared) || s.fillInOtherOrders(nodes) {
		return true
	}
	independent := !s.dependent() && !slices.ContainsFunc(s.pods, func(r *Replicas) bool { return !s.local(r) })
	return s.arrange(nodes, independent)
}

// mayFit is false only if some of the templates cannot fit on the nodes by themselves.
func (s *search) mayFit(pods []*Replicas, nodes []int) bool {
	if !s.withinTotals(pods, nodes) {
		return false
	}
	_, possible := s.shareOut(pods, nodes)
	return possible
}

// withinTotals reports whether the nodes' totals have room for each template, and their sums for all.
func (s *search) withinTotals(pods []*Replicas, nodes []int) bool {
	lacking := Amounts{}
	for _, r := range pods {
		room := 0
		for _, i := range nodes {
			if cause, _ := r.Query.checkNode(s.nodes[i].Object); cause == Fits {
				room += s.nodes[i].holds(r.Query.Requests)
			}
		}
		if room < r.Count {
			return false
		}
		lacking.add(r.Query.Requests, int64(r.Count))
	}
	for name, amount := range lacking {
		for _, i := range nodes {
			amount -= min(max(s.nodes[i].Available(name), 0), amount)
		}
		if amount > 0 {
			return false
		}
	}
	return true
}

// fillInOtherOrders fills the nodes with each template first in turn. A template that waits for another is tried again after it.
func (s *search) fillInOtherOrders(nodes []int) bool {
	for first, r := range s.pods {
		order := slices.Concat([]*Replicas{r}, s.pods[:first], s.pods[first+1:])
		placed := s.attempt(func() bool {
			for before := 0; s.left() > 0 && s.left() != before; {
				before = s.left()
				for _, next := range order {
					s.fill(next, nodes, nil)
				}
			}
			return s.left() == 0
		})
		if placed || s.budget.Exhausted() {
			return placed
		}
	}
	return false
}

// arrange places the remaining pods by backtracking. If the nodes are independent,
// only the order on each node matters, so it never goes back to an earlier node.
func (s *search) arrange(nodes []int, independent bool) bool {
	if s.left() == 0 {
		return true
	}
	for at, i := range nodes {
		rest := nodes
		if independent {
			rest = nodes[at:]
		}
		for _, r := range s.pods {
			if r.Count > 0 && s.fits(r, i) {
				undo := s.place(r, i)
				if s.arrange(rest, independent) {
					return true
				}
				undo()
			}
		}
		if s.budget.Exhausted() {
			break
		}
	}
	return false
}
