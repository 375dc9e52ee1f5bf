package numa

import (
	"cmp"
	"math"
	"slices"
)

// spreader plans an even split of CPUs over zones, for distribute-cpus-across-numa.
// Zones are named by their position in the picker's order.
type spreader struct {
	picker
	order []unit
	room  []int
	// step is the number of CPUs that are handed out together.
	step  int
	steps *allowance
	// loops is set once the kubelet would deal out CPUs for ever.
	loops bool
}

// aliasedWidth is the least size of a subset that the kubelet can overwrite. See [spreader.subsets].
const aliasedWidth = 4

// split is a plan: each zone gives an equal share, and the extra zones give the rest in turn.
type split struct {
	zones, extra []int
	unevenness   float64
	oneSocket    bool
}

// spreadCPUs picks n CPUs from as few zones as allow an even split, choosing
// those that leave the zones most level. It packs them if there is no such split.
func (m *machine) spreadCPUs(available CPUSet, n, hintWidth int, steps *allowance) (picked CPUSet, ends bool) {
	s := spreader{picker: picker{machine: m, available: available, missing: n}, step: 1, steps: steps}
	if m.fullCores {
		s.step = m.layout.perCore
	}
	if n > 0 && n%s.step == 0 {
		s.order = s.zoneOrder()
		for _, zone := range s.order {
			s.room = append(s.room, available.shared(zone.cpus))
		}
		perZone := ceilDiv(ceilDiv(m.layout.all.Len(), s.step), len(m.layout.zones))
		fewest, most := ceilDiv(n/s.step, perZone), min(n/s.step, len(s.order))
		if m.spreadAsHinted && hintWidth <= most {
			fewest = max(fewest, hintWidth)
		}
		for width := fewest; width <= most && !s.loops; width++ {
			if plan := s.bestSplit(width); plan.zones != nil {
				s.follow(plan)
				return s.picked, !s.loops
			}
		}
	}
	return m.packCPUs(available, n, false), !s.loops
}

// spreadCanLoop reports whether the machine allows one of the two ways into an endless loop:
// dealing out whole cores from zones with only single threads left, or following an overwritten subset.
func (m *machine) spreadCanLoop() bool {
	if !m.spreadZones || m.spreadEnds {
		return false
	}
	return m.fullCores && !m.layout.wholeCores.Equal(m.layout.unreserved) || len(m.layout.zones) > aliasedWidth
}

// spreadMayLoop is false where one of the zones can give all n CPUs, since there is then nothing to deal out.
func (a *admission) spreadMayLoop(n int64, zones Mask) bool {
	if !a.spreadCanLoop() {
		return false
	}
	average := int64(a.layout.all.Len() / len(a.layout.zones))
	return n > average || a.cpus.zonesWith(n, a.free)&cmp.Or(zones, a.zones) == 0
}

func (s *spreader) bestSplit(width int) split {
	best := split{unevenness: math.MaxFloat64}
	positions := make([]int, len(s.order))
	for i := range positions {
		positions[i] = i
	}
	s.subsets(positions, width, []int{}, func(zones []int) bool {
		if best.unevenness == 0 && (best.oneSocket || !s.spreadBySocket) {
			return false
		}
		plan, possible := s.splitOver(zones)
		if possible && (plan.oneSocket && !best.oneSocket || plan.oneSocket == best.oneSocket && plan.unevenness < best.unevenness) {
			best = plan
		}
		return true
	})
	return best
}

func (s *spreader) splitOver(zones []int) (plan split, possible bool) {
	share := s.share(zones, s.spreadBySocket)
	left := slices.Clone(s.room)
	var usable int
	var mask Mask
	var spare []int
	for _, z := range zones {
		usable += left[z] / s.step * s.step
		mask |= MaskOf(s.order[z].id)
		left[z] -= share
		if left[z] < 0 {
			return plan, false
		}
		if left[z] >= s.step {
			spare = append(spare, z)
		}
	}
	if usable < s.missing {
		return plan, false
	}
	plan = split{zones: zones, unevenness: math.MaxFloat64, oneSocket: s.spreadBySocket && s.layout.socketsOf(mask) <= 1}
	rest := s.missing - share*len(zones)
	if rest == 0 {
		plan.unevenness = deviation(left)
		return plan, true
	}
	for width := len(spare); width > 0; width-- {
		s.subsets(spare, width, []int{}, func(extra []int) bool {
			after := slices.Clone(left)
			dealt := s.deal(rest, extra, after, func(int) {})
			if dealt && deviation(after) < plan.unevenness {
				plan.extra, plan.unevenness = extra, deviation(after)
			}
			// Until 1.37 the kubelet begins to deal if the zones have enough threads, whether or not those make whole cores.
			s.loops = s.loops || !dealt && !s.spreadEnds && sumAt(left, extra) >= rest
			return true
		})
	}
	return plan, true
}

func sumAt(counts, positions []int) int {
	sum := 0
	for _, i := range positions {
		sum += counts[i]
	}
	return sum
}

func (s *spreader) share(zones []int, capped bool) int {
	share := s.missing / len(zones) / s.step * s.step
	for _, z := range zones {
		if capped {
			share = min(share, s.room[z]/s.step*s.step)
		}
	}
	return share
}

// deal takes n CPUs from the zones in turn, and reports whether they had enough.
func (s *spreader) deal(n int, zones, left []int, take func(zone int)) bool {
	for n > 0 {
		before := n
		for _, z := range zones {
			if n > 0 && left[z] >= s.step {
				take(z)
				left[z] -= s.step
				n -= s.step
			}
		}
		if n == before {
			return false
		}
	}
	return true
}

func (s *spreader) follow(plan split) {
	takeFrom := func(z, n int) { s.take(s.packCPUs(s.available.Intersect(s.order[z].cpus), n, false)) }
	share := s.share(plan.zones, true)
	if !s.spreadCapped && share != s.share(plan.zones, false) {
		// The kubelet follows an overwritten subset into a zone without room, and fails with an accounting error.
		s.steps.exhaust()
		return
	}
	for _, z := range plan.zones {
		takeFrom(z, share)
		s.room[z] -= share
	}
	if !s.deal(s.missing, plan.extra, s.room, func(z int) { takeFrom(z, s.step) }) {
		s.loops = true
	}
}

// subsets visits each way to add n items to chosen, until visit returns false.
//
// Subsets share storage where append finds spare capacity, so one that visit
// keeps can have its tail overwritten by a later one. Until 1.37 the kubelet's
// do too, from four zones on, and that decides which zones it ends up using.
func (s *spreader) subsets(items []int, n int, chosen []int, visit func([]int) bool) bool {
	if n == 0 {
		if s.spreadEnds {
			chosen = slices.Clone(chosen)
		}
		return s.steps.spend() && visit(chosen)
	}
	for i := 0; i+n <= len(items); i++ {
		if !s.subsets(items[i+1:], n-1, append(chosen, items[i]), visit) {
			return false
		}
	}
	return true
}

// deviation is the standard deviation, with the kubelet's rounding, on which its ties depend.
func deviation(counts []int) float64 {
	round := func(x float64) float64 { return math.Round(x*1000) / 1000 }
	var sum, squares float64
	for _, n := range counts {
		sum += float64(n)
	}
	mean := round(sum / float64(len(counts)))
	for _, n := range counts {
		squares += (float64(n) - mean) * (float64(n) - mean)
	}
	return round(math.Sqrt(squares / float64(len(counts))))
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
