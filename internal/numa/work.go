package numa

import (
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// work is the kubelet's CPU time in nanoseconds. It can be far past the range of an integer.
type work float64

const (
	// MaxWork is the longest that a pod may keep a kubelet busy. Meanwhile it admits no other pod.
	MaxWork = 30 * time.Second
	// negligibleWork is the most that one step can cost and be left out of the sum.
	negligibleWork = work(100 * time.Millisecond)
)

// The costs of the managers' loops, fitted to BenchmarkAdmissionWork in lab/internal/differential.
const (
	// A manager pays workPerSet for each set of zones, and more for each thing that it looks at there.
	workPerSet        work = 300
	workPerCPU        work = 150
	workPerCPUAndZone work = 8
	workPerMemoryZone work = 120
	workPerDevice     work = 120
	workPerDeviceZone work = 20

	// The Topology Manager pays for each combination of hints, and for each hint in it.
	workPerCombination work = 230
	workPerHint        work = 40
)

func (w work) duration() time.Duration { return time.Duration(min(w, math.MaxInt64/2)) }

func (w work) String() string { return duration.HumanDuration(w.duration()) }

func subsetsOf(zones Mask) work { return work(math.Ldexp(1, zones.Width())) }

// hintedZones is the zones of which a manager tries every subset for a resource.
func (m *machine) hintedZones(p *pool) Mask {
	switch {
	case p.kind == kindMemory:
		return m.zones
	case m.policy == PolicyNone || p.zones == 0:
		return 0
	case p.kind == kindCPU || m.deviceZonesOnly && p.zones&m.zones != 0:
		return p.zones & m.zones
	}
	return m.zones
}

func (m *machine) workPerSetOf(p *pool) work {
	if p.kind == kindMemory {
		return workPerSet + workPerMemoryZone*work(m.zones.Width())
	}
	sum := workPerSet
	for _, l := range p.lots {
		if p.kind == kindCPU {
			sum += work(l.size) * (workPerCPU + workPerCPUAndZone*work(p.zones.Width()))
		} else {
			sum += work(l.size) * (workPerDevice + workPerDeviceZone*work(l.zones.Width()))
		}
	}
	return sum
}

// priceHints works out what each resource can cost the kubelet, and whether all of them together are negligible.
func (m *machine) priceHints() {
	all := noWork
	for _, p := range m.pools {
		zones := m.hintedZones(p)
		p.listing, p.mostHints = (subsetsOf(zones)-1)*m.workPerSetOf(p), max(subsetsOf(zones)-1, 1)
		switch m.policy {
		case PolicyNone:
			p.mostHints = 1
		case PolicySingleNUMANode:
			p.mostHints = work(max(zones.Width(), 1))
		}
		all.add(p)
	}
	m.cheap = all.negligible()
}

// workBound is the most that aligning some resources can cost, in any state.
type workBound struct {
	listing, combinations work
	lists                 int
	// costliest is the resource with the largest share of listing.
	costliest *pool
}

var noWork = workBound{combinations: 1}

func (b *workBound) add(p *pool) {
	if p == nil {
		return
	}
	b.listing, b.combinations, b.lists = b.listing+p.listing, b.combinations*p.mostHints, b.lists+1
	if b.costliest == nil || p.listing > b.costliest.listing {
		b.costliest = p
	}
}

func (b *workBound) merging() work {
	return b.combinations * (workPerCombination + workPerHint*work(b.lists))
}

func (b *workBound) negligible() bool { return b.listing+b.merging() <= negligibleWork }

func (m *machine) boundWork(want *request) workBound {
	b := noWork
	if want.cpus > 0 {
		b.add(m.cpus)
	}
	for _, memory := range want.memory {
		if !want.partialBytes {
			b.add(m.pool(memory.resource))
		}
	}
	for _, device := range want.devices {
		b.add(m.pool(device.resource))
	}
	return b
}

func (m *machine) isCheap(want *request) bool {
	if m.cheap {
		return true
	}
	b := m.boundWork(want)
	return b.negligible()
}

// addWork reports whether the kubelet's work is still within MaxWork. The work for
// a pod that is already bound is of no account, since the kubelet gets through it in the end.
func (a *admission) addWork(w work) bool {
	a.work += w
	return a.work <= work(MaxWork) || a.purpose == record
}

// checkListing reports false if the managers would take too long to list their hints for the request.
func (a *admission) checkListing(want *request, container string) bool {
	if a.isCheap(want) {
		return true
	}
	b := a.boundWork(want)
	if a.addWork(b.listing) {
		return true
	}
	return a.fail(CauseStall, container, func(who string) string {
		return fmt.Sprintf("to align the %s of %s, the kubelet would try every set of %d zones, and be busy for about %s; %s",
			b.costliest.resource.Value(), who, a.hintedZones(b.costliest).Width(), a.work, a.listingRemedy(b.costliest))
	})
}

func (m *machine) listingRemedy(p *pool) string {
	switch {
	case p.kind == kindMemory:
		return "set the node's memoryManagerPolicy to None, or use a node with fewer zones"
	case p.kind == kindDevice && !m.deviceZonesOnly && p.zones.Width() <= maxMergeZones:
		return "upgrade the kubelet to 1.36, which tries only the zones that have such devices"
	}
	return "set the node's topologyManagerPolicy to none, or use a node with fewer zones"
}

// checkMerging reports false if the Topology Manager would take too long over the product of the current demands' hints.
func (a *admission) checkMerging(want *request, container string, agreed bool) bool {
	skipsProduct := agreed && a.preferredFirst && a.policy != PolicySingleNUMANode
	if skipsProduct || a.isCheap(want) {
		return true
	}
	b := noWork
	for i := range a.demands {
		d := &a.demands[i]
		hints := max(a.countHints(d), 1)
		for range d.needs {
			b.combinations, b.lists = b.combinations*hints, b.lists+1
		}
	}
	if a.addWork(b.merging()) {
		return true
	}
	return a.fail(CauseStall, container, func(who string) string {
		return fmt.Sprintf("to align %d resources of %s over %d zones, the kubelet would be busy for about %s; %s",
			b.lists, who, a.zones.Width(), a.work, a.mergingRemedy(agreed))
	})
}

func (m *machine) mergingRemedy(agreed bool) string {
	const fewer = "ask for fewer kinds of device or huge page"
	switch {
	case m.policy == PolicySingleNUMANode:
		return fewer + ", or use a node with fewer zones"
	case agreed:
		return fewer + ", or use a node with policy single-numa-node or Kubernetes 1.38"
	}
	return fewer + ", or make room so that the pod can be aligned"
}

// countHints is the length of the demand's list in the merge. It overstates a list that is too long to count.
func (a *admission) countHints(d *demand) work {
	var n work
	count := func(zones Mask) {
		if a.offers(d, zones) {
			n++
		}
	}
	if a.policy == PolicySingleNUMANode {
		for zone := range d.universe.All() {
			count(MaskOf(zone))
		}
		return n
	}
	open := d.universe
	if d.kind == kindMemory {
		// A zone that is in use serves alone or in its group.
		open = a.unusedZones()
		for zone := range (d.universe &^ open).All() {
			if cells := a.groups[zone].cells; cells.first() == zone {
				count(cells)
			}
		}
	}
	steps := allowance(maxCountSteps)
	n += a.countSupersets(d, 0, open, &steps)
	a.steps -= maxCountSteps - steps
	return n
}

// countSupersets counts the hints that add some of the candidates to chosen. Every superset of a hint is a hint.
func (a *admission) countSupersets(d *demand, chosen, candidates Mask, steps *allowance) work {
	switch {
	case chosen|candidates == 0 || !a.offers(d, chosen|candidates):
		return 0
	case chosen != 0 && a.offers(d, chosen) || !steps.spend():
		return subsetsOf(candidates)
	}
	next := candidates & -candidates
	return a.countSupersets(d, chosen|next, candidates&^next, steps) + a.countSupersets(d, chosen, candidates&^next, steps)
}
