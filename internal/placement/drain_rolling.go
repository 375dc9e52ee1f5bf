package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
)

// maxFirstSteps is the most sets of several nodes that are all tried as a rolling reboot's first step.
const maxFirstSteps = 256

// RollingStep is the drain of some nodes, after others have been drained and have come back.
type RollingStep struct {
	*Drain
	Rebooted []string
}

// RollingDrain judges a reboot of the nodes, so many at a time, and gives each step to visit. Any of the nodes may go
// first. Later steps depend on where the earlier replacements went, so it plays two whole reboots, in opposite orders.
// It returns false if there were too many possible first steps, so that it took the fullest nodes together.
func (c *Cluster) RollingDrain(nodes []string, atOnce int, options DrainOptions, visit func(RollingStep)) (everyFirstStep bool) {
	atOnce = min(atOnce, len(nodes))
	firstSteps, everyFirstStep := c.firstSteps(nodes, atOnce)
	safe := true
	for _, step := range firstSteps {
		d := c.Drain(step, options)
		visit(RollingStep{Drain: d})
		safe = safe && len(d.Problems) == 0
	}
	if !safe || atOnce == len(nodes) {
		return everyFirstStep
	}
	order := slices.SortedFunc(slices.Values(nodes), c.updatedFirst)
	if c.play(order, atOnce, options, visit) {
		slices.Reverse(order)
		c.play(order, atOnce, options, visit)
	}
	return everyFirstStep
}

func (c *Cluster) firstSteps(nodes []string, atOnce int) (steps [][]string, all bool) {
	for set := range subsets(nodes, atOnce) {
		if atOnce > 1 && len(steps) == maxFirstSteps {
			freeCPU := func(name string) int64 { return c.Node(name).Free[corev1.ResourceCPU] }
			fullestFirst := slices.SortedStableFunc(slices.Values(nodes), func(a, b string) int { return cmp.Compare(freeCPU(a), freeCPU(b)) })
			return slices.Collect(slices.Chunk(fullestFirst, atOnce)), false
		}
		steps = append(steps, slices.Clone(set))
	}
	return steps, true
}

// updatedFirst sorts nodes by their topology zone, and then the oldest first.
func (c *Cluster) updatedFirst(first, second string) int {
	a, b := c.Node(first).Object, c.Node(second).Object
	return cmp.Or(
		cmp.Compare(a.Labels[corev1.LabelTopologyZone], b.Labels[corev1.LabelTopologyZone]),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.Name, b.Name))
}

// play stops at the first step that has a problem, and then returns false.
func (c *Cluster) play(order []string, atOnce int, options DrainOptions, visit func(RollingStep)) bool {
	now, done, lost := c, 0, map[*policyv1.PodDisruptionBudget]int{}
	for step := range slices.Chunk(order, atOnce) {
		d := now.drain(step, options, lost)
		if done > 0 || len(d.Problems) > 0 {
			visit(RollingStep{Drain: &d.Drain, Rebooted: slices.Clone(order[:done])})
		}
		if len(d.Problems) > 0 {
			return false
		}
		open := slices.DeleteFunc(slices.Clone(step), func(name string) bool { return c.Node(name).Object.Spec.Unschedulable })
		now, done = d.after().WithCordons(false, open...), done+len(step)
	}
	return true
}
