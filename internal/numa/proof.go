package numa

import (
	"slices"
	"sync"
)

// proof plays one pod's admission on [ranges] in place of a state. At each step
// it needs a hint that is offered even at the low bound. The kubelet takes that
// hint or a better one which the high bound offers, and each run follows one of
// these. If no run is risky, the pod is admitted in every state of the ranges.
//
// A risky run proves nothing: the ranges include states that cannot occur.
type proof struct {
	*machine
	shape  *shape
	from   *ranges
	trials allowance
	// constraints are empty unless the caller sets them. A run that may break one is risky.
	constraints constraints
	// record is set if the caller wants a bound on what the pod will hold, so even the last container's choices matter.
	record bool
	runs   int
	// byID are the zones in which some run has relied on the ids of the free CPUs.
	byID Mask

	// The rest describes the current run. Its choices are those of high.
	low, high admission
	mixed     Mask
	units     unitRanges
	// final is set once no later step depends on the kubelet's choice.
	final bool
	claim claim
	// risky means that the kubelet might refuse the pod, and lost that the run has given up.
	risky, lost bool
	unaligned   bool
	// visited are the zones that the run has put the pod in.
	visited Mask
	// spanned are the zones that count against a single zone.
	spanned Mask

	// These are scratch space.
	guesses []guess
	sets    []Mask
	needs   []need
}

var proofs = sync.Pool{New: func() any { return new(proof) }}

func newProof(m *machine, s *shape, r *ranges, trials allowance, record bool) *proof {
	p := proofs.Get().(*proof)
	p.machine, p.shape, p.from, p.trials, p.record, p.runs, p.byID = m, s, r, trials, record, 0, 0
	p.constraints = constraints{}
	for _, a := range [...]*admission{&p.low, &p.high} {
		a.machine, a.shape, a.purpose, a.steps = m, s, check, maxSteps
		a.choices.reset()
	}
	return p
}

func (p *proof) recycle() {
	p.machine, p.shape, p.from = nil, nil, nil
	for _, a := range [...]*admission{&p.low, &p.high} {
		a.machine, a.shape, a.from = nil, nil, nil
	}
	proofs.Put(p)
}

// next plays the next run and reports whether there was one.
func (p *proof) next() bool {
	if p.runs > 0 && !p.high.choices.next() {
		return false
	}
	p.runs++
	p.begin()
	if p.trials.spend() {
		p.play()
	}
	if p.trials.spent() || p.low.steps.spent() || p.high.steps.spent() {
		p.giveUp()
	}
	return true
}

func (p *proof) begin() {
	restart := func(a *admission, bound *accounts) {
		a.begin(p.from.base)
		copy(a.free, bound.free)
		copy(a.groups, bound.groups)
	}
	restart(&p.low, &p.from.low)
	restart(&p.high, &p.from.high)
	p.units.begin(p.machine, p.from)
	c := &p.claim
	c.least, c.most, c.totals = zeroed(c.least, p.lots), zeroed(c.most, p.lots), zeroed(c.totals, len(p.pools))
	c.marks = zeroed(c.marks, len(p.low.groups))
	p.mixed, p.visited, p.spanned = p.from.mixed, 0, 0
	p.final, p.risky, p.lost, p.unaligned = false, false, false, false
}

// giveUp ends a run that cannot tell where the pod goes.
func (p *proof) giveUp() { p.risky, p.lost = true, true }

// stopped reports whether the rest of the run is of no use.
func (p *proof) stopped() bool { return p.lost || p.risky && !p.record }

func (p *proof) play() {
	// For a pod of one container the two scopes are the same.
	if p.podScope && (len(p.shape.containers) > 1 || p.shape.podLevel) {
		p.playPodScope()
	} else {
		p.playContainerScope()
	}
	p.claimPassedOn()
}

func (p *proof) playContainerScope() {
	containers, zonesMatter := p.shape.containers, p.record || p.constraints.zonal()
	for i := range containers {
		if p.stopped() || !zonesMatter && p.oneZoneHolds(containers[i:]) {
			return
		}
		c := &containers[i]
		p.final = !zonesMatter && i == len(containers)-1
		h, found := p.align(&c.request)
		if !found {
			return
		}
		p.takeDevices(c, h)
		p.takeCPUs(c, h)
		p.takeMemory(c, h)
	}
}

func (p *proof) playPodScope() {
	h, found := p.align(&p.shape.total)
	if !found {
		return
	}
	p.raiseToTotal(&p.shape.total, h)
	// The hint is for the pod's total, so the memory manager may not offer it to a container.
	h.backing = unbacked
	budgeted := p.shape.budgeted(&p.rules)
	if budgeted {
		whole := container{request: p.shape.total}
		p.takeCPUs(&whole, h)
		p.takeMemory(&whole, h)
	}
	for i := 0; i < len(p.shape.containers) && !p.stopped(); i++ {
		c := &p.shape.containers[i]
		p.takeDevices(c, h)
		if !budgeted {
			p.takeCPUs(c, h)
			p.takeMemory(c, h)
		}
	}
}

// oneZoneHolds reports whether one zone has room for all the containers together. Each then has
// a hint, wherever the earlier ones go, unless an init container ties it to another zone.
func (p *proof) oneZoneHolds(containers []container) bool {
	rest := shape{containers: containers}
	for i := range containers {
		c := &containers[i]
		if c.plainInit && (c.cpus > 0 || len(c.devices) > 0) || !p.routine(&c.request) {
			return false
		}
	}
	zones := p.zones
	for i, pool := range p.pools {
		n := rest.sum(pool.resource, func(*container) bool { return true })
		switch {
		case n == 0 && !rest.names(pool.resource):
		case pool.kind != kindMemory && !p.hasTotal(i, n):
			return false
		case pool.zones != 0:
			zones = p.zonesOffering(zones&pool.zones, need{pool, n})
		}
	}
	return zones != 0
}

func (p *proof) zonesOffering(zones Mask, want need) Mask {
	p.needs = append(p.needs[:0], want)
	d := demand{needs: p.needs, kind: want.kind}
	for rest := zones; rest != 0; rest &= rest - 1 {
		if zone := rest & -rest; !p.low.offers(&d, zone) {
			zones &^= zone
		}
	}
	return zones
}

// names reports whether a container lists the resource, if only with an amount of 0.
func (s *shape) names(resource key) bool {
	named := func(a amount) bool { return a.resource == resource }
	return slices.ContainsFunc(s.containers, func(c container) bool {
		return slices.ContainsFunc(c.devices, named) || slices.ContainsFunc(c.memory, named)
	})
}
