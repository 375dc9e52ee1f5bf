package sizing

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/nearside-operator/nearside/internal/placement"
)

// Every choice of the scheduler is tried only for small plans, and for at most maxChoices placements.
const maxExhaustedPods, maxExhaustedNodes, maxChoices = 100, 32, 30_000

// walk tries every choice of the scheduler and the kubelets. It visits like nodes, and like states of all nodes, once.
type walk struct {
	*nodes
	// left has the pods of each step that are still to come.
	left [][]int
	// keys has an entry for each node.
	keys    []string
	seen    map[string]bool
	choices int
}

func (p *planner) mayExhaust(s size, steps []step) bool {
	pods := 0
	for _, count := range p.counts(slices.Concat(steps...)) {
		pods += count
	}
	// The walk starts from one layout for each node.
	varies := slices.ContainsFunc(p.groups, func(g *group) bool { return s[g.index] > 0 && len(g.idle) > 1 })
	return pods <= maxExhaustedPods && s.nodes() <= maxExhaustedNodes && !varies
}

// exhaust returns a failure if there is one. Complete is false if it could not try everything.
func (p *planner) exhaust(s size, steps []step) (failed *failure, complete bool) {
	w := &walk{nodes: p.idleNodes(s, func(layouts []*layout) *layout { return layouts[0] }), seen: map[string]bool{}}
	for _, st := range steps {
		w.left = append(w.left, p.counts(st))
	}
	for i := range w.all {
		w.keys = append(w.keys, w.all[i].key())
	}
	failed = w.from(0)
	p.work += w.choices * len(w.all)
	return failed, w.choices <= maxChoices && !slices.ContainsFunc(p.groups, func(g *group) bool { return g.partial })
}

func (n *node) key() string {
	return string(n.appendKey(binary.AppendUvarint(nil, uint64(n.group.index))))
}

// from fails if the step has pods left and no node takes any of them.
func (w *walk) from(step int) *failure {
	if step == len(w.left) || w.choices > maxChoices {
		return nil
	}
	waiting := slices.IndexFunc(w.left[step], func(count int) bool { return count > 0 })
	if waiting < 0 {
		return w.from(step + 1)
	}
	state := strings.Join(slices.Sorted(slices.Values(w.keys)), "")
	if w.seen[state] {
		return nil
	}
	w.seen[state] = true
	stuck := true
	for _, c := range w.classes {
		for i := 0; i < len(w.all) && w.left[step][c.index] > 0; i++ {
			for _, after := range w.options(i, c) {
				stuck = false
				if failed := w.try(step, i, c, after); failed != nil {
					return failed
				}
			}
		}
	}
	if stuck {
		return w.failure(w.classes[waiting], step, w.left[step][waiting])
	}
	return nil
}

// options is empty for a node that is like an earlier one.
func (w *walk) options(i int, c *class) []*layout {
	n := &w.all[i]
	if cause, _ := w.rule(n, c); cause != placement.Fits || slices.Contains(w.keys[:i], w.keys[i]) {
		return nil
	}
	return n.group.admit(&n.load, c)
}

func (w *walk) try(step, i int, c *class, after *layout) *failure {
	n := &w.all[i]
	before, key := n.layout, w.keys[i]
	w.choices++
	w.add(n, c, 1, after)
	w.keys[i] = n.key()
	w.left[step][c.index]--
	failed := w.from(step)
	w.left[step][c.index]++
	w.keys[i] = key
	w.add(n, c, -1, before)
	return failed
}
