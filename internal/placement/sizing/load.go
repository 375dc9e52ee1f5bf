package sizing

import (
	"encoding/binary"
	"slices"
)

// maxLoads is the most loads that are listed for one group. Small pods of many classes have more.
const maxLoads = 10_000

// load is a node's pods.
type load struct {
	// counts has an entry for each class, and free for each resource.
	counts []int32
	free   []int64
	layout *layout
}

func (g *group) idleLoad(l *layout) load {
	return load{make([]int32, len(g.planner.classes)), slices.Clone(g.free), l}
}

func (g *group) idleLoads() []load {
	var loads []load
	for _, l := range g.idle {
		loads = append(loads, g.idleLoad(l))
	}
	return loads
}

func (l *load) hasTotalsFor(c *class) bool {
	for i, amount := range c.requests {
		if amount > l.free[i] && amount > 0 {
			return false
		}
	}
	return true
}

// add takes a delta of 1 or -1, and the layout afterwards.
func (l *load) add(c *class, delta int32, after *layout) {
	l.counts[c.index] += delta
	for i, amount := range c.requests {
		l.free[i] -= int64(delta) * amount
	}
	l.layout = after
}

// appendCounts gives bytes that are equal for loads with the same pods.
func (l *load) appendCounts(key []byte) []byte {
	for class, count := range l.counts {
		if count > 0 {
			key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(class+1)), uint64(count))
		}
	}
	return append(key, 0)
}

func (l *load) appendKey(key []byte) []byte {
	return binary.AppendUvarint(l.appendCounts(key), uint64(l.layout.id))
}

// reach lists the loads that pods of the classes can make of those in from, in any order. Most has
// the number of pods for each class. It returns nil if there are too many loads.
func (g *group) reach(from []load, classes []*class, most []int) []load {
	all, seen := slices.Clone(from), make(map[string]bool, len(from))
	var key []byte
	for i := range from {
		seen[string(from[i].appendKey(key[:0]))] = true
	}
	for i := 0; i < len(all) && len(all) <= maxLoads; i++ {
		l := all[i]
		for _, c := range classes {
			if int(l.counts[c.index]) >= most[c.index] {
				continue
			}
			before := l.layout
			for _, after := range g.admit(&l, c) {
				l.add(c, 1, after)
				key = l.appendKey(key[:0])
				if !seen[string(key)] {
					seen[string(key)], all = true, append(all, load{slices.Clone(l.counts), slices.Clone(l.free), after})
				}
				l.add(c, -1, before)
			}
		}
	}
	if len(all) > maxLoads || g.partial {
		return nil
	}
	return all
}

// distinct keeps one of the loads that have the same pods, of those that pass the test.
func distinct(loads []load, keep func(*load) bool) []load {
	var kept []load
	var key []byte
	seen := map[string]bool{}
	for i := range loads {
		key = loads[i].appendCounts(key[:0])
		if !seen[string(key)] && keep(&loads[i]) {
			seen[string(key)], kept = true, append(kept, loads[i])
		}
	}
	return kept
}
