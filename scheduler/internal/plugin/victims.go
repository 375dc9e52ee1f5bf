package plugin

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// maxSubsets bounds the exhaustive part of the search for victims on one node.
const maxSubsets = 256

// candidate is a pod that could be evicted.
type candidate struct {
	preemption.Victim
	// zones is where its eviction frees something that the preemptor needs, and
	// gain is how much, summed over resources as shares of that need.
	zones numa.Mask
	gain  float64
	// out is set while the trial has taken it off the node.
	out bool
}

type victims []*candidate

// trial tries a pod on a private copy of a node, with some of its pods taken away.
type trial struct {
	ctx    context.Context
	plugin *Plugin
	state  fwk.CycleState
	pod    *corev1.Pod
	node   fwk.NodeInfo

	// candidates is sorted so that those most worth keeping come first.
	candidates victims
	budgets    []*policyv1.PodDisruptionBudget
	// overBudget is set once a set of victims has been rejected only for a disruption budget.
	overBudget bool
	err        error
}

// newTrial takes over state and node, and removes the pods that are leaving anyway.
func (p *Plugin) newTrial(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) *trial {
	t := &trial{ctx: ctx, plugin: p, state: state, pod: pod, node: node}
	terminating, gone := p.departures(pod, node)
	c := cycleOf(state)
	c.evicting, c.evicted = true, gone
	for _, info := range terminating {
		t.move(info, true)
	}
	return t
}

func (t *trial) addCandidates(all []*preemption.DomainVictim) {
	c := cycleOf(t.state)
	name := t.node.Node().Name
	view := t.plugin.cache.ViewWithout(name, c.evicted)
	for _, victim := range all {
		pod := victim.Pods()[0].GetPod()
		if victim.IsGroup() || pod.DeletionTimestamp != nil || podinfo.IsMirror(pod) || !outranks(t.pod, pod) {
			continue
		}
		next := &candidate{Victim: victim}
		if view.State != nil {
			next.measure(view.State, view.State.Release(pod.UID), view.Report.Resources, c.Shape)
		}
		t.candidates = append(t.candidates, next)
	}
	slices.SortStableFunc(t.candidates, func(a, b *candidate) int {
		// Keeping the small pods of a priority leaves the fewest to evict.
		return cmp.Or(cmp.Compare(b.Priority(), a.Priority()), cmp.Compare(a.gain, b.gain),
			a.EarliestStartTime().Compare(b.EarliestStartTime().Time))
	})
}

func (c *candidate) measure(before, after *numa.Node, resources []corev1.ResourceName, preemptor *numa.Pod) {
	for _, resource := range resources {
		need := before.Demand(preemptor, resource)
		for zone := range before.Zones().All() {
			if freed := after.Free(resource, zone) - before.Free(resource, zone); need > 0 && freed > 0 {
				c.zones |= numa.MaskOf(zone)
				c.gain += float64(freed) / float64(need)
			}
		}
	}
}

// bestVictims returns the best set that it finds, or nil. It starts from all candidates, and then from
// those of each zone alone, since reprieving pods by importance can keep one in the zone that was cheapest
// to clear. Last, it looks for a smaller set.
func (t *trial) bestVictims() victims {
	best := t.reprieve(t.candidates)
	var zones numa.Mask
	for _, c := range t.candidates {
		zones |= c.zones
	}
	for zone := range zones.All() {
		local := slices.DeleteFunc(slices.Clone(t.candidates), func(c *candidate) bool { return c.zones != 0 && !c.zones.Has(zone) })
		if len(local) == len(t.candidates) {
			continue
		}
		if found := t.reprieve(local); found.cheaperThan(best) {
			best = found
		}
	}
	if best != nil || t.overBudget {
		best = t.shrink(best)
	}
	return best
}

// reprieve takes as many pods out of the set as it can, first those that a disruption budget protects.
// It returns nil if evicting them all would not help.
func (t *trial) reprieve(start victims) victims {
	if !t.fits(start) {
		return nil
	}
	evicted := start
	for _, spare := range slices.Concat(t.protected(start), start) {
		rest := slices.DeleteFunc(slices.Clone(evicted), func(c *candidate) bool { return c == spare })
		if len(rest) < len(evicted) && t.fits(rest) {
			evicted = rest
		}
	}
	if len(t.protected(evicted)) > 0 {
		t.overBudget = true
		return nil
	}
	return evicted
}

// shrink tries small sets in turn. Reprieving is exact for one resource, but not for several.
func (t *trial) shrink(best victims) victims {
	pool := slices.DeleteFunc(slices.Clone(t.candidates), func(c *candidate) bool {
		return len(best) > 0 && c.Priority() > best[0].Priority()
	})
	tries := 0
	var extend func(chosen, from victims, size int)
	extend = func(chosen, from victims, size int) {
		if len(chosen) == size {
			tries++
			if chosen.cheaperThan(best) && len(t.protected(chosen)) == 0 && t.fits(chosen) {
				best = chosen
			}
			return
		}
		// Going backwards tries the least important and largest pods first, and keeps each set in order.
		for i := len(from) - 1; i >= size-len(chosen)-1 && tries < maxSubsets; i-- {
			extend(append(victims{from[i]}, chosen...), from[:i], size)
		}
	}
	for size := 1; size <= len(pool) && (best == nil || size <= len(best)); size++ {
		extend(nil, pool, size)
	}
	return best
}

// protected returns the pods whose eviction would break a disruption budget, if the least important go first.
func (t *trial) protected(set victims) victims {
	if len(t.budgets) == 0 {
		return nil
	}
	order := slices.Clone(set)
	slices.Reverse(order)
	violating, _ := preemption.FilterVictimsWithPDBViolation(order, t.budgets)
	var protected victims
	for _, v := range slices.Backward(violating) {
		protected = append(protected, v.Victim)
	}
	return protected
}

// fits runs every filter on the node without the given pods.
func (t *trial) fits(evicted victims) bool {
	for _, c := range t.candidates {
		if out := slices.Contains(evicted, c); out != c.out {
			c.out = out
			t.move(c.Pods()[0], out)
		}
	}
	status := t.plugin.handle.RunFilterPluginsWithNominatedPods(t.ctx, t.state, t.pod, t.node)
	if status.IsError() {
		t.err = status.AsError()
	}
	return t.err == nil && status.IsSuccess()
}

func (t *trial) move(info fwk.PodInfo, out bool) {
	if !out {
		t.node.AddPodInfo(info)
		t.err = cmp.Or(t.err, t.plugin.handle.RunPreFilterExtensionAddPod(t.ctx, t.state, t.pod, info, t.node).AsError())
		return
	}
	t.err = cmp.Or(t.err, t.node.RemovePod(klog.FromContext(t.ctx), info.GetPod()),
		t.plugin.handle.RunPreFilterExtensionRemovePod(t.ctx, t.state, t.pod, info, t.node).AsError())
}

// cheaperThan compares by the highest priority, then the number, then the sum of
// priorities. Any set is cheaper than nil, which stands for none that works.
func (v victims) cheaperThan(other victims) bool {
	if len(v) == 0 || len(other) == 0 {
		return v != nil && (other == nil || len(v) < len(other))
	}
	return cmp.Or(cmp.Compare(v[0].Priority(), other[0].Priority()), cmp.Compare(len(v), len(other)),
		cmp.Compare(v.totalPriority(), other.totalPriority())) < 0
}

func (v victims) totalPriority() (sum int64) {
	for _, c := range v {
		sum += int64(c.Priority())
	}
	return sum
}

func (v victims) pods() []*corev1.Pod {
	pods := make([]*corev1.Pod, len(v))
	for i, c := range v {
		pods[i] = c.Pods()[0].GetPod()
	}
	return pods
}
