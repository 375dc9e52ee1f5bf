package numa

import "slices"

// guess is a hint that the Topology Manager may choose.
type guess struct {
	hint
	backing backing
}

// backing says how a guess is known to relate to the memory manager's hints.
type backing uint8

const (
	// unbacked says nothing of the memory manager's hints.
	unbacked backing = iota
	// partOfOffer means that the memory manager offers the zones, or a set that includes them.
	partOfOffer
	// wholeOffer means that it offers exactly these zones.
	wholeOffer
)

// align picks one of the hints that the merge can give. It reports false if the run ends here.
func (p *proof) align(want *request) (guess, bool) {
	if p.policy == PolicyNone {
		return guess{}, true
	}
	p.high.gather(want)
	withMemory := p.settleMemoryHints()
	if p.lost {
		return guess{}, false
	}
	if len(p.high.demands) == 0 {
		return guess{hint: hint{zones: p.zones, preferred: true}}, true
	}
	sure := p.low.agree(p.high.demands)
	// The kubelet has most hints to merge where most is free.
	bearable := p.high.checkListing(want, "") && p.high.checkMerging(want, "", sure != 0)
	if !bearable || sure == 0 && p.insists() {
		p.risky = true
	}
	p.guesses = p.guesses[:0]
	if !p.stopped() {
		p.addGuesses(p.preferredSets(sure), true, wholeOffer)
	}
	if sure == 0 && !p.insists() {
		p.unaligned = true
		p.addCompromises()
	}
	if p.stopped() || len(p.guesses) == 0 {
		return guess{}, false
	}
	g := p.guesses[p.pick(len(p.guesses))]
	p.visited |= g.zones
	p.span(g.zones)
	if !withMemory {
		g.backing = unbacked
	}
	return p.tightenMarks(g), true
}

func (p *proof) addGuesses(sets []Mask, preferred bool, b backing) {
	for _, zones := range sets {
		p.guesses = append(p.guesses, guess{hint{zones, preferred, true}, b})
	}
}

// pick chooses one of n options for this run.
func (p *proof) pick(n int) int { return int(p.high.choices.choose(0, int64(n-1))) }

// preferredSets lists the sets of zones that the demands may agree on. Sure is the best that they always agree on, or none.
func (p *proof) preferredSets(sure Mask) []Mask {
	narrowest, widest := 1, MaxZones
	if p.policy == PolicySingleNUMANode {
		widest = 1
	}
	for i := range p.high.demands {
		if d := &p.high.demands[i]; d.kind != kindCPU || !p.bySocket {
			narrowest, widest = max(narrowest, d.width), min(widest, d.width)
		}
	}
	return p.possibleWinners(&search{demands: p.high.demands, goal: preferred, closest: p.closest}, sure, narrowest, widest)
}

// offeredSets lists the hints of one demand, among those with the required zones,
// that may be its best. Sure is the best that is always on offer, or none.
func (p *proof) offeredSets(d *demand, required Mask, closest bool) (sets []Mask, sure Mask) {
	sure = p.low.narrowestOffer(d, required, closest)
	return p.possibleWinners(&search{demands: []demand{*d}, goal: offered, required: required, closest: closest}, sure, 1, MaxZones), sure
}

// possibleWinners lists sure, and every set that the high bound has and that could beat it. The list lasts until the next call.
func (p *proof) possibleWinners(s *search, sure Mask, narrowest, widest int) []Mask {
	p.sets = p.sets[:0]
	if sure != 0 {
		p.sets, widest = append(p.sets, sure), sure.Width()
		if p.final {
			return p.sets
		}
	}
	universe := p.commonUniverse(s.demands)
	for width := max(narrowest, s.required.Width()); width <= min(widest, universe.Width()); width++ {
		p.collect(s, sure, s.required, universe&^s.required, width-s.required.Width())
	}
	return p.sets
}

// collect goes through the sets that add n candidates to chosen.
func (p *proof) collect(s *search, sure, chosen, candidates Mask, n int) {
	switch {
	case !p.high.steps.spend():
	case n == 0:
		if (sure == 0 || p.mayBeat(chosen, sure, s.closest)) && p.highMeets(s, chosen) {
			p.sets = append(p.sets, chosen)
		}
	case candidates.Width() >= n && p.high.promising(s, chosen, candidates, n):
		top := MaskOf(candidates.last())
		p.collect(s, sure, chosen, candidates&^top, n)
		p.collect(s, sure, chosen|top, candidates&^top, n-1)
	}
}

func (p *proof) highMeets(s *search, zones Mask) bool {
	for i := range s.demands {
		if !p.high.meets(&s.demands[i], s.goal, zones) {
			return false
		}
	}
	return true
}

// mayBeat reports whether the kubelet could rank zones above other.
func (p *proof) mayBeat(zones, other Mask, closest bool) bool {
	return p.better(zones, other, closest) || p.strategy != noStrategy && zones != other && p.tied(zones, other)
}

// addCompromises adds what best-effort may settle for.
func (p *proof) addCompromises() {
	demands := p.high.demands
	// Only the memory manager can fail over a poor hint.
	matters := !p.final || slices.ContainsFunc(demands, func(d demand) bool { return d.kind == kindMemory })
	if !matters || !p.addIntersections() {
		p.guesses = append(p.guesses, guess{hint{p.zones, false, true}, unbacked})
	}
}

// addIntersections reports whether the demands' hints have some zone in common in every state.
func (p *proof) addIntersections() (always bool) {
	common, lists := p.zones, 0
	var ideal interval
	var only *demand
	for i := range p.high.demands {
		d := &p.high.demands[i]
		if d.narrowest == 0 {
			continue
		}
		sure := p.low.narrowestOffer(d, 0, false)
		if sure == 0 {
			p.giveUp()
			return false
		}
		common, lists, only = common&d.universe, lists+len(d.needs), d
		ideal = interval{max(ideal.low, int64(d.narrowest.Width())), max(ideal.high, int64(sure.Width()))}
	}
	switch {
	case lists == 0:
		return false
	case lists == 1:
		sets, _ := p.offeredSets(only, 0, p.closest)
		p.addGuesses(sets, false, wholeOffer)
		return true
	case common.Width() > maxMergeZones:
		p.giveUp()
		return false
	}
	sets, always := p.compromises(common, ideal)
	p.addGuesses(sets, false, partOfOffer)
	return always
}

// compromises lists the intersections of hints that can win, for each width that the kubelet may aim for.
func (p *proof) compromises(common Mask, ideals interval) (sets []Mask, always bool) {
	p.low.demands = append(p.low.demands[:0], p.high.demands...)
	sure, possible := p.low.intersections(common), p.high.intersections(common)
	count := 1 << common.Width()
	p.sets = p.sets[:0]
	for ideal := int(ideals.low); ideal <= int(ideals.high); ideal++ {
		var best Mask
		for i := 1; i < count; i++ {
			if zones := common.subset(i); sure[i] && (best == 0 || p.low.betterCompromise(zones, best, ideal)) {
				best, always = zones, true
			}
		}
		for i := 1; i < count; i++ {
			zones := common.subset(i)
			wins := zones == best || possible[i] && (best == 0 || p.mayBeatCompromise(zones, best, ideal))
			if wins && !slices.Contains(p.sets, zones) {
				p.sets = append(p.sets, zones)
			}
		}
	}
	return p.sets, always
}

func (p *proof) mayBeatCompromise(zones, other Mask, ideal int) bool {
	if zones.Width() == other.Width() {
		return p.mayBeat(zones, other, p.closest)
	}
	return p.high.betterCompromise(zones, other, ideal)
}
