package tokens

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/placement"
)

// NodeInput is what is known of one node. Only Object is required.
type NodeInput struct {
	Object *corev1.Node
	// Report is nil unless Nearside's exporter has published one that can be read.
	Report  *numa.Report
	Slices  []*resourcev1.ResourceSlice
	Classes []resourcev1.DeviceClass
	// Claims are those that may have some of the node's devices.
	Claims []*resourcev1.ResourceClaim
	// Pods are those that are bound to the node, and those that Claims are reserved for.
	Pods []corev1.Pod
	// Agent is the pod of the node's token agent, or nil.
	Agent *corev1.Pod
	// Planned marks a node that is only described. It is taken to list its offer.
	Planned bool
}

// Node is a node with its devices and tokens. It does not change, and is safe for concurrent use.
type Node struct {
	in       NodeInput
	geometry numa.Geometry
	// devices has those of each class, by the name of its token.
	devices map[corev1.ResourceName][]*device
	// listed is what the agent has been told, and serving says that it runs.
	listed  Offer
	serving bool

	// empty and current are the node's totals, with no pod and with its pods.
	empty, current func() *placement.Node
	// idle is its kubelet with no pod, and idleLoose also has tokens that suit every zone.
	idle, idleLoose func() *numa.Node
}

// NewNode sorts a node's devices into classes. The objects must not be changed afterwards.
func NewNode(ctx context.Context, in NodeInput) *Node {
	n := &Node{in: in, devices: map[corev1.ResourceName][]*device{}}
	if in.Report != nil {
		n.geometry = numa.NewGeometry(in.Report.Zones)
	}
	if in.Agent != nil {
		n.listed, n.serving = OfferOf(in.Agent)
	}
	for _, d := range n.readDevices() {
		for i := range in.Classes {
			if class := &in.Classes[i]; selects(ctx, class.Spec.Selectors, d.Slice.Spec.Driver, d.Device.Device) {
				n.devices[Resource(class.Name)] = append(n.devices[Resource(class.Name)], d)
			}
		}
	}
	n.empty = sync.OnceValue(func() *placement.Node { return n.totals(nil) })
	n.current = sync.OnceValue(func() *placement.Node { return n.totals(in.Pods) })
	n.idle = sync.OnceValue(func() *numa.Node { return n.idleWith(0) })
	n.idleLoose = sync.OnceValue(func() *numa.Node { return n.idleWith(n.geometry.Homes()) })
	return n
}

// Name is the node's.
func (n *Node) Name() string { return n.in.Object.Name }

func (n *Node) readDevices() []*device {
	published := dra.NewNode(n.Name(), n.geometry, n.in.Slices)
	owners := map[*dra.Device]*resourcev1.ResourceClaim{}
	for _, claim := range n.in.Claims {
		for _, result := range dra.Held(claim) {
			owners[published.Find(&result)] = claim
		}
	}
	devices := make([]*device, len(published.Devices))
	for i := range published.Devices {
		devices[i] = &device{Device: &published.Devices[i], claim: owners[&published.Devices[i]]}
	}
	return devices
}

func (n *Node) totals(pods []corev1.Pod) *placement.Node {
	return placement.New(placement.Input{Nodes: []corev1.Node{*n.in.Object}, Pods: pods}).Nodes[0]
}

func (n *Node) pod(uid types.UID) *corev1.Pod {
	if i := slices.IndexFunc(n.in.Pods, func(pod corev1.Pod) bool { return pod.UID == uid }); i >= 0 {
		return &n.in.Pods[i]
	}
	return nil
}

// serves reports whether the kubelet has an agent's tokens for all the needs, even if none is free.
func (n *Node) serves(needs []Need) bool {
	unknown := func(need Need) bool { return n.in.Object.Status.Capacity.Name(need.resource(), "").IsZero() }
	return n.in.Report != nil && (n.in.Planned || n.serving && !slices.ContainsFunc(needs, unknown))
}

// hasClasses reports whether the node has enough devices of each need's class, whatever the selectors say.
func (n *Node) hasClasses(needs []Need) bool {
	return !slices.ContainsFunc(needs, func(need Need) bool { return len(n.devices[need.resource()]) < need.Count })
}

// choose picks the needs' devices from those that are usable. It is not ok if there are too few.
func (n *Node) choose(ctx context.Context, needs []Need, usable func(*Need, *device) bool) (chosen []*device, ok bool) {
	for i := range needs {
		need := &needs[i]
		missing := need.Count
		for _, d := range n.devices[need.resource()] {
			if missing > 0 && usable(need, d) && !slices.Contains(chosen, d) && selects(ctx, need.Selectors, d.Slice.Spec.Driver, d.Device.Device) {
				chosen, missing = append(chosen, d), missing-1
			}
		}
		if missing > 0 {
			return nil, false
		}
	}
	return chosen, true
}

// has reports whether the node has the needs' devices, free or not.
func (n *Node) has(ctx context.Context, needs []Need) bool {
	_, ok := n.choose(ctx, needs, func(*Need, *device) bool { return true })
	return ok
}

func (n *Node) hasFree(ctx context.Context, needs []Need) bool {
	_, ok := n.choose(ctx, needs, func(need *Need, d *device) bool { return d.availableTo(need) })
	return ok
}

// stateWith returns the kubelet as it would be with an offer, or nil if the report does not allow that offer.
func stateWith(report *numa.Report, offer Offer) *numa.Node {
	state, _ := numa.NewNode(offer.In(report)) // nil tells of the error
	return state
}

// idleWith returns the kubelet with no pod. Unless zones is empty, all of its tokens are attached to those.
func (n *Node) idleWith(zones numa.Mask) *numa.Node {
	return stateWith(n.in.Report.Emptied(), n.offerOf(func(resource corev1.ResourceName, counts tally) {
		for _, count := range counts {
			count.free, count.held = count.devices, 0
		}
		if zones != 0 {
			counts.moveFree(zones, len(n.devices[resource]))
		}
	}))
}

func fits(state *numa.Node, pod *numa.Pod) bool {
	return state != nil && state.Check(pod).Cause == numa.Fits
}
