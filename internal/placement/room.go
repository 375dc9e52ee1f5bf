package placement

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// roomSearch looks for evictions from several nodes.
type roomSearch struct {
	cluster *Cluster
	wanted  Question
	options MoveOptions
	// short are the templates that lack room, and missing counts their pods that find none.
	short   []Replicas
	missing int
	// probe has the nodes as they are without the pods of wanted.Gone.
	probe *search
	homes []candidate
	// clearances are those found so far, and bestRate is the most that they gain for each move.
	clearances []clearance
	bestRate   float64
	plan       Plan
}

// clearance is pods whose eviction from one node makes room there for more of the pods. None of them can be spared.
type clearance struct {
	node *Node
	pods []*movable
	gain int
}

// PlanRoom is [Cluster.PlanMoves] for a set of pods, which may need evictions from several nodes. After the
// moves, the pods fit in any order. Pods that are being deleted count as gone.
func (c *Cluster) PlanRoom(wanted Question, options MoveOptions) Plan {
	r := c.newRoomSearch(wanted, options)
	defer r.probe.finish(nil)
	movable := 0
	for _, home := range r.homes {
		movable += len(home.pods)
	}
	for size := 0; size <= min(options.MaxMoves, movable); size++ {
		r.plan.Size = size
		r.findClearances(size)
		if r.choose(nil, r.clearances, size, r.missing) {
			return r.plan
		}
		if options.Budget.Exhausted() {
			break
		}
	}
	r.plan.CutShort = options.Budget.Exhausted() || movable > options.MaxMoves
	return r.plan
}

func (c *Cluster) newRoomSearch(wanted Question, options MoveOptions) *roomSearch {
	wanted.Gone, wanted.Budget = c.withTerminating(wanted.Gone), options.Budget
	options.noRoom = map[string][]bool{}
	r := &roomSearch{cluster: c, wanted: wanted, options: options, plan: Plan{Unmovable: map[string]int{}}}
	r.findShort()
	r.probe = c.newSearch(Question{Gone: wanted.Gone, Budget: options.Budget, Gradual: wanted.Gradual})
	budgets := indexDisruptionBudgets(options.DisruptionBudgets)
	for n := range within(options.Limit, r.probe.nodes) {
		if !slices.ContainsFunc(r.short, func(pods Replicas) bool { return pods.Query.Check(n).Stage > StageReport }) {
			continue
		}
		pods := c.movables(n, options, budgets, r.plan.Unmovable)
		helps := r.roomWithout(n, pods) > r.roomWithout(n, nil)
		if helps {
			r.homes = append(r.homes, candidate{node: n, pods: pods})
		}
		options.Limit.count(pods, helps)
	}
	return r
}

// findShort takes every template for short where the pods fit, but not in every order.
func (r *roomSearch) findShort() {
	partial := r.wanted
	partial.Partial, partial.Budget = true, nil
	placed := map[*Query]int{}
	for _, p := range r.cluster.InSomeOrder(partial).Placed {
		placed[p.Query]++
	}
	for _, pods := range r.wanted.Pods {
		if lacking := pods.Count - placed[pods.Query]; lacking > 0 {
			r.short, r.missing = append(r.short, pods), r.missing+lacking
		}
	}
	if r.missing == 0 {
		r.short = r.wanted.Pods
	}
}

// roomWithout adds up, for each template that is short, how many of its pods the node takes once the others have left.
func (r *roomSearch) roomWithout(n *Node, set []*movable) (room int) {
	s, leaving := r.probe, podsOf(set)
	defer func() { s.nodes[n.index] = n }()
	if slices.ContainsFunc(r.short, func(pods Replicas) bool { return pods.Query.sharesDevices() }) {
		defer copy(s.nodes, slices.Clone(s.nodes))
	}
	for _, pods := range r.short {
		if !s.budget.spend() || !pods.Query.FitsWithout(n, leaving...) {
			continue
		}
		s.nodes[n.index], s.Placed = n.Without(leaving...), nil
		for pods.Count > 0 && s.room(&pods, n.index).Fits() {
			s.place(&pods, n.index)
			room++
		}
	}
	s.Placed = nil
	return room
}

// findClearances adds those of one size.
func (r *roomSearch) findClearances(size int) {
	for _, home := range r.homes {
		before := r.roomWithout(home.node, nil)
		for set := range subsets(home.pods, size) {
			if r.wanted.Budget.Exhausted() {
				return
			}
			room := r.roomWithout(home.node, set)
			if room > before && r.options.allows(set) && r.needsAll(home.node, set, room) {
				r.clearances = append(r.clearances, clearance{home.node, slices.Clone(set), room - before})
				r.bestRate = max(r.bestRate, float64(room-before)/float64(size))
			}
		}
	}
}

func (r *roomSearch) needsAll(n *Node, set []*movable, room int) bool {
	for i := range set {
		if r.roomWithout(n, slices.Delete(slices.Clone(set), i, i+1)) >= room {
			return false
		}
	}
	return true
}

// choose adds clearances of other nodes that have so many moves in all, until a plan holds.
func (r *roomSearch) choose(chosen, rest []clearance, moves, missing int) bool {
	if moves == 0 {
		return missing <= 0 && r.try(chosen)
	}
	// Half a pod absorbs the rate's rounding.
	if float64(moves)*r.bestRate+0.5 < float64(missing) {
		return false
	}
	for i, next := range rest {
		if !r.wanted.Budget.spend() {
			return false
		}
		if len(next.pods) > moves || slices.ContainsFunc(chosen, func(c clearance) bool { return c.node == next.node }) {
			continue
		}
		if r.choose(append(chosen, next), rest[i+1:], moves-len(next.pods), missing-next.gain) {
			return true
		}
	}
	return false
}

// try cordons the nodes that are cleared. If a replacement could then take the pods' room on another node, it cordons that too.
func (r *roomSearch) try(chosen []clearance) bool {
	var set []*movable
	cleared := map[string]bool{}
	for _, c := range chosen {
		set, cleared[c.node.Name] = append(set, c.pods...), true
	}
	sortByCPU(set, func(m *movable) *corev1.Pod { return m.pod })
	after := r.wanted
	after.Gone = slices.Concat(after.Gone, podsOf(set))
	r.wanted.Budget.spent += len(r.cluster.Nodes)
	example := r.cluster.InSomeOrder(after)
	if !example.Fits || !r.options.allows(set) {
		return false
	}
	needed := maps.Clone(cleared)
	for _, p := range example.Placed {
		needed[p.Node] = true
	}
	for _, cordoned := range []map[string]bool{cleared, needed} {
		moves, safe := r.cluster.checkMoves(r.wanted, set, cordoned, r.options)
		if !safe {
			continue
		}
		r.plan.Node, r.plan.Cordon, r.plan.Moves = example.Placed[0].Node, slices.Sorted(maps.Keys(cordoned)), moves
		if len(chosen) > 0 {
			r.plan.Node = chosen[0].node.Name
		}
		return true
	}
	return false
}
