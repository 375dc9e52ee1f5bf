package gangs

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-base/metrics/legacyregistry"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	fwk "k8s.io/kube-scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/nearside-operator/nearside/scheduler/internal/holds"
	"github.com/nearside-operator/nearside/scheduler/internal/plugin"
)

const (
	filterName              = plugin.Name + "Gangs"
	scopeKey   fwk.StateKey = filterName
)

// CompleteProfile adds the gangs' filter to a profile that has the Nearside plugin.
func CompleteProfile(profile *configv1.KubeSchedulerProfile) {
	if profile.Plugins == nil {
		return
	}
	set := &profile.Plugins.MultiPoint
	enabled := func(name string) bool {
		return slices.ContainsFunc(set.Enabled, func(p configv1.Plugin) bool { return p.Name == name })
	}
	if enabled(plugin.Name) && !enabled(filterName) {
		set.Enabled = append(set.Enabled, configv1.Plugin{Name: filterName})
	}
}

// Register adds the filter to the scheduler's registry, and the gangs' metrics to the process.
func (c *Coordinator) Register(registry frameworkruntime.Registry) error {
	legacyregistry.RawMustRegister(c.metrics()...)
	return registry.Register(filterName, func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) { return filter{c}, nil })
}

// scope narrows the nodes on which a trial may place a member.
type scope struct {
	rank rank
	// only is the one node to try, unless it is empty.
	only  string
	avoid sets.Set[string]
}

// Clone implements fwk.StateData. A scope is never changed.
func (s *scope) Clone() fwk.StateData { return s }

// scopeOf returns nil outside a trial.
func scopeOf(state fwk.CycleState) *scope {
	data, _ := state.Read(scopeKey)
	s, _ := data.(*scope)
	return s
}

// filter keeps pods off the nodes that are held, and a trial's pods within their scope.
type filter struct{ c *Coordinator }

var _ interface {
	fwk.PreFilterPlugin
	fwk.FilterPlugin
	fwk.SignPlugin
	fwk.EnqueueExtensions
} = filter{}

func (filter) Name() string { return filterName }

func (filter) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// SignPod adds nothing, since a batch's node is filtered again for each pod.
func (filter) SignPod(context.Context, *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return nil, nil
}

// EventsToRegister need not name the end of a hold, which requeues all pods.
func (filter) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{{Event: nodeAdded}}, nil
}

func (f filter) PreFilter(_ context.Context, state fwk.CycleState, _ *corev1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	s := scopeOf(state)
	switch {
	case s != nil && s.only != "":
		return &fwk.PreFilterResult{NodeNames: sets.New(s.only)}, nil
	case f.c.replica.Holds.Empty() && (s == nil || len(s.avoid) == 0):
		return nil, fwk.NewStatus(fwk.Skip)
	}
	return nil, nil
}

func (f filter) Filter(_ context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	s, name := scopeOf(state), node.Node().Name
	if s != nil && s.avoid.Has(name) {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) are in a domain that is too small for the gang")
	}
	return f.c.replica.Holds.Filter(state, pod, name)
}

// hold may be called on nil, and then returns nil.
func (r *room) hold() *holds.Hold {
	if r == nil {
		return nil
	}
	return &holds.Hold{
		Nodes: r.nodes(), Reason: "node(s) are kept for the waiting gang " + r.owner.key.String(),
		KeepsOut: func(state fwk.CycleState, pod *corev1.Pod, _ string) bool { return r.keepsOut(pod, scopeOf(state)) },
	}
}

// keepsOut lets in a gang that has waited longer, unless the room was made by evictions.
func (r *room) keepsOut(pod *corev1.Pod, s *scope) bool {
	switch {
	case s == nil:
		return corehelpers.PodPriority(pod) <= r.owner.priority
	case s.rank.key == r.owner.key, time.Now().Before(r.closedToGangs):
		return false
	case s.rank.priority == r.owner.priority:
		return r.evicting || r.owner.compare(s.rank) < 0
	}
	return s.rank.priority < r.owner.priority
}
