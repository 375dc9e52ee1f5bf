package numa

// With returns the report that the node would give in the first state of n. That must descend from [NewNode] of the report.
func (r *Report) With(n *Node) *Report {
	s, next := n.states[0], r.Emptied()
	if n.machine.pinMemory {
		n.machine.writeMemory(&s.accounts, next.Zones)
	}
	for _, h := range s.holdings {
		next.Pods = append(next.Pods, *h)
	}
	return next
}
