package numa

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// WithFreeDevices returns the states after a plugin has changed the health of its devices, so that just so many are free
// in each set of zones. It returns the Node itself if the kubelet lacks the plugin, or if some pod's place is only estimated.
func (n *Node) WithFreeDevices(resource corev1.ResourceName, free map[Mask]int64) *Node {
	p := n.machine.poolNamed(resource)
	if p == nil || p.kind != kindDevice || n.Estimated() {
		return n
	}
	after := &Node{machine: n.machine.withHealthy(p), overflowed: n.overflowed}
	for _, s := range n.states {
		s = s.clone()
		for _, l := range p.lots {
			s.free[l.index] = min(free[l.zones], l.size)
		}
		after.add(s)
	}
	if n.unsettled != nil {
		return newUnsettled(after, slices.Clone(n.unsettled.leaving), nil)
	}
	return after
}

// withHealthy returns the machine on which all of a pool's devices can be given out.
func (m *machine) withHealthy(p *pool) *machine {
	if !slices.ContainsFunc(p.lots, func(l lot) bool { return l.allocatable < l.size }) {
		return m
	}
	after, healthy := *m, *p
	healthy.lots, healthy.allocatable = slices.Clone(p.lots), 0
	for i := range healthy.lots {
		healthy.lots[i].allocatable = healthy.lots[i].size
		healthy.allocatable += healthy.lots[i].size
	}
	after.pools = slices.Clone(m.pools)
	after.pools[slices.Index(m.pools, p)] = &healthy
	return &after
}
