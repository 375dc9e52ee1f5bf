package tokens

import (
	"context"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
)

// Measure is what can be done for a pod that waits, although a node has room for it and its devices. The best comes first.
type Measure int

const (
	// Release lets the pod take devices in any zone, as something other than its tokens keeps it from aligned ones.
	Release Measure = iota + 1
	// Narrow offers tokens only in the zone that has the devices which the pod selects.
	Narrow
	// Loosen releases the pod, and offers tokens that suit every zone, so that it runs as it would without any.
	Loosen
	// Leave is for a pod that tokens do not hold back on this node, and that is released already or requires alignment.
	// It ranks low, since the pod may wait because of what only the scheduler sees there, such as anti-affinity.
	Leave
	// Recreate is for a pod that only its owner can help: the node has no tokens, or would refuse it with any.
	Recreate
)

// Relief is a measure on one node.
type Relief struct {
	Measure Measure
	Node    string
	// Zones is where the node's free tokens go, if anywhere. There are at least as many as Tokens says.
	Zones  numa.Mask
	Tokens map[corev1.ResourceName]int
}

// Waiter is a pod with tokens that its scheduler has found no node for.
type Waiter struct {
	Pod    *corev1.Pod
	Claims []dra.Claim
	// TriedOn is the node of the last relief, if that did not help. Alignment is then given up, unless the pod requires it.
	TriedOn string
}

// Round finds reliefs for several pods, so that no two count on the same device or move the same tokens apart.
type Round struct {
	classes []resourcev1.DeviceClass
	// nodes are sorted by name.
	nodes []*Node
	taken sets.Set[*device]
	// These are by node: where its tokens go, and the pods that it gets.
	moved   map[string]numa.Mask
	planned map[string][]*numa.Pod
	// unmoved has what stateOf gives without a relief, which every pod asks of every node.
	unmoved map[string]*numa.Node
}

// NewRound passes over nodes whose tokens are about to change, since that may end a wait by itself.
func NewRound(nodes []*Node, classes []resourcev1.DeviceClass) *Round {
	r := &Round{
		classes: classes, taken: sets.New[*device](),
		moved: map[string]numa.Mask{}, planned: map[string][]*numa.Pod{}, unmoved: map[string]*numa.Node{},
	}
	for _, n := range nodes {
		if len(n.devices) > 0 && (!n.serving || n.in.Report == nil || n.inStep()) {
			r.nodes = append(r.nodes, n)
		}
	}
	slices.SortFunc(r.nodes, func(a, b *Node) int { return strings.Compare(a.Name(), b.Name()) })
	return r
}

// Relieve returns the best relief. It is not ok if the pod would also wait without tokens. Ctx bounds the time spent on selectors.
func (r *Round) Relieve(ctx context.Context, w Waiter) (best Relief, ok bool) {
	carried := Carried(w.Pod)
	needs := slices.DeleteFunc(NeedsOf(w.Pod, w.Claims, r.classes), func(need Need) bool { return carried[need.resource()] == 0 })
	if len(needs) == 0 {
		return Relief{}, false
	}
	a := &attempt{Round: r, trial: newTrial(Without(w.Pod), w.Pod, needs, r.classes), Waiter: w, carried: carried}
	var chosen []*device
	// Each attempt begins at another node, since the scheduler may have reasons of its own against one.
	first := max(slices.IndexFunc(r.nodes, func(n *Node) bool { return n.Name() > w.TriedOn }), 0)
	for _, n := range slices.Concat(r.nodes[first:], r.nodes[:first]) {
		relief, devices := a.on(ctx, n)
		if relief.Measure != 0 && (!ok || relief.Measure < best.Measure) {
			best, chosen, ok = relief, devices, true
		}
	}
	if ok {
		r.plan(best, a.steered, chosen)
	}
	return best, ok
}

func (r *Round) plan(relief Relief, pod *numa.Pod, devices []*device) {
	r.taken.Insert(devices...)
	delete(r.unmoved, relief.Node)
	r.planned[relief.Node] = append(r.planned[relief.Node], pod)
	if relief.Zones != 0 {
		r.moved[relief.Node] = relief.Zones
	}
}

// stateOf returns a node's kubelet under a relief, once it has admitted the round's earlier pods. It may be nil.
func (r *Round) stateOf(n *Node, relief Relief) *numa.Node {
	if state := r.unmoved[n.Name()]; state != nil && relief.Zones == 0 {
		return state
	}
	state := stateWith(n.in.Report, n.Offer(relief))
	for i := 0; state != nil && i < len(r.planned[n.Name()]); i++ {
		state = state.Admit(types.UID(strconv.Itoa(i)), r.planned[n.Name()][i])
	}
	if relief.Zones == 0 {
		r.unmoved[n.Name()] = state
	}
	return state
}

// attempt is the search for one pod's relief.
type attempt struct {
	*Round
	*trial
	Waiter
	carried map[corev1.ResourceName]int
}

// on returns the node's relief, which has no measure if there is none, and the devices that the pod would get.
func (a *attempt) on(ctx context.Context, n *Node) (Relief, []*device) {
	devices, free := a.chooseIn(ctx, n, nil)
	if !free || !a.totals.Check(n.current()).Fits() || !a.fitsWithoutTokens(n) {
		return Relief{}, nil
	}
	if !n.serves(a.needs) {
		return Relief{Measure: Recreate, Node: n.Name()}, devices
	}
	if relief, aligned := a.alignedOn(ctx, n); aligned != nil || a.insists() {
		return relief, aligned
	}
	loose := Relief{Measure: Loosen, Node: n.Name(), Zones: n.geometry.Homes(), Tokens: a.carried}
	switch {
	case !a.mayMove(loose):
		return Relief{}, nil
	case !fits(a.stateOf(n, loose), a.steered):
		return Relief{Measure: Recreate, Node: n.Name()}, devices
	}
	return loose, devices
}

func (a *attempt) insists() bool { return a.steered.Alignment() != "" }

func (a *attempt) fitsWithoutTokens(n *Node) bool {
	if n.in.Report == nil {
		return !a.totals.AsksForAlignment
	}
	return fits(a.stateOf(n, Relief{}), a.plain)
}

func (a *attempt) mayMove(relief Relief) bool {
	return a.moved[relief.Node] == 0 || a.moved[relief.Node] == relief.Zones
}

// alignedOn returns no devices unless the pod can be aligned on the node.
func (a *attempt) alignedOn(ctx context.Context, n *Node) (Relief, []*device) {
	switch devices := a.alignedBy(ctx, n, Relief{}); {
	case devices != nil && (a.insists() || !Steered(a.Pod)):
		return Relief{Measure: Leave, Node: n.Name()}, devices
	case devices != nil:
		return Relief{Measure: Release, Node: n.Name()}, devices
	case a.TriedOn != "" && !a.insists():
		return Relief{}, nil
	}
	for zone := range n.geometry.Homes().All() {
		narrow := Relief{Measure: Narrow, Node: n.Name(), Zones: numa.MaskOf(zone), Tokens: a.carried}
		if devices := a.alignedBy(ctx, n, narrow); devices != nil && a.mayMove(narrow) {
			return narrow, devices
		}
	}
	return Relief{}, nil
}

// alignedBy returns the devices that are free where the kubelet would pin the pod's CPUs under a relief, or nil.
func (a *attempt) alignedBy(ctx context.Context, n *Node, relief Relief) []*device {
	state := a.stateOf(n, relief)
	if !fits(state, a.steered) {
		return nil
	}
	devices, _ := a.chooseIn(ctx, n, state.Pinning(a.steered))
	return devices
}

// chooseIn picks the pod's devices beside its CPUs, or anywhere if pinning is nil.
func (a *attempt) chooseIn(ctx context.Context, n *Node, pinning numa.Pinning) (devices []*device, ok bool) {
	return n.choose(ctx, a.needs, func(need *Need, d *device) bool {
		beside := pinning == nil || d.zones()&^pinning.Of(need.Container) == 0
		return beside && d.availableTo(need) && (need.Allocation != nil || !a.taken.Has(d))
	})
}
