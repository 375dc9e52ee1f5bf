package numa

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// estimate covers the states that follow from an exact one, after admissions
// whose outcomes are known only within bounds. It is not changed once a Node has it.
type estimate struct {
	base   *state
	claims []*claim
	// gone are the pods, of base or of a claim, that have been released since.
	gone []types.UID
}

// claim bounds what one admitted pod holds.
type claim struct {
	uid types.UID
	// least and most are per lot. Totals has the most per pool, which is less
	// than the sum over its lots when the pod could be in either of two zones.
	least, most, totals []int64
	// marks has, by zone id, the memory group that the pod may have put the zone in.
	marks []mark
}

// mark is the memory group of a zone that may be in use.
type mark Mask

const (
	unmarked mark = 0
	// mixedMark stands for several possible groups.
	mixedMark = ^unmarked
)

// or returns the mark of a zone that may have either.
func (m mark) or(other mark) mark {
	switch {
	case m == unmarked:
		return other
	case other == unmarked || other == m:
		return m
	}
	return mixedMark
}

func (m mark) spans() bool { return Mask(m).Width() > 1 }

func (e *estimate) claimOf(uid types.UID) int {
	return slices.IndexFunc(e.claims, func(c *claim) bool { return c.uid == uid })
}

func (e *estimate) has(uid types.UID) bool {
	_, exact := e.base.find(uid)
	return (exact || e.claimOf(uid) >= 0) && !slices.Contains(e.gone, uid)
}

func (e *estimate) with(c *claim) *estimate {
	return &estimate{e.base, append(slices.Clip(e.claims), c), e.gone}
}

func (e *estimate) without(uids []types.UID) *estimate {
	after := &estimate{e.base, e.claims, slices.Clip(e.gone)}
	for _, uid := range uids {
		if after.has(uid) {
			after.gone = append(after.gone, uid)
		}
	}
	return after
}

// joins reports whether the two differ only in their claims.
func (e *estimate) joins(other *estimate) bool {
	return e.base.equal(other.base) && slices.Equal(e.gone, other.gone)
}

// join covers both. A pod that only one of them has may hold nothing.
func (e *estimate) join(other *estimate) *estimate {
	both := &estimate{base: e.base, gone: e.gone}
	for _, c := range slices.Concat(e.claims, other.claims) {
		if i := both.claimOf(c.uid); i >= 0 {
			both.claims[i].widen(c)
			continue
		}
		joined := c.clone()
		if e.claimOf(c.uid) < 0 || other.claimOf(c.uid) < 0 {
			joined.makeOptional()
		}
		both.claims = append(both.claims, joined)
	}
	return both
}

func (c *claim) clone() *claim {
	return &claim{c.uid, slices.Clone(c.least), slices.Clone(c.most), slices.Clone(c.totals), slices.Clone(c.marks)}
}

// makeOptional allows for the kubelet's refusing the pod.
func (c *claim) makeOptional() { clear(c.least) }

// widen makes the claim cover the other too.
func (c *claim) widen(other *claim) {
	for i := range c.least {
		c.least[i], c.most[i] = min(c.least[i], other.least[i]), max(c.most[i], other.most[i])
	}
	for i := range c.totals {
		c.totals[i] = max(c.totals[i], other.totals[i])
	}
	for i := range c.marks {
		c.marks[i] = c.marks[i].or(other.marks[i])
	}
}

// claimOf bounds what the pod gets when it is admitted in any state of the ranges.
func (m *machine) claimOf(uid types.UID, s *shape, r *ranges) *claim {
	p := newProof(m, s, r, maxTrials, true)
	defer p.recycle()
	var all *claim
	for p.next() {
		if p.lost {
			return m.claimAnywhere(uid, s, r)
		}
		if p.risky {
			p.claim.makeOptional()
		}
		if all == nil {
			all = p.claim.clone()
		}
		all.widen(&p.claim)
	}
	all.uid = uid
	return all
}

// claimAnywhere is for a pod that could hold all that it asks for in any zone.
func (m *machine) claimAnywhere(uid types.UID, s *shape, r *ranges) *claim {
	c := &claim{uid, make([]int64, m.lots), make([]int64, m.lots), make([]int64, len(m.pools)), make([]mark, len(r.low.groups))}
	for i, p := range m.pools {
		c.totals[i] = s.asked(p.resource)
		for _, l := range p.lots {
			c.most[l.index] = c.totals[i]
			if p.kind == kindMemory && c.totals[i] > 0 {
				c.marks[l.zones.first()] = mixedMark
			}
		}
	}
	return c
}

// asked is the most of a resource that the pod can ever hold.
func (s *shape) asked(resource key) int64 {
	return max(s.sum(resource, func(*container) bool { return true }), s.total.of(resource))
}
