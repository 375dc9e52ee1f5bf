package plugin

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra/zoned"
	"github.com/nearside-operator/nearside/scheduler/internal/allocator"
	"github.com/nearside-operator/nearside/scheduler/internal/cache"
)

const (
	noAlignedDevices = "node(s) cannot align the pod: no free DRA devices in the NUMA zones of its CPUs"
	// devicesLabel names that refusal in metrics.
	devicesLabel = "dra_devices"
)

// Filter passes a node that can allocate the pod's claims, in the zones of its CPUs if it has to.
func (d *devices) Filter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	s, c := claimingOf(state), cycleOf(state)
	if s == nil || c == nil {
		return d.DynamicResources.Filter(ctx, state, pod, node)
	}
	request := c.requestOn(node)
	j := c.viewOf(node).Judge(request, node.Node(), c.selection, c.now)
	if status := s.checkTokens(ctx, node, j.States); status != nil {
		return status
	}
	if !s.follows() || j.Obstacle != ledger.NoObstacle { // the next plugin words the obstacle
		return s.filterAnywhere(ctx, state, node, j.States)
	}
	inventory, err := s.inventory()
	if err != nil {
		return fwk.AsStatus(err)
	}
	answer, status := s.align(ctx, state, node, j.States, inventory)
	switch {
	case status.IsSuccess():
		s.record(s.passed, answer)
		return nil
	case answer == nil:
		return status
	case !s.mayFallBack():
		// The pod is told of zones only where they are what keeps it out.
		if status := d.DynamicResources.Filter(ctx, state, pod, node); !status.IsSuccess() {
			return status
		}
	}
	if !c.evicting {
		s.record(s.misaligned, answer)
	}
	if s.awaitsRelease() {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, noAlignedDevices) // the node has room, so a preference must evict nobody
	}
	// Evictions free no devices, but they can move the pod's CPUs to a zone that has some.
	return fwk.NewStatus(fwk.Unschedulable, noAlignedDevices)
}

// viewOf returns what is known of a node, without the victims that preemption is trying.
func (c *cycle) viewOf(node fwk.NodeInfo) *ledger.View {
	if c.evicting && len(c.evicted) > 0 {
		return c.cache.ViewWithout(node.Node().Name, c.evicted)
	}
	return c.cache.Find(node.Node()).View()
}

// filterAnywhere is the stock Filter, with a record of the devices that it chose.
func (s *claiming) filterAnywhere(ctx context.Context, state fwk.CycleState, node fwk.NodeInfo, states *numa.Node) *fwk.Status {
	answer := &nodeDevices{Attempt: zoned.Attempt{Pod: s.pod, Claims: s.claims}, node: node, states: states}
	status := s.plugin.DynamicResources.Filter(allocator.Context(ctx, &answer.Attempt), state, s.pod, node)
	if status.IsSuccess() {
		s.record(s.passed, answer)
	}
	return status
}

// align looks for devices that are aligned in each of the states. The answer is nil if the node fails for another reason than its devices.
func (s *claiming) align(ctx context.Context, state fwk.CycleState, node fwk.NodeInfo, states *numa.Node,
	inventory *zoned.Inventory,
) (*nodeDevices, *fwk.Status) {
	shape := cycleOf(state).requestOn(node).Shape
	answer := &nodeDevices{Attempt: zoned.Attempt{Pod: s.pod, Claims: s.claims}, node: node, states: states}
	answer.confine(inventory, shape)
	status := s.plugin.DynamicResources.Filter(allocator.Context(ctx, &answer.Attempt), state, s.pod, node)
	switch {
	case status.IsError():
		s.failed.Store(true)
		return nil, status
	case !status.IsSuccess() && !answer.Ran:
		return nil, status
	case status.IsSuccess() && !answer.alignedInEveryState(shape):
		status = fwk.NewStatus(fwk.Unschedulable)
	}
	return answer, status
}

// confine gives the attempt the zones in which the pod's CPUs would be in the first state.
func (n *nodeDevices) confine(inventory *zoned.Inventory, shape *numa.Pod) {
	n.Zones = &zoned.Zones{Inventory: inventory}
	var geometry numa.Geometry
	if n.states != nil {
		geometry, n.Zones.Pinning = n.states.Geometry(), n.states.Pinning(shape)
	}
	n.Zones.Node = inventory.Node(n.node.Node().Name, geometry)
}

// alignedInEveryState also sets the shape, if the devices are aligned in the first state.
func (n *nodeDevices) alignedInEveryState(shape *numa.Pod) bool {
	pinned, aligned := n.AlignedIn(n.states, shape)
	n.shape = pinned
	return aligned
}

// explain says why a node has no aligned devices.
func (n *nodeDevices) explain(ctx context.Context) string {
	if n.shape != nil {
		return n.states.Judge(n.shape).Describe(nodeAnswer{node: n.node}.nameOf)
	}
	return n.Explain(ctx)
}

// addDevices adds the nodes that would take the pod but for the zones of their devices. No other node is closer to fitting.
func (s *summary) addDevices(ctx context.Context, state fwk.CycleState) {
	claims := claimingOf(state)
	if claims == nil || !claims.follows() || len(claims.misaligned) == 0 {
		return
	}
	names := slices.Sorted(maps.Keys(claims.misaligned))
	for _, name := range names {
		s.refusals = append(s.refusals, cache.Refusal{Node: name, Provisional: cycleOf(state).withoutDRA != nil})
	}
	closest := claims.misaligned[names[0]]
	s.closest = nodeAnswer{node: closest.node, label: devicesLabel, devices: closest.explain(ctx)}
}
