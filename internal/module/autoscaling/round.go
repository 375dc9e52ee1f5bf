// Package autoscaling decides what the Cluster Autoscaler or Karpenter must be told, since both judge by a node's totals alone.
// It has no client or clock.
//
// A placeholder pod asks for a node. It has a waiting pod's requests, and may go to no node that exists. An annotation keeps a
// node from being removed. [Decide] works both out anew each time, from the cluster and from a small stored [State].
package autoscaling

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/module/compact"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Input is the cluster at one moment. A round changes only Irremovable.
type Input struct {
	Now time.Time
	// Settings must name the autoscaler.
	Settings Settings
	State    State
	// Namespace is the manager's, and Image too.
	Namespace string
	Image     wellknown.Image
	// SchedulerName is empty if Nearside's own scheduler does not run.
	SchedulerName string
	// MakeRoomAfter is how long a pod waits before that scheduler holds nodes or moves pods for it. It is 0 if it does neither.
	MakeRoomAfter time.Duration

	Nodes      []corev1.Node
	NodeClaims []NodeClaim
	Pods       []*Pod
	// Reports are by node name.
	Reports    map[string]*ledger.Report
	Selection  ledger.Selection
	Namespaces []corev1.Namespace
	Volumes    []corev1.PersistentVolume

	// Irremovable names the guarded nodes that earlier rounds have tried to release. In a large cluster one round cannot try all.
	Irremovable sets.Set[string]
}

// Plan is the writes that are due, in the order in which they are to be made.
type Plan struct {
	// State must be stored before any other write, so that no node goes uncounted.
	State State
	// Outcomes are those of the added nodes that this round has judged.
	Outcomes []Outcome
	// Delete and Create are placeholder pods.
	Delete, Create []*corev1.Pod
	// Mark guards and labels nodes.
	Mark []NodeChange
	// Release may begin only after all of Mark has been written, since it counts on those nodes to stay.
	Release []NodeChange

	// Notices are all that hold now, whether or not they are new.
	Notices []Notice
	// Placeholders, Guarded and Capped count placeholder pods, guarded nodes, and the pods that wait at the cap.
	Placeholders, Guarded, Capped int
	// Unsettled is set if a later round could decide otherwise though no object changes. Unfinished is set if nodes are left to try.
	Unsettled, Unfinished bool
}

// Notice is an event on a waiting pod.
type Notice struct {
	Pod                   *corev1.Pod
	Type, Reason, Message string
}

// The reasons of events.
const (
	ReasonRequested    = "NodeRequested"
	ReasonNotRequested = "NodeNotRequested"
	ReasonUnfit        = "NodeUnfit"
	ReasonCapReached   = "NodeCapReached"
	ReasonGuarded      = "ScaleDownBlocked"
	ReasonReleased     = "ScaleDownAllowed"
)

type round struct {
	*Input
	plan *Plan

	decoder compact.Decoder
	volumes volumeReach
	claims  map[string]*NodeClaim
	// placeholders are ours. unbound are the other pods that a scheduler has tried, the oldest first.
	placeholders, unbound []*corev1.Pod
	// bound has the pods that take more than totals, and kept the nodes of those that ask the autoscaler to leave them.
	bound map[types.UID]*Pod
	kept  sets.Set[string]
	// selected has the keys of the labels by which pods select each other.
	selected sets.Set[string]

	cluster *placement.Cluster
	// expendable is the room that the autoscaler takes for free, though pods have it.
	expendable placement.Background

	demands []*demand
	shapes  map[string]*shape
	// starting are the new nodes whose zones cannot be judged yet, and nominated those that the scheduler keeps for a pod.
	starting, nominated map[string]bool
	// awaited are the nodes that waiting pods are meant for, and tried those that are to get [TriedLabel].
	awaited, tried sets.Set[string]
	// retained are the placeholders that stay for held demands.
	retained sets.Set[*corev1.Pod]
}

// Decide runs one round.
func Decide(in *Input) *Plan {
	r := &round{
		Input: in, plan: &Plan{State: in.State.clone()}, decoder: compact.NewDecoder(), volumes: indexVolumes(in.Volumes),
		claims: map[string]*NodeClaim{}, bound: map[types.UID]*Pod{}, kept: sets.New[string](), selected: sets.New[string](),
		expendable: placement.Background{}, shapes: map[string]*shape{}, starting: map[string]bool{}, nominated: map[string]bool{},
		awaited: sets.New[string](), tried: sets.New[string](), retained: sets.New[*corev1.Pod](),
	}
	for i := range in.NodeClaims {
		r.claims[in.NodeClaims[i].Status.NodeName] = &in.NodeClaims[i]
	}
	r.arrange()
	r.findDemands()
	r.findStarting()
	r.tryMachines()
	r.followAddedNodes()
	r.applyCaps()
	r.planPlaceholders(r.findRequests())
	r.planNodes()
	return r.plan
}

// arrange sorts the pods first, since the outcome of a search that is cut short depends on their order.
func (r *round) arrange() {
	pods := slices.SortedFunc(slices.Values(r.Pods), func(a, b *Pod) int { return cmp.Compare(a.UID, b.UID) })
	var related []*corev1.Pod
	for _, p := range pods {
		if pod := r.index(p); pod != nil && p.HasPeers {
			related = append(related, pod)
			r.noteSelectors(pod)
		}
	}
	slices.SortStableFunc(r.unbound, func(a, b *corev1.Pod) int { return waitingSince(a).Compare(waitingSince(b)) })
	in := placement.Input{
		Now: r.Now, Nodes: r.Nodes, Reports: make(map[string]*ledger.Report, len(r.Nodes)), Selection: r.Selection, ExporterNamespace: r.Namespace,
		Namespaces: r.Namespaces, Background: placement.Background{},
	}
	for i := range r.Nodes {
		in.Reports[r.Nodes[i].Name] = r.Reports[r.Nodes[i].Name]
	}
	// An added node is judged as it would be without the pods that have come to it, so all of these are listed.
	isPeer, added := compact.PeerTest(slices.Values(related)), r.plan.State.Added
	wanted := func(p *compact.Pod) bool { return isPeer(p) || added[p.Node] != nil }
	r.decoder.AddPods(&in, func(yield func(*compact.Pod) bool) {
		for _, p := range pods {
			if !yield(&p.Pod) {
				return
			}
		}
	}, wanted)
	r.cluster = placement.New(in)
}

// index returns the pod if it waits, or could have to be placed again.
func (r *round) index(p *Pod) *corev1.Pod {
	switch {
	case p.whole != nil && podinfo.IsPlaceholder(p.whole):
		if p.Namespace == r.Namespace {
			r.placeholders = append(r.placeholders, p.whole)
		}
	case p.whole != nil && !p.Ended && p.Deleted == nil:
		r.unbound = append(r.unbound, p.whole)
		return p.whole
	case p.HoldsPlace():
		return r.indexBound(p)
	}
	return nil
}

func (r *round) indexBound(p *Pod) *corev1.Pod {
	if slices.Contains(p.keptBy, r.Settings.Autoscaler) {
		r.kept.Insert(p.Node)
	}
	if r.isExpendable(p.priority) {
		r.expendable.Add(p.Node, placement.RequestsOf(new(r.decoder.Expand(&p.Pod))))
	}
	if r.decoder.TakesOnlyTotals(&p.Pod) {
		return nil
	}
	r.bound[p.UID] = p
	if !p.HasPeers {
		return nil
	}
	return new(r.decoder.Expand(&p.Pod))
}

// isExpendable follows the Cluster Autoscaler's default. It adds no node for such a pod, and does not count the pod's room as taken.
func (r *round) isExpendable(priority int32) bool {
	return r.Settings.Autoscaler == ClusterAutoscaler && priority < -10
}

func (r *round) noteSelectors(pod *corev1.Pod) {
	for _, selector := range peerRules(pod) {
		if selector == nil {
			continue
		}
		for key := range selector.MatchLabels {
			r.selected.Insert(key)
		}
		for _, requirement := range selector.MatchExpressions {
			r.selected.Insert(requirement.Key)
		}
	}
}

// maxNoticed bounds the events about one kind of pod.
const maxNoticed = 100

func (r *round) notice(pods []*corev1.Pod, eventType, reason, message string) {
	for _, pod := range pods[:min(len(pods), maxNoticed)] {
		r.plan.Notices = append(r.plan.Notices, Notice{pod, eventType, reason, message})
	}
}
