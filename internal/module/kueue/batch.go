// Package kueue decides whether the pods of Workloads that have quota fit by NUMA zones. It has no client or clock.
//
// It remembers nothing. The room that it has promised is worked out each time, from the Workloads that have
// passed and from those of their pods that are bound, so a restart loses nothing.
package kueue

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	"github.com/nearside-operator/nearside/internal/text"
)

// ControllerName marks the AdmissionChecks that the module answers.
const ControllerName = "nearside.dev/zones"

// Answer is the state that our checks on a Workload should have.
type Answer struct {
	Workload *api.Workload
	State    api.CheckState
	Message  string
}

// Batch is the Workloads that hold quota and have a check of ours, by what they need.
type Batch struct {
	// Checks names our AdmissionChecks.
	Checks sets.Set[string]
	// Due are to be judged, and Passed have been. Both have the more urgent first.
	Due, Passed []*api.Workload
	// Answers are those that do not depend on the nodes.
	Answers []Answer
	// Delayed have been told to retry, and Kueue has noted when, but they still hold their quota.
	Delayed []*api.Workload
}

// NewBatch sorts Workloads.
func NewBatch(workloads []api.Workload, checks sets.Set[string]) *Batch {
	b := &Batch{Checks: checks}
	for i := range workloads {
		if w := &workloads[i]; HoldsQuota(w) && slices.ContainsFunc(w.Status.AdmissionChecks, b.IsOurs) {
			b.add(w)
		}
	}
	slices.SortFunc(b.Due, byUrgency)
	slices.SortFunc(b.Passed, byUrgency)
	return b
}

func (b *Batch) add(w *api.Workload) {
	var unanswered, failed, rejected, delayed bool
	var others []string
	for _, check := range w.Status.AdmissionChecks {
		switch ours := b.IsOurs(check); {
		case check.State == api.Rejected:
			rejected = true
		case check.State == api.Retry:
			failed, delayed = true, delayed || ours && delayIsNoted(w, check)
		case check.State == api.Pending && ours:
			unanswered = true
		case check.State == api.Pending:
			others = append(others, check.Name)
		}
	}
	switch admitted := has(w, api.ConditionAdmitted); {
	case delayed && !rejected && !admitted:
		b.Delayed = append(b.Delayed, w)
	case failed, rejected:
	case !unanswered:
		b.Passed = append(b.Passed, w)
	case admitted:
		// Kueue adds a queue's new check to running jobs too. Any other answer would evict them.
		b.Passed = append(b.Passed, w)
		b.Answers = append(b.Answers, Answer{w, api.Ready, "the workload was admitted before this check applied to it"})
	case len(others) > 0:
		// Another check may bring nodes, or choose among them.
		b.Answers = append(b.Answers, Answer{w, api.Pending, "this check comes last, and waits for " + text.Some(others, 3)})
	default:
		b.Due = append(b.Due, w)
	}
}

// IsOurs reports whether the module answers the check.
func (b *Batch) IsOurs(check api.Check) bool { return b.Checks.Has(check.Name) }

// HoldsQuota reports whether the Workload has quota, and is not about to lose it.
func HoldsQuota(w *api.Workload) bool {
	leaving := has(w, api.ConditionEvicted) || has(w, api.ConditionFinished) || !ptr.Deref(w.Spec.Active, true) || w.DeletionTimestamp != nil
	return w.Status.Admission != nil && has(w, api.ConditionQuotaReserved) && !leaving
}

func has(w *api.Workload, condition string) bool {
	return meta.IsStatusConditionTrue(w.Status.Conditions, condition)
}

func delayIsNoted(w *api.Workload, check api.Check) bool {
	end := check.LastTransitionTime.Add(time.Duration(check.RequeueAfterSeconds) * time.Second)
	return !w.Status.RequeueState.RequeueAt.Time.Before(end)
}

// reservedAt is for a Workload that holds quota.
func reservedAt(w *api.Workload) time.Time {
	return meta.FindStatusCondition(w.Status.Conditions, api.ConditionQuotaReserved).LastTransitionTime.Time
}

func byUrgency(a, b *api.Workload) int {
	return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
