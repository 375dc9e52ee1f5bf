package numa

// choices explores every way in which a computation can go. The computation
// calls choose wherever the kubelet's behaviour is open, and is run again for as
// long as next finds an untried path.
type choices struct {
	path []choice
	at   int
}

type choice struct{ taken, options int64 }

// choose returns a number from low to high, both included.
func (c *choices) choose(low, high int64) int64 {
	if high <= low {
		return low
	}
	if c.at == len(c.path) {
		c.path = append(c.path, choice{0, high - low + 1})
	}
	c.at++
	return low + c.path[c.at-1].taken
}

func (c *choices) either() bool { return c.choose(0, 1) == 1 }

func (c *choices) next() bool {
	c.path, c.at = c.path[:c.at], 0
	for ; len(c.path) > 0; c.path = c.path[:len(c.path)-1] {
		last := &c.path[len(c.path)-1]
		last.taken++
		if last.taken < last.options {
			return true
		}
	}
	return false
}

func (c *choices) reset() { c.path, c.at = c.path[:0], 0 }

// allowance is the number of steps or trials that a verdict may still take.
type allowance int

func (a *allowance) spend() bool {
	*a--
	return !a.spent()
}

func (a *allowance) spent() bool { return *a < 0 }

func (a *allowance) exhaust() { *a = -1 }
