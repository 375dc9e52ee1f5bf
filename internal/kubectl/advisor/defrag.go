package advisor

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
)

// MaxMoves is the most moves that a plan can have.
const MaxMoves = 6

// Search limits the search for a plan.
type Search struct {
	// Moves is the most that a plan may have, up to MaxMoves.
	Moves int
	// Trials is the number of times that a pod may be tried on a node.
	Trials int
	// Progress, if not nil, is told the number of trials now and then.
	Progress func(trials int)
}

// Defrag looks for the fewest evictions from one node that make room for the pod.
func (c *Cluster) Defrag(s Subject, limits Search) (*answer.Plan, error) {
	if s.state() == answer.StatePlaced {
		return nil, fmt.Errorf("pod %s is already on node %s; to make room for another like it, give its manifest with -f", s.ref, s.live.Spec.NodeName)
	}
	q := c.newQuery(s.pod)
	plan := &answer.Plan{Header: c.Header("Plan"), Subject: s.ref, Blockers: c.blockersOfOne(s)}
	plan.Notes = append(plan.Notes, c.caveats(s, q)...)
	if len(plan.Blockers) > 0 {
		return plan, nil
	}
	closest := slices.Concat(group(q.TryAll(c.Nodes))...)
	if len(closest) > 0 && closest[0].Fits() {
		plan.Found, plan.Node = true, closest[0].Node.Name
		return plan, nil
	}
	budget := &placement.Budget{Trials: limits.Trials, Progress: limits.Progress}
	found := c.PlanMoves(closest, placement.MoveOptions{MaxMoves: limits.Moves, Budget: budget, DisruptionBudgets: c.Snapshot.Budgets, Replace: c.replace})
	plan.Found, plan.Node, plan.CutShort = found.Node != "", found.Node, found.CutShort
	for _, move := range found.Moves {
		plan.Moves = append(plan.Moves, answer.Move{Pod: refOf(move.Pod), To: move.To})
	}
	if plan.Found {
		plan.Notes = append(plan.Notes, c.rivals(s)...)
		return plan, nil
	}
	n, size := notes(plan.Notes), Count(found.Size, "move")
	n.add(found.CutShort && budget.Exhausted(), "the search was cut short after %d trials, among plans of %s; raise --max-trials", limits.Trials, size)
	n.add(found.CutShort && !budget.Exhausted(), "the search was cut short at plans of %s, the value of --max-moves", size)
	plan.Notes, plan.Unmovable = n, found.Unmovable
	return plan, nil
}

func (c *Cluster) replace(pod *corev1.Pod) (replacement *corev1.Pod, whyNot string) {
	switch {
	case !c.routed(pod) && (schedulerOf(pod) != corev1.DefaultSchedulerName || !numa.NewPod(pod).Indifferent()):
		return nil, "another scheduler"
	case c.Snapshot.Lacks(snapshot.ResourceBudgets):
		return nil, "disruption budgets cannot be read"
	}
	return c.asRouted(successor(pod)), ""
}
