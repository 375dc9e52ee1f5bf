package placement

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/podinfo"
)

// A node can have a hundred pods, which is too many for [Cluster.InAnyOrder] to try their orders. Most of them take only
// totals, though. So each kind is first held to two bounds, either of which proves that a node is left for it.

// maxDepth is the most pods that the first bound tries on one node.
const maxDepth = 3

// checkOrders stops at the first kind that some order leaves without a node.
func (d *drain) checkOrders() {
	all := replicasOfKinds(slices.Concat(d.kinds, d.rivals))
	s := d.cluster.newSearch(Question{Pods: all, Budget: unlimited()})
	defer s.finish(nil)
	for i, k := range d.kinds {
		var problem *DrainProblem
		if k.blind && !k.Query.Shape.Indifferent() {
			problem = d.findRefusal(k)
		}
		// Each of the other pods can close at most one node.
		outnumbered := s.local(s.pods[i]) && len(s.openTo(s.pods[i], s.left())) == s.left()
		if problem == nil && !outnumbered {
			problem = d.findCrowding(k)
		}
		if problem != nil {
			d.Problems = append(d.Problems, *problem)
			return
		}
	}
}

func replicasOfKinds(kinds []*kind) []Replicas {
	all := make([]Replicas, len(kinds))
	for i, k := range kinds {
		all[i] = k.Replicas
	}
	return all
}

func (d *drain) newBudget() *Budget {
	return &Budget{Trials: d.options.Trials + trialsPerNode*(len(d.kinds)+len(d.rivals))*len(d.cluster.Nodes)}
}

// others are all the pods that can come before the last of a kind. The loose ones bear on it only through the nodes' totals.
func (d *drain) others(k *kind) (tied, loose []Replicas) {
	for _, other := range slices.Concat(d.kinds, d.rivals) {
		r := Replicas{Query: other.Query, Count: other.Count}
		if other == k {
			r.Count--
		}
		switch q := k.Query; {
		case r.Count == 0:
		case k.holds && other.holds, q.UsesDRA() && r.Query.UsesDRA(), q.Watches(r.Query.Pod), q.mayExclude(r.Query.Pod):
			tied = append(tied, r)
		default:
			loose = append(loose, r)
		}
	}
	return tied, loose
}

// mayExclude is [Query.Excludes] on a node that has every label.
func (q *Query) mayExclude(other *corev1.Pod) bool {
	node := &corev1.Node{}
	node.Labels = map[string]string{}
	for _, pod := range []*corev1.Pod{q.Pod, other} {
		_, terms := podinfo.RequiredTerms(pod.Spec.Affinity)
		for _, t := range terms {
			node.Labels[t.TopologyKey] = ""
		}
	}
	return q.Excludes(other, node)
}

// findCrowding looks for an order that leaves the last pod of a kind no node.
func (d *drain) findCrowding(k *kind) *DrainProblem {
	problem := &DrainProblem{Cause: DrainUnproven, Pods: k.pods, Count: 1}
	if d.mayLoseDevices(k) {
		problem.Why = "a replacement of the default scheduler may take any DRA device, and so the one that alignment needs"
		return problem
	}
	tied, loose := d.others(k)
	last := Replicas{Query: k.Query, Count: 1, Closed: k.Closed}
	for depth := 1; depth <= maxDepth; depth++ {
		if d.outweighs(last, tied, loose, depth) {
			return nil
		}
	}
	padded := last
	padded.Query = k.Query.paddedBy(loose)
	if len(loose) > 0 && d.cluster.InAnyOrder(Question{Pods: []Replicas{padded}, Budget: d.newBudget()}, tied...).Fits {
		return nil
	}
	worst := d.cluster.InAnyOrder(Question{Pods: []Replicas{last}, Budget: d.newBudget()}, slices.Concat(tied, loose)...)
	switch {
	case worst.Fits:
		return nil
	case worst.CutShort:
		problem.Why = "there is room in one order of arrival, but there are too many others to try them all"
	case slices.ContainsFunc(tied, func(other Replicas) bool { return other.Query != k.Query && k.Query.Wants(other.Query.Pod) }):
		problem.Why = "there is room in one order of arrival, but it depends on where a pod goes that must be near, and that is evicted too"
	default:
		problem.Cause, problem.Trial, problem.Before = DrainOrder, d.closest(worst, k), d.movesOf(worst)
	}
	return problem
}

// mayLoseDevices is needed because a search gives each pod the devices that Nearside's scheduler would.
func (d *drain) mayLoseDevices(k *kind) bool {
	return k.Query.UsesDRA() && k.Query.Shape.Alignment() != "" &&
		slices.ContainsFunc(slices.Concat(d.kinds, d.rivals), func(other *kind) bool { return other.blind && other.Query.prefersAlignment() })
}

// paddedBy returns a query that fits only where the totals have room for all of the others too.
func (q *Query) paddedBy(others []Replicas) *Query {
	padded := *q
	padded.Requests = maps.Clone(q.Requests)
	for name, amount := range q.Requests {
		for _, other := range others {
			if amount > 0 {
				padded.Requests[name] = min(padded.Requests[name]+min(other.Query.Requests[name], maxAmount/int64(other.Count))*int64(other.Count), maxAmount)
			}
		}
	}
	return &padded
}

// outweighs reports whether the other pods are too little to close all of the nodes that are open to one. Each pod does
// a share of what it takes to close a node. If the pods' largest shares on some nodes add up to less than their number, one stays open.
func (d *drain) outweighs(one Replicas, tied, loose []Replicas, depth int) bool {
	one.Count = 0
	s := d.cluster.newSearch(Question{Pods: append(slices.Clip(tied), one), Budget: d.newBudget()})
	defer s.finish(nil)
	target, others := s.pods[len(tied)], slices.Concat(tied, loose)
	if !s.local(target) {
		return false
	}
	var nodes [][]float64
	for _, i := range s.openTo(target, len(s.nodes)) {
		shares, ofTied := make([]float64, len(others)), 1/float64(s.podsToClose(target, i, depth))
		for j, other := range others {
			if cause, _ := other.Query.checkNode(s.nodes[i].Object); cause != Fits {
				continue
			}
			shares[j] = one.Query.shareOfSlack(s.nodes[i], other.Query)
			if j < len(tied) {
				shares[j] = max(shares[j], ofTied)
			}
		}
		nodes = append(nodes, shares)
	}
	return !s.budget.Exhausted() && leavesOneOpen(nodes, others)
}

// shareOfSlack is the largest part, up to 1, that the other pod takes of what a node's totals can spare beside this one.
func (q *Query) shareOfSlack(n *Node, other *Query) (share float64) {
	for name, amount := range q.Requests {
		if amount > 0 {
			share = max(share, float64(other.Requests[name])/float64(n.Available(name)-amount+1))
		}
	}
	return min(share, 1)
}

// leavesOneOpen takes each node's shares of the pods, and tries the roomiest nodes first.
func leavesOneOpen(nodes [][]float64, pods []Replicas) bool {
	const rounding = 1e-9
	sum := func(shares []float64) (total float64) {
		for j, share := range shares {
			total += share * float64(pods[j].Count)
		}
		return total
	}
	slices.SortFunc(nodes, func(a, b []float64) int { return cmp.Compare(sum(a), sum(b)) })
	largest := make([]float64, len(pods))
	for i, shares := range nodes {
		for j, share := range shares {
			largest[j] = max(largest[j], share)
		}
		if sum(largest) < float64(i+1)*(1-rounding) {
			return true
		}
	}
	return false
}

// findRefusal looks for a node whose totals have room for a pod of the kind, while its kubelet may refuse the pod.
func (d *drain) findRefusal(k *kind) *DrainProblem {
	tied, _ := d.others(k)
	s := d.cluster.newSearch(Question{Pods: tied, Budget: d.newBudget()})
	for i := range s.nodes {
		if k.Query.peers.conflict(s.nodes[i].Object) == "" && s.misleads(k.Query, i, map[string]bool{}) {
			trial := k.Query.TryRoom(s.nodes[i])
			return &DrainProblem{Cause: DrainRefusal, Pods: k.pods, Count: 1, Trial: &trial, Before: d.movesOf(s.finish(k.Query))}
		}
	}
	if s.finish(nil).CutShort {
		const why = "the scheduler does not see zones, and there are too many orders of arrival to rule out that a kubelet refuses"
		return &DrainProblem{Cause: DrainUnproven, Pods: k.pods, Count: 1, Why: why}
	}
	return nil
}

// misleads tries to place some of the remaining pods on the i-th node, so that only its zones stand in the query's way.
func (s *search) misleads(q *Query, i int, seen map[string]bool) bool {
	n := s.nodes[i]
	if cause, _ := q.checkPods(n, nil); cause != Fits {
		return false
	}
	if result := q.CheckRoom(n); !result.Fits() || !n.Holds(q) {
		return result.Stage == StageZones || result.Stage == StageReport
	}
	if key, known := n.Key(); known {
		for _, r := range s.pods {
			key += "," + strconv.Itoa(r.Count)
		}
		if seen[key] {
			return false
		}
		seen[key] = true
	}
	for _, r := range s.pods {
		if r.Count > 0 && s.mayHaveRoom(r, i) {
			undo := s.place(r, i)
			if s.misleads(q, i, seen) {
				return true
			}
			undo()
		}
	}
	return false
}
