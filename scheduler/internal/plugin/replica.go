package plugin

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/scheduler/internal/allocator"
	"github.com/nearside-operator/nearside/scheduler/internal/cache"
	"github.com/nearside-operator/nearside/scheduler/internal/holds"
	"github.com/nearside-operator/nearside/scheduler/internal/lease"
)

// Replica is what the profiles of one process share, as they place pods on the same nodes.
type Replica struct {
	// Namespace is where the exporter pods run.
	Namespace string
	// Lease must allow each bind and each eviction.
	Lease lease.Guard
	// Holds has the nodes that are kept for waiting pods and gangs.
	Holds holds.Table
	// RunningGang returns the pods of a gang that have a node, or nil if they can be evicted one by one.
	RunningGang func(gang.Key) []*corev1.Pod

	// cache is nil until a profile has the plugin.
	cache *cache.Cache
	// source is nil until a profile needs it, and while DRA is off.
	source *allocator.Source
	// unschedulable has the pods of all profiles.
	unschedulable unschedulable
	// devices is the DRA plugin of any profile, or nil. All of them honour supposed.
	devices  *devices
	supposed supposition
	// plugins is by the name of the profile.
	plugins map[string]*Plugin
}

// Cache returns nil if no profile has the plugin.
func (r *Replica) Cache() *cache.Cache { return r.cache }

// Plugin returns nil if the profile does not have it.
func (r *Replica) Plugin(profile string) *Plugin { return r.plugins[profile] }

// Register adds our plugins to the scheduler's registry.
func (r *Replica) Register(registry frameworkruntime.Registry) error {
	return registry.Merge(frameworkruntime.Registry{Name: r.build, devicesName: r.buildDevices, spreadName: newSpread})
}

func (r *Replica) build(ctx context.Context, rawArgs runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	if r.Namespace == "" {
		return nil, errors.New("the environment has no NAMESPACE; set it to the namespace of the topology exporters")
	}
	if r.cache == nil {
		activate := func(pods map[string]*corev1.Pod) { handle.Activate(klog.FromContext(ctx), pods) }
		r.cache = cache.New(r.Namespace, handle.ClientSet(), activate)
		if err := r.cache.Watch(ctx, handle.SharedInformerFactory(), handle.KubeConfig()); err != nil {
			return nil, err
		}
		r.plugins = map[string]*Plugin{}
		legacyregistry.RawMustRegister(r.cache.Capacity(r.Lease.Holds), &r.unschedulable)
		legacyregistry.RawMustRegister(r.cache, verdicts, boundPods, bindWait)
	}
	p, err := newPlugin(ctx, rawArgs, handle, r)
	if err != nil {
		return nil, err
	}
	r.plugins[handle.ProfileName()] = p
	return p, nil
}

// AwaitTurn blocks until the replica knows that it leads, and has seen what earlier leaders bound.
func (r *Replica) AwaitTurn(ctx context.Context) error {
	if r.cache != nil {
		if err := r.cache.CatchUp(ctx); err != nil {
			return err
		}
	}
	return r.Lease.Await(ctx)
}
