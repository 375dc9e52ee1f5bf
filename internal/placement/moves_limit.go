package placement

import (
	"iter"
	"slices"
)

// NodeLimit bounds the nodes from which one search for moves takes pods.
type NodeLimit struct {
	// Candidates is the most nodes where moves could make room, and Tried the most that have pods which may move.
	Candidates, Tried int
	// Start is any number. It says where to go on after the first Tried/2 nodes, so that later searches reach the others.
	Start uint64

	candidates, tried int
}

// Reached reports whether the search has tried as many nodes as it may.
func (l *NodeLimit) Reached() bool { return l.tried >= l.Tried }

// count notes a node, and its pods that may move. It may be called on nil.
func (l *NodeLimit) count(pods []*movable, isCandidate bool) {
	if l != nil && len(pods) > 0 {
		l.tried++
	}
	if l != nil && isCandidate {
		l.candidates++
	}
}

// within yields nodes until the limit, which may be nil, is reached.
func within[T any](l *NodeLimit, nodes []T) iter.Seq[T] {
	if l == nil {
		return slices.Values(nodes)
	}
	if len(nodes) > l.Tried {
		first, rest := nodes[:l.Tried/2], nodes[l.Tried/2:]
		start := l.Start % uint64(len(rest))
		nodes = slices.Concat(first, rest[start:], rest[:start])
	}
	return func(yield func(T) bool) {
		for _, n := range nodes {
			if l.candidates >= l.Candidates || l.Reached() || !yield(n) {
				return
			}
		}
	}
}
