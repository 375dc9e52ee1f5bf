package plugin

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/scheduler/internal/cache"
)

// Evicts reports whether preemption is on.
func (p *Plugin) Evicts() bool { return p.evicts }

// TokensStand is the check that Bind makes of a pod with tokens, for a gang to make before it binds any pod.
func TokensStand(ctx context.Context, state fwk.CycleState) bool { return tokensStand(ctx, state) }

// Preemptor is a member of a gang that looks for victims.
type Preemptor struct {
	Pod *corev1.Pod
	// State is that of the attempt in which the pod found no node.
	State fwk.CycleState
	// Priority is the gang's.
	Priority int32
	// Chosen are the pods that disruption budgets must allow for already.
	Chosen []*corev1.Pod
}

// VictimsOn returns the cheapest victims that let a member onto a node, or nil.
// OverBudget is set if some were passed over for a disruption budget.
func (p *Plugin) VictimsOn(ctx context.Context, member Preemptor, node fwk.NodeInfo) (victims Victims, overBudget bool, err error) {
	candidates := p.candidates(member.Pod, member.Priority, node)
	if len(candidates) == 0 {
		return nil, false, nil
	}
	objects, _ := p.preemption.Evaluator.PdbLister.List(labels.Everything()) // a lister's List cannot fail
	t := p.newTrial(ctx, member.State.Clone(), member.Pod, node.Snapshot())
	t.budgets = newBudgets(objects, member.Chosen)
	t.addCandidates(candidates)
	victims = t.bestVictims()
	return victims, t.overBudget, t.err
}

// Evict evicts a pod for a member of a gang, as the stock preemption does.
func (p *Plugin) Evict(ctx context.Context, member, victim *corev1.Pod) error {
	_, err := p.preemption.Executor.PreemptPod(ctx, victimsNode(victim.Spec.NodeName), evictingMember{member}, victim, Name)
	return err
}

// victimsNode is a preemption.Candidate of which only the name is read.
type victimsNode string

func (n victimsNode) Name() string               { return string(n) }
func (victimsNode) Victims() *extenderv1.Victims { return &extenderv1.Victims{} }
func (victimsNode) NumPodGroupDisruptions() int  { return 0 }

// evictingMember is a preemption.ExecutorPreemptor.
type evictingMember struct{ *corev1.Pod }

func (m evictingMember) UID() types.UID               { return m.Pod.UID }
func (m evictingMember) SchedulerName() string        { return m.Spec.SchedulerName }
func (m evictingMember) Obj() runtime.Object          { return m.Pod }
func (m evictingMember) Pods() map[string]*corev1.Pod { return map[string]*corev1.Pod{m.Name: m.Pod} }
func (evictingMember) Priority() int32                { return 0 }
func (evictingMember) Type() string                   { return "gang of pod" }

// awaitBudgets has a member that no kubelet could refuse woken when a disruption budget allows more.
func (p *Plugin) awaitBudgets(member *corev1.Pod) *fwk.Status {
	if p.evicts {
		p.cache.Wait(&cache.Waiter{Pod: member, Request: ledger.NewRequest(member), MayPreempt: true, InTrial: true}, nil, 0)
	}
	return fwk.NewStatus(fwk.Unschedulable)
}
