package numa

import (
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// CPUSet is an immutable set of CPU ids. It is a bit set rather than a
// k8s.io/utils/cpuset, whose maps would dominate the scheduler's memory.
type CPUSet []uint64

// CPUSetOf returns the set of the given ids. Ids outside 0 to MaxCPUs-1 are left out.
func CPUSetOf(ids ...int) CPUSet {
	var s CPUSet
	for _, id := range ids {
		if id >= 0 && id < MaxCPUs {
			s = s.insert(id)
		}
	}
	return s
}

// ParseCPUSet reads the Linux list form, such as "0-3,8".
func ParseCPUSet(list string) (CPUSet, error) { return parseList(list, MaxCPUs) }

func parseList(list string, limit int) (CPUSet, error) {
	list = strings.TrimSpace(list)
	if list == "" {
		return nil, nil
	}
	var s CPUSet
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(part), "-")
		if !isRange {
			to = from
		}
		low, lowErr := strconv.Atoi(from)
		high, highErr := strconv.Atoi(to)
		if lowErr != nil || highErr != nil || low < 0 || high < low || high >= limit {
			return nil, fmt.Errorf("%.40q is not an id or a range of ids from 0 to %d", part, limit-1)
		}
		s = s.insertRange(low, high)
	}
	return s, nil
}

// Len is the number of CPUs.
func (s CPUSet) Len() int { return s.shared(s) }

// Has reports whether the CPU is in the set.
func (s CPUSet) Has(id int) bool { return id >= 0 && s.word(id/64)&(1<<(id%64)) != 0 }

// Equal reports whether both sets have the same CPUs.
func (s CPUSet) Equal(other CPUSet) bool { return slices.Equal(s.trim(), other.trim()) }

// Union returns the CPUs that are in either set.
func (s CPUSet) Union(other CPUSet) CPUSet {
	return s.combine(other, func(a, b uint64) uint64 { return a | b })
}

// Intersect returns the CPUs that are in both sets.
func (s CPUSet) Intersect(other CPUSet) CPUSet {
	return s.combine(other, func(a, b uint64) uint64 { return a & b })
}

// Without returns the CPUs that are not in the other set.
func (s CPUSet) Without(other CPUSet) CPUSet {
	return s.combine(other, func(a, b uint64) uint64 { return a &^ b })
}

// All yields the ids in ascending order.
func (s CPUSet) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// IDs lists the ids in ascending order.
func (s CPUSet) IDs() []int { return slices.Collect(s.All()) }

// String gives the Linux list form.
func (s CPUSet) String() string {
	var parts []string
	for id := range s.All() {
		if s.Has(id - 1) {
			continue
		}
		end := id
		for s.Has(end + 1) {
			end++
		}
		part := strconv.Itoa(id)
		if end > id {
			part += "-" + strconv.Itoa(end)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ",")
}

// MarshalText implements encoding.TextMarshaler.
func (s CPUSet) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *CPUSet) UnmarshalText(text []byte) (err error) {
	*s, err = ParseCPUSet(string(text))
	return err
}

// shared counts the CPUs that are in both sets.
func (s CPUSet) shared(other CPUSet) int {
	n := 0
	for i := range min(len(s), len(other)) {
		n += bits.OnesCount64(s[i] & other[i])
	}
	return n
}

// lowest returns at most n CPUs, lowest ids first.
func (s CPUSet) lowest(n int) CPUSet {
	var out CPUSet
	for id := range s.All() {
		n--
		if n < 0 {
			break
		}
		out = out.insert(id)
	}
	return out
}

// insert changes the set in place, so it is only for one that is being built.
func (s CPUSet) insert(id int) CPUSet {
	for len(s) <= id/64 {
		s = append(s, 0)
	}
	s[id/64] |= 1 << (id % 64)
	return s
}

// insertRange fills a word at a time, so that a list of many long ranges is cheap to read.
func (s CPUSet) insertRange(low, high int) CPUSet {
	s = s.insert(high)
	for i := low / 64; i <= high/64; i++ {
		from, to := max(low-i*64, 0), min(high-i*64, 63)
		s[i] |= ^uint64(0) >> (63 - to + from) << from
	}
	return s
}

func (s CPUSet) word(i int) uint64 {
	if i < len(s) {
		return s[i]
	}
	return 0
}

func (s CPUSet) combine(other CPUSet, op func(a, b uint64) uint64) CPUSet {
	out := make(CPUSet, max(len(s), len(other)))
	for i := range out {
		out[i] = op(s.word(i), other.word(i))
	}
	return out.trim()
}

func (s CPUSet) trim() CPUSet {
	for len(s) > 0 {
		if s[len(s)-1] != 0 {
			return s
		}
		s = s[:len(s)-1]
	}
	return nil
}
