// Package holds keeps pods off the nodes where room is being made for others. Waiting gangs and package makeroom both hold nodes through it.
//
// Holds live in the leader's memory only, so none outlasts it.
package holds

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// Hold is a set of nodes that some pods may not go to. It is not changed once it is set.
type Hold struct {
	Nodes sets.Set[string]
	// Reason is what the pods that are kept out are told.
	Reason   string
	KeepsOut func(state fwk.CycleState, pod *corev1.Pod, node string) bool
	// Serves, if not nil, says what the hold does for a pod.
	Serves func(*corev1.Pod) (Claim, bool)
}

// Claim is a waiting pod's part in a hold.
type Claim struct {
	// Node is the pod's nominated node. It is empty for a member that its gang does not need yet.
	Node string
	// Note is added to the pod's condition.
	Note string
	// Moving is set while pods are moved, during which the pod does not preempt.
	Moving bool
}

// Table has the holds by the name of their owner. The zero value has none. It is safe for concurrent use, and reading takes no lock.
type Table struct {
	mu      sync.Mutex
	byOwner map[string]*Hold
	// current is nil while there are no holds.
	current atomic.Pointer[index]
}

type index struct {
	byNode  map[string][]*Hold
	serving []*Hold
}

// Set replaces an owner's hold. Nil means none. If that opens a node, the caller must requeue the waiting pods.
func (t *Table) Set(owner string, hold *Hold) (opened bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.byOwner[owner]
	if t.byOwner == nil {
		t.byOwner = map[string]*Hold{}
	}
	t.byOwner[owner] = hold
	if hold == nil {
		delete(t.byOwner, owner)
	}
	t.current.Store(indexOf(t.byOwner))
	return before != nil && (hold == nil || !hold.Nodes.IsSuperset(before.Nodes))
}

func indexOf(holds map[string]*Hold) *index {
	if len(holds) == 0 {
		return nil
	}
	x := &index{byNode: map[string][]*Hold{}}
	for _, owner := range slices.Sorted(maps.Keys(holds)) {
		hold := holds[owner]
		for node := range hold.Nodes {
			x.byNode[node] = append(x.byNode[node], hold)
		}
		if hold.Serves != nil {
			x.serving = append(x.serving, hold)
		}
	}
	return x
}

// Empty reports whether no node is held.
func (t *Table) Empty() bool { return t.current.Load() == nil }

// Filter returns nil unless a hold keeps the pod off the node.
func (t *Table) Filter(state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	x := t.current.Load()
	if x == nil {
		return nil
	}
	for _, hold := range x.byNode[node] {
		if hold.KeepsOut(state, pod, node) {
			return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, hold.Reason)
		}
	}
	return nil
}

// ClaimOf returns what a hold does for the pod, if one does anything.
func (t *Table) ClaimOf(pod *corev1.Pod) (Claim, bool) {
	if x := t.current.Load(); x != nil {
		for _, hold := range x.serving {
			if claim, served := hold.Serves(pod); served {
				return claim, true
			}
		}
	}
	return Claim{}, false
}

// ReasonOn returns that of a hold which serves other pods, and keeps this one off a node that matches. It is empty if there is none.
func (t *Table) ReasonOn(state fwk.CycleState, pod *corev1.Pod, match func(node string) bool) string {
	x := t.current.Load()
	if x == nil {
		return ""
	}
	for _, hold := range x.serving {
		for node := range hold.Nodes {
			if match(node) && hold.KeepsOut(state, pod, node) {
				return hold.Reason
			}
		}
	}
	return ""
}

// HeldByOthers returns the nodes of all holds but one owner's.
func (t *Table) HeldByOthers(owner string) sets.Set[string] {
	t.mu.Lock()
	defer t.mu.Unlock()
	nodes := sets.New[string]()
	for other, hold := range t.byOwner {
		if other != owner {
			nodes.Insert(hold.Nodes.UnsortedList()...)
		}
	}
	return nodes
}
