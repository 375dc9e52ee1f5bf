package advisor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
)

// size is the requests of a Guaranteed pod of one container, in CPUs, bytes and devices.
type size map[corev1.ResourceName]int64

func (s size) with(name corev1.ResourceName, amount int64) size {
	changed := maps.Clone(s)
	changed[name] = amount
	return changed
}

// probes are pods of each size that no taint or cordon keeps off a node.
type probes struct {
	empty   *placement.Query
	queries map[string]*placement.Query
}

func (c *Cluster) newProbes() *probes {
	pod := &corev1.Pod{Spec: corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}}
	return &probes{empty: c.NewQuery(pod), queries: map[string]*placement.Query{}}
}

func (p *probes) of(s size) *placement.Query {
	key := fmt.Sprint(s)
	if p.queries[key] == nil {
		amounts, pod := corev1.ResourceList{}, p.empty.Pod.DeepCopy()
		for name, amount := range s {
			amounts[name] = *quantityOf(name, amount*placement.Unit(name))
		}
		pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: amounts, Limits: amounts}}}
		p.queries[key] = p.empty.Resized(pod)
	}
	return p.queries[key]
}

// gauge finds the largest pods of one node, which has a state.
type gauge struct {
	*probes
	n     *placement.Node
	state *numa.Node
	// devices are the kinds that have zones, the scarcest first.
	devices []corev1.ResourceName
}

// measure fills in the node's largest pods, or why it takes none.
func (p *probes) measure(n *placement.Node, u *answer.NodeUsage) {
	g := gauge{probes: p, n: n, state: n.View.State}
	if g.state == nil {
		return
	}
	g.devices = slices.DeleteFunc(g.state.Resources(), func(name corev1.ResourceName) bool { return !numa.IsExtended(name) || tokens.IsToken(name) })
	slices.SortStableFunc(g.devices, func(a, b corev1.ResourceName) int {
		return cmp.Compare(placement.AmountOf(a, n.Object.Status.Allocatable[a]), placement.AmountOf(b, n.Object.Status.Allocatable[b]))
	})
	largest := g.largestWith(size{})
	if largest == nil {
		u.NoPod = g.limit(corev1.ResourceCPU, size{corev1.ResourceCPU: g.step(corev1.ResourceCPU), corev1.ResourceMemory: mebibyte})
		return
	}
	u.Largest = g.describe(largest)
	if other := g.withMoreDevices(largest); other != nil {
		u.LargestWithDevices = g.describe(other)
	}
}

func (g gauge) fits(s size) bool { return g.of(s).Check(g.n).Fits() }

func (g gauge) step(name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourceCPU:
		return int64(g.state.CPUStep())
	case corev1.ResourceMemory:
		return mebibyte
	}
	return 1
}

// largestWith returns the pod with those devices and the most CPUs, then the most memory, then the most other devices. It is nil if none fits.
func (g gauge) largestWith(devices size) size {
	cpus, memories := g.amounts(corev1.ResourceCPU), g.amounts(corev1.ResourceMemory)
	if len(cpus) == 0 || !g.fits(devices) {
		return nil
	}
	for count := min(cpus[0], numa.MaxCPUs); count > 0; count-- {
		for _, memory := range memories {
			if s := devices.with(corev1.ResourceCPU, count).with(corev1.ResourceMemory, memory); g.fits(s) {
				return g.addDevices(s)
			}
		}
	}
	return nil
}

func (g gauge) addDevices(s size) size {
	for _, name := range g.devices {
		for _, count := range g.amounts(name) {
			if more := s.with(name, count); count > s[name] && g.fits(more) {
				s = more
			}
		}
	}
	return s
}

// withMoreDevices returns the largest pod that has more of some device than the given one, or nil.
func (g gauge) withMoreDevices(than size) size {
	for _, name := range g.devices {
		for _, count := range g.amounts(name) {
			if count <= than[name] {
				break
			}
			if s := g.largestWith(size{name: count}); s != nil {
				return s
			}
		}
	}
	return nil
}

// amounts are those that could be the most that fits, in descending order: what each
// zone has free and, where a pod can span zones, what the roomiest have together.
func (g gauge) amounts(name corev1.ResourceName) []int64 {
	var zones []int64
	for _, stock := range g.state.Stocks(name) {
		zones = append(zones, stock.Free)
	}
	slices.Sort(zones)
	total, amounts := g.n.Free[name]/placement.Unit(name), slices.Clone(zones)
	if len(zones) == 0 || g.state.Policy() != numa.PolicySingleNUMANode {
		amounts = append(amounts, total)
		var sum int64
		for _, free := range slices.Backward(zones) {
			sum += free
			amounts = append(amounts, sum)
		}
	}
	for i := range amounts {
		amounts[i] = min(amounts[i], total) / g.step(name) * g.step(name)
	}
	slices.SortFunc(amounts, func(a, b int64) int { return cmp.Compare(b, a) })
	return slices.DeleteFunc(slices.Compact(amounts), func(amount int64) bool { return amount <= 0 })
}

// describe gives a limit for each aligned resource of which the pod leaves some free.
func (g gauge) describe(s size) *answer.Largest {
	largest := &answer.Largest{CPUs: s[corev1.ResourceCPU], Memory: s[corev1.ResourceMemory], Devices: maps.Clone(s)}
	maps.DeleteFunc(largest.Devices, func(name corev1.ResourceName, _ int64) bool { return !numa.IsExtended(name) })
	if devices := g.n.Devices(); devices != nil && devices.Zones() != 0 {
		maps.Copy(largest.Devices, devicesBeside(g.n, g.state.Pinning(g.of(s).Shape)))
	}
	for _, name := range slices.Concat([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}, g.devices) {
		var free int64
		for _, stock := range g.state.Stocks(name) {
			free += stock.Free
		}
		next := s[name] + g.step(name)
		if next > free {
			continue
		}
		if limit := g.limit(name, s.with(name, next)); limit != nil {
			largest.LimitedBy = append(largest.LimitedBy, *limit)
		}
	}
	return largest
}

// limit says why a pod does not fit, or is nil if it does. It blames the node's totals only where its zones have room.
func (g gauge) limit(name corev1.ResourceName, s size) *answer.Limit {
	q := g.of(s)
	t := q.Try(g.n)
	if zones := q.CheckZones(g.n); zones.Stage == placement.StageZones {
		t.Result, t.Verdict = zones, q.Verdict(g.n)
	}
	if t.Fits() {
		return nil
	}
	if t.Cause == placement.CauseTotals {
		name = corev1.ResourceName(t.About)
	}
	return &answer.Limit{Resource: name, Cause: string(t.Cause), Message: t.Message()}
}
