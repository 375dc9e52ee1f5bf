package numa

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// purpose says how much of an admission has to be worked out.
type purpose uint8

const (
	// check needs the cause of a refusal.
	check purpose = iota
	// explain also needs its numbers.
	explain
	// record needs the state that follows, so even the last container's picks matter.
	record
)

// admission plays one pod's admission once for each state and
// each way in which the kubelet could go from there.
type admission struct {
	*machine
	shape   *shape
	purpose purpose
	// constraints are empty unless the caller sets them.
	constraints constraints
	choices     choices
	steps       allowance
	// position is the index of from among the states.
	position, runs int

	// The rest describes the current run.
	from *state
	accounts
	// hidden is what leftovers hold in this run, per lot. It has been taken out of free.
	hidden []int64
	// reusable is what the pod's init containers pass on: CPUs and devices per lot, memory per set of zones.
	reusable       []int64
	reusableCPUs   CPUSet
	reusableMemory []Share

	demands []demand
	needs   []need
	// ties and replay are scratch space for numa-allocation-strategy.
	ties   []Mask
	replay replay

	// work is what the run has cost the kubelet so far.
	work   work
	hints  []hint
	held   []ContainerHolding
	cause  Cause
	reason string
	fault  Fault
	// demanded is set if the refusal is the annotation's.
	demanded Alignment
	// pinned and spanned, which also has the memory's zones, are complete only under zonal constraints.
	pinned  Pinning
	spanned Mask
	// strayed is set once some memory is not aligned in spite of its hint.
	strayed bool
}

// hint is the Topology Manager's decision for a container.
type hint struct {
	// zones is empty if the managers may use any zones.
	zones     Mask
	preferred bool
	// aligns is set if the container has something to align.
	aligns bool
}

var admissions = sync.Pool{New: func() any { return new(admission) }}

func newAdmission(m *machine, s *shape, why purpose) *admission {
	a := admissions.Get().(*admission)
	a.machine, a.shape, a.purpose, a.constraints = m, s, why, constraints{}
	a.steps, a.position, a.runs = maxSteps, 0, 0
	a.choices.reset()
	return a
}

func (a *admission) recycle() {
	a.machine, a.shape, a.from = nil, nil, nil
	admissions.Put(a)
}

// next plays the next run and reports whether there was one.
func (a *admission) next(states []*state) bool {
	if a.runs > 0 && !a.choices.next() {
		a.position++
	}
	if a.position == len(states) || a.steps.spent() {
		return false
	}
	a.begin(states[a.position])
	a.runs++
	if a.runs > maxRuns {
		a.steps.exhaust()
	} else if a.chooseLeftovers() {
		a.play()
	}
	if a.steps.spent() {
		a.cause, a.reason, a.fault, a.demanded = CauseUncertain, "", Fault{}, ""
	}
	return true
}

func (a *admission) begin(s *state) {
	a.from = s
	a.accounts = accounts{append(a.free[:0], s.free...), s.freeCPUs, append(a.groups[:0], s.groups...)}
	a.hidden, a.reusable = zeroed(a.hidden, a.lots), zeroed(a.reusable, a.lots)
	a.reusableCPUs, a.reusableMemory = nil, a.reusableMemory[:0]
	a.hints, a.held, a.work = a.hints[:0], nil, 0
	a.cause, a.reason, a.fault = Fits, "", Fault{}
	a.demanded, a.pinned, a.spanned, a.strayed = "", a.pinned[:0], 0, false
}

func zeroed[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

// play follows the Topology Manager: merge, then allocate devices, CPUs and memory, container by container.
func (a *admission) play() {
	var h hint
	if a.podScope {
		h = a.alignPod()
		if a.cause != Fits {
			return
		}
	}
	budgeted := a.shape.budgeted(&a.rules)
	if budgeted && !a.allocateBudget(h) {
		return
	}
	for i := range a.shape.containers {
		c := &a.shape.containers[i]
		if !a.podScope && a.policy != PolicyNone {
			h = a.align(&c.request, c.name)
			if a.cause != Fits {
				return
			}
		}
		a.hints = append(a.hints, h)
		a.open(c)
		if !a.allocateDevices(i, h) || !budgeted && (!a.allocateCPUs(i, c, h) || !a.allocateMemory(c, h)) {
			return
		}
	}
	a.checkConstraints()
}

// open starts the record of what a container gets.
func (a *admission) open(c *container) {
	if a.purpose == record {
		a.held = append(a.held, ContainerHolding{Name: c.name, Transient: c.plainInit})
	}
}

func (a *admission) current() *ContainerHolding { return &a.held[len(a.held)-1] }

// matters reports whether the choice among a pool's lots for the container at index affects a later container or the next state.
func (a *admission) matters(index int, p *pool) bool {
	return a.policy != PolicyNone && (a.purpose == record || !a.podScope && a.shape.askedAfter(index, p.resource))
}

// draw takes up to n units from the lots that match, and returns how many are
// still missing. If the choice among the lots is open, each run makes another.
func (a *admission) draw(p *pool, n int64, open bool, stock func(*lot) int64, take func(*lot, int64)) int64 {
	var rest int64
	for i := range p.lots {
		rest += stock(&p.lots[i])
	}
	for i := range p.lots {
		l := &p.lots[i]
		have := stock(l)
		rest -= have
		taken := min(n, have)
		if open {
			taken = a.choices.choose(min(max(n-rest, 0), taken), taken)
		}
		if taken > 0 {
			take(l, taken)
			n -= taken
		}
	}
	return n
}

func (a *admission) fit() Fit {
	fit := Fit{Cause: a.cause, Aligned: a.cause == Fits && a.policy != PolicyNone}
	for _, h := range a.hints {
		if h.aligns && a.cause == Fits {
			fit.Aligned = fit.Aligned && h.preferred
			fit.Zones |= h.zones
			if h.zones == 0 {
				fit.Zones = a.zones
			}
		}
	}
	return fit
}

func (a *admission) verdict() Verdict {
	v := Verdict{Fit: a.fit(), Reason: a.reason, Demanded: a.demanded, Fault: a.fault, Work: a.work.duration()}
	if a.cause == Fits {
		for i, h := range a.hints {
			v.Containers = append(v.Containers, Placement{Name: a.shape.containers[i].name, Zones: h.zones, Unaligned: h.zones != 0 && !h.aligns})
		}
	}
	return v
}

// outcome is the state after the run. What the run took for leftovers is free again, as the next run chooses anew.
func (a *admission) outcome(uid types.UID) *state {
	s := &state{accounts: a.clone(), hasLeftovers: a.from.hasLeftovers}
	for i, n := range a.hidden {
		s.free[i] += n
	}
	at, _ := a.from.find(uid)
	s.holdings = slices.Concat(a.from.holdings[:at], []*Holding{{UID: uid, Containers: a.held}}, a.from.holdings[at:])
	return s
}
