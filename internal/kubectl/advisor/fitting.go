package advisor

import (
	"slices"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/placement"
)

// demand is the pods of a part that have no node yet.
type demand struct {
	*Part
	placement.Replicas
	// placed are the nodes of those that found one.
	placed []string
	// misaligned counts those of them that found no DRA devices beside their CPUs, and misses the running pods that have none.
	misaligned, misses int
	// overQuota is how many a quota keeps from being created.
	overQuota int
}

// fitting is how one subject fares beside the others of a question.
type fitting struct {
	Subject
	demands  []*demand
	blockers []string
	gang     *gangState

	// short is set unless all of the pods found nodes.
	short *shortfall
	// crowded is set if they did, but another order leaves one of them none.
	crowded *crowding
	// ordersUntried is set if they fit in the orders that were tried, which were not all.
	ordersUntried bool
	// overQuota says which quota has no room for all of them.
	overQuota string
}

// shortfall is a subject's attempt on what the other subjects leave.
type shortfall struct {
	cluster  *Cluster
	question placement.Question
	answer   *placement.Answer
	// next is the demand whose pod found no node.
	next *demand
}

// relevant are the demands that have pods to place. For a subject without any pod, they are all.
func (f *fitting) relevant() []*demand {
	relevant := slices.DeleteFunc(slices.Clone(f.demands), func(d *demand) bool { return d.Count == 0 })
	if len(relevant) == 0 && !slices.ContainsFunc(f.demands, func(d *demand) bool { return len(d.Running) > 0 }) {
		return f.demands
	}
	return relevant
}

func (f *fitting) fits() bool {
	return f.short == nil && f.crowded == nil && len(f.blockers) == 0 && f.overQuota == "" && !f.gang.waits()
}

// allBlockers adds the quota.
func (f *fitting) allBlockers() []string {
	n := notes(slices.Clone(f.blockers))
	n.add(f.overQuota != "", "%s", f.overQuota)
	return n
}

func (f *fitting) state() answer.State {
	counts := f.counts()
	if f.live == nil && !f.ended && counts.Running > 0 && counts.Running == counts.Wanted {
		return answer.StatePlaced
	}
	return f.Subject.state()
}

func (f *fitting) counts() answer.Counts {
	counts := answer.Counts{DependsOnOrder: f.crowded != nil, OrdersUntried: f.ordersUntried}
	for _, d := range f.demands {
		t := answer.TemplateCount{Name: d.Name, Template: d.Ref.Template, Running: len(d.Running)}
		if !d.PerNode {
			t.Running = min(t.Running, d.Wanted)
		}
		t.Wanted, t.Placed = t.Running+d.Count, t.Running
		if len(f.blockers) == 0 {
			t.Placed += min(len(d.placed), d.Count-d.overQuota)
		}
		counts.Wanted, counts.Placed, counts.Running = counts.Wanted+t.Wanted, counts.Placed+t.Placed, counts.Running+t.Running
		counts.Misaligned += min(d.misses, t.Running) + max(t.Placed-t.Running-(len(d.placed)-d.misaligned), 0)
		counts.Templates = append(counts.Templates, t)
	}
	return counts
}
