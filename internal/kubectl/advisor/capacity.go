package advisor

import (
	"cmp"
	"slices"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/placement"
)

// maxReplicas is where counting stops. It is the most pods that Kubernetes supports in a cluster.
const maxReplicas = 150_000

// Capacity counts how many more of the pod would run. Progress, if not nil, is told the count so far.
func (c *Cluster) Capacity(s Subject, progress func(replicas int)) *answer.Capacity {
	q, byTotals := c.newQuery(s.pod), c.newQuery(s.pod)
	byTotals.TotalsOnly = true
	zoned, totals := c.fill(s, q, maxReplicas, progress), c.fill(s, byTotals, maxReplicas, nil)

	result := &answer.Capacity{
		Header: c.Header("Capacity"), Subject: s.ref, Blockers: c.blockers(s),
		Replicas: len(zoned.Placed), ByTotals: len(totals.Placed), Pools: []answer.PoolCapacity{},
	}
	if len(result.Blockers) > 0 {
		result.Replicas = 0
	}
	if room, why := c.quotaRoom(s.pod); room < result.Replicas {
		result.Replicas, result.Blockers = room, append(result.Blockers, why)
	}
	next, zonedByPool, totalsByPool := zoned.Next(q.Query), c.countByPool(zoned), c.countByPool(totals)
	for _, pool := range byPool(next, func(t placement.Trial) string { return t.Node.Pool }) {
		name := pool[0].Node.Pool
		result.Pools = append(result.Pools, answer.PoolCapacity{
			Name: name, Nodes: len(pool), Replicas: zonedByPool[name], ByTotals: totalsByPool[name], Next: commonest(s, pool),
		})
	}
	result.Notes = slices.Concat(result.Notes, c.caveats(s, q), c.rivals(s), c.capacityNotes(q, zoned, next))
	return result
}

// roomFor counts up to the subject's own replicas.
func (c *Cluster) roomFor(s Subject, q query) int {
	room, _ := c.quotaRoom(s.pod)
	return len(c.fill(s, q, min(room, s.replicas, maxReplicas), nil).Placed)
}

// fill places up to count replicas, in the cluster as it will be when the pods that are being deleted have gone.
func (c *Cluster) fill(s Subject, q query, count int, progress func(int)) *placement.Answer {
	question := placement.Question{
		Pods: []placement.Replicas{{Query: q.Query, Count: count, OnePerNode: s.isDaemon()}}, Gradual: true, Progress: progress,
	}
	for _, n := range c.Nodes {
		question.Gone = append(question.Gone, n.Terminating()...)
	}
	return c.InSomeOrder(question)
}

func (c *Cluster) countByPool(a *placement.Answer) map[string]int {
	counts := map[string]int{}
	for _, placed := range a.Placed {
		counts[c.Node(placed.Node).Pool]++
	}
	return counts
}

// commonest gives the commonest verdict. Nodes that are closed to the pod count only if all are.
func commonest(s Subject, trials []placement.Trial) answer.Verdict {
	groups := group(trials)
	if closed := slices.IndexFunc(groups, func(g []placement.Trial) bool { return g[0].Stage == placement.StageNode }); closed > 0 {
		groups = groups[:closed]
	}
	most := slices.MaxFunc(groups, func(a, b []placement.Trial) int { return cmp.Compare(len(a), len(b)) })[0]
	if s.isDaemon() && most.Fits() {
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
	n.add(varies, "the kubelet can choose among devices or zones here, and its choices may change the number")
	n.add(inexact > 0, "the number is an estimate for %s with an inexact report", Count(inexact, "node"))
	n.add(freed > 0, "the room of %s being deleted is counted as free", Count(freed, "pod"))
	n.add(kept > 0, "the room of %s being deleted is not counted, as another exporter's report does not say where it is", Count(kept, "pod"))
	n.add(filled.Fits, "counting stopped at %d", maxReplicas)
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
