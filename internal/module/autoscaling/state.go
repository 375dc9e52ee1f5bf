package autoscaling

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	// RuledOut is set if the placeholders excluded the node's instance type. It may then have come for other pods.
	RuledOut bool `json:"ruledOut,omitempty"`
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
	// unrelated means that the node has come for other pods. It is not reported.
	unrelated Outcome = "unrelated"
)

// Outcomes lists those that are reported.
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

func (r *round) forgetFailures() {
	all := r.plan.State.Failures
	newestFirst := slices.SortedFunc(maps.Keys(all), func(a, b string) int { return all[b].Last.Compare(all[a].Last.Time) })
	for i, key := range newestFirst {
		if r.shapes[key] == nil && (i >= maxRecords || r.Now.Sub(all[key].Last.Time) > forgetAfter) {
			delete(all, key)
		}
	}
}
