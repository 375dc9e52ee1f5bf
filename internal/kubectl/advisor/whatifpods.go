package advisor

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// displaced is a pod that its kubelet would fail.
type displaced struct {
	// position is among the affected pods.
	position    int
	owner       types.UID
	replacement *corev1.Pod
}

// affectedPods sets movesVary if the replacements of the pods that move fit only in some orders.
func (c *Cluster) affectedPods(restarts []*restart) (pods []answer.AffectedPod, movesVary bool) {
	pods = []answer.AffectedPod{}
	var changed []*placement.Node
	var movable []displaced
	for _, r := range restarts {
		for _, t := range r.trials {
			pod := t.Query.Pod
			effect, verdict := c.effectOn(r, t)
			if effect == "" {
				continue
			}
			if effect == answer.EffectRefused && c.isReplaced(t.Query) {
				replacement := r.keepingAlignment(c.withoutTokens(successor(pod)), t.Query)
				movable = append(movable, displaced{len(pods), metav1.GetControllerOf(pod).UID, replacement})
			}
			pods = append(pods, answer.AffectedPod{Pod: refOf(pod), Node: r.before.Name, Effect: effect, Verdict: verdict})
		}
		if r.after != nil {
			changed = append(changed, r.after)
		}
	}
	return pods, move(c.WithNodes(changed...), movable, pods)
}

// isReplaced reports whether a controller makes the pod anew, for a scheduler that can find it another node.
func (c *Cluster) isReplaced(q *placement.Query) bool {
	return metav1.GetControllerOf(q.Pod) != nil && !placement.BelongsToNode(q.Pod) && (q.Shape.Indifferent() || c.routed(q.Pod))
}

// move marks the pods whose replacements find a node. It reports whether all do, but not in every order.
func move(after *placement.Cluster, movable []displaced, pods []answer.AffectedPod) (varies bool) {
	question, waiting := placement.Question{Gradual: true, Partial: true}, map[*placement.Query][]displaced{}
	for _, alike := range groupBy(movable, func(d displaced) string {
		return fmt.Sprint(d.owner, numa.NewPod(d.replacement).Signature(), placement.RequestsOf(d.replacement), d.replacement.Spec.Volumes)
	}) {
		q := after.NewQuery(alike[0].replacement)
		question.Pods, waiting[q] = append(question.Pods, placement.Replicas{Query: q, Count: len(alike)}), alike
	}
	placed := after.InSomeOrder(question)
	for _, p := range placed.Placed {
		pod := &pods[waiting[p.Query][0].position]
		pod.Effect, pod.To, waiting[p.Query] = answer.EffectMoves, p.Node, waiting[p.Query][1:]
	}
	return placed.Fits && !after.InAnyOrder(question).Fits
}

// effectOn is empty for a pod that would run as it does.
func (c *Cluster) effectOn(r *restart, t placement.Trial) (answer.Effect, answer.Verdict) {
	if !t.Fits() {
		return answer.EffectRefused, describe(t)
	}
	if why := r.whyUnpinned(t.Query); why != "" {
		return answer.EffectUnpinned, answer.Verdict{Cause: "unpinned", Message: why}
	}
	if alignment := r.heldAlignment(t.Query); alignment != "" {
		if verdict := t.Node.View.State.Judge(t.Query.Shape.Asking(alignment)); verdict.Cause != numa.Fits {
			verdict.Demanded = "" // the pod may not have asked for what it has
			t.Result, t.Verdict = placement.Result{Stage: placement.StageZones, Cause: placement.Cause(verdict.Cause.Label())}, verdict
			return answer.EffectUnaligned, describe(t)
		}
	}
	if why := c.whyApartFromDevices(t); why != "" {
		return answer.EffectUnaligned, answer.Verdict{Cause: string(placement.CauseMisaligned), Message: why}
	}
	return "", answer.Verdict{}
}

// whyApartFromDevices is empty unless the pod's CPUs are beside its DRA devices, and may not stay there.
// The pod keeps those devices, and its kubelet does not look at them when it pins the CPUs anew.
func (c *Cluster) whyApartFromDevices(t placement.Trial) string {
	pod, states := t.Query.Pod, t.Node.View.State
	if len(c.Spans(pod)) == 0 || len(c.Misses(pod)) > 0 {
		return ""
	}
	pinning := states.Pinning(t.Query.Shape)
	spans := t.Node.Devices().Spans(pod, pinning, c.ClaimsOf(pod))
	if i := slices.IndexFunc(spans, func(s dra.Span) bool { return !s.Aligned }); i >= 0 {
		return "after the restart " + spans[i].String()
	}
	if states.Check(t.Query.Shape.PinnedTo(dra.Relied(pinning, spans))).Cause != numa.Fits {
		return "it is not certain that its CPUs would stay in the zones of its DRA devices"
	}
	return ""
}

func (r *restart) whyUnpinned(q *placement.Query) string {
	loses := func(name corev1.ResourceName) bool {
		return r.idleBefore.State.Demand(q.Shape, name) > 0 && r.idleAfter.State.Demand(q.Shape, name) == 0
	}
	config := &r.idleAfter.Source.Config
	switch {
	case loses(corev1.ResourceCPU) && config.CPUPolicy != numa.CPUPolicyStatic:
		return "its CPUs would be shared, as cpuManagerPolicy is not static"
	case loses(corev1.ResourceMemory) && config.MemoryPolicy != numa.MemoryPolicyStatic:
		return "its memory could be in any zone, as memoryManagerPolicy is not Static"
	case loses(corev1.ResourceCPU) || loses(corev1.ResourceMemory):
		return "the kubelet would pin nothing for a pod with spec.resources under those feature gates"
	}
	return ""
}

// heldAlignment is the alignment that the pod has on its node, as a value of the annotation. It is empty if it has none.
func (r *restart) heldAlignment(q *placement.Query) numa.Alignment {
	candidates := []numa.Alignment{numa.AlignmentRequired}
	own, _ := numa.AlignmentOf(q.Pod) // a misspelt value asks for nothing
	if own == numa.AlignmentSingleZone || r.idleBefore.Scope == numa.ScopePod {
		candidates = slices.Insert(candidates, 0, numa.AlignmentSingleZone)
	}
	for _, alignment := range candidates {
		shape, idle := q.Shape.Asking(alignment), r.idleBefore.State
		if idle.Holds(shape) && idle.Check(shape).Cause == numa.Fits && r.before.View.Report.State.Missed(q.Pod.UID, shape) == 0 {
			return alignment
		}
	}
	return ""
}

// keepingAlignment has a replacement ask for the alignment that the pod has.
func (r *restart) keepingAlignment(replacement *corev1.Pod, q *placement.Query) *corev1.Pod {
	if alignment := r.heldAlignment(q); alignment != "" {
		metav1.SetMetaDataAnnotation(&replacement.ObjectMeta, wellknown.AlignmentAnnotation, string(alignment))
	}
	return replacement
}
