package advisor

import (
	"cmp"
	"slices"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
)

// Capacity is [Cluster.CapacityAll] for one subject.
func (c *Cluster) Capacity(s Subject, progress func(replicas int)) *answer.Capacity {
	return c.CapacityAll([]Subject{s}, progress)[0]
}

// CapacityAll counts for each subject how many more of it would run, beside what the others want, in the cluster as
// it will be when the pods that are being deleted have gone. Progress, if not nil, is told the count so far.
func (c *Cluster) CapacityAll(subjects []Subject, progress func(replicas int)) []*answer.Capacity {
	zoned := c.share(subjects, sharingOptions{afterDeletions: true, progress: progress})
	steps := make([]Subject, len(subjects))
	for i, f := range zoned.fittings {
		steps[i] = subjects[i]
		if len(steps[i].otherSteps) > 0 {
			steps[i] = f.Subject
			steps[i].otherSteps = nil
		}
	}
	totals := c.shareOnce(steps, sharingOptions{afterDeletions: true, totalsOnly: true})
	zonedRest, totalsRest := zoned.rest(), totals.rest()
	capacities := make([]*answer.Capacity, len(subjects))
	for i, f := range zoned.fittings {
		capacities[i] = zoned.capacity(f, zoned.fill(f, zonedRest), totals.fill(totals.fittings[i], totalsRest))
	}
	zoned.suggestTokensForMore(subjects, capacities)
	return capacities
}

// rest is the cluster on which further pods are counted. For one subject the count starts afresh, which packs best.
func (s *sharing) rest() *Cluster {
	if len(s.fittings) == 1 {
		return s.after(s.before)
	}
	return s.after(s.last)
}

func (s *sharing) capacity(f *fitting, zoned, totals *filling) *answer.Capacity {
	c := s.c
	result := &answer.Capacity{
		Header: c.Header("Capacity"), Subject: f.ref, Fits: f.fits(), Counts: f.counts(), Gang: f.gang.describe(),
		Blockers: c.blockers(f.Subject, f.demands), Replicas: len(zoned.nodes), ByTotals: len(totals.nodes), Pools: []answer.PoolCapacity{},
	}
	if zoned.unit > 1 {
		result.PodsPerJob = zoned.unit
	}
	if len(result.Blockers) > 0 {
		result.Replicas = 0
	}
	if room, why := s.quotaRoom(f, zoned); room < result.Replicas || f.overQuota != "" {
		result.Replicas, result.Blockers = min(room, result.Replicas), append(result.Blockers, cmp.Or(why, f.overQuota))
	}
	result.MisalignedReplicas = max(result.Replicas-(len(zoned.nodes)-zoned.misaligned), 0)
	result.Jobs = result.Replicas / max(zoned.size, 1)
	remarks := notes(result.Notes)
	remarks.addAll(slices.Concat(s.notes(f), c.caveats(f.demands), c.rivals(s.own), misalignedNotes(result.MisalignedReplicas))...)
	if zoned.next != nil {
		result.Subject.Template = zoned.next.Ref.Template
		next := zoned.answer.Next(zoned.next.Query)
		result.Pools = c.pools(zoned, totals, next)
		remarks.addAll(c.capacityNotes(c.newQuery(zoned.next.Pod), zoned.answer, next)...)
	}
	remarks.add(len(s.fittings) > 1, "it is counted beside the pods that the other workloads of this command want")
	result.Notes = remarks
	return result
}

// quotaRoom is how many of the filling's pods the quotas allow, in whole jobs where it counts those.
func (s *sharing) quotaRoom(f *fitting, filled *filling) (pods int, why string) {
	left, before := s.quotasBefore, 0
	if len(s.fittings) > 1 {
		left, before = s.quotas, filled.own
	}
	allows := func(units int) bool {
		rest := left
		for _, d := range filled.demands {
			count := units * filled.share(d)
			if room, lacks := rest.Room(d.billed()); room < count {
				why = lacks
				return false
			}
			rest = rest.Charged(d.billed(), count)
		}
		return true
	}
	units := largestThat((len(filled.nodes)-before)/filled.unit, allows)
	for _, d := range f.demands {
		before -= min(d.overQuota, before)
	}
	return (before/filled.unit + units) * filled.unit, why
}

func (c *Cluster) pools(zoned, totals *filling, next []placement.Trial) []answer.PoolCapacity {
	pools, zonedByPool, totalsByPool := []answer.PoolCapacity{}, c.countByPool(zoned.nodes), c.countByPool(totals.nodes)
	for _, pool := range byPool(next, func(t placement.Trial) string { return t.Node.Pool }) {
		name := pool[0].Node.Pool
		pools = append(pools, answer.PoolCapacity{
			Name: name, Nodes: len(pool), Replicas: zonedByPool[name], ByTotals: totalsByPool[name], Next: commonest(zoned.next, pool),
		})
	}
	return pools
}

func (c *Cluster) countByPool(nodes []string) map[string]int {
	counts := map[string]int{}
	for _, name := range nodes {
		counts[c.Node(name).Pool]++
	}
	return counts
}

// commonest gives the commonest verdict. Nodes that are closed to the pod count only if all are.
func commonest(d *demand, trials []placement.Trial) answer.Verdict {
	groups := group(trials)
	if meant := slices.DeleteFunc(slices.Clone(groups), func(g []placement.Trial) bool { return excluded(g[0]) }); len(meant) > 0 {
		groups = meant
	}
	if closed := slices.IndexFunc(groups, func(g []placement.Trial) bool { return g[0].Stage == placement.StageNode }); closed > 0 {
		groups = groups[:closed]
	}
	most := slices.MaxFunc(groups, func(a, b []placement.Trial) int { return cmp.Compare(len(a), len(b)) })[0]
	if d.PerNode && most.Fits() {
		return answer.Verdict{Cause: "daemon_set", Message: "a DaemonSet has one pod on a node"}
	}
	return describe(most)
}

func (c *Cluster) capacityNotes(q query, filled *placement.Answer, next []placement.Trial) []string {
	freed, kept, sampled := c.terminatingRoom(q)
	inexact, varies := 0, filled.Sampled || sampled
	for _, t := range next {
		if state := t.Node.View.State; t.Curable() && state != nil {
			varies = varies || t.Verdict.Varies
			if state.Inexact() != "" {
				inexact++
			}
		}
	}
	var n notes
	n.add(q.DependsOnFirstReplicas(), "with pod affinity or several spread constraints, the number depends on where the first replicas go")
	n.add(varies, kubeletChooses)
	n.add(inexact > 0, "the number is an estimate for %s with an inexact report", text.Count(inexact, "node"))
	n.add(freed > 0, "the room of %s being deleted is counted as free", text.Count(freed, "pod"))
	n.add(kept > 0, "the room of %s being deleted is not counted, as another exporter's report does not say where it is", text.Count(kept, "pod"))
	n.add(filled.Fits, "counting stopped at %d", workload.MaxPods)
	return n
}

// terminatingRoom counts the terminating pods on the nodes that are open to the pod: those whose room is
// freed, and those whose room the report cannot give back. Sampled is set if such a node's state is only an example.
func (c *Cluster) terminatingRoom(q query) (freed, kept int, sampled bool) {
	for _, n := range c.Nodes {
		leaving, example := n.Terminating(), n.Sampled()
		if len(leaving) == 0 && example == n || q.Check(example.Without(leaving...)).Stage <= placement.StageReport {
			continue
		}
		sampled = sampled || example != n
		if n.Report != nil && n.Report.Foreign && n.Report.Holds(q.Shape) {
			kept += len(leaving)
		} else {
			freed += len(leaving)
		}
	}
	return freed, kept, sampled
}

// byPool groups items in the order of their pools' names, and puts those that are in no pool last.
func byPool[T any](items []T, poolOf func(T) string) [][]T {
	pools := groupBy(items, poolOf)
	slices.SortFunc(pools, func(a, b []T) int { return cmp.Compare(poolOf(a[0]), poolOf(b[0])) })
	if len(pools) > 0 && poolOf(pools[0][0]) == "" {
		return append(pools[1:], pools[0])
	}
	return pools
}
