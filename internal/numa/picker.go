package numa

import (
	"cmp"
	"slices"
)

// picker chooses CPU ids as the static CPU manager does. The ids matter: they
// decide what each zone has left, and how much of an init container's share is used again.
type picker struct {
	*machine
	available, picked CPUSet
	missing           int
}

// packCPUs picks n of the available CPUs, of which there must be enough: whole
// units first, from large to small, and among equals from the fullest.
func (m *machine) packCPUs(available CPUSet, n int, byCache bool) CPUSet {
	p := picker{machine: m, available: available, missing: n}
	steps := []func(){p.takeSockets, p.takeZones}
	if p.zonesAreLarger() {
		slices.Reverse(steps)
	}
	if byCache && m.wholeCachesFirst {
		steps = append(steps, p.takeWholeCachesFirst)
	} else if byCache {
		steps = append(steps, p.takeCaches)
	}
	if !m.spreadCores {
		steps = append(steps, p.takeCores)
	}
	for _, step := range append(steps, p.takeThreads) {
		if p.missing > 0 {
			step()
		}
	}
	return p.picked
}

func (p *picker) take(cpus CPUSet) {
	p.picked, p.available = p.picked.Union(cpus), p.available.Without(cpus)
	p.missing -= cpus.Len()
}

func (p *picker) takeZones()   { p.takeWhole(p.zoneOrder(), 0) }
func (p *picker) takeSockets() { p.takeWhole(p.socketOrder(), p.layout.perSocket) }
func (p *picker) takeCores()   { p.takeWhole(p.coreOrder(), p.layout.perCore) }

// takeWhole takes the unused units that the request can fill. A unit is unused
// if it has full CPUs available, or all of its own when full is 0.
func (p *picker) takeWhole(units []unit, full int) {
	if p.ownSizes {
		full = 0
	}
	for _, u := range units {
		size := u.cpus.Len()
		if size <= p.missing && p.available.shared(u.cpus) == cmp.Or(full, size) {
			p.take(u.cpus)
		}
	}
}

func (p *picker) takeThreads() {
	if p.spreadCores && p.threadsInTurn {
		p.takeThreadsInTurn()
		return
	}
	order := p.coreOrder
	if p.spreadCores {
		order = p.socketOrder
	}
	for _, u := range order() {
		if p.missing > 0 {
			p.take(p.available.Intersect(u.cpus).lowest(p.missing))
		}
	}
}

// takeThreadsInTurn goes round a socket's cores, taking one thread of each, before it moves to the next socket.
func (p *picker) takeThreadsInTurn() {
	for _, socket := range p.socketOrder() {
		cores := p.order(p.layout.cores, []unit{socket})
		for p.missing > 0 && p.available.shared(socket.cpus) > 0 {
			for _, core := range cores {
				p.take(p.available.Intersect(core.cpus).lowest(min(p.missing, 1)))
			}
		}
	}
}

// takeWholeCachesFirst is takeCaches since 1.38.
func (p *picker) takeWholeCachesFirst() {
	caches := p.cacheOrder()
	p.takeWhole(caches, 0)
	for _, cache := range caches {
		if offer := p.offerOf(cache); offer.Len() == p.missing {
			p.take(offer)
		}
	}
}

// takeCaches takes whole caches, and then the rest from one cache if it can give exactly that much.
func (p *picker) takeCaches() {
	for _, cache := range p.cacheOrder() {
		if p.missing >= p.layout.perCache {
			p.takeWhole(p.cacheOrder(), 0)
		}
		if p.missing <= 0 {
			return
		}
		if offer := p.offerOf(cache); offer.Len() == p.missing {
			p.take(offer)
		}
	}
}

func (p *picker) offerOf(cache unit) CPUSet {
	threads := p.layout.perCore
	cores := p.missing / threads
	if p.oddCacheSplit && p.missing%threads != 0 {
		cores++
	}
	var offer CPUSet
	for _, core := range p.layout.cores {
		if cores > 0 && core.cpus.shared(cache.cpus) > 0 && core.cpus.shared(p.available) > 0 {
			offer = offer.Union(core.cpus.Intersect(p.available))
			cores--
		}
	}
	if p.oddCacheSplit && p.missing%2 != 0 && threads > 1 && offer.Len() > p.missing {
		return offer.lowest(offer.Len() - 1)
	}
	return offer
}

func (p *picker) zonesAreLarger() bool { return len(p.layout.sockets) >= len(p.layout.zones) }

func (p *picker) zoneOrder() []unit {
	if p.zonesAreLarger() {
		return p.order(p.layout.zones, p.whole())
	}
	return p.order(p.layout.zones, p.socketOrder())
}

func (p *picker) socketOrder() []unit {
	if p.zonesAreLarger() {
		return p.order(p.layout.sockets, p.zoneOrder())
	}
	return p.order(p.layout.sockets, p.whole())
}

func (p *picker) cacheOrder() []unit { return p.order(p.layout.caches, p.zoneOrder()) }

func (p *picker) coreOrder() []unit {
	if p.zonesAreLarger() {
		return p.order(p.layout.cores, p.socketOrder())
	}
	return p.order(p.layout.cores, p.zoneOrder())
}

func (p *picker) whole() []unit { return []unit{{cpus: p.layout.all}} }

// order lists the units that have an available CPU, parent by parent, those with the fewest first.
func (p *picker) order(units, parents []unit) []unit {
	var out []unit
	for _, parent := range parents {
		start, inParent := len(out), p.available.Intersect(parent.cpus)
		for _, u := range units {
			if u.cpus.shared(inParent) > 0 {
				out = append(out, u)
			}
		}
		slices.SortStableFunc(out[start:], func(a, b unit) int {
			return p.available.shared(a.cpus) - p.available.shared(b.cpus)
		})
	}
	return out
}
