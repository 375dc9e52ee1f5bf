package advisor

import (
	"slices"

	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/placement"
)

// filling is a cluster with as many more of a subject's pods as fit.
type filling struct {
	// demands are those whose pods are counted.
	demands []*demand
	// size is the number of pods in the workload, and unit the number that are counted together.
	size, unit int
	// nodes has the node of each pod. The first own of them were placed beside the other subjects' pods.
	nodes []string
	own   int
	// misaligned counts the pods whose DRA devices are away from their CPUs.
	misaligned int
	// next is the demand that runs out of room after the pods of answer. It is nil if there is no template.
	next   *demand
	answer *placement.Answer
}

// fill counts pods one by one, but a job, a gang or a workload of several templates only whole.
func (s *sharing) fill(f *fitting, rest *Cluster) *filling {
	all := s.demandsOf(rest, f)
	filled := &filling{unit: 1, demands: slices.DeleteFunc(slices.Clone(all), func(d *demand) bool { return d.Wanted == 0 })}
	if len(filled.demands) == 0 {
		filled.demands = all[:min(len(all), 1)]
	}
	for _, d := range filled.demands {
		filled.size += d.Wanted
	}
	if f.whole || f.gang != nil || len(filled.demands) > 1 {
		filled.unit = max(filled.size, 1)
	}
	if len(s.fittings) > 1 {
		for _, d := range f.demands {
			filled.nodes, filled.misaligned = append(filled.nodes, d.placed...), filled.misaligned+d.misaligned
		}
		filled.own = len(filled.nodes) / filled.unit * filled.unit
		filled.nodes, filled.misaligned = filled.nodes[:filled.own], max(filled.misaligned-(len(filled.nodes)-filled.own), 0)
	}
	if len(filled.demands) > 0 {
		filled.placeMost(rest, s.progress)
	}
	return filled
}

// share is how many of a unit's pods are the demand's.
func (f *filling) share(d *demand) int {
	if f.unit == 1 {
		return 1
	}
	return d.Wanted
}

func (f *filling) placeMost(c *Cluster, progress func(int)) {
	place := func(units int) *placement.Answer {
		question := placement.Question{Gradual: true, Progress: progress}
		for _, d := range f.demands {
			r := d.Replicas
			r.Count = units * f.share(d)
			question.Pods = append(question.Pods, r)
		}
		return c.InSomeOrder(question)
	}
	most := workload.MaxPods / f.unit
	var placed []placement.Placement
	if len(f.demands) == 1 {
		f.answer = place(most)
		placed = f.answer.Placed[:len(f.answer.Placed)/f.unit*f.unit]
	} else {
		units := largestThat(most, func(units int) bool { return place(units).Fits })
		placed, f.answer = place(units).Placed, place(min(units+1, most))
	}
	for _, p := range placed {
		f.nodes = append(f.nodes, p.Node)
		if p.Misaligned {
			f.misaligned++
		}
	}
	f.next = f.demands[max(slices.IndexFunc(f.demands, func(d *demand) bool { return d.Query == f.answer.Failed }), 0)]
}

// largestThat returns the largest number up to most that passes a test which 0 passes. It tries small numbers first, as they cost least.
func largestThat(most int, passes func(int) bool) int {
	low, high := 0, 1
	for high <= most && passes(high) {
		low, high = high, 2*high
	}
	for high = min(high, most+1); high-low > 1; {
		if middle := (low + high) / 2; passes(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}
