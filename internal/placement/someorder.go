package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// InOrder places the pods as they are listed, each template's replicas on one node after another. It needs no budget.
func (c *Cluster) InOrder(question Question) *Answer {
	question.Budget = unlimited()
	s := c.newSearch(question)
	for _, r := range s.pods {
		s.fill(r, question.Progress)
		if r.Count > 0 {
			return s.finish(r.Query)
		}
	}
	return s.finish(nil)
}

// fill goes round the nodes, as a replica on one can open another to a spread constraint.
func (s *search) fill(r *Replicas, progress func(int)) {
	open := slices.Clone(s.nodes)
	for before := 0; r.Count > 0 && r.Count != before; {
		before = r.Count
		stillOpen := open[:0]
		for _, n := range open {
			if r.Count > 0 && s.offer(r, n.index) {
				stillOpen = append(stillOpen, n)
			}
		}
		open = stillOpen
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
		s.place(r, i)
	}
	return fits
}

// InSomeOrder is for a caller that chooses the order and the nodes. It takes the pods with devices first and then
// the larger ones. If they do not fit so, it tries every other order and choice of nodes that the budget allows.
// If none is found, Placed and Failed are those of the first attempt.
func (c *Cluster) InSomeOrder(question Question) *Answer {
	question.Pods = slices.SortedStableFunc(slices.Values(question.Pods), hardestFirst)
	first := c.InOrder(question)
	if first.Fits {
		return first
	}
	s := c.newSearch(question)
	independent := !s.dependent() && !slices.ContainsFunc(s.pods, func(r *Replicas) bool { return !s.local(r) })
	if independent && len(s.pods) == 1 { // every node has taken as many as it can
		s.finish(nil)
		return first
	}
	if s.arrange(0, independent) {
		return s.finish(nil)
	}
	first.CutShort = s.finish(nil).CutShort
	return first
}

func hardestFirst(a, b Replicas) int {
	devices := func(q *Query) (count int64) {
		for _, name := range q.Devices {
			count += q.Requests[name]
		}
		return count
	}
	larger := func(name corev1.ResourceName) int { return cmp.Compare(b.Query.Requests[name], a.Query.Requests[name]) }
	return cmp.Or(cmp.Compare(devices(b.Query), devices(a.Query)), larger(corev1.ResourceCPU), larger(corev1.ResourceMemory))
}

// arrange places the remaining pods by backtracking. If the nodes are independent,
// only the order on each node matters, so it never goes back to a node before from.
func (s *search) arrange(from int, independent bool) bool {
	if s.left() == 0 {
		return true
	}
	if !independent {
		from = 0
	}
	for i := from; i < len(s.nodes); i++ {
		for _, r := range s.pods {
			if r.Count > 0 && s.fits(r, i) {
				undo := s.place(r, i)
				if s.arrange(i, independent) {
					return true
				}
				undo()
			}
		}
	}
	return false
}
