package autoscaling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// followAddedNodes notes new nodes, and judges those that have started.
func (r *round) followAddedNodes() {
	state := &r.plan.State
	known := slices.Sorted(maps.Keys(state.Added))
	r.noteAddedNodes()
	for _, name := range known {
		added := state.Added[name]
		if added.Outcome == "" && !r.starting[name] {
			added.Outcome = r.judge(name, added)
			if slices.Contains(Outcomes, added.Outcome) {
				r.plan.Outcomes = append(r.plan.Outcomes, added.Outcome)
			}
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
	suiting, ruledOut := map[string][]string{}, map[string][]string{}
	for _, pod := range r.placeholders {
		// A new node can have the host name of one that the placeholder lists, and that has gone.
		terms, _ := forNewNodes(requiredTerms(pod))
		q, key := r.cluster.NewQuery(withTerms(pod, terms)), pod.Labels[wellknown.PlaceholderLabel]
		for _, n := range r.cluster.Nodes {
			switch {
			case !pod.CreationTimestamp.Before(&n.Object.CreationTimestamp), r.plan.State.Added[n.Name] != nil:
			case couldHold(n, q):
				suiting[n.Name] = append(suiting[n.Name], key)
			case r.mayDefy(n, r.shapes[key]):
				ruledOut[n.Name] = append(ruledOut[n.Name], key)
			}
		}
	}
	note := func(shapes map[string][]string, isRuledOut bool) {
		for name, keys := range shapes {
			created := r.cluster.Node(name).Object.CreationTimestamp
			r.plan.State.Added[name] = &AddedNode{Shapes: slices.Compact(slices.Sorted(slices.Values(keys))), Created: created, RuledOut: isRuledOut}
			r.plan.Unsettled = true
		}
	}
	note(ruledOut, true)
	note(suiting, false)
}

// mayDefy reports whether the node may have come for the shape, which may be nil, though its type was ruled out.
// The Cluster Autoscaler goes by a node group's template, which need not name the type that the cloud then delivers.
func (r *round) mayDefy(n *placement.Node, s *shape) bool {
	return r.Settings.Autoscaler == ClusterAutoscaler && s != nil && slices.Contains(s.unfit, instanceTypeOf(n.Object)) && couldHold(n, s.demands[0].query)
}

// isAwaiting reports whether a node that has come for the shape is still to be judged.
func (r *round) isAwaiting(s *shape) bool {
	for _, added := range r.plan.State.Added {
		if added.Outcome == "" && !added.RuledOut && slices.Contains(added.Shapes, s.key) {
			return true
		}
	}
	return false
}

// judge counts a failure for each shape that still waits, and that the node cannot take. It is empty if it is too early to tell.
func (r *round) judge(name string, added *AddedNode) Outcome {
	n := r.cluster.Node(name)
	if added.RuledOut {
		return r.judgeRuledOut(name, n, added)
	}
	used, failed := n != nil && len(r.pinnedOn(n)) > 0, false
	for _, key := range added.Shapes {
		var instanceType, why string
		if s := r.shapes[key]; s != nil {
			instanceType, why = r.whyUnfit(n, s)
			used, failed = used || why == "", failed || why != ""
		}
		switch failures, why := r.plan.State.Failures[key], cmp.Or(why, r.whyUnguardable(n)); {
		case why != "":
			r.noteFailure(key, instanceType, "node "+name+" "+why)
		case used && failures != nil:
			failures.Others = 0
		}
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

// judgeRuledOut takes a node that stays empty for ours. Of those that came together it counts one, since
// the waiting pods themselves can bring many such nodes, and placeholders then bring the right ones.
func (r *round) judgeRuledOut(name string, n *placement.Node, added *AddedNode) Outcome {
	switch {
	case n != nil && len(n.Evictable()) > 0:
		return unrelated
	case n != nil && r.age(n.Object) < joinGrace:
		r.plan.Unsettled = true
		return ""
	}
	for _, key := range added.Shapes {
		if failures := r.plan.State.Failures[key]; failures == nil || failures.Last.Before(&added.Created) {
			r.noteFailure(key, "", "node "+name+" is of a type that cannot align the pod, and that was not asked for; give each node group one type")
		}
	}
	return Unfit
}

// whyUnguardable is empty unless the autoscaler could remove the node at once, and would then add another, without end.
func (r *round) whyUnguardable(n *placement.Node) string {
	if n == nil {
		return ""
	}
	key := guardKeys[r.Settings.Autoscaler]
	if value, byUser := usersGuard(n.Object, key); byUser && value != "true" {
		return fmt.Sprintf("cannot be kept from scale-down, as it has the annotation %s=%.20s; remove that from its template", key, value)
	}
	return ""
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

// noteFailure counts an instance type once.
func (r *round) noteFailure(key, instanceType, why string) {
	failures := r.plan.State.Failures[key]
	if failures == nil {
		failures = &Failures{}
		r.plan.State.Failures[key] = failures
	}
	failures.Last, failures.Why = metav1.NewTime(r.Now).Rfc3339Copy(), text.Cut(why, maxWhy)
	if instanceType == "" {
		failures.Others++
	} else if !slices.Contains(failures.InstanceTypes, instanceType) {
		failures.InstanceTypes = append(slices.Clip(failures.InstanceTypes), instanceType)
	}
	for _, d := range r.demands {
		if d.shape.key == key {
			r.notice(d.pods, corev1.EventTypeWarning, ReasonUnfit, "The added "+failures.Why)
		}
	}
}
