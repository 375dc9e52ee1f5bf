package sizing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/placement"
)

// planner holds what does not depend on the size.
type planner struct {
	request *Request
	// resources are those that some pod requests. Amounts are listed in their order.
	resources []corev1.ResourceName
	classes   []*class
	units     []*unit
	groups    []*group
	pods      int
	bound     bound

	// checked counts sizes, and work the small steps of checking them, which stands in for time.
	checked, work int
}

// class is pods that every node treats alike.
type class struct {
	index int
	// queries has one for each template. The first stands for all.
	queries  []*placement.Query
	requests []int64
	total    int
	// dependent is set if pods on other nodes bear on where the class fits. Watchers are the classes that it bears on.
	dependent bool
	watchers  []*class
}

func (c *class) query() *placement.Query { return c.queries[0] }

// unit is the workloads that have the same classes. They always come in the same step.
type unit struct {
	index     int
	workloads []int
	// classes are sorted, so the hardest is first. Counts has an entry for each.
	classes []*class
	counts  []int
}

// size has a number of nodes for each group.
type size []int

func (s size) nodes() (sum int) {
	for _, nodes := range s {
		sum += nodes
	}
	return sum
}

func (s size) with(g *group, nodes int) size {
	changed := slices.Clone(s)
	changed[g.index] = nodes
	return changed
}

func (p *planner) cost(s size) (sum int) {
	for _, g := range p.groups {
		sum += g.cost * s[g.index]
	}
	return sum
}

// cheaper takes the smaller machines where two sizes cost the same.
func (p *planner) cheaper(a, b size) bool {
	bulk := func(s size) (sum int64) {
		for _, g := range p.groups {
			sum += g.bulk * int64(s[g.index])
		}
		return sum
	}
	return cmp.Or(cmp.Compare(p.cost(a), p.cost(b)), cmp.Compare(bulk(a), bulk(b))) < 0
}

func newPlanner(request *Request, workloads [][]placement.Replicas) *planner {
	p := &planner{request: request}
	templates := slices.DeleteFunc(slices.Concat(workloads...), func(r placement.Replicas) bool { return r.Count == 0 })
	slices.SortStableFunc(templates, placement.HardestFirst)
	requested := placement.Amounts{corev1.ResourceCPU: 0, corev1.ResourceMemory: 0}
	for _, r := range templates {
		maps.Copy(requested, r.Query.Requests)
		p.pods += r.Count
	}
	p.resources = slices.Sorted(maps.Keys(requested))
	classOf := p.addClasses(templates)
	p.addUnits(workloads, classOf)
	p.addGroups()
	p.linkClasses()
	return p
}

// withTotalsOnly returns a planner for the same classes and units, whose nodes do not see zones.
func (p *planner) withTotalsOnly(request *Request) *planner {
	totals := &planner{request: request, resources: p.resources, classes: p.classes, units: p.units, pods: p.pods, checked: p.checked}
	for i, in := range request.Groups {
		totals.groups = append(totals.groups, totals.newGroup(i, in, true))
	}
	return totals
}

func (p *planner) addGroups() {
	for i, in := range p.request.Groups {
		p.groups = append(p.groups, p.newGroup(i, in, false))
	}
}

func (p *planner) amounts(of placement.Amounts) []int64 {
	amounts := make([]int64, len(p.resources))
	for i, name := range p.resources {
		amounts[i] = of[name]
	}
	return amounts
}

func (p *planner) addClasses(templates []placement.Replicas) map[*placement.Query]*class {
	classOf, byLikeness := map[*placement.Query]*class{}, map[string]*class{}
	for _, r := range templates {
		likeness, alone := p.likeness(r.Query), p.standsAlone(r.Query, templates)
		c := byLikeness[likeness]
		if c == nil || alone {
			c = &class{index: len(p.classes), requests: p.amounts(r.Query.Requests)}
			p.classes = append(p.classes, c)
		}
		if !alone {
			byLikeness[likeness] = c
		}
		c.queries, c.total, classOf[r.Query] = append(c.queries, r.Query), c.total+r.Count, c
	}
	return classOf
}

// likeness is equal for pods that ask the same of the same groups.
func (p *planner) likeness(q *placement.Query) string {
	var stages []placement.Stage
	for _, g := range p.request.Groups {
		stages = append(stages, q.CheckRoom(g.Node).Stage)
	}
	return fmt.Sprint(q.Shape.Signature(), p.amounts(q.Requests), stages, q.ClaimSignature())
}

// standsAlone reports whether more than its likeness decides where the pod, or another, fits.
func (p *planner) standsAlone(q *placement.Query, templates []placement.Replicas) bool {
	related := func(other *placement.Query) bool {
		return q.Watches(other.Pod) || other.Watches(q.Pod) ||
			slices.ContainsFunc(p.request.Groups, func(g Group) bool { return q.Excludes(other.Pod, g.Node.Object) })
	}
	return q.NeedsOthers() || slices.ContainsFunc(p.request.Daemons, related) ||
		slices.ContainsFunc(templates, func(r placement.Replicas) bool { return related(r.Query) })
}

func (p *planner) addUnits(workloads [][]placement.Replicas, classOf map[*placement.Query]*class) {
	for position, pods := range workloads {
		counts := map[*class]int{}
		for _, r := range pods {
			if r.Count > 0 {
				counts[classOf[r.Query]] += r.Count
			}
		}
		if len(counts) == 0 {
			continue
		}
		u := p.unitOf(slices.SortedFunc(maps.Keys(counts), func(a, b *class) int { return cmp.Compare(a.index, b.index) }))
		u.workloads = append(u.workloads, position)
		for i, c := range u.classes {
			u.counts[i] += counts[c]
		}
	}
}

func (p *planner) unitOf(classes []*class) *unit {
	for _, u := range p.units {
		if slices.Equal(u.classes, classes) {
			return u
		}
	}
	u := &unit{index: len(p.units), classes: classes, counts: make([]int, len(classes))}
	p.units = append(p.units, u)
	return u
}

func (p *planner) linkClasses() {
	for _, c := range p.classes {
		q := c.query()
		c.dependent = q.NeedsOthers() || slices.ContainsFunc(p.groups, func(g *group) bool { return slices.ContainsFunc(g.node.Pods, q.Watches) })
		for _, other := range p.classes {
			if q.Watches(other.query().Pod) {
				c.dependent, other.watchers = true, append(other.watchers, c)
			}
		}
	}
}

// groupsFor lists the groups whose idle nodes take the class.
func (p *planner) groupsFor(c *class) []*group {
	return slices.DeleteFunc(slices.Clone(p.groups), func(g *group) bool { return g.terms[c.index].perNode == 0 })
}

// step is the units whose pods come in any order.
type step []*unit

// counts has an entry for each class.
func (p *planner) counts(s step) []int {
	counts := make([]int, len(p.classes))
	for _, u := range s {
		for i, c := range u.classes {
			counts[c.index] += u.counts[i]
		}
	}
	return counts
}

func workloadsOf(s step) []int {
	var positions []int
	for _, u := range s {
		positions = append(positions, u.workloads...)
	}
	slices.Sort(positions)
	return positions
}
