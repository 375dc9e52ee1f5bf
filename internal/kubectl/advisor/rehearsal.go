package advisor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
)

// rehearsal plays a plan through, for every choice that the scheduler could make.
//
// While the node is cordoned, each evicted pod's replacement goes to any other
// node that has room. One that finds none waits; when the node is uncordoned,
// those and the pod for which room is made arrive in any order.
type rehearsal struct {
	*defrag
	home *Node
	set  []*movable
	// changed has the nodes that replacements have gone to.
	changed map[string]*Node
	// moves is the first course that was played, which is the one to print.
	moves []answer.Move
}

func newRehearsal(d *defrag, home *Node, set []*movable) *rehearsal {
	for _, m := range set {
		if m.query == nil {
			m.query = d.cluster.newQuery(successor(m.pod))
			m.havens = d.havens(m, home)
		}
	}
	return &rehearsal{defrag: d, home: home, set: set, changed: map[string]*Node{}}
}

// havens stops at one more node than the other moves of a plan can fill, unless
// the pod has rules about other pods, by which a move can open or close many nodes.
func (d *defrag) havens(m *movable, home *Node) []*Node {
	var havens []*Node
	chooses := m.query.peers.chooses()
	for _, n := range d.cluster.Nodes {
		if len(havens) > d.Moves && !chooses || !d.spend(1) {
			break
		}
		if r := m.query.check(n); n.Name != home.Name && (r.fits() || chooses && r.stage == stagePods && r.cause != causeTotals) {
			havens = append(havens, n)
		}
	}
	return havens
}

func (r *rehearsal) run() ([]answer.Move, bool) {
	if !r.evict(0, nil, nil) {
		return nil, false
	}
	return r.moves, true
}

// evict plays the moves from the i-th on, and reports whether every course ends well.
func (r *rehearsal) evict(i int, moves []answer.Move, waiting []*query) bool {
	if i == len(r.set) {
		if r.moves == nil {
			r.moves = slices.Clone(moves)
		}
		return r.arrive(r.home.without(podsOf(r.set)...), append(slices.Clip(waiting), r.query))
	}
	m := r.set[i]
	r.count(r.home.Object, -1, m.pod)
	defer r.count(r.home.Object, 1, m.pod)

	places := r.places(i)
	if len(places) == 0 {
		return r.evict(i+1, append(moves, answer.Move{Pod: refOf(m.pod), To: r.home.Name}), append(slices.Clip(waiting), m.query))
	}
	for _, n := range places {
		r.changed[n.Name] = n.with(m.query, "new-"+m.pod.UID)
		r.count(n.Object, 1, m.query.pod)
		ok := r.evict(i+1, append(moves, answer.Move{Pod: refOf(m.pod), To: n.Name}), waiting)
		r.count(n.Object, -1, m.query.pod)
		if r.changed[n.Name] = n; !ok {
			return false
		}
	}
	return true
}

// places are the nodes that the i-th replacement can go to, as far as the choice matters: those
// that a later one may depend on, and a few others.
func (r *rehearsal) places(i int) []*Node {
	m := r.set[i]
	others := 1
	if r.query.peers.chooses() || slices.ContainsFunc(r.set, func(m *movable) bool { return m.query.peers.chooses() }) {
		others = r.Moves + 1
	}
	var scarce []*Node
	for _, later := range r.set[i+1:] {
		if len(later.havens) <= r.Moves {
			scarce = append(scarce, later.havens...)
		}
	}
	var places []*Node
	for at, n := range slices.Concat(scarce, m.havens) {
		spare := at >= len(scarce)
		if current := r.changed[n.Name]; current != nil {
			n = current
		}
		if spare && others == 0 || !r.spend(1) {
			break
		}
		if !slices.Contains(places, n) && m.query.check(n).fits() {
			if places = append(places, n); spare {
				others--
			}
		}
	}
	return places
}

// arrive reports whether the pods all fit the node, in whichever order they come.
func (r *rehearsal) arrive(n *Node, pods []*query) bool {
	for i, q := range pods {
		if !r.spend(1) || !q.check(n).fits() {
			return false
		}
		r.count(n.Object, 1, q.pod)
		ok := r.arrive(n.with(q, "new-"+q.pod.UID), slices.Delete(slices.Clone(pods), i, i+1))
		r.count(n.Object, -1, q.pod)
		if !ok {
			return false
		}
	}
	return true
}

// count tells every pod of the plan that another has come to a node, or left it.
func (r *rehearsal) count(node *corev1.Node, delta int, pod *corev1.Pod) {
	r.query.peers.count(node, delta, pod)
	for _, m := range r.set {
		m.query.peers.count(node, delta, pod)
	}
}
