package placement

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/numa"
)

// Question asks whether a set of pods fits. Its answer holds while no other pod comes or goes.
type Question struct {
	Pods []Replicas
	// Gone are pods of the cluster's nodes that leave before the first of Pods comes.
	Gone []*corev1.Pod
	// Budget limits the search. Nil gives it defaultTrials, and trialsPerNode more for each template and node.
	Budget *Budget
	// Partial has [Cluster.InOrder] go on with the later templates when one runs out of room.
	Partial bool
	// Gradual has each pod started and reported before the next comes. Where a
	// node could be in many states, one is followed, so the answer is an estimate.
	Gradual bool
	// Progress, if not nil, is told the number of pods placed so far by [Cluster.InOrder].
	Progress func(placed int)
}

// The default budget is a fraction of a second. Like pods, or a launcher and its workers, need far less.
const defaultTrials, trialsPerNode = 50_000, 10

// Replicas are the pods of one template.
type Replicas struct {
	Query *Query
	Count int
	// OnePerNode is for the pods of a DaemonSet.
	OnePerNode bool
	// Closed names nodes to which the pods may not go.
	Closed map[string]bool
	// Only, unless it is empty, is the one node to which they may go.
	Only string

	// rival marks pods that take room, but need not fit.
	rival bool
	// alignedOnly closes the nodes on which the pods would be misaligned.
	alignedOnly bool
	// domain is that which the search has picked for pods that must be together.
	domain domain
	// noRoom caches, by position, which of the cluster's own nodes refuse the pods.
	noRoom []bool
}

// Budget is how often searches may try a pod on a node. Several questions can share one.
type Budget struct {
	Trials int
	// Progress, if not nil, is told the number of trials now and then.
	Progress func(trials int)
	spent    int
}

// Exhausted reports whether a search has wanted more trials than there were.
func (b *Budget) Exhausted() bool { return b.spent > b.Trials }

// spend counts a trial, and reports whether it is allowed.
func (b *Budget) spend() bool {
	const reportEvery = 1 << 12
	b.spent++
	if b.Progress != nil && b.spent%reportEvery == 0 {
		b.Progress(b.spent)
	}
	return !b.Exhausted()
}

func unlimited() *Budget { return &Budget{Trials: math.MaxInt} }

// Placement is one pod on a node.
type Placement struct {
	Query *Query
	Node  string
	Zones numa.Mask
	// Misaligned is set if the pod's DRA devices are away from its CPUs.
	Misaligned bool
}

// Answer is the answer to a [Question].
type Answer struct {
	Fits bool
	// CutShort is set when the budget ran out first. Fits is then false, though the pods may fit.
	CutShort bool
	// Sampled is set when a Gradual question followed only one of a kubelet's possible choices.
	Sampled bool
	// Placed are pods in the order in which they come, and Failed is the first that finds no node after them.
	Placed []Placement
	Failed *Query

	cluster *Cluster
	gone    []*corev1.Pod
	nodes   []*Node
}

// Next tries one more pod on every node, after those of Placed.
func (a *Answer) Next(q *Query) []Trial {
	a.count(q.peers, 1)
	defer a.count(q.peers, -1)
	return q.TryAll(a.nodes)
}

// Why gives the answer of the node that comes closest to taking Failed, which must be set. There must be a node.
func (a *Answer) Why() Trial { return slices.MinFunc(a.Next(a.Failed), Closer) }

// count tells a pod's peers of the pods that have gone and come. A delta of -1 takes that back.
func (a *Answer) count(p *peers, delta int) {
	for _, pod := range a.gone {
		p.count(a.cluster.Node(pod.Spec.NodeName).Object, -delta, pod)
	}
	for _, placed := range a.Placed {
		p.count(a.cluster.Node(placed.Node).Object, delta, placed.Query.Pod)
	}
}

// search places pods on copies of the nodes. It changes its queries' peers until [search.finish].
type search struct {
	Answer
	// pods count those that are still to be placed.
	pods    []*Replicas
	peers   []*peers
	budget  *Budget
	gradual bool
	// undo takes back the placements of the current attempt. It is nil outside one.
	undo *[]func()
}

func (c *Cluster) newSearch(question Question) *search {
	s := &search{Answer: Answer{cluster: c, gone: question.Gone, nodes: slices.Clone(c.Nodes)}, budget: question.Budget, gradual: question.Gradual}
	if s.budget == nil {
		s.budget = &Budget{Trials: defaultTrials + trialsPerNode*len(question.Pods)*len(c.Nodes)}
	}
	if s.gradual {
		for i, n := range s.nodes {
			s.nodes[i] = n.Sampled()
		}
	}
	gone := map[int][]*corev1.Pod{}
	for _, pod := range question.Gone {
		i := c.Node(pod.Spec.NodeName).index
		gone[i] = append(gone[i], pod)
	}
	for i, pods := range gone {
		before := s.nodes[i]
		s.nodes[i] = before.Without(pods...)
		s.shareClaims(i, before)
	}
	for _, r := range question.Pods {
		s.add(r)
	}
	return s
}

func (s *search) add(r Replicas) {
	if r.noRoom == nil {
		r.noRoom = make([]bool, len(s.nodes))
	}
	s.pods = append(s.pods, &r)
	if p := r.Query.peers; !slices.Contains(s.peers, p) {
		s.peers = append(s.peers, p)
		s.count(p, 1)
	}
}

// finish takes the pod that found no node, or nil.
func (s *search) finish(failed *Query) *Answer {
	for _, p := range s.peers {
		s.count(p, -1)
	}
	if s.budget.Exhausted() {
		s.CutShort = true
	} else {
		s.Fits, s.Failed = failed == nil, failed
	}
	return &s.Answer
}

// left counts the pods that are still to be placed.
func (s *search) left() (count int) {
	for _, r := range s.pods {
		count += r.Count
	}
	return count
}

func (s *search) everyNode() []int {
	positions := make([]int, len(s.nodes))
	for i := range positions {
		positions[i] = i
	}
	return positions
}

// room checks all but pod affinity and spread. The result has no cause if the node was not tried.
func (s *search) room(r *Replicas, i int) Result {
	n := s.nodes[i]
	closed := r.Closed[n.Name] || r.Only != "" && r.Only != n.Name
	if closed || r.OnePerNode && slices.Contains(n.Pods, r.Query.Pod) || !s.budget.spend() {
		return Result{}
	}
	return r.Query.check(n, nil)
}

// fits reports whether the i-th node is sure to take one of the replicas.
func (s *search) fits(r *Replicas, i int) bool {
	return s.hasRoom(r, i) && r.Query.peers.allow(s.nodes[i].Object)
}

// hasRoom is fits without pod affinity and spread.
func (s *search) hasRoom(r *Replicas, i int) bool {
	unchanged := s.nodes[i] == s.cluster.Nodes[i]
	if unchanged && r.noRoom[i] || !r.domain.has(s.nodes[i]) {
		return false
	}
	result := s.room(r, i)
	if unchanged && !result.Fits() && result.Cause != "" {
		r.noRoom[i] = true
	}
	return result.Fits() && (!result.Misaligned || !r.alignedOnly)
}

// mayHaveRoom is also true where the verdict depends on the kubelet's state: a report could tell the scheduler which it is.
func (s *search) mayHaveRoom(r *Replicas, i int) bool {
	result := s.room(r, i)
	undecided := result.Cause == Cause(numa.CauseUncertain.Label()) || result.Stage == StageZones && r.Query.Verdict(s.nodes[i]).Varies
	return result.Fits() || undecided
}

// place puts one of the replicas on the i-th node.
func (s *search) place(r *Replicas, i int) (undo func()) {
	before, q := s.nodes[i], r.Query
	placed := Placement{Query: q, Node: before.Name}
	if states, shape := q.admittedOn(before); states != nil && !q.TotalsOnly {
		placed.Zones = states.Check(shape).Zones
	}
	s.nodes[i] = before.with(q, s.uidOf(len(s.Placed)))
	if view := &s.nodes[i].View; s.gradual && view.State != nil && !q.TotalsOnly {
		var sampled bool
		view.State, sampled = asReported(view.State)
		s.Sampled = s.Sampled || sampled
	}
	placed.Misaligned = s.nodes[i].Misaligned() > before.Misaligned()
	unshare := s.shareClaims(i, before)
	count := func(delta int) {
		r.Count -= delta
		for _, p := range s.peers {
			p.count(before.Object, delta, q.Pod)
		}
	}
	count(1)
	s.Placed = append(s.Placed, placed)
	return func() {
		count(-1)
		unshare()
		s.nodes[i], s.Placed = before, s.Placed[:len(s.Placed)-1]
	}
}

// placeOnTrial is place for a caller that leaves the undoing to [search.attempt].
func (s *search) placeOnTrial(r *Replicas, i int) {
	undo := s.place(r, i)
	if s.undo != nil {
		*s.undo = append(*s.undo, undo)
	}
}

// attempt takes back what try has placed, unless it returns true.
func (s *search) attempt(try func() bool) bool {
	var placements []func()
	s.undo = &placements
	succeeded := try()
	s.undo = nil
	if !succeeded {
		for _, undo := range slices.Backward(placements) {
			undo()
		}
	}
	return succeeded
}

// asReported does what the node's next reports would: init containers end, and the possible states grow few again.
func asReported(state *numa.Node) (after *numa.Node, sampled bool) {
	state = state.Started()
	if state.States() > numa.MaxStates/8 || state.Overflowed() || state.Estimated() {
		return state.Example(), true
	}
	return state, false
}

// local reports whether each pod that is still to be placed can close only its own node to the replicas.
func (s *search) local(r *Replicas) bool {
	return !r.Query.sharesDevices() && !slices.ContainsFunc(s.pods, func(other *Replicas) bool {
		return other.Count > 0 && r.Query.peers.closesOtherNodes(other.Query.Pod)
	})
}

// dependent reports whether a pod on one node can open another node to one of the pods.
func (s *search) dependent() bool {
	return slices.ContainsFunc(s.pods, func(r *Replicas) bool { return !r.rival && r.Query.peers.needsOthers() })
}
