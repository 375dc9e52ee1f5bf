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
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/scheduler/internal/cache"
)

const cycleKey fwk.StateKey = Name

// cycle is the plugin's part of one attempt to place a pod.
type cycle struct {
	ledger.Request
	cache *cache.Cache
	key   cache.ShapeKey
	// classResources are those that DRA can serve. If there are any, withoutDRA is the request that lacks them.
	classResources []corev1.ResourceName
	withoutDRA     *ledger.Request
	// now, clock and selection are read in this order, before any node is.
	now       time.Time
	clock     uint64
	selection *ledger.Selection

	// The rest is set on clones, each of which tries one node with victims removed or nominated pods added.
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

// The scheduler counts nodes by the text of their status, so these have no names or numbers in them.
const (
	notOurs          = "node(s) are in no NUMA node group"
	deviceUnreported = "node(s) have not reported where their devices are yet"
	keptForNominee   = "node(s) keep their NUMA zones for a nominated pod"
)

var standingTexts = [ledger.Standings]string{
	ledger.NoExporter:   "node(s) are in a NUMA node group but have no topology exporter",
	ledger.Paused:       "node(s) are in a NUMA node group whose reports are paused",
	ledger.Pending:      "node(s) have not reported their NUMA topology yet",
	ledger.ExporterDown: "node(s) have no ready topology exporter",
	ledger.Unreadable:   "node(s) have an unreadable NUMA report",
	ledger.Stale:        "node(s) have a stale NUMA report",
}

// refusalStatus gives the code Unschedulable only if the departure of other pods could let the pod in.
func refusalStatus(j ledger.Judgement) *fwk.Status {
	switch j.Obstacle {
	case ledger.NotOurs:
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, notOurs)
	case ledger.ReportUnusable:
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, standingTexts[j.Standing])
	case ledger.DeviceUnreported:
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, deviceUnreported)
	}
	code := fwk.Unschedulable
	if j.Cause.Permanent() {
		code = fwk.UnschedulableAndUnresolvable
	}
	return fwk.NewStatus(code, "node(s) cannot align the pod: "+j.Cause.String())
}

// PreFilter reads the pod once for all nodes, and names a shortlist of them if it can.
func (p *Plugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if podinfo.IsPlaceholder(pod) {
		return nil, refusePlaceholder()
	}
	request := ledger.NewRequest(pod)
	if request.Shape.Indifferent() {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	if err := request.Shape.Misspelt(); err != nil {
		verdicts.WithLabelValues(numa.CauseBadAnnotation.Label()).Inc()
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, err.Error())
	}
	now, signature := time.Now(), request.Shape.Signature()
	repeated := signature == p.lastSignature && !p.lastKey.Expired(now)
	if !repeated {
		p.lastKey, p.lastSignature = cache.NewShapeKey(now), signature
	}
	p.cache.IndexSnapshot(nodes)
	c := &cycle{
		Request: request, cache: p.cache, key: p.lastKey, classResources: p.classResources(pod),
		now: now, clock: p.cache.Clock(), selection: p.cache.Selection(),
	}
	if len(c.classResources) > 0 {
		c.withoutDRA = new(ledger.NewRequest(pod, c.classResources...))
	}
	state.Write(cycleKey, c)
	if !repeated {
		return nil, nil
	}
	return p.narrow(ctx, state, pod, len(nodes)), nil
}

// PreFilterExtensions implements fwk.PreFilterPlugin.
func (p *Plugin) PreFilterExtensions() fwk.PreFilterExtensions { return p }

// AddPod is called for a nominated pod, and for a possible victim that is put back.
func (p *Plugin) AddPod(_ context.Context, state fwk.CycleState, _ *corev1.Pod, added fwk.PodInfo, node fwk.NodeInfo) *fwk.Status {
	c, pod := cycleOf(state), added.GetPod()
	if i := slices.Index(c.evicted, pod.UID); i >= 0 {
		c.evicted = slices.Delete(c.evicted, i, i+1)
	} else if shape := numa.NewPod(pod); !shape.Indifferent() {
		c.nominees = append(c.nominees, p.keepingItsZones(pod, shape, node.Node().Name))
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
	ref := p.cache.Find(node.Node())
	if _, fits := ref.CachedScore(c.key); fits && !c.evicting && len(c.nominees) == 0 {
		return nil
	}
	view, request := ref.View(), c.requestOn(node)
	if c.evicting && len(c.evicted) > 0 {
		view = p.cache.ViewWithout(node.Node().Name, c.evicted)
	}
	j := view.Judge(request, node.Node(), c.selection, c.now)
	if j.Obstacle != ledger.NoObstacle {
		return refusalStatus(j)
	}
	if len(c.nominees) > 0 && j.States != nil && j.States.Holds(request.Shape) && !p.leavesRoom(c, request.Shape, node.Node().Name, j.States) {
		return fwk.NewStatus(fwk.Unschedulable, keptForNominee)
	}
	return nil
}

// leavesRoom reports whether the node's nominated pods still fit if the pod goes first.
// The pod is admitted while their victims are terminating, and they come after those have left.
func (p *Plugin) leavesRoom(c *cycle, shape *numa.Pod, node string, states *numa.Node) bool {
	uid := types.UID("candidate")
	states = states.Admit(uid, shape).Release(p.cache.Terminating(node)...)
	for _, nominee := range c.nominees {
		if states.Check(nominee).Cause != numa.Fits {
			return false
		}
		uid += "+"
		states = states.Admit(uid, nominee)
	}
	return true
}
