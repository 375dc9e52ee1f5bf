package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
)

// DrainCause is why a drain would not end, or could leave a pod without a node.
type DrainCause string

// The causes that are found here. A [Replacement] can give others.
const (
	// DrainNoRoom means that no way was found to place all of the replacements.
	DrainNoRoom DrainCause = "no_room"
	// DrainOrder means that they fit in some orders of arrival, and not in others.
	DrainOrder DrainCause = "order"
	// DrainRefusal means that a scheduler which does not see zones could pick a node whose kubelet refuses the pod.
	DrainRefusal DrainCause = "refusal"
	// DrainUnproven means that the replacements fit in one order, and that not all others could be tried.
	DrainUnproven DrainCause = "unproven"
	// DrainBudget means that the API server would go on refusing an eviction.
	DrainBudget DrainCause = "disruption_budget"
	// DrainSharedVolume means that replacements could go to different nodes, though only one node can mount their volume.
	DrainSharedVolume DrainCause = "shared_volume"
	// DrainUnchecked means that the replacement needs something that is not known.
	DrainUnchecked DrainCause = "unchecked"
)

// Replacement is the pod that comes in place of an evicted one.
type Replacement struct {
	// Pod is nil if none comes, or if Cause is set.
	Pod *corev1.Pod
	// Likeness is equal for pods that every node and every other pod treats alike.
	Likeness string
	// Blind is set if the pod's scheduler does not see zones.
	Blind bool
	// Cause and Why say what is wrong with the eviction, whatever room there is.
	Cause DrainCause
	Why   string
}

// DrainOptions has what the cluster's nodes do not show.
type DrainOptions struct {
	DisruptionBudgets []policyv1.PodDisruptionBudget
	// Replace is also given the replacements that an earlier step of [Cluster.RollingDrain] has placed.
	Replace func(*corev1.Pod) Replacement
	// Waiting are pods without a node, which may take room first.
	Waiting []Replacement
	// Trials limits each search. Each gets more in a large cluster.
	Trials int
}

// Drain is what would follow if nodes were cordoned, and then had their pods evicted.
type Drain struct {
	Nodes []string
	// Evicted leaves out the pods that have ended.
	Evicted []*corev1.Pod
	// Problems is empty if each replacement finds another node, in whatever order they come and wherever the others go.
	Problems []DrainProblem
	// Example is one way in which the replacements could be placed. Misaligned are those that get DRA devices away from their CPUs in it.
	Example    []Move
	Misaligned []*corev1.Pod
	// Pacing are the budgets under which some evictions wait until earlier replacements are ready.
	Pacing []*policyv1.PodDisruptionBudget
}

// DrainProblem is a reason not to drain.
type DrainProblem struct {
	Cause DrainCause
	// Pods are evicted pods that are alike. The problem can hit any Count of them.
	Pods  []*corev1.Pod
	Count int
	// Why is empty if the problem is one of room.
	Why string
	// Trial is the answer of the closest node or, for DrainRefusal, of the one that refuses. It is nil if there is no other node.
	Trial *Trial
	// Before are the pods whose replacements, or which themselves, come first in the order that fails.
	Before []Move
}

// kind is like pods that need a node: replacements, or pods that wait already.
type kind struct {
	Replicas
	// pods are the cluster's own, and successors are what comes for each.
	pods, successors []*corev1.Pod
	blind            bool
	// holds is set if the pods would hold a part of a zone on some node.
	holds bool
}

type drain struct {
	Drain
	options DrainOptions
	// cluster has the nodes cordoned, and without the pods that leave them.
	cluster *Cluster
	// closed has the nodes that no replacement can count on.
	closed        map[string]bool
	kinds, rivals []*kind
	example       *Answer
	// paced are the pods that the budgets of Pacing guard.
	paced []*corev1.Pod
}

// Drain follows `kubectl drain`, which cordons all of the nodes before it evicts a pod. The nodes must exist.
func (c *Cluster) Drain(nodes []string, options DrainOptions) *Drain {
	return &c.drain(nodes, options, map[*policyv1.PodDisruptionBudget]int{}).Drain
}

// drain takes and updates the number of pods that each budget has lost for good.
func (c *Cluster) drain(nodes []string, options DrainOptions, lost map[*policyv1.PodDisruptionBudget]int) *drain {
	var evicted []*corev1.Pod
	for _, name := range nodes {
		for _, pod := range c.Node(name).Pods {
			if DrainEvicts(pod) {
				evicted = append(evicted, pod)
			}
		}
	}
	d, unreplaced := c.newDrain(nodes, evicted, options)
	d.checkBudgets(unreplaced, lost)
	d.checkVolumes(c)
	d.checkRoom()
	if len(d.Problems) == 0 {
		d.checkPacing(c)
	}
	return d
}

// newDrain also returns the pods that are let go without a replacement.
func (c *Cluster) newDrain(nodes []string, evicted []*corev1.Pod, options DrainOptions) (d *drain, unreplaced []*corev1.Pod) {
	d = &drain{Drain: Drain{Nodes: nodes, Evicted: evicted}, options: options, closed: c.nominatedNodes()}
	for _, name := range nodes {
		d.closed[name] = true
	}
	leaving := slices.DeleteFunc(slices.Clone(evicted), BelongsToNode)
	d.cluster = c.InOrder(Question{Gone: leaving}).After().WithCordons(true, nodes...)
	return d, d.findKinds(leaving)
}

// nominatedNodes are those where the scheduler makes room for a waiting pod. That room includes what is free already.
func (c *Cluster) nominatedNodes() map[string]bool {
	nodes := map[string]bool{}
	for _, pod := range c.Waiting {
		if name := pod.Status.NominatedNodeName; name != "" {
			nodes[name] = true
		}
	}
	return nodes
}

func (d *drain) refuse(cause DrainCause, why string, pods ...*corev1.Pod) {
	d.Problems = append(d.Problems, DrainProblem{Cause: cause, Pods: pods, Count: len(pods), Why: why})
}

// findKinds returns the pods that are let go without a replacement.
func (d *drain) findKinds(leaving []*corev1.Pod) (unreplaced []*corev1.Pod) {
	replacements, waiting := map[string]*kind{}, map[string]*kind{}
	for _, pod := range leaving {
		switch next := d.options.Replace(pod); {
		case next.Cause != "":
			d.refuse(next.Cause, next.Why, pod)
		case next.Pod == nil:
			unreplaced = append(unreplaced, pod)
		default:
			d.kinds = d.join(d.kinds, replacements, pod, next)
		}
	}
	for _, k := range d.kinds {
		k.Closed = d.closed
		if why := whyUnchecked(k.Query); why != "" {
			d.refuse(DrainUnchecked, why, k.pods...)
		}
	}
	for _, pod := range d.options.Waiting {
		d.rivals = d.join(d.rivals, waiting, pod.Pod, pod)
	}
	d.rivals = slices.DeleteFunc(d.rivals, func(k *kind) bool { return len(d.cluster.contenders([]Replicas{k.Replicas}, nil)) == 0 })
	return unreplaced
}

// join counts a pod with its kind, which it adds to the list and the index if it is new.
func (d *drain) join(kinds []*kind, index map[string]*kind, pod *corev1.Pod, next Replacement) []*kind {
	k := index[next.Likeness]
	if k == nil {
		q := d.cluster.NewQuery(next.Pod)
		k = &kind{Replicas: Replicas{Query: q}, blind: next.Blind}
		k.holds = !q.Shape.Indifferent() && slices.ContainsFunc(d.cluster.Nodes, func(n *Node) bool { return n.Holds(q) })
		index[next.Likeness], kinds = k, append(kinds, k)
	}
	k.pods, k.successors, k.Count = append(k.pods, pod), append(k.successors, next.Pod), k.Count+1
	return kinds
}

func whyUnchecked(q *Query) string {
	switch {
	case q.ClaimsUnchecked():
		return "the resource claims or their templates cannot be read, so it is not known where the devices can be had"
	case len(q.Unchecked) > 0:
		return q.Unchecked[0] + " is not bound to a known PersistentVolume, so it is not known which nodes can reach it"
	}
	return ""
}

// checkRoom tries one order, which names all the pods that lack room in it, and then every other.
func (d *drain) checkRoom() {
	question := Question{Gradual: true}
	for _, k := range d.kinds {
		question.Pods = append(question.Pods, k.Replicas)
	}
	start := d.cluster.InOrder(Question{})
	d.example = start.Then(question)
	d.Example = d.movesOf(d.example)
	for i, placed := range d.example.Placed {
		if placed.Misaligned {
			d.Misaligned = append(d.Misaligned, d.Example[i].Pod)
		}
	}
	if d.example.Fits {
		d.checkOrders()
		return
	}
	cause, before := DrainNoRoom, []Move(nil)
	if d.cluster.InSomeOrder(question).Fits {
		cause, before = DrainOrder, d.Example
	}
	for _, k := range d.kinds {
		problem := DrainProblem{Cause: cause, Pods: k.pods, Count: k.Count, Before: before}
		for _, placed := range d.example.Placed {
			if placed.Query == k.Query {
				problem.Count--
			}
		}
		if problem.Count == 0 {
			continue
		}
		problem.Trial = d.closest(start, k)
		if problem.Trial != nil && problem.Trial.Fits() {
			problem.Trial = d.closest(d.example, k)
		}
		d.Problems = append(d.Problems, problem)
	}
}

// closest returns nil if all nodes are closed.
func (d *drain) closest(after *Answer, k *kind) *Trial {
	trials := slices.DeleteFunc(after.Next(k.Query), func(t Trial) bool { return d.closed[t.Node.Name] })
	if len(trials) == 0 {
		return nil
	}
	return new(slices.MinFunc(trials, Closer))
}

// eachPlaced calls visit with the position in Placed of each of an answer's pods, its kind, and its position in that.
func (d *drain) eachPlaced(a *Answer, visit func(position int, k *kind, member int)) {
	kinds, taken := map[*Query]*kind{}, map[*Query]int{}
	for _, k := range slices.Concat(d.kinds, d.rivals) {
		kinds[k.Query] = k
	}
	for i, placed := range a.Placed {
		visit(i, kinds[placed.Query], taken[placed.Query])
		taken[placed.Query]++
	}
}

func (d *drain) movesOf(a *Answer) (moves []Move) {
	d.eachPlaced(a, func(position int, k *kind, member int) {
		moves = append(moves, Move{Pod: k.pods[member], To: a.Placed[position].Node})
	})
	return moves
}

// after returns the cluster with the example's replacements running under their predecessors' names. The nodes are still cordoned.
func (d *drain) after() *Cluster {
	after := d.example.After()
	d.eachPlaced(d.example, func(position int, k *kind, member int) {
		node, uid := d.example.Placed[position].Node, d.example.uidOf(position)
		pod := FindPod(after.Node(node).Pods, uid)
		*pod = *k.successors[member]
		pod.UID, pod.Spec.NodeName = uid, node
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: k.pods[member].Status.Conditions}
	})
	return after
}
