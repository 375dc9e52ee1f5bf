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
	// Rivals are other pods that wait. A plan must leave each replacement a node whatever they take.
	Rivals []Replicas
	// Returning are the replacements from a plan's earlier moves that wait until its cordons end.
	Returning []Replicas
	// Jobs leaves it to Replace whether the pod of a Job may move.
	Jobs bool
	// Allow, if not nil, reports whether the pods may all be moved.
	Allow func([]*corev1.Pod) bool
	// MayWait, if not nil, reports whether a replacement may be left without a node while the Closed ones are cordoned.
	MayWait func(Replicas) bool
	// OneByOne keeps to plans in which each replacement can be ready before the next eviction. Only
	// the last one may then have to wait for the cordons to end, and it must fit on its own node.
	OneByOne bool
	// Limit, if not nil, bounds the nodes whose pods are considered.
	Limit *NodeLimit

	// noRoom has the cache of [Replicas] for each likeness of replacements. It is nil outside a search.
	noRoom map[string][]bool
}

// allows reports whether the disruption budgets and the caller let all of the pods move.
func (o MoveOptions) allows(set []*movable) bool {
	return (o.OneByOne || withinDisruptionBudgets(set)) && (o.Allow == nil || o.Allow(podsOf(set)))
}

// Plan is a way to make room on one node. It is carried out so: cordon the node; evict each
// pod and wait for its replacement; uncordon. It holds wherever the scheduler puts the replacements.
// If the nodes are uncordoned after only some of the moves, each replacement still finds a node.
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

// Move is the eviction of one pod. To has room for its replacement, or is its own node if that may have to wait for the cordons to end.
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
	options.noRoom = map[string][]bool{}
	candidates := c.candidates(trials, options, plan.Unmovable)
	if len(candidates) == 0 {
		return plan
	}
	wanted := c.one(trials[0].Query)
	for size := 0; size <= options.MaxMoves; size++ {
		plan.Size = size
		for _, home := range candidates {
			for set := range subsets(home.pods, size) {
				if moves, safe := c.tryMoves(wanted, home, set, options); safe {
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

// Rival returns waiting pods for [MoveOptions].
func (c *Cluster) Rival(pod *corev1.Pod, count int) Replicas {
	r := c.one(c.NewQuery(pod))
	r.Count = count
	return r
}

// one returns a single replica whose cache lasts over many questions.
func (c *Cluster) one(q *Query) Replicas {
	return Replicas{Query: q, Count: 1, noRoom: make([]bool, len(c.Nodes))}
}

func (c *Cluster) candidates(trials []Trial, options MoveOptions, unmovable map[string]int) []candidate {
	var candidates []candidate
	budgets := indexDisruptionBudgets(options.DisruptionBudgets)
	for t := range within(options.Limit, trials) {
		if !t.Curable() || t.Verdict.Cause.Permanent() {
			continue
		}
		home := candidate{terminating: t.Node.Terminating()}
		home.node = t.Node.Without(home.terminating...)
		home.pods = c.movables(home.node, options, budgets, unmovable)
		helps := t.Query.FitsWithout(home.node, podsOf(home.pods)...)
		if helps {
			candidates = append(candidates, home)
		}
		options.Limit.count(home.pods, helps)
	}
	return candidates
}

// movables lists the pods that could leave the node, in the order of [Node.Evictable], and counts the others in unmovable.
func (c *Cluster) movables(n *Node, options MoveOptions, budgets disruptionBudgets, unmovable map[string]int) (pods []*movable) {
	for _, pod := range n.Pods {
		if BelongsToNode(pod) {
			continue
		}
		if m, whyNot := c.newMovable(pod, options, budgets); m != nil {
			pods = append(pods, m)
		} else {
			unmovable[whyNot]++
		}
	}
	sortByCPU(pods, func(m *movable) *corev1.Pod { return m.pod })
	return pods
}

// tryMoves checks one plan for one pod.
func (c *Cluster) tryMoves(wanted Replicas, home candidate, set []*movable, options MoveOptions) (moves []Move, safe bool) {
	if !options.allows(set) || !wanted.Query.FitsWithout(home.node, podsOf(set)...) {
		return nil, false
	}
	question := Question{Pods: []Replicas{wanted}, Gone: home.terminating, Budget: options.Budget}
	return c.checkMoves(question, set, map[string]bool{home.node.Name: true}, options)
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
