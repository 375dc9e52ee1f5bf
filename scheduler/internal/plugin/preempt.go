package plugin

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
)

// zonePreemption is the stock preemption with another choice of victims on each node.
type zonePreemption struct {
	*defaultpreemption.DefaultPreemption
	plugin *Plugin
}

func (p *Plugin) evaluator() *preemption.Evaluator {
	evaluator := *p.preemption.Evaluator
	evaluator.Interface = zonePreemption{p.preemption, p}
	return &evaluator
}

// preempt evicts pods if that lets the pod in. Preemptible are the nodes with pods that it outranks.
func (p *Plugin) preempt(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader,
	preemptible []fwk.NodeInfo,
) (*fwk.PostFilterResult, *fwk.Status) {
	if state.IsPodGroupSchedulingCycle() { // a gang preempts as a whole
		return nil, fwk.NewStatus(fwk.Unschedulable)
	}
	if !p.evicts {
		result, status := p.preemption.PostFilter(ctx, state, pod, statuses)
		if status.IsRejected() && p.evictionWouldHelp(ctx, state, pod, preemptible) {
			status = fwk.NewStatus(status.Code(),
				"Evicting pods of lower priority would make room; set preemptionMode to Enabled in the NUMAResourcesScheduler to allow it.")
		}
		return result, status
	}
	if node := p.nodeBeingFreed(ctx, state, pod, statuses, preemptible); node != "" {
		return framework.NewPostFilterResultWithNominatedNode(node),
			fwk.NewStatus(fwk.Unschedulable, "preemption: waiting for pods to leave "+node+".")
	}
	if len(preemptible) == 0 {
		return framework.NewPostFilterResultWithNominatedNode(""), p.preemptionNotHelpful()
	}
	metrics.PreemptionAttempts.Inc()
	result, status := p.evaluator().Preempt(ctx, state, pod, statuses)
	if status.IsError() {
		return result, status
	}
	return result, fwk.NewStatus(status.Code(), "preemption: "+status.Message())
}

// preemptionNotHelpful gives the stock message without the stock dry run, which copies every node.
func (p *Plugin) preemptionNotHelpful() *fwk.Status {
	nodes, err := p.handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return fwk.AsStatus(err)
	}
	return fwk.NewStatus(fwk.Unschedulable,
		fmt.Sprintf("preemption: 0/%d nodes are available: %[1]d Preemption is not helpful for scheduling.", len(nodes)))
}

func (p *Plugin) evictionWouldHelp(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) bool {
	if len(nodes) == 0 {
		return false
	}
	evaluator := p.evaluator()
	budgets, _ := evaluator.PdbLister.List(labels.Everything()) // a lister's List cannot fail
	candidates, _, _ := evaluator.DryRunPreemption(ctx, state, pod, nodes, budgets, 0, 1)
	return len(candidates) > 0
}

// nodeBeingFreed returns a node that takes the pod once the pods that are already
// leaving have left. Without this check, a pod could preempt twice for the same room.
func (p *Plugin) nodeBeingFreed(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader,
	preemptible []fwk.NodeInfo,
) string {
	nominated := pod.Status.NominatedNodeName
	if len(preemptible) == 0 && nominated == "" {
		return ""
	}
	nodes, _ := statuses.NodesForStatusCode(p.handle.SnapshotSharedLister().NodeInfos(), fwk.Unschedulable)
	found := ""
	for _, node := range nodes {
		name := node.Node().Name
		if found != "" && name != nominated {
			continue
		}
		if terminating, gone := p.departures(pod, node); len(terminating)+len(gone) > 0 {
			t := p.newTrial(ctx, state.Clone(), pod, node.Snapshot())
			if t.fits(nil) {
				found = name
			}
		}
	}
	return found
}

// departures returns the node's terminating pods that the pod outranks, and
// the pods that have left the scheduler's cache but not yet the ledger.
func (p *Plugin) departures(pod *corev1.Pod, node fwk.NodeInfo) (terminating []fwk.PodInfo, gone []types.UID) {
	gone = p.cache.Holders(node.Node().Name)
	for _, info := range node.GetPods() {
		other := info.GetPod()
		gone = slices.DeleteFunc(gone, func(uid types.UID) bool { return uid == other.UID })
		if other.DeletionTimestamp != nil && outranks(pod, other) {
			terminating = append(terminating, info)
		}
	}
	return terminating, gone
}

// SelectVictimsOnNode implements preemption.Interface. It never breaks a disruption budget.
func (z zonePreemption) SelectVictimsOnNode(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo,
	_ []*preemption.DomainVictim, budgets []*policyv1.PodDisruptionBudget,
) ([]*corev1.Pod, int, *fwk.Status) {
	if !outranksAny(pod, node) {
		return nil, 0, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "No preemption victims found for incoming pod")
	}
	t := z.plugin.newTrial(ctx, state, pod, node)
	t.budgets = newBudgets(budgets, nil)
	t.addCandidates(z.plugin.candidates(pod, corehelpers.PodPriority(pod), node))
	victims := t.bestVictims()
	switch {
	case t.err != nil:
		return nil, 0, fwk.AsStatus(t.err)
	case len(victims) > 0:
		return victims.Pods(), 0, nil
	case t.overBudget:
		return nil, 0, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) have room only at the cost of a disruption budget")
	}
	return nil, 0, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) would not take the pod after any eviction")
}
