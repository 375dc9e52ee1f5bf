package numa

import "slices"

// interval is an amount that is known to lie from low to high.
type interval struct{ low, high int64 }

// unitRanges follows CPUs and devices through one run of a proof.
type unitRanges struct {
	// stock is, per lot, what the pod's next container can use. Reusable is the part that its init containers pass on.
	stock, reusable []interval
	// share is what the current container takes of each lot, and free is scratch space.
	share, free []interval
	// lasting is, per pool, what sidecars and app containers have taken, and passedOn the most that is reusable.
	lasting, passedOn []int64
	// picks are the init containers' CPUs since the last lasting container, and older is the most that was passed on before them.
	picks []cpuPick
	older int64
	// known are the zones in which the low bound has the true ids of the free and reusable CPUs.
	known Mask
}

type cpuPick struct {
	n     int64
	zones Mask
	// oneZone is set if all n come from the one zone of the hint.
	oneZone bool
}

func (u *unitRanges) begin(m *machine, r *ranges) {
	u.stock, u.reusable = zeroed(u.stock, m.lots), zeroed(u.reusable, m.lots)
	u.share, u.free = zeroed(u.share, m.lots), zeroed(u.free, m.lots)
	for i := range u.stock {
		u.stock[i] = interval{r.low.free[i], r.high.free[i]}
	}
	u.lasting, u.passedOn = zeroed(u.lasting, len(m.pools)), zeroed(u.passedOn, len(m.pools))
	u.picks, u.older, u.known = u.picks[:0], 0, r.knownCPUs
}

// divide bounds what each lot gives when n units are drawn from those inside
// first. Enough means that these are known to have n, whatever their low bounds say.
func (u *unitRanges) divide(p *pool, n int64, have []interval, inside func(*lot) bool, enough bool) {
	var sum interval
	for i := range p.lots {
		if l := &p.lots[i]; inside(l) {
			sum = interval{sum.low + have[l.index].low, sum.high + have[l.index].high}
		}
	}
	if enough {
		sum.low = n
	}
	for i := range p.lots {
		l := &p.lots[i]
		own := have[l.index]
		if !inside(l) {
			u.share[l.index] = interval{0, min(max(n-sum.low, 0), own.high)}
			continue
		}
		least, most := n-(sum.high-own.high), min(n, own.high)
		if !enough {
			least = min(least, own.low)
		}
		u.share[l.index] = interval{min(max(least, 0), most), most}
	}
}

// hasTotal reports whether the node as a whole is sure to have n more units of a pool for the pod.
func (p *proof) hasTotal(index int, n int64) bool {
	u := &p.units
	if p.fullCores && p.pools[index] == p.cpus && p.from.wholeCores-u.lasting[index]-u.passedOn[index] < n {
		return false
	}
	return p.from.totals[index]-u.lasting[index] >= n
}

func (p *proof) takeDevices(c *container, g guess) {
	u := &p.units
	for _, device := range c.devices {
		pool := p.pool(device.resource)
		if pool == nil {
			continue
		}
		index := slices.Index(p.pools, pool)
		// The devices of a pod with a budget are taken after its admission, so it is not refused for them.
		if !p.hasTotal(index, device.n) && (p.record || !p.shape.budgeted(&p.rules)) {
			p.risky = true
		}
		for _, l := range pool.lots {
			stock, reusable := u.stock[l.index], u.reusable[l.index]
			u.free[l.index] = interval{max(stock.low-reusable.high, 0), max(stock.high-reusable.low, 0)}
		}
		// Reusable devices go first. The fresh ones join them, and a lasting container then takes its own from these.
		fresh := max(device.n-u.passedOn[index], 0)
		u.divide(pool, fresh, u.free, g.touches, g.preferred && pool.zones != 0)
		for _, l := range pool.lots {
			reusable, share := u.reusable[l.index], u.share[l.index]
			u.passOn(l.index, interval{reusable.low + share.low, reusable.high + share.high})
		}
		u.passedOn[index] += fresh
		if !c.plainInit {
			u.divide(pool, device.n, u.reusable, func(*lot) bool { return true }, true)
			u.passedOn[index] -= device.n
			p.keep(index, device.n)
		}
		p.publish(pool)
	}
}

func (g guess) touches(l *lot) bool { return l.zones&g.zones != 0 }

func (p *proof) takeCPUs(c *container, g guess) {
	if !p.pinCPUs || c.cpus == 0 {
		return
	}
	p.checkPinning(c, g)
	u, index := &p.units, slices.Index(p.pools, p.cpus)
	pick := cpuPick{c.cpus, g.zones, g.preferred && g.zones.Width() == 1 && !p.bySocket}
	if p.bySocket {
		g.zones = p.layout.socketWide(g.zones)
	}
	if !p.hasTotal(index, c.cpus) {
		p.risky = true
	}
	reach := p.zones
	if g.preferred {
		reach = g.zones
	}
	if u.known.covers(reach) && !p.risky && !p.record && !p.final {
		p.byID |= reach
		p.pickByID(c, g.zones, pick.zones.Width())
		return
	}
	u.known &^= reach
	if p.mayLoop(c.cpus, g) {
		p.risky = true
	}
	p.pickByCount(c, g, pick)
}

// pickByID runs the kubelet's own choice, which tells exactly what an init container's CPUs leave over.
func (p *proof) pickByID(c *container, zones Mask, hintWidth int) {
	if !p.low.pickCPUs(c, zones, hintWidth) {
		p.giveUp()
		return
	}
	u, index := &p.units, slices.Index(p.pools, p.cpus)
	u.picks, u.older = u.picks[:0], 0
	for _, l := range p.cpus.lots {
		if u.known.covers(l.zones) {
			free, reusable := p.low.free[l.index], p.low.reusable[l.index]
			u.stock[l.index], u.reusable[l.index] = interval{free + reusable, free + reusable}, interval{reusable, reusable}
		}
		u.older += u.reusable[l.index].high
	}
	u.passedOn[index] = u.older
	if !c.plainInit {
		u.lasting[index] += c.cpus
	}
	p.publish(p.cpus)
}

func (p *proof) pickByCount(c *container, g guess, pick cpuPick) {
	u, index := &p.units, slices.Index(p.pools, p.cpus)
	u.divide(p.cpus, c.cpus, u.stock, g.touches, g.preferred)
	switch {
	case !c.plainInit:
		u.passedOn[index] = p.leftBy(pick)
		u.picks, u.older = u.picks[:0], u.passedOn[index]
		p.keep(index, c.cpus)
	case !slices.Contains(u.picks, pick):
		// An equal pick from the same zones gets the same CPUs again.
		u.picks, u.passedOn[index] = append(u.picks, pick), u.passedOn[index]+c.cpus
		for _, l := range p.cpus.lots {
			reusable, share := u.reusable[l.index], u.share[l.index]
			u.passOn(l.index, interval{max(reusable.low, share.low), reusable.high + share.high})
		}
	}
	p.publish(p.cpus)
}

// leftBy is the most of the init containers' CPUs that a lasting container leaves unused.
func (p *proof) leftBy(next cpuPick) int64 {
	left := p.units.older
	for _, pick := range p.units.picks {
		if pick.zones == next.zones && !p.foreign {
			left += p.passedOver(pick.n, next.n, pick.oneZone && next.oneZone)
		} else {
			left += pick.n
		}
	}
	return left
}

// mayLoop reports whether distribute-cpus-across-numa could deal out the CPUs for ever.
func (p *proof) mayLoop(n int64, g guess) bool {
	switch {
	case !p.spreadCanLoop():
		return false
	case g.zones == 0:
		return p.low.spreadMayLoop(n, 0)
	case !g.preferred:
		return true
	}
	splitCores := p.fullCores && !p.layout.wholeCores.Equal(p.layout.unreserved)
	return g.zones.Width() > aliasedWidth || splitCores && g.zones.Width() > 1
}

// passOn sets what is reusable of a lot. The stock has at least that much.
func (u *unitRanges) passOn(index int, reusable interval) {
	stock := &u.stock[index]
	reusable.high = min(reusable.high, stock.high)
	reusable.low = min(reusable.low, reusable.high)
	u.reusable[index], stock.low = reusable, max(stock.low, reusable.low)
}

// keep gives a lasting container the current shares of a pool, n units in all.
func (p *proof) keep(index int, n int64) {
	u := &p.units
	u.lasting[index] += n
	for _, l := range p.pools[index].lots {
		stock, reusable, share := u.stock[l.index], u.reusable[l.index], u.share[l.index]
		u.stock[l.index] = interval{max(stock.low-share.high, 0), stock.high - share.low}
		if p.pools[index].kind == kindDevice {
			reusable.high -= share.low
		}
		u.passOn(l.index, interval{max(reusable.low-share.high, 0), min(reusable.high, u.passedOn[index])})
		p.claim.least[l.index] += share.low
		p.claim.most[l.index] += share.high
	}
}

// publish shows a pool to the two bounds. A hint must include every reusable unit, so the low bound has the most of those.
func (p *proof) publish(pool *pool) {
	for _, l := range pool.lots {
		stock, reusable := p.units.stock[l.index], p.units.reusable[l.index]
		p.low.free[l.index], p.low.reusable[l.index] = stock.low-reusable.high, reusable.high
		p.high.free[l.index], p.high.reusable[l.index] = stock.high-reusable.low, reusable.low
	}
}

// claimPassedOn adds to the claim what no container took over, which the pod holds until it ends.
func (p *proof) claimPassedOn() {
	for i, reusable := range p.units.reusable {
		p.claim.most[i] += reusable.high
	}
	for i := range p.pools {
		p.claim.totals[i] = p.units.lasting[i] + p.units.passedOn[i]
	}
}
