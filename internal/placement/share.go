package placement

import (
	"cmp"
	"slices"
)

// This file answers for sets in which one template has most of the pods, such as a launcher and its workers.
// It lists what each node can take by itself, and then picks a load for each node as for a knapsack.

// maxMixes is the most combinations of the other templates' counts that a tally follows.
const maxMixes = 1 << 10

// load is pods that one node takes in turn.
type load struct {
	node int
	pods []*Replicas
	// main counts the pods of the tally's main template, and mix numbers the counts of the others.
	main, mix int
}

// tally keeps, for each mix, the best choice of loads for the nodes so far.
type tally struct {
	main   *Replicas
	others []*Replicas
	// counts are those of others before any is placed. A mix has a digit for each, which is worth that of weights.
	counts, weights []int
	best            []*choice
}

// choice is a load for each of some nodes, and the number of main pods in them.
type choice struct {
	main int
	// chosen is one of the node's options.
	chosen  load
	options []load
	before  *choice
}

// newTally returns nil if the templates have too many mixes.
func newTally(pods []*Replicas) *tally {
	t, mixes := &tally{main: slices.MaxFunc(pods, func(a, b *Replicas) int { return cmp.Compare(a.Count, b.Count) })}, 1
	for _, r := range pods {
		if r == t.main {
			continue
		}
		t.others, t.counts, t.weights = append(t.others, r), append(t.counts, r.Count), append(t.weights, mixes)
		mixes *= r.Count + 1
		if mixes > maxMixes {
			return nil
		}
	}
	t.best = make([]*choice, mixes)
	t.best[0] = &choice{}
	return t
}

func (t *tally) with(l load, r *Replicas) load {
	l.pods = append(slices.Clip(l.pods), r)
	if r == t.main {
		l.main++
	} else {
		l.mix += t.weights[slices.Index(t.others, r)]
	}
	return l
}

// canJoin reports whether there are enough pods for both mixes.
func (t *tally) canJoin(a, b int) bool {
	for i, count := range t.counts {
		if a/t.weights[i]%(count+1)+b/t.weights[i]%(count+1) > count {
			return false
		}
	}
	return true
}

// add gives one more node one of its options. Better compares two numbers of main pods.
func (t *tally) add(options []load, better func(a, b int) bool) {
	next := make([]*choice, len(t.best))
	for mix, before := range t.best {
		if before == nil {
			continue
		}
		for _, l := range options {
			if !t.canJoin(mix, l.mix) {
				continue
			}
			if rival := next[mix+l.mix]; rival == nil || better(before.main+l.main, rival.main) {
				next[mix+l.mix] = &choice{before.main + l.main, l, options, before}
			}
		}
	}
	t.best = next
}

// loads lists the chosen ones, less up to surplus main pods where a node has an option with fewer.
func (c *choice) loads(surplus int) []load {
	var loads []load
	for ; c.before != nil; c = c.before {
		least := c.chosen
		for _, l := range c.options {
			if l.mix == least.mix && l.main < least.main && c.chosen.main-l.main <= surplus {
				least = l
			}
		}
		loads, surplus = append(loads, least), surplus-(c.chosen.main-least.main)
	}
	slices.Reverse(loads)
	return loads
}

// explore visits each load of a node with its pods in place, and goes on from those for which visit returns true.
// Of the orders that leave the node alike, it follows one.
func (s *search) explore(t *tally, node int, takes func(*Replicas, int) bool, visit func(load) bool) {
	type reached struct {
		main, mix int
		state     string
	}
	pods, seen := append([]*Replicas{t.main}, t.others...), map[reached]bool{}
	var extend func(load)
	extend = func(l load) {
		if key, known := s.nodes[node].Key(); known {
			if seen[reached{l.main, l.mix, key}] {
				return
			}
			seen[reached{l.main, l.mix, key}] = true
		}
		if !visit(l) {
			return
		}
		for _, r := range pods {
			if r.Count > 0 && (r.rival || r.Query.peers.conflict(s.nodes[node].Object) == "") && takes(r, node) {
				undo := s.place(r, node)
				extend(t.with(l, r))
				undo()
			}
		}
	}
	extend(load{node: node})
}

// withOption adds a load unless the options have one with the same pods.
func withOption(options []load, l load) []load {
	if slices.ContainsFunc(options, func(other load) bool { return other.main == l.main && other.mix == l.mix }) {
		return options
	}
	return append(options, l)
}

// shareOut looks for loads that add up to the pods, whatever their affinity and spread may say. Possible is false if there are none.
// The loads are nil if it cannot tell.
func (s *search) shareOut(pods []*Replicas, nodes []int) (loads []load, possible bool) {
	t := newTally(pods)
	if t == nil {
		return nil, true
	}
	for _, i := range nodes {
		var options []load
		s.explore(t, i, s.hasRoom, func(l load) bool {
			options = withOption(options, l)
			return true
		})
		t.add(options, func(a, b int) bool { return a > b })
		if all := t.best[len(t.best)-1]; all != nil && all.main >= t.main.Count {
			return all.loads(all.main - t.main.Count), true
		}
	}
	return nil, false
}

// closeAll looks for loads after which none of the nodes takes r. Possible is false if there are none.
// The loads are nil if it cannot tell.
func (s *search) closeAll(r *Replicas, nodes []int) (loads []load, possible bool) {
	t := newTally(s.pods)
	if t == nil {
		return nil, !s.tooManyToClose(r, nodes)
	}
	enough := func(c *choice) bool { return c != nil && c.main <= t.main.Count }
	for _, i := range nodes {
		var options []load
		s.explore(t, i, s.mayHaveRoom, func(l load) bool {
			open := s.fits(r, i)
			if !open {
				options = withOption(options, l)
			}
			return open
		})
		t.add(options, func(a, b int) bool { return a < b })
		if !slices.ContainsFunc(t.best, enough) {
			return nil, false
		}
	}
	return t.best[slices.IndexFunc(t.best, enough)].loads(0), true
}

// placeLoads goes round the nodes, and gives each the next pod of its load while that is allowed.
func (s *search) placeLoads(loads []load, allowed func(*Replicas, int) bool) {
	for placed := true; placed; {
		placed = false
		for i := range loads {
			l := &loads[i]
			if len(l.pods) > 0 && l.pods[0].Count > 0 && allowed(l.pods[0], l.node) {
				s.placeOnTrial(l.pods[0], l.node)
				l.pods, placed = l.pods[1:], true
			}
		}
	}
}
