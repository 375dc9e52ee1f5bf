// Package plugin is the kube-scheduler plugin that binds a pod only where the kubelet will admit it.
package plugin

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultbinder"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/scheduler/internal/fleet"
)

// Name is the plugin's name in a scheduler configuration.
const Name = "Nearside"

// Plugin serves one profile.
type Plugin struct {
	handle fwk.Handle
	fleet  *fleet.Fleet
	scorer scorer
	// evicts is set when preemption counts what its victims hold in each zone.
	evicts bool
	// lastKind and lastSignature are those of the previous pod. Only PreFilter uses them, one pod at a time.
	lastKind      fleet.Kind
	lastSignature string

	binder     fwk.BindPlugin
	preemption *defaultpreemption.DefaultPreemption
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

// Factory builds the plugin for each profile. They share one fleet, as they
// place pods on the same nodes. Exporter pods are looked for in namespace.
func Factory(namespace string) frameworkruntime.PluginFactory {
	var shared *fleet.Fleet
	return func(ctx context.Context, rawArgs runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		if namespace == "" {
			return nil, errors.New("the environment has no NAMESPACE; set it to the namespace of the topology exporters")
		}
		if shared == nil {
			shared = fleet.New(namespace, handle.ClientSet())
			activate := func(pods map[string]*corev1.Pod) { handle.Activate(klog.FromContext(ctx), pods) }
			if err := shared.Watch(ctx, handle.SharedInformerFactory(), activate); err != nil {
				return nil, err
			}
			legacyregistry.RawMustRegister(shared, verdicts, boundPods, bindWait)
		}
		return newPlugin(ctx, rawArgs, handle, shared)
	}
}

func newPlugin(ctx context.Context, rawArgs runtime.Object, handle fwk.Handle, nodes *fleet.Fleet) (*Plugin, error) {
	a, err := parseArgs(rawArgs)
	if err != nil {
		return nil, fmt.Errorf("args: %w", err)
	}
	p := &Plugin{handle: handle, fleet: nodes, evicts: a.PreemptionMode == "Enabled"}
	if p.scorer, err = newScorer(a.ScoringStrategy.Type, a.ScoringStrategy.Resources); err != nil {
		return nil, fmt.Errorf("args: %w", err)
	}
	binder, err := defaultbinder.New(ctx, nil, handle)
	if err != nil {
		return nil, err
	}
	p.binder = binder.(fwk.BindPlugin)
	stockArgs := &config.DefaultPreemptionArgs{MinCandidateNodesPercentage: 10, MinCandidateNodesAbsolute: 100}
	p.preemption, err = defaultpreemption.New(ctx, stockArgs, handle, feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate))
	return p, err
}

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return Name }

// SignPod lets the scheduler batch like pods, which it does only if every plugin signs.
func (*Plugin) SignPod(_ context.Context, pod *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return []fwk.SignFragment{{Key: "nearside.dev/shape", Value: numa.NewPod(pod).Signature()}}, nil
}

// PreEnqueue holds a pod back while its victims are being evicted.
func (p *Plugin) PreEnqueue(ctx context.Context, pod *corev1.Pod) *fwk.Status {
	return p.preemption.PreEnqueue(ctx, pod)
}

// EventsToRegister names only what the fleet cannot see. It activates pods itself
// when a node changes; an event for reports would bring a second cache of them.
func (p *Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeAllocatable}},
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.UpdatePodScaleDown | fwk.UpdatePodScaleUp}},
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete}, QueueingHintFn: p.afterDeparture},
	}, nil
}

// afterDeparture requeues a pod that may now preempt, or that was kept out of the room of a nominated pod.
func (p *Plugin) afterDeparture(_ klog.Logger, pod *corev1.Pod, departed, _ any) (fwk.QueueingHint, error) {
	if other, ok := departed.(*corev1.Pod); !ok || other.Spec.NodeName == "" || p.fleet.MayPreempt(pod.UID) {
		return fwk.Queue, nil
	}
	return fwk.QueueSkip, nil
}
