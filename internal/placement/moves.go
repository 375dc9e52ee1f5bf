package placement

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
)

// MoveOptions says what a plan may do.
type MoveOptions struct {
	MaxMoves          int
	Budget            *Budget
	DisruptionBudgets []policyv1.PodDisruptionBudget
	// Replace returns the pod that would come in place of an evicted one, or why the pod must stay.
	Replace func(*corev1.Pod) (replacement *corev1.Pod, whyNot string)
}

// Plan is a way to make room on one node. It is carried out so: cordon the node; evict each
// pod and wait for its replacement; uncordon. It holds wherever the scheduler puts the replacements.
type Plan struct {
	// Node is empty if no plan was found.
	Node string
	// Cordon has all the nodes to cordon, where [Cluster.PlanRoom] made the plan.
	Cordon []string
	Moves  []Move
	// CutShort is set when the budget or MaxMoves ended the search, which had then reached plans of Size moves.
	CutShort bool
	Size     int
	// Unmovable counts, by cause, the pods that could not be considered.
	Unmovable map[string]int
}

// Move is the eviction of one pod. To has room for its replacement.
type Move struct {
	Pod *corev1.Pod
	To  string
}

// candidate is a node that could take the pod, and the pods that could leave it.
type candidate struct {
	// node is without its terminating pods.
	node        *Node
	terminating []*corev1.Pod
	pods        []*movable
}

// PlanMoves looks for the fewest evictions from one node that make room for a pod.
// It takes that pod's trials on the nodes to consider, and prefers the earlier ones.
func (c *Cluster) PlanMoves(trials []Trial, options MoveOptions) Plan {
	plan := Plan{Unmovable: map[string]int{}}
	candidates := c.candidates(trials, options, plan.Unmovable)
	if len(candidates) == 0 {
		return plan
	}
	wanted := c.one(trials[0].Query)
	for size := 0; size <= options.MaxMoves; size++ {
		plan.Size = size
		for _, home := range candidates {
			for set := range subsets(home.pods, size) {
				if moves, safe := c.tryMoves(wanted, home, set, options.Budget); safe {
					plan.Node, plan.Moves = home.node.Name, moves
					return plan
				}
				if !options.Budget.spend() {
					plan.CutShort = true
					return plan
				}
			}
		}
	}
	plan.CutShort = slices.ContainsFunc(candidates, func(home candidate) bool { return len(home.pods) > options.MaxMoves })
	return plan
}

// one returns a single replica whose cache lasts over many questions.
func (c *Cluster) one(q *Query) Replicas {
	return Replicas{Query: q, Count: 1, noRoom: make([]bool, len(c.Nodes))}
}

func (c *Cluster) candidates(trials []Trial, options MoveOptions, unmovable map[string]int) []candidate {
	var candidates []candidate
	budgets := indexDisruptionBudgets(options.DisruptionBudgets)
	for _, t := range trials {
		if !t.Curable() || t.Verdict.Cause.Permanent() {
			continue
		}
		home := candidate{terminating: t.Node.Terminating()}
		home.node = t.Node.Without(home.terminating...)
		home.pods = c.movables(home.node, options, budgets, unmovable)
		if t.Query.FitsWithout(home.node, podsOf(home.pods)...) {
			candidates = append(candidates, home)
		}
	}
	return candidates
}

// movables lists the pods that could leave the node, and counts the others in unmovable.
func (c *Cluster) movables(n *Node, options MoveOptions, budgets disruptionBudgets, unmovable map[string]int) (pods []*movable) {
	for _, pod := range n.Evictable() {
		if m, whyNot := c.newMovable(pod, options, budgets); m != nil {
			pods = append(pods, m)
		} else {
			unmovable[whyNot]++
		}
	}
	return pods
}

// tryMoves checks one plan for one pod.
func (c *Cluster) tryMoves(wanted Replicas, home candidate, set []*movable, budget *Budget) (moves []Move, safe bool) {
	if !withinDisruptionBudgets(set) || !wanted.Query.FitsWithout(home.node, podsOf(set)...) {
		return nil, false
	}
	question := Question{Pods: []Replicas{wanted}, Gone: home.terminating, Budget: budget}
	return c.checkMoves(question, set, map[string]bool{home.node.Name: true})
}

// checkMoves takes the smallest pod first. While the nodes are cordoned, a replacement that is not sure of
// another node may wait. When they are uncordoned, those and the wanted pods come in any order.
func (c *Cluster) checkMoves(wanted Question, set []*movable, cordoned map[string]bool) (moves []Move, safe bool) {
	var evicted, elsewhere []Replicas
	waiting, gone, budget := slices.Clone(wanted.Pods), slices.Clone(wanted.Gone), wanted.Budget
	// The largest pod has the fewest places to go, so it is evicted first.
	for _, m := range slices.Backward(set) {
		if m.replicas.Query == nil {
			m.replicas = c.one(c.NewQuery(m.replacement))
			m.replicas.alignedOnly = true
		}
		away := m.replicas
		away.Closed, gone = cordoned, append(gone, m.pod)
		switch {
		case c.InAnyOrder(Question{Pods: []Replicas{away}, Gone: gone, Budget: budget}, evicted...).Fits:
			elsewhere = append(elsewhere, away)
		case c.fallsBack(away, gone):
			return nil, false
		default:
			waiting = append(waiting, m.replicas)
		}
		evicted, moves = append(evicted, away), append(moves, Move{Pod: m.pod, To: m.pod.Spec.NodeName})
	}
	if !c.InAnyOrder(Question{Pods: waiting, Gone: gone, Budget: budget, Gradual: wanted.Gradual}, elsewhere...).Fits {
		return nil, false
	}
	// The plan names one node for each replacement, as an example.
	s := c.newSearch(Question{Pods: evicted, Gone: gone, Budget: unlimited()})
	defer s.finish(nil)
	for i, r := range s.pods {
		for _, to := range s.openTo(r, 1) {
			s.place(r, to)
			moves[i].To = c.Nodes[to].Name
		}
	}
	return moves, true
}

// fallsBack reports whether a replacement that is not sure of aligned devices could take others, and so would not wait.
func (c *Cluster) fallsBack(r Replicas, gone []*corev1.Pod) bool {
	r.alignedOnly = false
	return r.Query.prefersAlignment() && c.InOrder(Question{Pods: []Replicas{r}, Gone: gone}).Fits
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
