package plugin

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// candidate is a pod that could be evicted, or a gang, whose pods are evicted together.
type candidate struct {
	// pods are all of them, on any node, the highest priority first. Those in here are on the node that is being tried.
	pods []*corev1.Pod
	here []fwk.PodInfo
	// zones is where its eviction frees something that the preemptor needs, and
	// gain is how much, summed over resources as shares of that need.
	zones numa.Mask
	gain  float64
	// out is set while the trial has taken it off the node.
	out bool
}

func (c *candidate) priority() int32 { return corehelpers.PodPriority(c.pods[0]) }

func (c *candidate) startTime() time.Time { return util.GetPodStartTime(c.pods[0]).Time }

// candidates lists what can be evicted from a node for a pod that counts as having that priority.
func (p *Plugin) candidates(preemptor *corev1.Pod, priority int32, node fwk.NodeInfo) (all Victims) {
	own, inGang := gang.Of(preemptor)
	gangs := map[gang.Key]*candidate{}
	for _, info := range node.GetPods() {
		pod := info.GetPod()
		key, member := gang.Of(pod)
		if pod.DeletionTimestamp != nil || podinfo.IsMirror(pod) || corehelpers.PodPriority(pod) >= priority || member && inGang && key == own {
			continue
		}
		if c := gangs[key]; member && c != nil {
			c.here = append(c.here, info)
			continue
		}
		c := &candidate{pods: []*corev1.Pod{pod}, here: []fwk.PodInfo{info}}
		if running := p.gangOf(pod); len(running) > 0 {
			c.pods, gangs[key] = slices.SortedFunc(slices.Values(running), higherPriorityFirst), c
		}
		all = append(all, c)
	}
	return slices.DeleteFunc(all, func(c *candidate) bool { return c.priority() >= priority })
}

// gangOf returns the pods that are lost with this one, or nil if it stands alone.
func (p *Plugin) gangOf(pod *corev1.Pod) []*corev1.Pod {
	key, member := gang.Of(pod)
	if !member || p.runningGang == nil {
		return nil
	}
	return p.runningGang(key)
}

func higherPriorityFirst(a, b *corev1.Pod) int {
	return cmp.Or(cmp.Compare(corehelpers.PodPriority(b), corehelpers.PodPriority(a)), cmp.Compare(a.UID, b.UID))
}

// MostImportantFirst orders the entries of a Victims by priority, and then by their number of pods.
func MostImportantFirst(a, b *candidate) int {
	return cmp.Or(cmp.Compare(b.priority(), a.priority()), cmp.Compare(len(b.pods), len(a.pods)))
}

// Victims is a set of pods and gangs to evict. Those of one node are sorted, the most important first.
type Victims []*candidate

// Pods lists all their pods.
func (v Victims) Pods() (pods []*corev1.Pod) {
	for _, c := range v {
		pods = append(pods, c.pods...)
	}
	return pods
}

// CheaperThan compares by the highest priority, then the number of pods, then the sum of
// priorities. Any set is cheaper than nil, which stands for none that works.
func (v Victims) CheaperThan(other Victims) bool {
	if len(v) == 0 || len(other) == 0 {
		return v != nil && (other == nil || len(v) < len(other))
	}
	return cmp.Or(cmp.Compare(v[0].priority(), other[0].priority()), cmp.Compare(v.size(), other.size()),
		cmp.Compare(v.totalPriority(), other.totalPriority())) < 0
}

func (v Victims) size() (pods int) {
	for _, c := range v {
		pods += len(c.pods)
	}
	return pods
}

func (v Victims) totalPriority() (sum int64) {
	for _, c := range v {
		sum += int64(c.priority()) * int64(len(c.pods))
	}
	return sum
}

// totalsPreemption is the stock preemption, except that it evicts a gang whole or not at all.
type totalsPreemption struct {
	*defaultpreemption.DefaultPreemption
	plugin *Plugin
}

// keepGangsWhole makes the stock preemption, which sees only a node's totals, aware of gangs.
func (p *Plugin) keepGangsWhole() {
	p.preemption.Evaluator.Interface = totalsPreemption{p.preemption, p}
	size := func(v preemption.Victim) int { return max(len(p.gangOf(v.Pods()[0].GetPod())), 1) }
	p.preemption.MoreImportantVictim = func(a, b preemption.Victim) bool {
		if order := cmp.Compare(size(a), size(b)); a.Priority() == b.Priority() && order != 0 {
			return order > 0
		}
		return preemption.MoreImportantVictim(a, b)
	}
}

// SelectVictimsOnNode implements preemption.Interface. It takes no gang that a disruption budget protects.
func (t totalsPreemption) SelectVictimsOnNode(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo,
	all []*preemption.DomainVictim, objects []*policyv1.PodDisruptionBudget,
) ([]*corev1.Pod, int, *fwk.Status) {
	inGang := func(v *preemption.DomainVictim) bool { return len(t.plugin.gangOf(v.Pods()[0].GetPod())) > 0 }
	if !slices.ContainsFunc(all, inGang) {
		return t.DefaultPreemption.SelectVictimsOnNode(ctx, state, pod, node, all, objects)
	}
	budgets := newBudgets(objects, nil)
	candidates := slices.DeleteFunc(t.plugin.candidates(pod, corehelpers.PodPriority(pod), node), func(c *candidate) bool {
		return len(c.pods) > 1 && len(budgets.protected(Victims{c})) > 0
	})
	all = slices.DeleteFunc(slices.Clone(all), func(v *preemption.DomainVictim) bool {
		return inGang(v) && len(candidates.with(v.Pods()[0].GetPod())) == 0
	})
	chosen, _, status := t.DefaultPreemption.SelectVictimsOnNode(ctx, state, pod, node, all, objects)
	victims := candidates.with(chosen...)
	pods := append(victims.Pods(), chosen...)
	slices.SortFunc(pods, higherPriorityFirst)
	return slices.CompactFunc(pods, func(a, b *corev1.Pod) bool { return a.UID == b.UID }), len(budgets.protected(victims)), status
}

// with returns those that have one of the pods on the node.
func (v Victims) with(pods ...*corev1.Pod) Victims {
	among := func(info fwk.PodInfo) bool { return slices.Contains(pods, info.GetPod()) }
	return slices.DeleteFunc(slices.Clone(v), func(c *candidate) bool { return !slices.ContainsFunc(c.here, among) })
}
