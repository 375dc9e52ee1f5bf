package plugin

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/scheduler/internal/cache"
)

const cycleKey fwk.StateKey = Name

// cycle is the plugin's part of one attempt to place a pod.
type cycle struct {
	fleet            *cache.Fleet
	shape            *numa.Pod
	extended         []corev1.ResourceName
	kind             cache.Kind
	asksForAlignment bool
	// classResources are those that DRA can serve. If there are any, withoutDRA is the shape that lacks them.
	classResources []corev1.ResourceName
	withoutDRA     *numa.Pod
	// now, clock and selection are read in this order, before any node is.
	now       time.Time
	clock     uint64
	selection *ledger.Selection

	// The rest is set on copies, which each try one node with other pods than it has.
	evicting bool
	evicted  []types.UID
	nominees []*numa.Pod
}

// Clone implements fwk.StateData.
func (c *cycle) Clone() fwk.StateData {
	clone := *c
	clone.evicted, clone.nominees = slices.Clone(c.evicted), slices.Clone(c.nominees)
	return &clone
}

// cycleOf returns nil for a pod that no kubelet could refuse.
func cycleOf(state fwk.CycleState) *cycle {
	data, _ := state.Read(cycleKey)
	c, _ := data.(*cycle)
	return c
}

// obstacle is a reason to pass a node over. The scheduler counts nodes by the
// text of the reason, so that has no names or numbers in it.
type obstacle struct {
	label, text string
	// evictable is set when the departure of other pods can remove the obstacle.
	evictable bool
}

var (
	standingTexts = [...]string{
		cache.NoExporter:   "node(s) are in a NUMA node group but have no topology exporter",
		cache.Paused:       "node(s) are in a NUMA node group whose reports are paused",
		cache.Unreported:   "node(s) have not reported their NUMA topology yet",
		cache.ExporterDown: "node(s) have no ready topology exporter",
		cache.Unreadable:   "node(s) have an unreadable NUMA report",
		cache.Stale:        "node(s) have a stale NUMA report",
	}
	notOurs          = obstacle{cache.NoExporter.String(), "node(s) are in no NUMA node group", false}
	deviceUnreported = obstacle{"device_unreported", "node(s) have not reported where their devices are yet", false}
	roomPromised     = obstacle{"nominated", "node(s) keep their NUMA zones for a nominated pod", true}
)

func causeObstacle(cause numa.Cause) obstacle {
	return obstacle{cause.Label(), "node(s) cannot align the pod: " + cause.String(), !cause.Permanent()}
}

func (o obstacle) status() *fwk.Status {
	if o.evictable {
		return fwk.NewStatus(fwk.Unschedulable, o.text)
	}
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, o.text)
}

// PreFilter reads the pod once for all nodes.
func (p *Plugin) PreFilter(_ context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	shape := numa.NewPod(pod)
	if shape.Indifferent() {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		p.warnOfDRA(pod, shape)
	}
	now := time.Now()
	if signature := shape.Signature(); signature != p.lastSignature || p.lastKind.Ended(now) {
		p.lastKind, p.lastSignature = cache.NewKind(now), signature
	}
	p.fleet.Expect(nodes)
	c := &cycle{
		fleet: p.fleet, shape: shape, kind: p.lastKind, extended: shape.Extended(),
		asksForAlignment: ledger.AsksForAlignment(pod, shape), classResources: p.classResources(pod),
		now: now, clock: p.fleet.Clock(), selection: p.fleet.Selection(),
	}
	if len(c.classResources) > 0 {
		c.withoutDRA = cache.ShapeWithout(pod, c.classResources)
	}
	state.Write(cycleKey, c)
	return nil, nil
}

// PreFilterExtensions implements fwk.PreFilterPlugin.
func (p *Plugin) PreFilterExtensions() fwk.PreFilterExtensions { return p }

// AddPod is called for a nominated pod, and for a victim that is spared after all.
func (*Plugin) AddPod(_ context.Context, state fwk.CycleState, _ *corev1.Pod, added fwk.PodInfo, _ fwk.NodeInfo) *fwk.Status {
	c, pod := cycleOf(state), added.GetPod()
	if i := slices.Index(c.evicted, pod.UID); i >= 0 {
		c.evicted = slices.Delete(c.evicted, i, i+1)
	} else if shape := numa.NewPod(pod); !shape.Indifferent() {
		c.nominees = append(c.nominees, shape)
	}
	return nil
}

// RemovePod is called for a possible victim.
func (*Plugin) RemovePod(_ context.Context, state fwk.CycleState, _ *corev1.Pod, removed fwk.PodInfo, _ fwk.NodeInfo) *fwk.Status {
	c := cycleOf(state)
	c.evicted = append(c.evicted, removed.GetPod().UID)
	return nil
}

// Filter passes a node whose kubelet admits the pod in every state that it could be in.
func (p *Plugin) Filter(_ context.Context, state fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	c := cycleOf(state)
	if c == nil {
		return nil
	}
	if o, blocked := p.obstacleAt(c, node); blocked {
		return o.status()
	}
	return nil
}

func (p *Plugin) obstacleAt(c *cycle, node fwk.NodeInfo) (obstacle, bool) {
	found := p.fleet.Find(node.Node())
	_, fits := found.Recall(c.kind)
	if fits && !c.evicting && len(c.extended)+len(c.nominees) == 0 {
		return obstacle{}, false
	}
	name, view, shape := node.Node().Name, found.View(), c.shapeOn(node)
	if !c.selection.Ours(node.Node(), view.Known()) {
		return notOurs, c.asksForAlignment
	}
	if standing := view.Standing(c.now); standing != cache.Usable {
		return obstacle{label: standing.String(), text: standingTexts[standing]}, true
	}
	states := view.StateFor(shape)
	if c.evicting && len(c.evicted) > 0 {
		states = p.fleet.Suppose(name, c.evicted)
	}
	if states == nil {
		return causeObstacle(numa.CauseUncertain), true
	}
	if c.awaitsDevices(states, node) {
		return deviceUnreported, true
	}
	if !fits || c.evicting {
		if cause := states.Check(shape).Cause; cause != numa.Fits {
			return causeObstacle(cause), true
		}
	}
	if len(c.nominees) > 0 && states.Holds(shape) && !p.leavesRoom(c, shape, name, states) {
		return roomPromised, true
	}
	return obstacle{}, false
}

// awaitsDevices reports whether the Node offers a resource of the pod's that the report has yet to hear of.
func (c *cycle) awaitsDevices(states *numa.Node, node fwk.NodeInfo) bool {
	for _, resource := range c.extended {
		if !states.Knows(resource) && node.GetAllocatable().GetScalarResources()[resource] > 0 {
			return true
		}
	}
	return false
}

// leavesRoom reports whether the node's nominees still fit if the pod goes
// first. The pod meets their victims; they come once those have left.
func (p *Plugin) leavesRoom(c *cycle, shape *numa.Pod, node string, states *numa.Node) bool {
	uid := types.UID("candidate")
	states = states.Admit(uid, shape).Release(p.fleet.Terminating(node)...)
	for _, nominee := range c.nominees {
		if states.Check(nominee).Cause != numa.Fits {
			return false
		}
		uid += "+"
		states = states.Admit(uid, nominee)
	}
	return true
}
