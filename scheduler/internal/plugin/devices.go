package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"

	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/numa/dra/zoned"
	"github.com/nearside-operator/nearside/scheduler/internal/allocator"
	"github.com/nearside-operator/nearside/scheduler/internal/lease"
)

const devicesName = Name + "Devices"

// devices is the stock DynamicResources plugin, made to choose among the devices in the zones of a pod's pinned CPUs.
// It runs just before [Plugin], and reads that plugin's cycle from Filter on.
type devices struct {
	*dynamicresources.DynamicResources
	handle fwk.Handle
	lease  *lease.Guard
	source *allocator.Source
	// patience has, by UID, the time until which a pod waits for departures before it takes misaligned devices.
	patience *utilcache.Expiring
	supposed *supposition
	// namespace is where the token agents run.
	namespace string
}

func (r *Replica) buildDevices(ctx context.Context, rawArgs runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	args, err := parseDevicesArgs(rawArgs)
	if err != nil {
		return nil, fmt.Errorf("args: %w", err)
	}
	source := r.deviceSource(handle)
	handle = supposingHandle{handle, &r.supposed}
	stock, err := dynamicresources.New(ctx, args, handle, feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate))
	if err != nil {
		return nil, err
	}
	r.devices = &devices{stock.(*dynamicresources.DynamicResources), handle, &r.Lease, source, utilcache.NewExpiring(), &r.supposed, r.Namespace}
	if source == nil {
		return r.devices, nil
	}
	return r.devices, allocator.Check(ctx, r.devices.DynamicResources)
}

// deviceSource returns nil while DRA is off.
func (r *Replica) deviceSource(handle fwk.Handle) *allocator.Source {
	if manager := (supposingHandle{handle, &r.supposed}).SharedDRAManager(); r.source == nil && manager != nil {
		r.source = allocator.NewSource(manager, feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate))
	}
	return r.source
}

// Name implements fwk.Plugin.
func (*devices) Name() string { return devicesName }

// EventsToRegister adds a change of the pod's annotation to the stock events.
func (d *devices) EventsToRegister(ctx context.Context) ([]fwk.ClusterEventWithHint, error) {
	events, err := d.DynamicResources.EventsToRegister(ctx)
	return append(events, alignmentChange), err
}

const claimingKey fwk.StateKey = devicesName

// claiming is the plugin's part of one attempt to place a pod that uses DRA. All clones of the cycle share it.
type claiming struct {
	plugin *devices
	pod    *corev1.Pod
	// claims are those that the pod names, as they were before the attempt.
	claims    []dra.Claim
	inventory func() (*zoned.Inventory, error)
	// pinned is set for a pod that wants pinned CPUs, and fallback once it takes devices in any zone.
	pinned, fallback bool
	// failed is set if a search for aligned devices ended in an error, which one among all devices need not meet.
	failed atomic.Bool
	// awaited is a node where the pod will be aligned once others have left, and so waits for.
	awaited string
	// stored is set once PreBind may have written allocations.
	stored bool
	// tokens are those that the pod carries, and retry has it tried again after a node was changing its own.
	tokens map[corev1.ResourceName]int
	retry  sync.Once

	mu sync.Mutex
	// passed and misaligned have the latest answer of each node that passed, or had no aligned devices.
	passed, misaligned map[string]*nodeDevices
	// chosen is the answer of the node that the pod was reserved on.
	chosen *nodeDevices
	// agent is that node's token agent as Filter saw it, if the pod has tokens.
	agent *corev1.Pod
}

// nodeDevices is the devices that a pod would get on one node.
type nodeDevices struct {
	zoned.Attempt
	node fwk.NodeInfo
	// states are those by which the pod was judged, and nil on a node that is not ours.
	states *numa.Node
	// shape is the pod with the zones that its CPUs must be in. It is nil unless the devices are aligned in the first state.
	shape *numa.Pod
}

// Clone implements fwk.StateData.
func (s *claiming) Clone() fwk.StateData { return s }

// claimingOf returns nil for a pod that uses no DRA.
func claimingOf(state fwk.CycleState) *claiming {
	data, _ := state.Read(claimingKey)
	s, _ := data.(*claiming)
	return s
}

// follows reports whether only aligned devices will do.
func (s *claiming) follows() bool { return s.pinned && !s.fallback }

// record keeps a node's answer in one of the two maps.
func (s *claiming) record(answers map[string]*nodeDevices, answer *nodeDevices) {
	s.mu.Lock()
	defer s.mu.Unlock()
	answers[answer.node.Node().Name] = answer
}

// PreFilter lets the stock plugin read the pod's claims, and steps between it and its allocator.
func (d *devices) PreFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	result, status := d.DynamicResources.PreFilter(ctx, state, pod, nodes)
	if !status.IsSuccess() {
		state.Delete(claimingKey)
		return result, status
	}
	_, noFallback := state.Read(fallbackKey)
	s := &claiming{
		plugin: d, pod: pod, claims: d.namedClaims(pod), pinned: numa.NewPod(pod).WantsExclusiveCPUs(), fallback: noFallback == nil,
		// Filter's own context ends as soon as enough nodes have passed.
		inventory: sync.OnceValues(func() (*zoned.Inventory, error) { return d.source.Take(context.WithoutCancel(ctx)) }),
		passed:    map[string]*nodeDevices{}, misaligned: map[string]*nodeDevices{}, tokens: tokens.Carried(pod),
	}
	state.Write(claimingKey, s)
	return result, fwk.AsStatus(allocator.Intercept(state))
}

// namedClaims leaves out a claim for extended resources, which the stock plugin makes anew for each attempt.
func (d *devices) namedClaims(pod *corev1.Pod) []dra.Claim {
	claims := dra.ClaimsOf(pod, func(name string) *resourcev1.ResourceClaim {
		claim, _ := d.handle.SharedDRAManager().ResourceClaims().Get(pod.Namespace, name) // the stock plugin has reported a missing one
		return claim
	})
	return slices.DeleteFunc(claims, func(claim dra.Claim) bool { return claim.Ref == "" })
}

// Reserve holds the devices that Filter found on the node.
func (d *devices) Reserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	s := claimingOf(state)
	if s == nil {
		return d.DynamicResources.Reserve(ctx, state, pod, node)
	}
	defer d.source.Outdate()
	s.chosen = s.passed[node]
	if s.chosen != nil {
		s.agent = s.agentOn(s.chosen.node)
	}
	if state.IsPodGroupSchedulingCycle() {
		d.supposed.reserve(s)
	}
	if s.chosen != nil && s.follows() && s.chosen.shape == nil {
		// The ledger refused the node when this plugin filtered, and passed it a moment later.
		return fwk.AsStatus(errors.New("node " + node + " changed while the pod's devices were chosen; trying again"))
	}
	return d.DynamicResources.Reserve(ctx, state, pod, node)
}

// reservedShape is the pod as the node's ledger has to check it: with the zones of its CPUs, if its devices rely on them.
func reservedShape(state fwk.CycleState, node fwk.NodeInfo) *numa.Pod {
	if s := claimingOf(state); s != nil && s.chosen != nil && s.chosen.shape != nil {
		return s.chosen.shape
	}
	return cycleOf(state).requestOn(node).Shape
}
