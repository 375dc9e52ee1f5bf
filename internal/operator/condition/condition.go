// Package condition turns what a reconcile found into conditions, events and a metric.
package condition

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"

	"github.com/nearside-operator/nearside/internal/text"
)

// maxMessage is half of what the API server accepts.
const maxMessage = 16384

// The four states that every resource has. One of Available (with Upgradeable), Progressing and Degraded is True.
const (
	Available   = "Available"
	Upgradeable = "Upgradeable"
	Progressing = "Progressing"
	Degraded    = "Degraded"
)

// ReasonInternalError is the reason for Degraded after a failure that is being retried.
const ReasonInternalError = "InternalError"

var states = []string{Available, Upgradeable, Progressing, Degraded}

// Set collects the conditions of one reconcile. It starts afresh, so no finding outlives its cause.
type Set struct {
	conditions, previous []metav1.Condition
	generation           int64
	// unexamined has the extra types that the reconcile has yet to set.
	unexamined []string
	// events has the type of event that each condition deserves when it changes.
	events map[string]string
}

// NewSet starts the four states and the extra types as Unknown, in that order.
func NewSet(previous []metav1.Condition, generation int64, extra ...string) *Set {
	s := &Set{previous: previous, generation: generation, events: map[string]string{}}
	for _, conditionType := range slices.Concat(states, extra) {
		s.Put(conditionType, metav1.ConditionUnknown, "", "")
	}
	s.unexamined = slices.Clone(extra)
	return s
}

// Put sets a condition. An empty reason stands for the condition's type.
func (s *Set) Put(conditionType string, status metav1.ConditionStatus, reason, message string) {
	next := metav1.Condition{
		Type: conditionType, Status: status, Reason: cmp.Or(reason, conditionType), Message: text.Cut(message, maxMessage),
		ObservedGeneration: s.generation, LastTransitionTime: metav1.Now(),
	}
	if old := meta.FindStatusCondition(s.previous, conditionType); old != nil && old.Status == status {
		next.LastTransitionTime = old.LastTransitionTime
	}
	s.unexamined = slices.DeleteFunc(s.unexamined, func(t string) bool { return t == conditionType })
	if current := meta.FindStatusCondition(s.conditions, conditionType); current != nil {
		*current = next
	} else {
		s.conditions = append(s.conditions, next)
	}
}

// Mark sets a condition to True or False.
func (s *Set) Mark(conditionType string, holds bool, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	s.Put(conditionType, status, "", message)
}

// Warn sets a condition to False and asks for a warning event.
func (s *Set) Warn(conditionType, reason, message string) {
	s.Put(conditionType, metav1.ConditionFalse, reason, message)
	s.events[conditionType] = corev1.EventTypeWarning
}

// Drop forgets an earlier condition, which [Set.Conclude] could otherwise keep.
func (s *Set) Drop(conditionType string) {
	s.previous = slices.DeleteFunc(slices.Clone(s.previous), func(c metav1.Condition) bool { return c.Type == conditionType })
}

// Conclude sets the four states from the outcome of the reconcile, and returns all conditions.
// Unless the resource is available, Available and Upgradeable say why not.
func (s *Set) Conclude(outcome error) []metav1.Condition {
	if outcome != nil && s.endedEarly() {
		s.keepUnexamined()
	}
	state, reason, message := Summarize(outcome)
	for _, conditionType := range states {
		s.Mark(conditionType, conditionType == Upgradeable, "")
	}
	if state != Available {
		s.Put(Available, metav1.ConditionFalse, reason, message)
		s.Put(Upgradeable, metav1.ConditionFalse, reason, message)
	}
	s.Put(state, metav1.ConditionTrue, reason, message)
	s.events[state] = corev1.EventTypeNormal
	if state == Degraded {
		s.events[state] = corev1.EventTypeWarning
	}
	return s.conditions
}

// endedEarly reports whether the reconcile did not get to a condition that an earlier one has decided.
func (s *Set) endedEarly() bool {
	return slices.ContainsFunc(s.previous, func(old metav1.Condition) bool {
		return old.Status != metav1.ConditionUnknown && slices.Contains(s.unexamined, old.Type)
	})
}

// keepUnexamined keeps earlier findings, with the generation that they were made for. To reset them
// would move their transition times, and repeat their warnings once the error is over.
func (s *Set) keepUnexamined() {
	for _, old := range s.previous {
		switch current := meta.FindStatusCondition(s.conditions, old.Type); {
		case current == nil:
			s.conditions = append(s.conditions, old)
		case slices.Contains(s.unexamined, old.Type):
			*current = old
		}
	}
}

// Announce records an event for each condition that is news. Progress that only changes its counts is none.
func (s *Set) Announce(recorder record.EventRecorder, obj runtime.Object) {
	for _, c := range s.conditions {
		eventType := s.events[c.Type]
		old := cmp.Or(meta.FindStatusCondition(s.previous, c.Type), &metav1.Condition{})
		reworded := eventType == corev1.EventTypeWarning && old.Message != c.Message
		if eventType != "" && (old.Status != c.Status || old.Reason != c.Reason || reworded) {
			recorder.Event(obj, eventType, c.Reason, cmp.Or(c.Message, c.Type))
		}
	}
}
