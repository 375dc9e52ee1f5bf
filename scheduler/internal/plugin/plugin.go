// Package plugin is the kube-scheduler plugin that binds a pod only where the kubelet will admit it.
package plugin

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/scheduler/internal/allocator"
	"github.com/nearside-operator/nearside/scheduler/internal/cache"
	"github.com/nearside-operator/nearside/scheduler/internal/holds"
	"github.com/nearside-operator/nearside/scheduler/internal/lease"
)

// Name is the plugin's name in a scheduler configuration.
const Name = wellknown.SchedulerPlugin

// Plugin serves one profile.
type Plugin struct {
	handle fwk.Handle
	cache  *cache.Cache
	lease  *lease.Guard
	scorer scorer
	// source is nil unless the strategy counts DRA devices.
	source *allocator.Source
	// evicts is set when preemption counts what its victims hold in each zone.
	evicts bool
	// makeRoom is nil unless the profile sets it.
	makeRoom *v1.MakeRoom
	holds    *holds.Table
	// runningGang is [Replica.RunningGang].
	runningGang func(gang.Key) []*corev1.Pod
	// lastKey and lastSignature are those of the previous pod. Only the scheduling loop uses them, and unlisted.
	lastKey       cache.ShapeKey
	lastSignature string
	// unlisted is the key of the pods that get no more shortlists.
	unlisted cache.ShapeKey

	// post sends a binding to the API server.
	post       func(context.Context, *corev1.Binding) error
	preemption *defaultpreemption.DefaultPreemption

	unschedulable *unschedulable
}

var _ interface {
	fwk.PreEnqueuePlugin
	fwk.EnqueueExtensions
	fwk.SignPlugin
	fwk.PreFilterPlugin
	fwk.FilterPlugin
	fwk.PostFilterPlugin
	fwk.PreScorePlugin
	fwk.ScorePlugin
	fwk.ReservePlugin
	fwk.BindPlugin
} = (*Plugin)(nil)

func newPlugin(ctx context.Context, rawArgs runtime.Object, handle fwk.Handle, replica *Replica) (*Plugin, error) {
	a, err := parseArgs(rawArgs)
	if err != nil {
		return nil, fmt.Errorf("args: %w", err)
	}
	p := &Plugin{handle: handle, cache: replica.cache, lease: &replica.Lease, evicts: a.PreemptionMode == "Enabled"}
	if p.scorer, err = newScorer(a.ScoringStrategy.Type, a.ScoringStrategy.Resources); err != nil {
		return nil, fmt.Errorf("args: %w", err)
	}
	p.post, p.runningGang = p.postBinding, replica.RunningGang
	p.makeRoom, p.holds = a.MakeRoom, &replica.Holds
	if a.ScoringStrategy.Type == leastStrandedName {
		p.source = replica.deviceSource(handle)
	}
	p.unschedulable = &replica.unschedulable
	p.unschedulable.pods = handle.SharedInformerFactory().Core().V1().Pods().Lister()
	stockArgs := &config.DefaultPreemptionArgs{MinCandidateNodesPercentage: 10, MinCandidateNodesAbsolute: 100}
	p.preemption, err = defaultpreemption.New(ctx, stockArgs, handle, feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate))
	if err != nil {
		return nil, err
	}
	p.guardEvictions(p.preemption.Executor)
	p.keepGangsWhole()
	return p, nil
}

// guardEvictions has each victim evicted only while the lease holds. Evictions outlast the cycle that chose them.
func (p *Plugin) guardEvictions(executor *preemption.Executor) {
	evict := executor.PreemptPod
	executor.PreemptPod = func(ctx context.Context, c preemption.Candidate, preemptor preemption.ExecutorPreemptor,
		victim *corev1.Pod, plugin string,
	) (inMemory bool, err error) {
		err = p.lease.Do(ctx, func(ctx context.Context) error {
			inMemory, err = evict(ctx, c, preemptor, victim, plugin)
			return err
		})
		return inMemory, err
	}
}

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return Name }

// SignPod lets the scheduler batch like pods, which it does only if every plugin signs.
func (*Plugin) SignPod(_ context.Context, pod *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	request := ledger.NewRequest(pod)
	return []fwk.SignFragment{
		{Key: "nearside.dev/shape", Value: request.Shape.Signature()},
		{Key: "nearside.dev/asks-for-alignment", Value: request.AsksForAlignment},
	}, nil
}

// PreEnqueue holds a pod back while its victims are being evicted.
func (p *Plugin) PreEnqueue(ctx context.Context, pod *corev1.Pod) *fwk.Status {
	return p.preemption.PreEnqueue(ctx, pod)
}

// EventsToRegister names only what the cache cannot see. The cache activates pods itself when
// a report changes, because an event for reports would make the scheduler keep a second copy of them.
func (p *Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeAllocatable}},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.UpdateNodeLabel}, QueueingHintFn: p.afterRelabelling},
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.UpdatePodScaleDown | fwk.UpdatePodScaleUp}},
		alignmentChange,
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete}, QueueingHintFn: p.afterDeparture},
	}, nil
}

// afterRelabelling requeues pods when a node joins or leaves the node groups.
func (p *Plugin) afterRelabelling(_ klog.Logger, _ *corev1.Pod, oldNode, newNode any) (fwk.QueueingHint, error) {
	before, isNode := oldNode.(*corev1.Node)
	after, isStill := newNode.(*corev1.Node)
	if selection := p.cache.Selection(); isNode && isStill && selection.Selects(before) == selection.Selects(after) {
		return fwk.QueueSkip, nil
	}
	return fwk.Queue, nil
}

// afterDeparture requeues a pod that may now preempt, or that was kept out of the room of a nominated pod.
func (p *Plugin) afterDeparture(_ klog.Logger, pod *corev1.Pod, departed, _ any) (fwk.QueueingHint, error) {
	if other, ok := departed.(*corev1.Pod); !ok || other.Spec.NodeName == "" || p.cache.MayPreempt(pod.UID) {
		return fwk.Queue, nil
	}
	return fwk.QueueSkip, nil
}
