package numa

// align is the Topology Manager's merge for one container, or for the pod if name is empty.
func (a *admission) align(want *request, name string) hint {
	if !a.checkPages(want, name) || !a.checkListing(want, name) {
		return hint{}
	}
	a.gather(want)
	if !a.checkDistances(name) {
		return hint{}
	}
	return a.merge(want, name)
}

func (a *admission) merge(want *request, name string) hint {
	h := hint{zones: a.zones, preferred: true, aligns: len(a.demands) > 0}
	if h.aligns {
		h.zones = a.applyStrategy(a.demands, preferred, a.agree(a.demands))
	}
	if h.zones == 0 && a.strict() {
		a.refuseAlignment(name)
		return h
	}
	if !a.meetsAnnotation(h, name) || !a.checkMerging(want, name, h.zones != 0) {
		return h
	}
	if h.zones == 0 {
		h.zones, h.preferred = a.compromise(), false
	}
	if a.policy == PolicySingleNUMANode && h.zones == a.zones {
		h.zones = 0
	}
	return h
}

// agree returns the best set of zones that all the demands prefer, or none. The
// kubelet walks the product of their hints, but keeps a combination as preferred
// only if its members are equal, so one search is enough.
func (a *admission) agree(demands []demand) Mask {
	universe, low, high := a.commonUniverse(demands), 1, MaxZones
	if a.policy == PolicySingleNUMANode {
		high = 1
	}
	for i := range demands {
		d := &demands[i]
		if d.narrowest == 0 {
			return 0
		}
		if d.kind != kindCPU || !a.bySocket {
			low, high = max(low, d.width), min(high, d.width)
		}
	}
	s := search{demands: demands, goal: preferred, closest: a.closest}
	for width := low; width <= min(high, universe.Width()) && s.best == 0; width++ {
		a.find(&s, universe, width)
	}
	return s.best
}

// commonUniverse is the zones that the hints of all the demands can name.
func (m *machine) commonUniverse(demands []demand) Mask {
	universe := m.zones
	for i := range demands {
		universe &= demands[i].universe
	}
	return universe
}

// compromise is best-effort's choice when the demands do not agree: the best
// intersection of one hint from each list, or all zones if there is none.
func (a *admission) compromise() Mask {
	common, lists, ideal := a.zones, 0, 0
	var only []demand
	for i := range a.demands {
		if d := &a.demands[i]; d.narrowest != 0 {
			common, lists, ideal, only = common&d.universe, lists+len(d.needs), max(ideal, d.narrowest.Width()), a.demands[i:i+1]
		}
	}
	switch {
	case lists == 0:
		return a.zones
	case lists == 1:
		return a.applyStrategy(only, offered, a.narrowestOffer(&only[0], 0, a.closest))
	case common.Width() > maxMergeZones:
		a.steps.exhaust()
		return a.zones
	}
	best, found := a.zones, false
	possible := a.intersections(common)
	for i := 1; i < 1<<common.Width(); i++ {
		if zones := common.subset(i); possible[i] && (!found || a.betterCompromise(zones, best, ideal)) {
			best, found = zones, true
		}
	}
	if found && a.strategy != noStrategy {
		return a.applyStrategyToCompromise(&possible, common, best)
	}
	return best
}

// subsets marks some of the subsets of a mask, by their [Mask.subset] number.
type subsets [1 << maxMergeZones]bool

// intersections works list by list on the distinct results so far, of which there are few.
func (a *admission) intersections(common Mask) (possible subsets) {
	count := 1 << common.Width()
	possible[count-1] = true
	for i := range a.demands {
		d := &a.demands[i]
		if d.narrowest == 0 {
			continue
		}
		var hints subsets
		for h := 1; h < count; h++ {
			hints[h] = a.offersPart(d, common.subset(h), common)
		}
		// The kubelet merges the memory hints once for each type.
		for range d.needs {
			possible = intersect(&possible, &hints, count)
		}
	}
	return possible
}

func intersect(a, b *subsets, count int) (both subsets) {
	for i := 1; i < count; i++ {
		for j := 1; a[i] && j < count; j++ {
			both[i&j] = both[i&j] || b[j]
		}
	}
	return both
}

// offersPart reports whether the demand has a hint of which exactly part lies in common.
func (a *admission) offersPart(d *demand, part, common Mask) bool {
	outside := d.universe &^ common
	if d.kind != kindMemory {
		return a.offers(d, part|outside)
	}
	if a.offers(d, part) || a.offers(d, part|outside&a.unusedZones()) {
		return true
	}
	for _, g := range a.groups {
		if g.cells&common == part && a.offers(d, g.cells) {
			return true
		}
	}
	return false
}

// betterCompromise ranks the ideal width first, then narrower sets from the widest down, then wider ones.
func (a *admission) betterCompromise(x, y Mask, ideal int) bool {
	if x.Width() != y.Width() && x.Width() <= ideal && y.Width() <= ideal {
		return x.Width() > y.Width()
	}
	return a.better(x, y, a.closest)
}

// subset returns the zones whose rank in the mask is a set bit of number.
func (m Mask) subset(number int) Mask {
	var out Mask
	for rest := m; number != 0; rest, number = rest&(rest-1), number>>1 {
		if number&1 != 0 {
			out |= rest & -rest
		}
	}
	return out
}
