package advisor

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
)

const (
	// maxCounted is the most whole CPUs or devices that are tried one by one.
	maxCounted = 1024
	// leastShare is the part of its bytes that a request keeps at least. With less, no program would be the same.
	leastShare = 16
)

func roundUp(amount, step int64) int64 { return (amount + step - 1) / step * step }

// worth ranks resources by how sorely a pod would miss them.
func worth(name corev1.ResourceName) int {
	if numa.IsExtended(name) {
		return 1
	}
	return 0
}

// step is the unit of a new request. Whole CPUs stay whole, and so pinned.
func (q query) step(s slot) int64 {
	page, isPages := strings.CutPrefix(string(s.resource), corev1.ResourceHugePagesPrefix)
	switch size, err := resource.ParseQuantity(page); {
	case s.resource == corev1.ResourceCPU && s.amount(q.Pod)%1000 != 0:
		return 10
	case isPages && err == nil && size.Value() > 0:
		return size.Value()
	case placement.IsBytes(s.resource):
		return mebibyte
	}
	return placement.Unit(s.resource)
}

// stepOn is a whole core where the node gives no less.
func (q query) stepOn(n *placement.Node, s slot) int64 {
	if s.resource == corev1.ResourceCPU && wholeCPUs(s.amount(q.Pod)) && n.View.State != nil {
		return 1000 * int64(n.View.State.CPUStep())
	}
	return q.step(s)
}

// floor is the least to which a request is cut.
func (s *solver) floor(request slot) int64 {
	step := s.q.step(request)
	if !placement.IsBytes(request.resource) {
		return step
	}
	return max(min(request.amount(s.q.Pod), s.ceilings[request.resource])/leastShare/step*step, step)
}

// widest is the most zones that the node's kubelet would give one of the pod's resources.
func (q query) widest(n *placement.Node) int {
	widest := 1
	if state := n.View.State; state != nil && state.Policy() != numa.PolicySingleNUMANode && state.Policy() != numa.PolicyNone {
		for name := range q.Requests {
			widest = max(widest, len(state.Spans(name)))
		}
	}
	return widest
}

// leastOver is the least amount with which a request needs width zones of the node. It is 0 for one zone, and if there are too few.
func (q query) leastOver(n *placement.Node, s slot, width int) int64 {
	if width == 1 {
		return 0
	}
	state, unit := n.View.State, placement.Unit(s.resource)
	spans := state.Spans(s.resource)
	if width > len(spans) {
		return 0
	}
	least := (spans[width-2] + 1) * unit
	if n.Report.Config.TopologyScope == numa.ScopePod {
		least -= max(state.Demand(q.Shape, s.resource)*unit-s.amount(q.Pod), 0)
	}
	return roundUp(max(least, 1), q.stepOn(n, s))
}

// mildest takes resizes with which the workload fits. It drops those that can
// be spared, and brings the others as near to the present requests as fits.
func (s *solver) mildest(resizes []resize) []resize {
	// What comes first gets most back: devices, and then small requests, which have least to give.
	resizes = slices.SortedStableFunc(slices.Values(resizes), func(a, b resize) int {
		return cmp.Or(cmp.Compare(worth(b.resource), worth(a.resource)), cmp.Compare(a.resource, b.resource), cmp.Compare(a.from, b.from))
	})
	for i := 0; i < len(resizes) && s.trialsLeft > 0; {
		others := slices.Delete(slices.Clone(resizes), i, i+1)
		if s.fitsWith(others) {
			resizes, i = others, 0
		} else if nearer, found := s.nearest(others, resizes[i]); found && nearer != resizes[i] {
			resizes[i], i = nearer, 0
		} else {
			i++
		}
	}
	return resizes
}

// nearest finds the amount nearest to r.from, and no further than r.to, with which the workload fits beside the other resizes.
func (s *solver) nearest(others []resize, r resize) (resize, bool) {
	fits := func(to int64) bool { return s.fitsWith(append(slices.Clip(others), resize{r.slot, r.from, to})) }
	failed := r.from
	for _, to := range s.amountsToTry(r) {
		if fits(to) {
			r.to = bisect(to, failed, s.q.step(r.slot), fits)
			return r, true
		}
		failed = to
	}
	return r, false
}

// amountsToTry lists amounts from r.from to r.to, the nearest first. Less does not always fit where more does, so each whole CPU or
// device is listed. Of bytes it lists the least that needs each number of zones, since between two of these less does fit.
func (s *solver) amountsToTry(r resize) []int64 {
	step := s.q.step(r.slot)
	low, high := min(r.from, r.to), min(max(r.from, r.to), s.ceilings[r.resource])
	amounts := []int64{r.to}
	if step == placement.Unit(r.resource) && (high-low)/step <= maxCounted {
		for amount := roundUp(low, step); amount <= high; amount += step {
			amounts = append(amounts, amount)
		}
	} else {
		for amount := high; amount > low; amount /= 2 {
			amounts = append(amounts, amount/step*step)
		}
		for _, n := range s.leads {
			for width := 2; width <= s.q.widest(n); width++ {
				amounts = append(amounts, s.q.leastOver(n, r.slot, width))
			}
		}
	}
	amounts = slices.DeleteFunc(amounts, func(amount int64) bool { return amount == r.from || amount < low || amount > high })
	slices.Sort(amounts)
	if !r.raises() {
		slices.Reverse(amounts)
	}
	return slices.Compact(amounts)
}

// bisect narrows the gap between an amount that fits and one that does not to a step, and returns the one that fits.
func bisect(fitting, failing, step int64, fits func(int64) bool) int64 {
	for {
		middle := (fitting + failing) / 2 / step * step
		if middle <= min(fitting, failing) {
			middle += step
		}
		switch {
		case middle >= max(fitting, failing):
			return fitting
		case fits(middle):
			fitting = middle
		default:
			failing = middle
		}
	}
}
