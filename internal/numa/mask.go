package numa

import (
	"iter"
	"math/bits"
	"slices"
)

// Mask is a set of zone ids.
type Mask uint64

// MaskOf returns the set of the given ids. Ids outside 0 to MaxZones-1, such as
// the -1 of a device without topology, are left out.
func MaskOf(ids ...int) Mask {
	var m Mask
	for _, id := range ids {
		if id >= 0 && id < MaxZones {
			m |= 1 << id
		}
	}
	return m
}

// Width is the number of zones.
func (m Mask) Width() int { return bits.OnesCount64(uint64(m)) }

// Has reports whether the zone is in the set.
func (m Mask) Has(id int) bool { return m&MaskOf(id) != 0 }

// All yields the ids in ascending order.
func (m Mask) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := m; rest != 0 && yield(rest.first()); {
			rest &= rest - 1
		}
	}
}

// Subsets yields the subsets that have the given number of zones, in ascending order.
func (m Mask) Subsets(width int) iter.Seq[Mask] {
	return func(yield func(Mask) bool) { m.eachSubset(0, width, yield) }
}

func (m Mask) eachSubset(chosen Mask, width int, yield func(Mask) bool) bool {
	switch {
	case width == 0:
		return yield(chosen)
	case width < 0 || width > m.Width():
		return true
	}
	top := MaskOf(m.last())
	return (m&^top).eachSubset(chosen, width, yield) && (m&^top).eachSubset(chosen|top, width-1, yield)
}

// IDs lists the ids in ascending order.
func (m Mask) IDs() []int { return slices.Collect(m.All()) }

// String gives the Linux list form, such as "0-1,4".
func (m Mask) String() string { return CPUSet{uint64(m)}.String() }

// Named gives the zones for a sentence, as in "zone 0" or "zones 0-1".
func (m Mask) Named() string { return plural(int64(m.Width()), "zone") + " " + m.String() }

// MarshalText implements encoding.TextMarshaler.
func (m Mask) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Mask) UnmarshalText(text []byte) error {
	set, err := parseList(string(text), MaxZones)
	*m = Mask(set.word(0))
	return err
}

func (m Mask) first() int { return bits.TrailingZeros64(uint64(m)) }

func (m Mask) last() int { return bits.Len64(uint64(m)) - 1 }

func (m Mask) covers(other Mask) bool { return other&^m == 0 }
