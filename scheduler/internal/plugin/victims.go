package plugin

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
)

// maxSubsets bounds the exhaustive part of the search for victims on one node.
const maxSubsets = 256

// trial tries a pod on a private copy of a node, with some of its pods taken away.
type trial struct {
	ctx    context.Context
	plugin *Plugin
	state  fwk.CycleState
	pod    *corev1.Pod
	node   fwk.NodeInfo

	// candidates is sorted so that those most worth keeping come first.
	candidates Victims
	budgets    budgets
	// overBudget is set once a set of victims has been rejected only for a disruption budget.
	overBudget bool
	err        error
}

// newTrial takes over state and node, and removes the pods that are leaving anyway.
func (p *Plugin) newTrial(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) *trial {
	t := &trial{ctx: ctx, plugin: p, state: state, pod: pod, node: node}
	terminating, gone := p.departures(pod, node)
	if c := cycleOf(state); c != nil {
		c.evicting, c.evicted = true, gone
	}
	for _, info := range terminating {
		t.move(info, true)
	}
	return t
}

func (t *trial) addCandidates(all Victims) {
	t.candidates = all
	if c := cycleOf(t.state); c != nil {
		view := t.plugin.cache.ViewWithout(t.node.Node().Name, c.evicted)
		for _, next := range all {
			next.measure(view, c.Shape)
		}
	}
	slices.SortStableFunc(t.candidates, func(a, b *candidate) int {
		// Keeping the large gangs and the small pods of a priority leaves the fewest to evict.
		return cmp.Or(MostImportantFirst(a, b), cmp.Compare(a.gain, b.gain), a.startTime().Compare(b.startTime()))
	})
}

func (c *candidate) measure(view *ledger.View, preemptor *numa.Pod) {
	before, after := view.State, view.State
	if before == nil {
		return
	}
	for _, info := range c.here {
		after = after.Release(info.GetPod().UID)
	}
	for _, resource := range view.Report.Resources {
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
func (t *trial) bestVictims() Victims {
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
		if found := t.reprieve(local); found.CheaperThan(best) {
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
func (t *trial) reprieve(start Victims) Victims {
	if !t.fits(start) {
		return nil
	}
	evicted := start
	for _, spare := range slices.Concat(t.budgets.protected(start), start) {
		rest := slices.DeleteFunc(slices.Clone(evicted), func(c *candidate) bool { return c == spare })
		if len(rest) < len(evicted) && t.fits(rest) {
			evicted = rest
		}
	}
	if len(t.budgets.protected(evicted)) > 0 {
		t.overBudget = true
		return nil
	}
	return evicted
}

// shrink tries small sets in turn. Reprieving is exact for one resource, but not for several.
func (t *trial) shrink(best Victims) Victims {
	pool := slices.DeleteFunc(slices.Clone(t.candidates), func(c *candidate) bool {
		return len(best) > 0 && c.priority() > best[0].priority()
	})
	tries := 0
	var extend func(chosen, from Victims, size int)
	extend = func(chosen, from Victims, size int) {
		if len(chosen) == size {
			tries++
			if chosen.CheaperThan(best) && len(t.budgets.protected(chosen)) == 0 && t.fits(chosen) {
				best = chosen
			}
			return
		}
		// Going backwards tries the least important and largest pods first, and keeps each set in order.
		for i := len(from) - 1; i >= size-len(chosen)-1 && tries < maxSubsets; i-- {
			extend(append(Victims{from[i]}, chosen...), from[:i], size)
		}
	}
	for size := 1; size <= len(pool) && (best == nil || size <= best.size()); size++ {
		extend(nil, pool, size)
	}
	return best
}

// fits runs every filter on the node without the given pods.
func (t *trial) fits(evicted Victims) bool {
	for _, c := range t.candidates {
		if out := slices.Contains(evicted, c); out != c.out {
			c.out = out
			for _, info := range c.here {
				t.move(info, out)
			}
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
