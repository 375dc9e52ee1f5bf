package plugin

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/nearside-operator/nearside/internal/numa"
)

// alignedFloor is the least score, from 0 to 1, of a node that aligns the pod,
// and the best of one that does not.
const alignedFloor = 0.3

// placement is a pod in the zones that the kubelet would give it.
type placement struct {
	node      *numa.Node
	resources []corev1.ResourceName
	pod       *numa.Pod
	zones     numa.Mask
	// classes are the node's DRA devices.
	classes []classStock
}

// strategy rates a placement from 0 to 1.
type strategy func(placement, []resourceWeight) float64

const leastStrandedName = "LeastStranded"

var strategies = map[string]strategy{
	"LeastAllocated":     func(p placement, weights []resourceWeight) float64 { return 1 - mostAllocated(p, weights) },
	"MostAllocated":      mostAllocated,
	"BalancedAllocation": balancedAllocation,
	"LeastNUMANodes":     func(p placement, _ []resourceWeight) float64 { return 1 / float64(p.zones.Width()) },
	leastStrandedName:    leastStranded,
}

type scorer struct {
	strategy strategy
	weights  []resourceWeight
}

func newScorer(name string, weights []resourceWeight) (scorer, error) {
	chosen, known := strategies[cmp.Or(name, "LeastAllocated")]
	if !known {
		return scorer{}, fmt.Errorf("scoringStrategy.type is %q; use one of %s", name, strings.Join(slices.Sorted(maps.Keys(strategies)), ", "))
	}
	return scorer{chosen, weights}, nil
}

// packs reports whether a strategy fills nodes rather than spreads over them.
func packs(strategy string) bool { return strategy == "MostAllocated" || strategy == leastStrandedName }

// PreScore leaves to the stock scores the pods that the strategy does not rate.
func (*Plugin) PreScore(_ context.Context, state fwk.CycleState, _ *corev1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	if s := shortlistOf(state); s != nil {
		s.feasible = nodes
	}
	if !cycleOf(state).rated(nodes) {
		return fwk.NewStatus(fwk.Skip)
	}
	return nil
}

// rated reports whether the strategy chooses among the nodes. It does not for a pod without pinned CPUs or
// devices that can go to a node that is not ours: such a node has no score, so ours would draw all those pods.
func (c *cycle) rated(nodes []fwk.NodeInfo) bool {
	if c == nil {
		return false
	}
	return c.alwaysRated() || !slices.ContainsFunc(nodes, func(node fwk.NodeInfo) bool {
		return !c.selection.Ours(node.Node(), c.cache.Find(node.Node()).View().Known())
	})
}

func (c *cycle) alwaysRated() bool { return c.Shape.WantsExclusiveCPUs() || len(c.Devices) > 0 }

// Score rates a node by the strategy. Any node that aligns the pod beats any that does not.
func (p *Plugin) Score(ctx context.Context, state fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	c, ref := cycleOf(state), p.cache.Find(node.Node())
	if c == nil {
		return 0, nil
	}
	// Pods of one shape can have different claims.
	byShape := p.source == nil || claimingOf(state) == nil
	if score, known := ref.CachedScore(c.key); known && byShape {
		return int64(score), nil
	}
	view := ref.View()
	if view.State == nil {
		return 0, nil
	}
	classes, err := p.classStocks(ctx, state, node.Node().Name, view.State)
	if err != nil {
		return 0, fwk.AsStatus(err)
	}
	rating, fits := p.scorer.rate(view.State, view.Report.Resources, c.requestOn(node).Shape, classes...)
	score := uint8(float64(fwk.MaxScore) * rating)
	// With DRA or a device that the report lacks, the verdict also depends on the Node, which can change unnoticed.
	unreported := slices.ContainsFunc(c.Devices, func(name corev1.ResourceName) bool { return !view.State.Knows(name) })
	if fits && byShape && c.withoutDRA == nil && !unreported {
		ref.StoreScore(view, c.key, score)
	}
	return int64(score), nil
}

// ScoreExtensions implements fwk.ScorePlugin.
func (*Plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }

func (s scorer) rate(node *numa.Node, resources []corev1.ResourceName, pod *numa.Pod, classes ...classStock) (rating float64, fits bool) {
	fit := node.Check(pod)
	if fit.Cause != numa.Fits || (!fit.Aligned && node.Policy() != numa.PolicyNone) {
		return 0, fit.Cause == numa.Fits
	}
	rating = s.strategy(placement{node, resources, pod, cmp.Or(fit.Zones, node.Zones()), classes}, s.weights)
	rating = min(max(rating, 0), 1)
	if !fit.Aligned {
		return alignedFloor * rating, true
	}
	return alignedFloor + (1-alignedFloor)*rating, true
}

// usage is one resource in some zones.
type usage struct{ allocatable, free, demand float64 }

func (p placement) usage(resource corev1.ResourceName, zones numa.Mask) usage {
	u := usage{demand: float64(p.node.Demand(p.pod, resource))}
	for zone := range zones.All() {
		u.allocatable += float64(p.node.Allocatable(resource, zone))
		u.free += float64(p.node.Free(resource, zone))
	}
	return u
}

// usages yields all that the pod's zones have: what the kubelet accounts for, and DRA devices by class.
func (p placement) usages(weights []resourceWeight) iter.Seq2[corev1.ResourceName, usage] {
	return func(yield func(corev1.ResourceName, usage) bool) {
		for _, resource := range p.resources {
			if !yield(resource, p.usage(resource, p.zones)) {
				return
			}
		}
		for _, class := range p.classes {
			if !yield(class.resource(weights), class.usage(p.zones)) {
				return
			}
		}
	}
}

// used is the share that is taken once the pod is in.
func (u usage) used() float64 { return min(1-(u.free-u.demand)/u.allocatable, 1) }

// meanUsed is the weighted mean over the resources that the kubelet accounts for by zone.
func (p placement) meanUsed(weights []resourceWeight, zones numa.Mask) float64 {
	var sum, total float64
	for _, w := range weights {
		if u := p.usage(w.Name, zones); u.allocatable > 0 {
			sum, total = sum+u.used()*float64(w.Weight), total+float64(w.Weight)
		}
	}
	if total == 0 {
		return 0.5
	}
	return sum / total
}

// mostAllocated counts the whole node for more than the pod's zones: by those
// alone, the second zone of a half-full node would look like an empty node.
func mostAllocated(p placement, weights []resourceWeight) float64 {
	return 0.75*p.meanUsed(weights, p.node.Zones()) + 0.25*p.meanUsed(weights, p.zones)
}

// balance is the least and the most that any of several resources is used.
type balance struct{ least, most float64 }

func newBalance() balance { return balance{least: 1} }

func (b *balance) add(u usage) { b.least, b.most = min(b.least, u.used()), max(b.most, u.used()) }

// evenness is 1 if all are used to equal shares.
func (b *balance) evenness() float64 { return 1 - max(b.most-b.least, 0) }

// balancedAllocation prefers zones whose resources would be used to equal shares.
func balancedAllocation(p placement, weights []resourceWeight) float64 {
	shares := newBalance()
	for _, w := range weights {
		if u := p.usage(w.Name, p.zones); u.allocatable > 0 {
			shares.add(u)
		}
	}
	return shares.evenness()
}

// leastStranded keeps zones whole: it prefers the tightest fit of all that the pod
// asks for, and a zone that is already in use. Devices are of no use without the
// zone's CPUs, so it prefers zones where the two run out together, and keeps a pod
// away from free devices that it would not use.
func leastStranded(p placement, weights []resourceWeight) float64 {
	var inUse, tightness, asked, idle float64
	shares := newBalance()
	for resource, u := range p.usages(weights) {
		if u.allocatable == 0 {
			continue
		}
		countable := resource == corev1.ResourceCPU || isDevice(resource)
		if countable && u.free < u.allocatable {
			inUse = 1
		}
		switch {
		case u.demand > 0:
			tightness, asked = tightness+u.used(), asked+1
			if countable {
				shares.add(u)
			}
		case isKeptFree(resource, weights):
			idle = max(idle, u.free/u.allocatable)
		}
	}
	if asked == 0 {
		return 1
	}
	return (0.6*tightness/asked + 0.15*inUse + 0.25*shares.evenness()) * (1 - 0.8*idle)
}

// isKeptFree reports whether the resource is a device that the strategy names, or any device if it names none.
func isKeptFree(resource corev1.ResourceName, weights []resourceWeight) bool {
	namesDevices := false
	for _, w := range weights {
		if w.Name == resource {
			return isDevice(resource)
		}
		namesDevices = namesDevices || isDevice(w.Name)
	}
	return isDevice(resource) && !namesDevices
}

func isDevice(resource corev1.ResourceName) bool { return strings.Contains(string(resource), "/") }
