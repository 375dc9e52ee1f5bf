package placement

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// CheckMoves judges what is left of a plan, on a cluster in which the plan's own cordons are not set. It returns the
// moves in the order in which to make them, and none if the wanted pods fit without. WhyNot is empty if the plan holds.
func (c *Cluster) CheckMoves(wanted Question, pods []*corev1.Pod, cordon []string, options MoveOptions) (moves []Move, whyNot string) {
	wanted.Gone, wanted.Budget = c.withTerminating(wanted.Gone), options.Budget
	cordoned := map[string]bool{}
	for _, name := range cordon {
		cordoned[name] = true
	}
	if _, safe := c.checkMoves(wanted, nil, cordoned, options); safe {
		return nil, ""
	}
	var set []*movable
	budgets := indexDisruptionBudgets(options.DisruptionBudgets)
	for _, pod := range slices.Backward(pods) {
		m, whyNot := c.newMovable(pod, options, budgets)
		if m == nil {
			return nil, fmt.Sprintf("pod %s/%s must stay (%s)", pod.Namespace, pod.Name, whyNot)
		}
		set = append(set, m)
	}
	if !options.allows(set) {
		return nil, "a disruption budget or a limit does not allow all of the remaining moves"
	}
	moves, safe := c.checkMoves(wanted, set, cordoned, options)
	if !safe {
		return nil, "the remaining moves would not make the room, or could leave a replacement without a node"
	}
	return moves, ""
}

// withTerminating adds the cluster's pods that are being deleted.
func (c *Cluster) withTerminating(gone []*corev1.Pod) []*corev1.Pod {
	all := slices.Clone(gone)
	for _, n := range c.Nodes {
		all = append(all, slices.DeleteFunc(n.Terminating(), func(pod *corev1.Pod) bool { return slices.Contains(gone, pod) })...)
	}
	return all
}

// checkMoves takes the smallest pod first. The pods whose replacements are sure of another node are moved first. The
// others' replacements may wait while the nodes are cordoned, and then come with the wanted pods, in any order.
func (c *Cluster) checkMoves(wanted Question, set []*movable, cordoned map[string]bool, options MoveOptions) (moves []Move, safe bool) {
	var evicted []*corev1.Pod
	var elsewhere []Replicas
	var unsure []*movable
	options.Budget.spent += len(c.Nodes) / cachedPerTrial
	// The largest pod has the fewest places to go, so it is evicted first.
	for _, m := range slices.Backward(set) {
		if m.replicas.Query == nil {
			m.replicas = c.replacing(m.replacement, options)
		}
		away := Question{Pods: keptOff(cordoned, m.replicas), Gone: append(slices.Clip(evicted), m.pod), Budget: wanted.Budget}
		rivals := slices.Concat(elsewhere, c.contenders(keptOff(cordoned, options.Rivals...), away.Gone))
		switch {
		case len(options.Returning) == 0 && c.InAnyOrder(away, rivals...).Fits:
			elsewhere, evicted = append(elsewhere, away.Pods[0]), away.Gone
		case options.OneByOne && len(unsure) > 0, c.fallsBack(away.Pods[0], away.Gone), options.MayWait != nil && !options.MayWait(away.Pods[0]):
			return nil, false
		default:
			unsure = append(unsure, m)
		}
	}
	returning, gone := slices.Clone(options.Returning), slices.Clone(evicted)
	for _, m := range unsure {
		returning, gone = append(returning, m.replicas), append(gone, m.pod)
		if options.OneByOne {
			returning[len(returning)-1].Only = m.pod.Spec.NodeName
		}
		if !c.canStop(wanted, returning, gone, slices.Concat(elsewhere, options.Rivals)) {
			return nil, false
		}
	}
	end := Question{Pods: slices.Concat(wanted.Pods, returning), Gone: slices.Concat(wanted.Gone, gone), Budget: wanted.Budget, Gradual: wanted.Gradual}
	if !c.InAnyOrder(end, elsewhere...).Fits {
		return nil, false
	}
	moves = c.examples(evicted, elsewhere)
	for _, m := range unsure {
		moves = append(moves, Move{Pod: m.pod, To: m.pod.Spec.NodeName})
	}
	return moves, true
}

// cachedPerTrial is about how many nodes with a cached refusal are passed over in the time of one trial.
const cachedPerTrial = 32

// replacing returns the replica for a replacement. Like ones share what is known of the nodes that refuse them.
func (c *Cluster) replacing(pod *corev1.Pod, options MoveOptions) Replicas {
	r := Replicas{Query: c.NewQuery(pod), Count: 1, alignedOnly: true}
	key := r.Query.Likeness()
	r.noRoom = options.noRoom[key]
	if r.noRoom == nil {
		r.noRoom = make([]bool, len(c.Nodes))
	}
	if options.noRoom != nil {
		options.noRoom[key] = r.noRoom
	}
	return r
}

// canStop reports whether the replacements that wait would all find nodes if the cordons ended after these evictions.
// The pods that a changed template replaces have not gone by then.
func (c *Cluster) canStop(wanted Question, returning []Replicas, evicted []*corev1.Pod, rivals []Replicas) bool {
	gone := slices.Concat(evicted, slices.DeleteFunc(slices.Clone(wanted.Gone), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil }))
	question := Question{Pods: returning, Gone: gone, Budget: wanted.Budget, Gradual: wanted.Gradual}
	return c.InAnyOrder(question, slices.Concat(wanted.Pods, c.contenders(rivals, gone))...).Fits
}

// examples names one node for each replacement.
func (c *Cluster) examples(evicted []*corev1.Pod, replacements []Replicas) (moves []Move) {
	s := c.newSearch(Question{Pods: replacements, Gone: evicted, Budget: unlimited()})
	defer s.finish(nil)
	for i, r := range s.pods {
		move := Move{Pod: evicted[i], To: evicted[i].Spec.NodeName}
		for _, to := range s.openTo(r, 1) {
			s.place(r, to)
			move.To = c.Nodes[to].Name
		}
		moves = append(moves, move)
	}
	return moves
}

func keptOff(nodes map[string]bool, pods ...Replicas) []Replicas {
	pods = slices.Clone(pods)
	for i := range pods {
		pods[i].Closed = nodes
	}
	return pods
}

// contenders leaves out the rivals that have no room on any node, even once the pods have gone.
func (c *Cluster) contenders(rivals []Replicas, gone []*corev1.Pod) (some []Replicas) {
	if len(rivals) == 0 {
		return nil
	}
	s := c.newSearch(Question{Pods: rivals, Gone: gone, Budget: unlimited()})
	defer s.finish(nil)
	nodes := s.everyNode()
	for i, r := range s.pods {
		if slices.ContainsFunc(nodes, func(at int) bool { return s.hasRoom(r, at) }) {
			some = append(some, rivals[i])
		}
	}
	return some
}
