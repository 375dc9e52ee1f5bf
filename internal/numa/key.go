package numa

import (
	"encoding/binary"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Key is equal for Nodes that treat all further admissions alike while no pod ends, whichever
// pods they hold. They must descend from one call of [NewNode]. It is not known while pods are leaving.
func (n *Node) Key() (key string, known bool) {
	if n.unsettled != nil || n.overflowed {
		return "", false
	}
	keys := make([]string, len(n.states))
	for i, s := range n.states {
		if s.sweep != nil {
			return "", false
		}
		keys[i] = s.key()
	}
	slices.Sort(keys)
	return strings.Join(slices.Compact(keys), ""), true
}

func (s *state) key() string {
	var key []byte
	for _, free := range s.free {
		key = binary.AppendVarint(key, free)
	}
	for _, g := range s.groups {
		key = binary.AppendVarint(binary.AppendUvarint(key, uint64(g.cells)), int64(g.assignments))
	}
	cpus := s.freeCPUs.trim()
	key = binary.AppendVarint(key, int64(len(cpus)))
	for _, word := range cpus {
		key = binary.AppendUvarint(key, word)
	}
	var starting []string
	for _, h := range s.holdings {
		if blocks := h.transientKey(); blocks != "" {
			starting = append(starting, blocks)
		}
	}
	slices.Sort(starting)
	return string(binary.AppendVarint(key, int64(len(starting)))) + strings.Join(starting, "")
}

// transientKey describes the memory that the pod's init containers have yet to release. It is empty if there is none.
func (h *Holding) transientKey() string {
	var key []byte
	for i := range h.Containers {
		c := &h.Containers[i]
		if !c.Transient || !h.noticesRelease(c.Memory) {
			continue
		}
		for _, block := range c.Memory {
			key = binary.AppendVarint(binary.AppendUvarint(append(key, block.Resource...), uint64(block.Zones)), block.Amount)
		}
		key = append(key, ',')
	}
	if key == nil {
		return ""
	}
	return string(append(key, ';'))
}

// Branches is [Node.Admit] for a pod that fits and a Node with no leaving pod. It gives each
// outcome as a Node of its own, and only one of those with the same [Node.Key].
// Complete is false if there are more than MaxStates.
func (n *Node) Branches(uid types.UID, p *Pod) (branches []*Node, complete bool) {
	if !n.Holds(p) {
		return []*Node{n}, true
	}
	m, seen := n.machine, map[string]bool{}
	add := func(s *state) {
		if key := s.key(); !seen[key] || s.sweep != nil {
			seen[key], branches = true, append(branches, &Node{machine: m, states: []*state{s}})
		}
	}
	a := newAdmission(m, m.shapeOf(p), record)
	defer a.recycle()
	for a.next(n.states) {
		if a.cause == Fits {
			add(a.outcome(uid))
		}
	}
	for i := 0; i < len(branches) && len(branches) <= MaxStates; i++ {
		m.startNext(branches[i].states[0], add)
	}
	return branches, len(branches) <= MaxStates
}
