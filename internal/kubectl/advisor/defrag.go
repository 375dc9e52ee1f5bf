package advisor

import (
	"fmt"
	"iter"
	"slices"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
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
//
// A plan is carried out so: cordon the node; evict each pod and wait for its
// replacement; uncordon. It holds wherever the scheduler puts the replacements.
func (c *Cluster) Defrag(s Subject, limits Search) (*answer.Plan, error) {
	if s.state() == answer.StatePlaced {
		return nil, fmt.Errorf("pod %s is already on node %s; to make room for another like it, give its manifest with -f", s.ref, s.live.Spec.NodeName)
	}
	d := &defrag{Search: limits, cluster: c, query: c.newQuery(s.pod), unmovable: map[string]int{}}
	plan := &answer.Plan{Header: c.Header("Plan"), Subject: s.ref, Blockers: c.blockersOfOne(s)}
	plan.Notes = append(plan.Notes, c.caveats(s, d.query)...)
	if len(plan.Blockers) > 0 {
		return plan, nil
	}
	trials := slices.Concat(d.query.group(c.Nodes)...)
	if len(trials) > 0 && trials[0].fits() {
		plan.Found, plan.Node = true, trials[0].node.Name
		return plan, nil
	}
	d.search(plan, d.candidates(trials))
	if plan.Found {
		plan.Notes = append(plan.Notes, c.rivals(s)...)
	} else {
		plan.Unmovable = d.unmovable
	}
	return plan, nil
}

type defrag struct {
	Search
	cluster   *Cluster
	query     *query
	unmovable map[string]int
	trials    int
}

// candidate is a node that could take the pod, and the pods that could leave it.
type candidate struct {
	node *Node
	pods []*movable
}

// spend counts trials, and reports whether the search may go on.
func (d *defrag) spend(trials int) bool {
	const reportEvery = 1 << 12
	before := d.trials
	if d.trials += trials; d.Progress != nil && before/reportEvery != d.trials/reportEvery {
		d.Progress(d.trials)
	}
	return d.trials <= d.Trials
}

// candidates come closest first, each as it will be when the pods that are being deleted have gone.
func (d *defrag) candidates(trials []trial) []candidate {
	var candidates []candidate
	budgets := d.cluster.budgets()
	for _, t := range trials {
		if !t.curable() || t.verdict.Cause.Permanent() {
			continue
		}
		c := candidate{node: t.node.without(t.node.terminating()...)}
		for _, pod := range smallestFirst(slices.Clone(c.node.Pods)) {
			if m, whyNot := d.cluster.newMovable(pod, budgets); m != nil {
				c.pods = append(c.pods, m)
			} else if !belongsToNode(pod) {
				d.unmovable[whyNot]++
			}
		}
		if d.query.fitsWithout(c.node, podsOf(c.pods)...) {
			candidates = append(candidates, c)
		}
	}
	return candidates
}

// search tries every set of one size, on every node, before any larger one.
func (d *defrag) search(plan *answer.Plan, candidates []candidate) {
	for size := 0; size <= d.Moves; size++ {
		for _, c := range candidates {
			for set := range subsets(c.pods, size) {
				if plan.Moves, plan.Found = d.try(c.node, set); plan.Found {
					plan.Node = c.node.Name
					return
				}
				if !d.spend(1) {
					plan.CutShort = true
					plan.Notes = append(plan.Notes, fmt.Sprintf("the search was cut short after %d trials, among plans of %s; raise --max-trials", d.Trials, Count(size, "move")))
					return
				}
			}
		}
	}
	if slices.ContainsFunc(candidates, func(c candidate) bool { return len(c.pods) > d.Moves }) {
		plan.CutShort = true
		plan.Notes = append(plan.Notes, fmt.Sprintf("the search was cut short at plans of %s, the value of --max-moves", Count(d.Moves, "move")))
	}
}

func (d *defrag) try(n *Node, set []*movable) ([]answer.Move, bool) {
	if !withinBudgets(set) || !d.query.fitsWithout(n, podsOf(set)...) {
		return nil, false
	}
	// The largest pod has the fewest places to go, so it chooses first.
	set = slices.Clone(set)
	slices.Reverse(set)
	return newRehearsal(d, n, set).run()
}

// subsets yields each choice of size items. The slice is reused.
func subsets[T any](items []T, size int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		var extend func(chosen, rest []T) bool
		extend = func(chosen, rest []T) bool {
			if len(chosen) == size {
				return yield(chosen)
			}
			for i := 0; i <= len(rest)-(size-len(chosen)); i++ {
				if !extend(append(chosen, rest[i]), rest[i+1:]) {
					return false
				}
			}
			return true
		}
		extend(make([]T, 0, size), items)
	}
}
