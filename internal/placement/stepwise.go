package placement

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// This file has the steps of a search, for one that keeps its own account of many like nodes.

// CheckRoom is [Query.Check] without pod affinity and spread.
func (q *Query) CheckRoom(n *Node) Result { return q.check(n, nil) }

// TryRoom is CheckRoom with the numbers.
func (q *Query) TryRoom(n *Node) Trial { return q.withNumbers(n, q.CheckRoom(n)) }

// Holds reports whether the pod would take more of the node than its totals.
func (n *Node) Holds(q *Query) bool {
	return q.claims != nil || n.View.State != nil && !q.TotalsOnly && n.View.State.Holds(q.Shape)
}

// With returns the node after it has admitted the pod.
func (n *Node) With(q *Query) *Node { return n.with(q, types.UID("added-"+strconv.Itoa(len(n.Pods)))) }

// Branches gives each way in which the zones and DRA devices of a node can hold one more pod that fits. The node's
// totals and pods stay as they are. Complete is false if there are too many ways to list.
func (n *Node) Branches(q *Query, uid types.UID) (branches []*Node, complete bool) {
	after, shape := n.withDevices(q, uid)
	if n.View.State == nil || q.TotalsOnly {
		return []*Node{&after}, true
	}
	states, complete := after.View.State.Branches(uid, shape)
	return after.inStates(states), complete
}

// Started gives the node in each of the states that it could be in once all init containers have finished.
func (n *Node) Started() []*Node {
	if n.View.State == nil {
		return []*Node{n}
	}
	return n.inStates(slices.Collect(n.View.State.Started().Outcomes()))
}

func (n *Node) inStates(states []*numa.Node) []*Node {
	nodes := make([]*Node, len(states))
	for i, state := range states {
		after := *n
		after.View.State = state
		nodes[i] = &after
	}
	return nodes
}

// Excludes reports whether a host port or an anti-affinity keeps the pod off a node on which the other runs.
func (q *Query) Excludes(other *corev1.Pod, node *corev1.Node) bool {
	applies := func(terms []term, pod *corev1.Pod) bool {
		return slices.ContainsFunc(terms, func(t term) bool {
			_, labelled := node.Labels[t.key]
			return labelled && t.matches(q.cluster, pod)
		})
	}
	_, theirs := podinfo.RequiredTerms(other.Spec.Affinity)
	return len(q.ports) > 0 && q.sharesPort(other) || applies(q.peers.antiAffinity, other) || applies(newTerms(other, theirs), q.Pod)
}

// NeedsOthers reports whether the pod has an affinity or a spread constraint that must hold.
func (q *Query) NeedsOthers() bool { return q.peers.needsOthers() }

// Wants reports whether the other is a pod that this one must be near.
func (q *Query) Wants(other *corev1.Pod) bool {
	return len(q.peers.affinity) > 0 && q.peers.matchesAffinity(other)
}

// Watches reports whether the other pod's coming to a node can open a node to this one, or close a different one.
func (q *Query) Watches(other *corev1.Pod) bool {
	return q.Wants(other) || q.peers.closesOtherNodes(other)
}

// Peers follows one pod's affinity and spread while other pods come and go.
type Peers struct{ peers *peers }

// PeersOn counts the pods of other nodes than the cluster's. It reads only each node's Object, Name and Pods.
func (q *Query) PeersOn(nodes []*Node) *Peers {
	elsewhere := *q.cluster
	elsewhere.Nodes = nodes
	p := *q.peers
	p.spreads, p.matching, p.conflicting = elsewhere.newSpreads(q), domains{}, domains{}
	for _, n := range nodes {
		p.count(n.Object, 1, n.Pods...)
	}
	return &Peers{&p}
}

// Count notes that a pod has come to a node, or with a delta of -1 has left it.
func (p *Peers) Count(node *corev1.Node, delta int, pod *corev1.Pod) { p.peers.count(node, delta, pod) }

// Check gives the rule that closes the node to the pod and its topology key, or Fits.
func (p *Peers) Check(node *corev1.Node) (cause Cause, key string) { return p.peers.check(node) }

// SpreadsOver gives the key of a spread constraint for which the node's domain counts, if there is one.
func (q *Query) SpreadsOver(node *corev1.Node) string {
	for _, s := range q.PeersOn([]*Node{{Object: node, Name: node.Name}}).peers.spreads {
		if s.eligible[node.Name] {
			return s.key
		}
	}
	return ""
}
