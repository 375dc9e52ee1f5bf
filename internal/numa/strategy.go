package numa

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// The Topology Manager's options that choose among equally good sets of zones by their use.
const (
	optionStrategy = "numa-allocation-strategy"
	optionWeights  = "numa-score-weights"

	maxWeight = 100
)

// strategy is the value of numa-allocation-strategy.
type strategy string

const (
	noStrategy     strategy = ""
	mostAllocated  strategy = "most-allocated"
	leastAllocated strategy = "least-allocated"
)

func (r *rules) readStrategy(options map[string]string) {
	name := options[optionStrategy]
	if name == "" || name == "none" {
		return
	}
	r.expect(optionStrategy, name, string(mostAllocated), string(leastAllocated))
	r.strategy, r.weights = strategy(name), map[corev1.ResourceName]int64{}
	for entry := range strings.SplitSeq(options[optionWeights], ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		resource, text, _ := strings.Cut(entry, "=")
		weight, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		if err != nil || weight < 0 || weight > maxWeight {
			r.reject(optionWeights, entry)
			return
		}
		r.weights[corev1.ResourceName(strings.TrimSpace(resource))] = weight
	}
	if len(r.weights) == 0 {
		r.weights[corev1.ResourceCPU], r.weights[corev1.ResourceMemory] = 1, 1
	}
}

// scoredHint is a set of zones with its use in whole percent. A score of 0 means that there is none.
type scoredHint struct {
	zones Mask
	score int64
}

// meanScore accumulates a weighted mean.
type meanScore struct{ sum, weights int64 }

func (m meanScore) with(score, weight int64) meanScore {
	if score == 0 {
		return m
	}
	return meanScore{m.sum + score*weight, m.weights + weight}
}

func (m meanScore) value() int64 { return m.sum / max(m.weights, 1) }

// score is the part of a resource that is in use in the zones. What an init container passes on counts as in use.
func (a *admission) score(p *pool, zones Mask) int64 {
	var allocatable int64
	for i := range p.lots {
		if l := &p.lots[i]; l.zones&zones != 0 {
			allocatable += l.allocatable
		}
	}
	if allocatable <= 0 {
		return 0
	}
	return max((allocatable-p.within(zones, a.free))*100/allocatable, 1)
}

// winner is the kubelet's choice between the best hint so far and a later one that is as narrow and as close.
// It does not rank hints consistently, so the order in which they meet matters.
func (a *admission) winner(best, later scoredHint) scoredHint {
	replace := later.zones < best.zones
	switch {
	case best.zones == 0:
		replace = true
	case best.zones == later.zones || best.score == later.score || best.score == 0 || later.score == 0:
	case a.strategy == mostAllocated:
		replace = later.score > best.score
	default:
		replace = later.score < best.score
	}
	if replace {
		return later
	}
	return best
}

// tied reports whether only a strategy or the zones' ids can tell two sets apart.
func (m *machine) tied(x, y Mask) bool {
	return x.Width() == y.Width() && (!m.closest || m.spread(x) == m.spread(y))
}

// inListedOrder is the order in which the managers list hints: by width, and then lexically by ids.
func inListedOrder(x, y Mask) int {
	if x.Width() != y.Width() || x == y {
		return cmp.Compare(x.Width(), y.Width())
	}
	if x.Has((x ^ y).first()) {
		return -1
	}
	return 1
}

// applyStrategy chooses among the sets that meet the goal for all demands, and are as good as the given one.
func (a *admission) applyStrategy(demands []demand, g goal, zones Mask) Mask {
	if a.strategy == noStrategy || zones == 0 {
		return zones
	}
	a.ties = a.ties[:0]
	a.find(&search{demands: demands, goal: g, tiedWith: zones}, a.commonUniverse(demands), zones.Width())
	slices.SortFunc(a.ties, inListedOrder)
	a.ties = slices.Compact(a.ties)
	if a.from.hasLeftovers {
		// Leftovers can change every score, so any of the ties may win.
		return a.anyOf(a.ties)
	}
	var best scoredHint
	for _, tie := range a.ties {
		var mean meanScore
		for i := range demands {
			for _, want := range demands[i].needs {
				mean = mean.with(a.score(want.pool, tie), want.weight)
			}
		}
		best = a.winner(best, scoredHint{tie, mean.value()})
	}
	return best.zones
}

// anyOf leaves the choice open. The list is empty only when the steps have run out, and the result is then of no use.
func (a *admission) anyOf(sets []Mask) Mask {
	if len(sets) == 0 {
		return a.zones
	}
	return sets[a.choices.choose(0, int64(len(sets)-1))]
}
