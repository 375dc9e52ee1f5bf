package sizing

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/placement"
)

const (
	// maxLayouts is how many layouts a group remembers. Further ones are worked out each time.
	maxLayouts = 50_000
	// maxDaemonOrders is the most daemons with pinned resources whose every order is tried.
	maxDaemonOrders = 4
	// admissionWork is the work of asking the kubelet's model, in steps that only look at totals.
	admissionWork = 50
)

// group is a kind of node, with what is known of how it takes each class.
type group struct {
	planner     *planner
	index, cost int
	// bulk orders machines by how large they are.
	bulk int64
	// node has the daemons on it. Free is what they leave, and idle each layout that they can have.
	node           *placement.Node
	free           []int64
	idle           []*layout
	refusedDaemons map[*placement.Query]placement.Trial
	// terms has an entry for each class.
	terms []terms

	layouts    map[string]*layout
	lastLayout int
	// partial is set once a layout had too many successors to list, so that nothing can be proved.
	partial bool
	// reached caches the loads after some steps, and cachedLoads counts them.
	reached     map[string]*reached
	cachedLoads int
	// members are as many of the group's nodes as affinity and spread have needed so far.
	members []*placement.Node
}

// terms are those on which a group's nodes take a class.
type terms struct {
	query *placement.Query
	// open is false if no node ever takes the class. Zoned is set if it changes a node's layout.
	open, zoned bool
	// excluded are the classes that it cannot share a node with.
	excluded []int
	// perNode is how many of its pods an idle node takes.
	perNode int
}

// layout is one state of a node's zones.
type layout struct {
	id   int
	node *placement.Node
	// next has, by class, the layouts after one more pod. An empty entry is a refusal.
	next map[int][]*layout
	// started is the layout once init containers have finished. Itself has just this layout.
	started *layout
	itself  []*layout
}

func (p *planner) newGroup(index int, in Group, byTotals bool) *group {
	g := &group{
		planner: p, index: index, cost: in.Cost, bulk: bulkOf(in.Node),
		refusedDaemons: map[*placement.Query]placement.Trial{}, layouts: map[string]*layout{}, reached: map[string]*reached{},
	}
	g.addDaemons(in.Node, slices.DeleteFunc(slices.Clone(p.request.Daemons), func(q *placement.Query) bool {
		return q.CheckRoom(in.Node).Stage == placement.StageNode
	}))
	for _, name := range p.resources {
		g.free = append(g.free, g.node.Available(name))
	}
	for _, c := range p.classes {
		q := c.query()
		if byTotals {
			q = totalsOnly(q)
		}
		g.terms = append(g.terms, g.termsFor(q))
	}
	for _, c := range p.classes {
		g.terms[c.index].perNode = g.countPerNode(c)
	}
	return g
}

// bulkOf counts a device for more than any number of CPUs, and a CPU for as much as 4 GiB.
func bulkOf(n *placement.Node) int64 {
	bulk := n.Free[corev1.ResourceCPU]/1000 + n.Free[corev1.ResourceMemory]>>32
	for name, count := range n.Free {
		if strings.Contains(string(name), "/") {
			bulk += count << 16
		}
	}
	if devices := n.Devices(); devices != nil {
		bulk += int64(len(devices.Devices)) << 16
	}
	return bulk
}

// addDaemons follows each order in which a kubelet could admit the daemons that pin something.
func (g *group) addDaemons(n *placement.Node, daemons []*placement.Query) {
	if len(daemons) == 0 {
		if g.node == nil {
			g.node = n
		}
		for _, started := range n.Started() {
			if l := g.layoutOf(started); !slices.Contains(g.idle, l) {
				g.idle = append(g.idle, l)
			}
		}
		return
	}
	from, to := 0, len(daemons)
	if unpinned := slices.IndexFunc(daemons, func(q *placement.Query) bool { return !n.Holds(q) }); unpinned >= 0 {
		from, to = unpinned, unpinned+1
	} else if len(daemons) > maxDaemonOrders {
		to = 1
	}
	for i := from; i < to; i++ {
		q, after := daemons[i], n
		if t := tryBeside(q, n); t.Fits() {
			after = n.With(q)
		} else {
			g.refusedDaemons[q] = t
		}
		g.addDaemons(after, slices.Delete(slices.Clone(daemons), i, i+1))
	}
}

// tryBeside tries a pod beside those of one node, and leaves out the rules that span nodes.
func tryBeside(q *placement.Query, n *placement.Node) placement.Trial {
	t := q.TryRoom(n)
	if t.Fits() && slices.ContainsFunc(n.Pods, func(other *corev1.Pod) bool { return q.Excludes(other, n.Object) }) {
		t.Result = placement.Result{Stage: placement.StagePods, Cause: placement.CauseAntiAffinity, About: corev1.LabelHostname}
	}
	return t
}

func (g *group) tryIdle(q *placement.Query) placement.Trial { return tryBeside(q, g.idle[0].node) }

func (g *group) termsFor(q *placement.Query) terms {
	idle := g.tryIdle(q)
	t := terms{query: q, zoned: g.node.Holds(q)}
	// The kubelet can admit a pod beside others that it refuses on an idle node.
	t.open = idle.Fits() || t.zoned && idle.Stage == placement.StageZones && !idle.Verdict.Cause.Permanent()
	for _, other := range g.planner.classes {
		if q.Excludes(other.query().Pod, g.node.Object) {
			t.excluded = append(t.excluded, other.index)
		}
	}
	return t
}

func (g *group) countPerNode(c *class) (count int) {
	for l := g.idleLoad(g.idle[0]); count < c.total; count++ {
		next := g.admit(&l, c)
		if len(next) == 0 {
			break
		}
		l.add(c, 1, next[0])
	}
	return count
}

func (g *group) layoutOf(n *placement.Node) *layout {
	key, known := n.Key()
	if l := g.layouts[key]; known && l != nil {
		return l
	}
	g.lastLayout++
	l := &layout{id: g.lastLayout, node: n}
	l.itself = []*layout{l}
	if known && len(g.layouts) < maxLayouts {
		g.layouts[key] = l
	}
	return l
}

// admit returns the layouts that can follow when a node takes one more pod, or none if it does not.
func (g *group) admit(l *load, c *class) []*layout {
	t := &g.terms[c.index]
	g.planner.work++
	if !t.open || !l.hasTotalsFor(c) || slices.ContainsFunc(t.excluded, func(other int) bool { return l.counts[other] > 0 }) {
		return nil
	}
	if !t.zoned {
		return l.layout.itself
	}
	if next := g.after(l.layout, c); len(next) > 0 {
		return next
	}
	// A pod that only init containers keep out waits for them.
	if l.layout.started == nil {
		l.layout.started = g.layoutOf(l.layout.node.Started()[0])
	}
	return g.after(l.layout.started, c)
}

func (g *group) after(from *layout, c *class) []*layout {
	next, known := from.next[c.index]
	if known {
		return next
	}
	g.planner.work += admissionWork
	if q := g.terms[c.index].query; q.CheckRoom(from.node).Fits() {
		// A layout's pods all came before it was made, so none of them has this UID.
		branches, complete := from.node.Branches(q, types.UID("planned-"+strconv.Itoa(from.id)))
		g.partial = g.partial || !complete
		for _, n := range branches {
			next = append(next, g.layoutOf(n))
		}
	}
	if len(g.layouts) < maxLayouts || len(next) == 0 {
		if from.next == nil {
			from.next = map[int][]*layout{}
		}
		from.next[c.index] = next
	}
	return next
}
