package bench

import (
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/managers"
)

// The changes on a node that a scheduler hears of only afterwards.
const (
	causePodEnded   = "a pod had just ended"
	causeForeignPod = "another scheduler's pod had just arrived"
	causeDevices    = "a device's health had just changed"
	causeRestart    = "a restart had reordered admissions"
	unexplained     = "unexplained"
)

// recent is how long a change on a node counts as one that the scheduler may not have seen.
const recent = 3 * time.Second

// refusals counts, by cause, the scheduler's pods that the kubelets refused.
type refusals struct {
	mu      sync.Mutex
	byCause map[string]int
	// logf, if set, gets a line on each.
	logf func(string, ...any)
}

func (r *refusals) snapshot() map[string]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.byCause)
}

// history is one node's recent past. A nil history records nothing.
type history struct {
	refusals *refusals
	node     string
	steps    []step
}

// step is a change with its cause and the report from just before it, or else the admission of a scheduler's pod.
type step struct {
	until  time.Time
	cause  string
	before *numa.Report
	uid    types.UID
	shape  *numa.Pod
}

// surprise notes a change that is about to happen. The caller holds the lock.
func (n *lightNode) surprise(cause string) { n.surpriseFor(cause, recent) }

func (n *lightNode) surpriseFor(cause string, d time.Duration) {
	if n.history != nil {
		before, _ := n.report() // the next publication reports the error
		n.history.add(step{until: time.Now().Add(d), cause: cause, before: before})
	}
}

func (h *history) admitted(pod *corev1.Pod) {
	if h != nil && !isForeign(pod) {
		h.add(step{uid: pod.UID, shape: numa.NewPod(pod)})
	}
}

func (h *history) add(s step) {
	for len(h.steps) > 0 && time.Now().After(h.steps[0].until) {
		h.steps = h.steps[1:]
	}
	h.steps = append(h.steps, s)
}

func (h *history) refused(pod *corev1.Pod, verdict managers.Verdict) {
	if h == nil || isForeign(pod) {
		return
	}
	cause := h.explain(numa.NewPod(pod))
	h.refusals.mu.Lock()
	defer h.refusals.mu.Unlock()
	h.refusals.byCause[cause]++
	if h.refusals.logf != nil {
		h.refusals.logf("%s refused %s (%s): %s", h.node, pod.Name, cause, verdict.Message)
	}
}

// explain blames a recent change only if the pod would have been admitted had
// neither it nor any later one happened. A restart is blamed if it was followed
// by other pods, whose order the scheduler did not choose.
func (h *history) explain(pod *numa.Pod) string {
	for i, change := range slices.Backward(h.steps) {
		if change.before == nil || time.Now().After(change.until) {
			continue
		}
		state, err := numa.NewNode(change.before)
		if err != nil {
			continue
		}
		followed := false
		for _, later := range h.steps[i:] {
			if later.shape != nil {
				state, followed = state.Admit(later.uid, later.shape), true
			}
		}
		if (change.cause == causeRestart && followed) || (change.cause != causeRestart && state.Check(pod).Cause == numa.Fits) {
			return change.cause
		}
	}
	return unexplained
}
