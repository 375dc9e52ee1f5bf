// Package room plans what the scheduler does for pods that wait only because free capacity is split: which nodes to hold, and which pods to move.
//
// Package placement does the searching. This package adds the rules for moves that no person confirms.
package room

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/placement/podquota"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

const (
	// A search may try a pod on a node so often, so that its time grows no faster than the cluster.
	baseTrials, trialsPerNode = 100_000, 20
	// maxCandidates is how many nodes a search takes pods from, as in the stock preemption. It looks for them among maxTried.
	maxCandidates, maxTried = 100, 1000
	// stuckAfter is how long after its grace period a terminating pod is no longer expected to leave.
	stuckAfter = time.Minute
)

// Input is a cluster at one moment. Planning a hold needs only Now and Cluster.
type Input struct {
	Now     time.Time
	Cluster *placement.Cluster
	// VolumesFit, if not nil, reports whether the node can bind and attach the pod's volumes. Package placement knows only where bound ones are.
	VolumesFit func(*corev1.Pod, *placement.Node) bool

	// Ours reports whether a pod's replacement would go to the scheduler that holds its place.
	Ours         func(*corev1.Pod) bool
	Budgets      []policyv1.PodDisruptionBudget
	Quotas       podquota.Quotas
	ReplicaSets  []*appsv1.ReplicaSet
	StatefulSets []*appsv1.StatefulSet
	Jobs         []*batchv1.Job

	// MaxMoves is the most that a plan has.
	MaxMoves int
	// Limits is nil for plans that are only suggested.
	Limits *Limits
}

// Planner answers requests about one [Input]. It is not safe for concurrent use.
type Planner struct {
	Input
	owners func() *owners
}

// NewPlanner takes objects that must not be changed afterwards.
func NewPlanner(in Input) *Planner {
	p := &Planner{Input: in}
	p.owners = sync.OnceValue(p.indexOwners)
	return p
}

// Request asks for room for one pod, or for those that a gang needs.
type Request struct {
	Pods []*corev1.Pod
	// Closed are the nodes that are held for others.
	Closed sets.Set[string]
}

// Plan is a way to make room.
type Plan struct {
	// Places has a node for each waiting pod. It is empty if there is no plan.
	Places map[types.UID]string
	// Cleared are the nodes that the moved pods' replacements must stay off.
	Cleared []string
	// Moves are in the order in which to make them. Only the last can have its own node as To.
	Moves []placement.Move
	// WhyNot says why there is no plan. It is empty if the pods do not wait because free capacity is split.
	WhyNot string
}

// Found reports whether there is a plan.
func (p Plan) Found() bool { return len(p.Places) > 0 }

// Nodes returns all the nodes that the plan needs held.
func (p Plan) Nodes() sets.Set[string] {
	nodes := sets.New(p.Cleared...).Insert(slices.Collect(maps.Values(p.Places))...)
	for _, move := range p.Moves {
		nodes.Insert(move.To)
	}
	return nodes
}

// search is the work on one request.
type search struct {
	*Planner
	// cluster lacks the room of the nodes that are closed to the plan.
	cluster *placement.Cluster
	wanted  placement.Question
	// pods has the waiting pods that each query of wanted stands for.
	pods map[*placement.Query][]*corev1.Pod
	uids sets.Set[types.UID]
}

// newSearch returns nil unless all of the request's pods wait.
func (p *Planner) newSearch(request Request) *search {
	s := &search{Planner: p, pods: map[*placement.Query][]*corev1.Pod{}, uids: sets.New[types.UID]()}
	for _, pod := range request.Pods {
		s.uids.Insert(pod.UID)
	}
	waiting := slices.DeleteFunc(slices.Clone(p.Cluster.Waiting), func(pod *corev1.Pod) bool { return !s.uids.Has(pod.UID) })
	if len(waiting) == 0 || len(waiting) < len(s.uids) {
		return nil
	}
	s.cluster = p.Cluster.Holding(s.closed(request))
	for _, pods := range s.alike(request.Pods) {
		q := s.cluster.NewQuery(pods[0])
		s.pods[q], s.wanted.Pods = pods, append(s.wanted.Pods, placement.Replicas{Query: q, Count: len(pods)})
	}
	s.wanted.Gradual = len(request.Pods) > 1
	return s
}

// closed adds the nodes where room is kept for a nominated pod, and those with a pod that does not leave when it should.
// The others are closed to the pods whose volumes they cannot serve.
func (s *search) closed(request Request) map[string]*placement.Hold {
	holds, closed := map[string]*placement.Hold{}, &placement.Hold{}
	for name := range request.Closed {
		holds[name] = closed
	}
	for _, pod := range s.Cluster.Waiting {
		if name := pod.Status.NominatedNodeName; name != "" && !s.uids.Has(pod.UID) {
			holds[name] = closed
		}
	}
	stuck := func(pod *corev1.Pod) bool { return isStuck(pod, s.Now) }
	for _, n := range s.Cluster.Nodes {
		if slices.ContainsFunc(n.Pods, stuck) {
			holds[n.Name] = closed
		}
		if holds[n.Name] == nil && s.VolumesFit != nil {
			holds[n.Name] = &placement.Hold{Admits: func(pod *corev1.Pod) bool { return s.VolumesFit(pod, n) }}
		}
	}
	return holds
}

func isStuck(pod *corev1.Pod, now time.Time) bool {
	return pod.DeletionTimestamp != nil && now.Sub(pod.DeletionTimestamp.Time) > stuckAfter && !podinfo.IsMirror(pod)
}

// alike groups pods that can take each other's places. It passes over labels, which job controllers make unique.
func (s *search) alike(pods []*corev1.Pod) (groups [][]*corev1.Pod) {
	positions := map[string]int{}
	for _, pod := range pods {
		plain := *pod
		plain.Spec.Affinity, plain.Spec.TopologySpreadConstraints = nil, nil // a query would count their pods on every node
		ties := corev1.PodSpec{Affinity: pod.Spec.Affinity, TopologySpreadConstraints: pod.Spec.TopologySpreadConstraints}
		encoded, _ := ties.Marshal() // an API type can always be encoded
		key := fmt.Sprintln(pod.Namespace, s.cluster.NewQuery(&plain).Likeness(), string(encoded))
		if _, seen := positions[key]; !seen {
			positions[key], groups = len(groups), append(groups, nil)
		}
		groups[positions[key]] = append(groups[positions[key]], pod)
	}
	return groups
}

// isSplit is judged with every node open: pods that fit on a node which is held for another only wait for their turn.
func (s *search) isSplit() bool {
	aligned := slices.ContainsFunc(s.wanted.Pods, func(r placement.Replicas) bool { return !r.Query.Shape.Indifferent() })
	return aligned && s.Cluster.IsSplit(s.wanted)
}

func (s *search) placesOf(placed []placement.Placement) map[types.UID]string {
	places, used := map[types.UID]string{}, map[*placement.Query]int{}
	for _, p := range placed {
		places[s.pods[p.Query][used[p.Query]].UID] = p.Node
		used[p.Query]++
	}
	return places
}

// Hold plans to keep other pods off the nodes that are closest to having room. It moves nothing.
func (p *Planner) Hold(request Request) Plan {
	s := p.newSearch(request)
	if s == nil || !s.isSplit() {
		return Plan{}
	}
	return Plan{Places: s.placesOf(s.cluster.PlanHold(s.wanted))}
}

// Moves plans the fewest moves that it can find. There is no plan for pods that fit once terminating ones have left.
func (p *Planner) Moves(request Request) Plan {
	s := p.newSearch(request)
	if s == nil || !s.isSplit() {
		return Plan{}
	}
	options := s.moveOptions()
	if options.MaxMoves == 0 {
		return Plan{WhyNot: fmt.Sprintf("the limit of moves in an hour, %d, has been reached", p.Limits.PerHour)}
	}
	var found placement.Plan
	if len(request.Pods) == 1 {
		found = s.cluster.PlanMoves(placement.Nearest(s.wanted.Pods[0].Query.TryAll(s.cluster.Nodes)), options)
		found.Cordon = []string{found.Node}
	} else {
		found = s.cluster.PlanRoom(s.wanted, options)
	}
	switch {
	case found.Node == "":
		return Plan{WhyNot: whyNone(found, options)}
	case len(found.Moves) == 0:
		return Plan{}
	}
	return s.planOf(found.Cordon, found.Moves)
}

// planOf finds the places of the waiting pods after the moves.
func (s *search) planOf(cleared []string, moves []placement.Move) Plan {
	after := s.wanted
	for _, n := range s.cluster.Nodes {
		after.Gone = append(after.Gone, n.Terminating()...)
	}
	for _, move := range moves {
		after.Gone = append(after.Gone, move.Pod)
	}
	if len(s.uids) == 1 && len(moves) > 0 {
		after.Pods = slices.Clone(after.Pods)
		after.Pods[0].Only = cleared[0]
	}
	answer := s.cluster.InSomeOrder(after)
	if !answer.Fits {
		return Plan{WhyNot: "the moves would not make the room"}
	}
	return Plan{Places: s.placesOf(answer.Placed), Cleared: cleared, Moves: moves}
}

func whyNone(found placement.Plan, options placement.MoveOptions) string {
	why := fmt.Sprintf("no plan of up to %d moves makes the room and leaves each replacement a place", options.MaxMoves)
	switch {
	case options.Budget.Exhausted():
		why = "the search was cut short"
	case options.Limit.Reached():
		why += fmt.Sprintf(" on the %d nodes that were tried; the next search tries others", maxTried)
	}
	causes := slices.SortedFunc(maps.Keys(found.Unmovable), func(a, b string) int {
		return cmp.Or(cmp.Compare(found.Unmovable[b], found.Unmovable[a]), cmp.Compare(a, b))
	})
	for i, cause := range causes {
		causes[i] = fmt.Sprintf("%d (%s)", found.Unmovable[cause], cause)
	}
	if len(causes) > 0 {
		why += ". Pods that must stay: " + strings.Join(causes, ", ")
	}
	return why
}

// Check judges what is left of a plan on a later cluster. The result has no moves if the pods fit without any more.
func (p *Planner) Check(request Request, plan Plan) Plan {
	s := p.newSearch(request)
	if s == nil {
		return Plan{WhyNot: "not all of the pods wait any more"}
	}
	var pods []*corev1.Pod
	for _, move := range plan.Moves {
		n := s.cluster.Node(move.Pod.Spec.NodeName)
		if n == nil {
			return Plan{WhyNot: "node " + move.Pod.Spec.NodeName + " is gone"}
		}
		// A pod that is leaving by itself needs no move.
		if pod := placement.FindPod(n.Pods, move.Pod.UID); pod != nil && pod.DeletionTimestamp == nil {
			pods = append(pods, pod)
		}
	}
	moves, whyNot := s.cluster.CheckMoves(s.wanted, pods, plan.Cleared, s.moveOptions())
	if whyNot != "" {
		return Plan{WhyNot: whyNot}
	}
	if len(moves) > 0 {
		s.keepDestination(&moves[0], plan)
	}
	return s.planOf(plan.Cleared, moves)
}

// keepDestination prefers the node that is held for a replacement already, as long as it has room.
func (s *search) keepDestination(move *placement.Move, earlier Plan) {
	i := slices.IndexFunc(earlier.Moves, func(other placement.Move) bool { return other.Pod.UID == move.Pod.UID })
	if Returns(*move) || Returns(earlier.Moves[i]) {
		return
	}
	replacement := placement.Replicas{Query: s.cluster.NewQuery(successor(move.Pod)), Count: 1, Only: earlier.Moves[i].To}
	answer := s.cluster.InOrder(placement.Question{Pods: []placement.Replicas{replacement}, Gone: []*corev1.Pod{move.Pod}})
	if answer.Fits && !answer.Placed[0].Misaligned {
		move.To = replacement.Only
	}
}

// Returns reports whether the move's replacement goes to another zone of the same node, once the pod has left.
func Returns(move placement.Move) bool { return move.To == move.Pod.Spec.NodeName }

// rivals are the other pods that a scheduler would place as soon as they had room. Holds keep them out, but
// end with the leader, and bind no other scheduler. A member of a gang takes no room by itself.
func (s *search) rivals() (rivals []placement.Replicas) {
	pods := slices.DeleteFunc(slices.Clone(s.cluster.Waiting), func(pod *corev1.Pod) bool {
		_, inGang := gang.Of(pod)
		return inGang || s.uids.Has(pod.UID) || podinfo.Condition(pod, corev1.PodScheduled).Reason != corev1.PodReasonUnschedulable
	})
	for _, alike := range s.alike(pods) {
		if r := s.cluster.Rival(alike[0], len(alike)); len(r.Query.Unchecked) == 0 {
			rivals = append(rivals, r)
		}
	}
	return rivals
}
