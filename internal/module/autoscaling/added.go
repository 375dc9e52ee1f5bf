package autoscaling

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// The ConfigMap that holds the [State], in the manager's namespace, and its key.
const (
	StateName = "nearside-autoscaling-state"
	StateFile = "state.json"
)

const (
	// forgetAfter is how long a shape's failures outlast the last of them, once no such pod waits.
	forgetAfter = 24 * time.Hour
	// maxRecords and maxWhy keep the state within the size of a ConfigMap.
	maxRecords, maxWhy = 500, 400
)

// State is what cannot be seen in the cluster, since an autoscaler soon removes a node that is of no use.
type State struct {
	// Added are the nodes that have come for placeholder pods, by name.
	Added map[string]*AddedNode `json:"added,omitempty"`
	// Failures are by shape.
	Failures map[string]*Failures `json:"failures,omitempty"`
}

// AddedNode is a node that came while placeholder pods that it suits were there.
type AddedNode struct {
	Shapes  []string    `json:"shapes"`
	Created metav1.Time `json:"created"`
	// Outcome is empty while the node starts.
	Outcome Outcome `json:"outcome,omitempty"`
}

// Failures are the nodes that came for one shape of pod, and could not take it.
type Failures struct {
	// InstanceTypes are those that were at fault, and Others counts the nodes whose failure rules out no type.
	InstanceTypes []string `json:"instanceTypes,omitempty"`
	Others        int      `json:"others,omitempty"`
	// Last and Why are about the latest.
	Last metav1.Time `json:"last"`
	Why  string      `json:"why"`
}

func (f *Failures) count() int { return len(f.InstanceTypes) + f.Others }

// Outcome is what has become of an added node.
type Outcome string

const (
	// Aligned means that the node can take a pod that it came for, or runs a pinned one.
	Aligned Outcome = "aligned"
	// Unfit means that it could not take the pods, even if it were empty.
	Unfit Outcome = "unfit"
	// Unreported means that it gave no usable report in time.
	Unreported Outcome = "unreported"
	// Unneeded means that the pods had stopped waiting.
	Unneeded Outcome = "unneeded"
)

// Outcomes lists them all.
var Outcomes = []Outcome{Aligned, Unfit, Unreported, Unneeded}

func (s State) clone() State {
	return State{Added: cloneEntries(s.Added), Failures: cloneEntries(s.Failures)}
}

func cloneEntries[T any](entries map[string]*T) map[string]*T {
	clone := make(map[string]*T, len(entries))
	for key, entry := range entries {
		if entry != nil {
			clone[key] = new(*entry)
		}
	}
	return clone
}

// followAddedNodes notes new nodes, and judges those that have started.
func (r *round) followAddedNodes() {
	state := &r.plan.State
	known := slices.Sorted(maps.Keys(state.Added))
	r.noteAddedNodes()
	for _, name := range known {
		added := state.Added[name]
		if added.Outcome == "" && !r.starting[name] {
			added.Outcome = r.judge(name, added)
			r.plan.Outcomes = append(r.plan.Outcomes, added.Outcome)
		}
		// The entry keeps the node from being counted again for a placeholder pod that is older.
		older := func(pod *corev1.Pod) bool { return pod.CreationTimestamp.Before(&added.Created) }
		if added.Outcome != "" && !slices.ContainsFunc(r.placeholders, older) {
			delete(state.Added, name)
		}
	}
	r.forgetFailures()
}

// noteAddedNodes leaves the judging to the next round, in which all of the node's pods are listed.
func (r *round) noteAddedNodes() {
	fresh := map[string]*AddedNode{}
	for _, pod := range r.placeholders {
		// A new node can have the host name of one that the placeholder lists, and that has gone.
		terms, _ := forNewNodes(requiredTerms(pod))
		q, key := r.cluster.NewQuery(withTerms(pod, terms)), pod.Labels[wellknown.PlaceholderLabel]
		for _, n := range r.cluster.Nodes {
			if !pod.CreationTimestamp.Before(&n.Object.CreationTimestamp) || r.plan.State.Added[n.Name] != nil || !couldHold(n, q) {
				continue
			}
			if fresh[n.Name] == nil {
				fresh[n.Name] = &AddedNode{Created: n.Object.CreationTimestamp}
			}
			if added := fresh[n.Name]; !slices.Contains(added.Shapes, key) {
				added.Shapes = append(added.Shapes, key)
			}
		}
	}
	maps.Copy(r.plan.State.Added, fresh)
	r.plan.Unsettled = r.plan.Unsettled || len(fresh) > 0
}

// isAwaiting reports whether a node that has come for the shape is still to be judged.
func (r *round) isAwaiting(s *shape) bool {
	for _, added := range r.plan.State.Added {
		if added.Outcome == "" && slices.Contains(added.Shapes, s.key) {
			return true
		}
	}
	return false
}

// judge counts a failure for each shape that still waits, and that the node cannot take.
func (r *round) judge(name string, added *AddedNode) Outcome {
	n := r.cluster.Node(name)
	used, failed := n != nil && len(r.pinnedOn(n)) > 0, false
	for _, key := range added.Shapes {
		s := r.shapes[key]
		if s == nil {
			continue
		}
		instanceType, why := r.whyUnfit(n, s)
		if why != "" {
			r.noteFailure(s, instanceType, fmt.Sprintf("node %s %s", name, why))
		} else if failures := r.plan.State.Failures[key]; failures != nil {
			failures.Others = 0
		}
		used, failed = used || why == "", failed || why != ""
	}
	switch {
	case used:
		return Aligned
	case !failed:
		return Unneeded
	case n == nil || n.Standing != ledger.Usable:
		return Unreported
	}
	return Unfit
}

// whyUnfit is empty if the node, which may be nil, has taken such a pod or would when empty. It gives the instance type if that is at fault.
func (r *round) whyUnfit(n *placement.Node, s *shape) (instanceType, why string) {
	if n == nil {
		return "", "was removed before it had started"
	}
	others := n.Evictable()
	for _, d := range s.demands {
		alike := func(pod *corev1.Pod) bool { return numa.NewPod(pod).Signature() == d.query.Shape.Signature() }
		if slices.ContainsFunc(others, alike) || d.query.FitsWithout(n, others...) {
			return "", ""
		}
	}
	q, empty := s.demands[0].query, n.Without(others...)
	if trial := q.TryRoom(empty); trial.Curable() && instanceTypeOf(n.Object) != "" && !isUndecided(trial.Cause) {
		return instanceTypeOf(n.Object), fmt.Sprintf("of type %s cannot take the pod even when empty: %s", instanceTypeOf(n.Object), trial.Message())
	}
	return "", "cannot take the pod: " + q.Try(empty).Message()
}

// noteFailure counts an instance type once, since one batch of placeholder pods can bring many nodes of it.
func (r *round) noteFailure(s *shape, instanceType, why string) {
	failures := r.plan.State.Failures[s.key]
	if failures == nil {
		failures = &Failures{}
		r.plan.State.Failures[s.key] = failures
	}
	failures.Last, failures.Why = metav1.NewTime(r.Now).Rfc3339Copy(), text.Cut(why, maxWhy)
	if instanceType == "" {
		failures.Others++
	} else if !slices.Contains(failures.InstanceTypes, instanceType) {
		failures.InstanceTypes = append(slices.Clip(failures.InstanceTypes), instanceType)
	}
	for _, d := range s.demands {
		r.notice(d.pods, corev1.EventTypeWarning, ReasonUnfit, "The added "+failures.Why)
	}
}

func (r *round) forgetFailures() {
	all := r.plan.State.Failures
	newestFirst := slices.SortedFunc(maps.Keys(all), func(a, b string) int { return all[b].Last.Compare(all[a].Last.Time) })
	for i, key := range newestFirst {
		if r.shapes[key] == nil && (i >= maxRecords || r.Now.Sub(all[key].Last.Time) > forgetAfter) {
			delete(all, key)
		}
	}
}
