package room

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// rules say which pods may make room for those of one search.
type rules struct {
	*search
	// priority is the lowest of the waiting pods, and controllers are theirs.
	priority    int32
	controllers sets.Set[types.UID]
	// moved counts the last hour's moves by controller.
	moved map[types.UID]int
}

func (s *search) moveOptions() placement.MoveOptions {
	r := &rules{search: s, priority: math.MaxInt32, controllers: sets.New[types.UID](), moved: map[types.UID]int{}}
	for q := range s.pods {
		for _, pod := range s.pods[q] {
			r.priority = min(r.priority, corehelpers.PodPriority(pod))
			r.controllers.Insert(controllerOf(pod))
		}
	}
	options := placement.MoveOptions{
		MaxMoves: s.MaxMoves, Budget: &placement.Budget{Trials: baseTrials + trialsPerNode*len(s.cluster.Nodes)},
		Limit:             &placement.NodeLimit{Candidates: maxCandidates, Tried: maxTried, Start: uint64(s.Now.UnixMicro())},
		DisruptionBudgets: s.Budgets, Replace: r.replace, Rivals: s.rivals(), Jobs: true, OneByOne: true,
	}
	if s.Limits == nil {
		return options
	}
	recent := s.Limits.History.within(s.Now)
	for _, record := range recent {
		r.moved[record.Owner]++
	}
	options.MaxMoves = min(s.MaxMoves, max(s.Limits.PerHour-len(recent), 0))
	options.Allow = func(pods []*corev1.Pod) bool { return len(pods) <= options.MaxMoves && r.withinOwnersLimit(pods) }
	return options
}

func (r *rules) withinOwnersLimit(pods []*corev1.Pod) bool {
	for i, pod := range pods {
		count := r.moved[controllerOf(pod)]
		for _, other := range pods[i:] {
			if controllerOf(other) == controllerOf(pod) {
				count++
			}
		}
		if count > r.Limits.PerOwner {
			return false
		}
	}
	return true
}

func (r *rules) replace(pod *corev1.Pod) (replacement *corev1.Pod, whyNot string) {
	for _, rule := range []func(*corev1.Pod) string{r.whyLimited, r.whyFixed, r.whyNotReplaced} {
		if whyNot := rule(pod); whyNot != "" {
			return nil, whyNot
		}
	}
	return successor(pod), ""
}

// whyLimited has the rules that a suggestion leaves to the person who confirms it.
func (r *rules) whyLimited(pod *corev1.Pod) string {
	switch limits := r.Limits; {
	case limits == nil:
	case r.cluster.NamespaceLabels(pod.Namespace)[wellknown.MoveLabel] != wellknown.MoveEnabled:
		return "its namespace lacks the label " + wellknown.MoveLabel + "=" + wellknown.MoveEnabled
	case pod.Status.StartTime == nil || limits.MinAge > 0 && r.Now.Sub(pod.Status.StartTime.Time) < limits.MinAge:
		return "younger than minPodAge"
	case GracePeriod(pod) > limits.MaxGrace:
		return "its termination grace period is longer than the deadline"
	case r.moved[controllerOf(pod)] >= limits.PerOwner:
		return "its owner has reached maxMovesPerOwner"
	case limits.Refused != nil && limits.Refused(pod):
		return "its eviction was refused"
	}
	return ""
}

func (r *rules) whyFixed(pod *corev1.Pod) string {
	switch _, inGang := gang.Of(pod); {
	case inGang:
		return "member of a gang"
	case corehelpers.PodPriority(pod) > r.priority:
		return "higher priority"
	case r.controllers.Has(controllerOf(pod)):
		return "the waiting pod's own workload"
	case !r.Ours(pod):
		return "another scheduler"
	case !isVouchedFor(pod) && slices.ContainsFunc(pod.Spec.Volumes, placement.KeepsLocalData):
		return "local data, and no " + wellknown.MovableAnnotation
	}
	return ""
}

func (r *rules) whyNotReplaced(pod *corev1.Pod) string {
	if whyNot := r.owners().whyNotReplaced(pod); whyNot != "" {
		return whyNot
	}
	if room, _ := r.owners().quotas[pod.Namespace].Charged(pod, -1).Room(pod); room < 1 {
		return "a quota has no room for its replacement"
	}
	return ""
}

// isVouchedFor reports whether the pod's author says that a move loses nothing.
func isVouchedFor(pod *corev1.Pod) bool {
	return pod.Annotations[wellknown.MovableAnnotation] == "true"
}

// successor returns the pod as its controller would make it anew. It shares the pod's contents.
func successor(pod *corev1.Pod) *corev1.Pod {
	next := *pod
	next.Spec.NodeName, next.Status = "", corev1.PodStatus{}
	return &next
}

// controllerOf is empty for an object without one.
func controllerOf(object metav1.Object) types.UID {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return owner.UID
	}
	return ""
}
