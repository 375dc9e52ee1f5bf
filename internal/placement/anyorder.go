package placement

import "slices"

// InAnyOrder is for a caller that leaves the order and the nodes to the scheduler. Fits is true only if each pod finds a
// node, whichever of the others came first and wherever they went. If not, Placed has those that leave none for Failed.
//
// Rivals are further pods that may take room, and that need not fit. They may have
// been placed among other neighbours, so their own affinity and spread do not limit them.
func (c *Cluster) InAnyOrder(question Question, rivals ...Replicas) *Answer {
	s := c.newSearch(question)
	for _, r := range rivals {
		r.rival = true
		s.add(r)
	}
	if len(rivals) == 0 && s.fillIsBest() && !s.local(s.pods[0]) {
		s.finish(nil)
		return c.InOrder(question)
	}
	for _, r := range s.pods {
		if r.rival || r.Count == 0 {
			continue
		}
		r.Count--
		if s.crowdOut(r) {
			return s.finish(r.Query)
		}
		r.Count++
	}
	return s.finish(nil)
}

// crowdOut tries to place some of the remaining pods so that no node is left for one more of r.
func (s *search) crowdOut(r *Replicas) bool {
	local, enough := s.local(r), 1
	if local {
		enough = s.left() + 1
	}
	open := s.openTo(r, enough)
	if len(open) == 0 {
		return true
	}
	if local {
		if closed, decided := s.crowdOutLocally(r, open); decided {
			return closed
		}
	}
	onlyOpen := local && !s.dependent() // a pod on any other node then changes nothing
	for _, other := range s.pods {
		for i := 0; i < len(s.nodes) && other.Count > 0 && !s.budget.Exhausted(); i++ {
			if onlyOpen && !slices.Contains(open, i) {
				continue
			}
			if s.mayTake(other, i) {
				undo := s.place(other, i)
				if s.crowdOut(r) {
					return true
				}
				undo()
			}
		}
	}
	return false
}

// crowdOutLocally is for an r to which each pod can close only its own node. It decides the common sets without trying their orders.
func (s *search) crowdOutLocally(r *Replicas, open []int) (closed, decided bool) {
	if len(open) > s.left() {
		return false, true
	}
	loads, possible := s.closeAll(r, open)
	if !possible {
		return false, true
	}
	closed = loads != nil && s.attempt(func() bool {
		s.placeLoads(loads, s.mayTake)
		return len(s.openTo(r, 1)) == 0
	})
	return closed, closed
}

// mayTake reports whether the scheduler could put one of the replicas on the i-th node.
func (s *search) mayTake(r *Replicas, i int) bool {
	return s.mayHaveRoom(r, i) && (r.rival || r.Query.peers.allow(s.nodes[i].Object))
}

// openTo returns the positions of up to limit nodes that take one more of r.
func (s *search) openTo(r *Replicas, limit int) (open []int) {
	for i := 0; i < len(s.nodes) && len(open) < limit; i++ {
		if s.fits(r, i) {
			open = append(open, i)
		}
	}
	return open
}

// tooManyToClose reports whether it takes more pods than remain to close all of the open nodes to r.
// Five pods, say, cannot close three nodes of which each has room for r beside any one of them.
func (s *search) tooManyToClose(r *Replicas, open []int) bool {
	for limit, before := 1, 0; ; limit++ {
		sum := 0
		for _, i := range open {
			sum += s.podsToClose(r, i, limit)
		}
		if sum > s.left() || sum == before {
			return sum > s.left()
		}
		before = sum
	}
}

// podsToClose is the fewest of the remaining pods that close an open node to r, or limit if that is less.
func (s *search) podsToClose(r *Replicas, i, limit int) int {
	for _, other := range s.pods {
		if limit == 1 || other.Count == 0 {
			continue
		}
		if s.mayHaveRoom(other, i) {
			undo := s.place(other, i)
			if s.fits(r, i) {
				limit = 1 + s.podsToClose(r, i, limit-1)
			} else {
				limit = 1
			}
			undo()
		}
	}
	return limit
}
