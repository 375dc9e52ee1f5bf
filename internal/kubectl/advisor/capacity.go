package advisor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/numa"
)

// maxReplicas is where counting stops. It is the most pods that Kubernetes supports in a cluster.
const maxReplicas = 150_000

// Capacity counts how many more of the pod would run. Progress, if not nil, is told the count so far.
func (c *Cluster) Capacity(s Subject, progress func(replicas int)) *answer.Capacity {
	zoned, totals := c.newFilling(s), c.newFilling(s)
	zoned.progress, totals.query.totalsOnly = progress, true
	zoned.fill(maxReplicas)
	totals.fill(maxReplicas)

	result := &answer.Capacity{Header: c.Header("Capacity"), Subject: s.ref, Replicas: zoned.total, ByTotals: totals.total, Pools: []answer.PoolCapacity{}}
	if result.Blockers = c.blockers(s); len(result.Blockers) > 0 {
		result.Replicas = 0
	}
	if room, why := c.quotaRoom(s.pod); room < result.Replicas {
		result.Replicas, result.Blockers = room, append(result.Blockers, why)
	}
	pools := byPool(zoned.nodes)
	for _, name := range poolNames(pools) {
		result.Pools = append(result.Pools, answer.PoolCapacity{
			Name: name, Nodes: len(pools[name]), Replicas: zoned.placed[name], ByTotals: totals.placed[name], Next: zoned.next(pools[name]),
		})
	}
	result.Notes = slices.Concat(result.Notes, c.caveats(s, zoned.query), c.rivals(s), zoned.notes())
	return result
}

// roomFor counts up to the subject's own replicas.
func (c *Cluster) roomFor(s Subject) int {
	room, _ := c.quotaRoom(s.pod)
	f := c.newFilling(s)
	f.fill(min(room, s.replicas, maxReplicas))
	return f.total
}

// filling places one replica after another until none fits.
type filling struct {
	query *query
	nodes []*Node
	// daemon allows one replica on a node.
	daemon   bool
	progress func(int)

	placed map[string]int
	total  int
	// freed counts the pods being deleted whose room is open to the replicas, and kept those whose room a report cannot give back.
	freed, kept int
	// sampled is set once only one of the kubelet's possible choices was followed.
	sampled bool
}

// newFilling starts from the cluster as it will be when pods that are being deleted have gone.
func (c *Cluster) newFilling(s Subject) *filling {
	f := &filling{query: c.newQuery(s.pod), daemon: s.ref.Kind == "DaemonSet", placed: map[string]int{}}
	for _, n := range c.Nodes {
		leaving, sampled := n.terminating(), n.sampled()
		f.query.peers.count(n.Object, -1, leaving...)
		after := sampled.without(leaving...)
		f.nodes = append(f.nodes, after)
		if len(leaving) == 0 && sampled == n || f.query.check(after).stage <= stageReport {
			continue
		}
		f.sampled = f.sampled || sampled != n
		if n.Report != nil && n.Report.Foreign && n.Report.Holds(f.query.shape) {
			f.kept += len(leaving)
		} else {
			f.freed += len(leaving)
		}
	}
	return f
}

// fill goes round the nodes, as a replica on one can open another to a spread constraint.
func (f *filling) fill(limit int) {
	open := make([]int, len(f.nodes))
	for i := range open {
		open[i] = i
	}
	for before := -1; f.total > before && f.total < limit; {
		before = f.total
		open = slices.DeleteFunc(open, func(i int) bool { return f.total == limit || !f.offer(i) })
		if f.progress != nil {
			f.progress(f.total)
		}
	}
}

// offer places a replica on the node if it fits, and reports whether the node is worth another try.
func (f *filling) offer(i int) bool {
	n, q := f.nodes[i], f.query
	if cause, _ := q.peers.check(n.Object); cause != fits {
		return cause != causeAntiAffinity
	}
	if !q.check(n).fits() {
		return false
	}
	uid := types.UID("replica-" + strconv.Itoa(f.total))
	f.nodes[i] = n.with(q, uid)
	if n.state != nil && !q.totalsOnly {
		f.nodes[i].state = f.settle(f.nodes[i].state)
	}
	q.peers.count(n.Object, 1, q.pod)
	f.placed[n.Pool]++
	f.total++
	return !f.daemon
}

// settle does what the node's next reports would: init containers end, and the possible states grow few again.
func (f *filling) settle(state *numa.Node) *numa.Node {
	state = state.Started()
	if state.States() > numa.MaxStates/8 || state.Overflowed() || state.Estimated() {
		f.sampled = true
		return state.Example()
	}
	return state
}

// next gives the commonest verdict. Nodes that are closed to the pod count only if all are.
func (f *filling) next(nodes []*Node) answer.Verdict {
	groups := f.query.group(nodes)
	if closed := slices.IndexFunc(groups, func(g []trial) bool { return g[0].stage == stageNode }); closed > 0 {
		groups = groups[:closed]
	}
	most := slices.MaxFunc(groups, func(a, b []trial) int { return cmp.Compare(len(a), len(b)) })[0]
	if f.daemon && most.fits() {
		return answer.Verdict{Cause: "daemon_set", Message: "a DaemonSet has one pod on a node"}
	}
	return f.query.describe(most)
}

func (f *filling) notes() []string {
	var notes []string
	inexact, varies := 0, f.sampled
	for _, n := range f.nodes {
		if t := f.query.try(n); t.curable() && n.state != nil {
			varies = varies || t.verdict.Varies
			if n.state.Inexact() != "" {
				inexact++
			}
		}
	}
	if peers := f.query.peers; len(peers.together) > 0 || len(peers.spreads) > 1 {
		notes = append(notes, "with pod affinity or several spread constraints, the number depends on where the first replicas go")
	}
	if varies {
		notes = append(notes, "the kubelet can choose among devices or zones here, and its choices may change the number")
	}
	if inexact > 0 {
		notes = append(notes, fmt.Sprintf("the number is an estimate for %s with an inexact report", Count(inexact, "node")))
	}
	if f.freed > 0 {
		notes = append(notes, fmt.Sprintf("the room of %s being deleted is counted as free", Count(f.freed, "pod")))
	}
	if f.kept > 0 {
		notes = append(notes, fmt.Sprintf("the room of %s being deleted is not counted, as another exporter's report does not say where it is", Count(f.kept, "pod")))
	}
	if f.total == maxReplicas {
		notes = append(notes, fmt.Sprintf("counting stopped at %d", maxReplicas))
	}
	return notes
}

func byPool(nodes []*Node) map[string][]*Node {
	pools := map[string][]*Node{}
	for _, n := range nodes {
		pools[n.Pool] = append(pools[n.Pool], n)
	}
	return pools
}

// poolNames puts the nodes that are in no pool last.
func poolNames(pools map[string][]*Node) []string {
	names := slices.Sorted(maps.Keys(pools))
	if len(names) > 0 && names[0] == "" {
		return append(names[1:], "")
	}
	return names
}
