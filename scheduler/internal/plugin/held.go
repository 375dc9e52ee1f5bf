package plugin

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
)

// MakeRoom returns the profile's settings for making room, or nil.
func (p *Plugin) MakeRoom() *v1.MakeRoom { return p.makeRoom }

// preemptFunc is the preemption of one attempt.
type preemptFunc func() (*fwk.PostFilterResult, *fwk.Status)

// preemptAmongHolds also tells a pod of a hold on a node whose totals it lacks: the stock filter counts the pod that the node is held for.
func (p *Plugin) preemptAmongHolds(state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader,
	preempt preemptFunc,
) (*fwk.PostFilterResult, *fwk.Status) {
	result, status := p.nominate(state, pod, preempt)
	reason := p.holds.ReasonOn(state, pod, func(node string) bool { return statuses.Get(node).Code() == fwk.Unschedulable })
	if reason != "" && status.IsRejected() {
		status = fwk.NewStatus(status.Code(), strings.TrimSpace("Some "+reason+". "+status.Message()))
	}
	return result, status
}

// nominate runs preemption, unless pods are being moved for the pod. Where preemption nominates no node, the one that is held for the pod is.
func (p *Plugin) nominate(state fwk.CycleState, pod *corev1.Pod, preempt preemptFunc) (*fwk.PostFilterResult, *fwk.Status) {
	claim, held := p.holds.ClaimOf(pod)
	switch {
	case state.IsPodGroupSchedulingCycle(), !held && pod.Status.NominatedNodeName == "":
		return preempt()
	case claim.Moving:
		return framework.NewPostFilterResultWithNominatedNode(claim.Node), fwk.NewStatus(fwk.Unschedulable, claim.Note)
	}
	result, status := preempt()
	if status.IsError() {
		return result, status
	}
	// The stock preemption gives no result while the pod's victims are leaving, and for a pod that never preempts.
	// The second would keep the nomination of a hold that has ended.
	victimsLeave := result == nil && pod.Status.NominatedNodeName != "" && !neverPreempts(pod)
	if !victimsLeave && (result == nil || result.Mode() != fwk.ModeOverride || result.NominatedNodeName == "") {
		result = framework.NewPostFilterResultWithNominatedNode(claim.Node)
	}
	return result, fwk.NewStatus(status.Code(), strings.TrimSpace(claim.Note+" "+status.Message()))
}

func neverPreempts(pod *corev1.Pod) bool {
	return pod.Spec.PreemptionPolicy != nil && *pod.Spec.PreemptionPolicy == corev1.PreemptNever
}
