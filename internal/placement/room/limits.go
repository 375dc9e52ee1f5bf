package room

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// Limits bind the moves that the scheduler makes by itself. With them, only pods of namespaces that have opted in are moved.
type Limits struct {
	MinAge time.Duration
	// MaxGrace is the longest termination grace period of a pod that is moved, since nodes stay held while it leaves.
	MaxGrace time.Duration
	// PerHour and PerOwner are the most moves in any hour: in all, and of one controller's pods.
	PerHour, PerOwner int
	History           History
	// Refused, if not nil, picks the pods whose eviction has lately been refused.
	Refused func(*corev1.Pod) bool
}

// GracePeriod is how long the pod may take to leave once it is evicted. It is capped, so that it cannot overflow.
func GracePeriod(pod *corev1.Pod) time.Duration {
	return time.Duration(min(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0), math.MaxInt32)) * time.Second
}

// History is the recent moves, the oldest first.
type History []Record

// Record is one eviction, which may have been refused.
type Record struct {
	At metav1.Time `json:"at"`
	// Owner is the pod's controller.
	Owner types.UID `json:"owner"`
	Pod   string    `json:"pod"`
}

// within returns the moves that count against the limits.
func (h History) within(now time.Time) History {
	return slices.DeleteFunc(slices.Clone(h), func(r Record) bool { return !r.counts(now) })
}

func (r Record) counts(now time.Time) bool { return now.Sub(r.At.Time) < time.Hour }

// MayBeReplacement reports whether the pod's controller made it within an hour of a move of one of its pods.
// No room is made for such a pod, or one move could lead to the next.
func (h History) MayBeReplacement(pod *corev1.Pod) bool {
	return slices.ContainsFunc(h, func(r Record) bool { return r.ledTo(pod) })
}

func (r Record) ledTo(pod *corev1.Pod) bool {
	return r.Owner == controllerOf(pod) && r.counts(pod.CreationTimestamp.Time)
}

// With returns the history with one more move. It drops those that no longer count, unless a replacement may still be among the waiting pods.
func (h History) With(moved *corev1.Pod, now time.Time, waiting []*corev1.Pod) History {
	kept := slices.DeleteFunc(slices.Clone(h), func(r Record) bool { return !r.counts(now) && !slices.ContainsFunc(waiting, r.ledTo) })
	return append(kept, Record{At: metav1.NewTime(now), Owner: controllerOf(moved), Pod: moved.Namespace + "/" + moved.Name})
}

// Unfinished names the pod of the history's last move while it is leaving, and while
// its replacement is neither ready nor older than the deadline. Otherwise it is empty.
func (p *Planner) Unfinished(deadline time.Duration) string {
	history := p.Limits.History
	if len(history) == 0 {
		return ""
	}
	last := history[len(history)-1]
	isDown := func(pod *corev1.Pod) bool {
		switch {
		case controllerOf(pod) != last.Owner:
			return false
		case pod.DeletionTimestamp != nil:
			return pod.Namespace+"/"+pod.Name == last.Pod && !isStuck(pod, p.Now)
		}
		// The owner's later pods are not the replacement, and must not put off all moves for ever.
		created := pod.CreationTimestamp.Time
		return !podinfo.IsReady(pod) && created.Sub(last.At.Time) < p.Limits.MaxGrace+stuckAfter && p.Now.Sub(created) < deadline
	}
	hasOne := func(n *placement.Node) bool { return slices.ContainsFunc(n.Pods, isDown) }
	if slices.ContainsFunc(p.Cluster.Waiting, isDown) || slices.ContainsFunc(p.Cluster.Nodes, hasOne) {
		return last.Pod
	}
	return ""
}
