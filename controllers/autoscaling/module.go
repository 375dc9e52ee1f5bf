// Package autoscaling is the module that has the Cluster Autoscaler or Karpenter add a node for
// a pod that waits only for a zone, and keep the nodes whose pods would align nowhere else.
package autoscaling

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/numa"
)

// The rights of ClusterRole nearside-module-autoscaling. Placeholder pods and the ConfigMaps are in the manager's own namespace.
// +kubebuilder:rbac:groups="",resources=nodes,verbs=list;watch;patch
// +kubebuilder:rbac:groups="",resources=namespaces;persistentvolumes;pods,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=karpenter.sh,resources=nodeclaims,verbs=list;watch
// +kubebuilder:rbac:groups=topology.node.k8s.io,resources=noderesourcetopologies,verbs=list;watch
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterrolebindings,resourceNames=nearside-module-autoscaling,verbs=get

const eventSource = "nearside-autoscaling"

var thisModule = module.Module{Name: "autoscaling"}

// Module plugs the module into the manager.
var Module = host.Definition{
	Module:      thisModule,
	AddToScheme: func(s *runtime.Scheme) error { return errors.Join(autoscaling.AddToScheme(s), numa.AddToScheme(s)) },
	Configure:   configure,
	Setup:       setup,
	SetupCore:   setupCore,
}

var (
	addedNodes = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "nearside_autoscaling_added_nodes_total", Help: "Nodes that came for placeholder pods, by what became of them.",
	}, []string{"outcome"})
	// The gauges are vectors so that they are absent while the module does not run.
	placeholderPods = newGauge("nearside_autoscaling_placeholder_pods", "Placeholder pods that ask the autoscaler for a node.")
	guardedNodes    = newGauge("nearside_autoscaling_guarded_nodes", "Nodes that the module keeps from scale-down.")
	cappedPods      = newGauge("nearside_autoscaling_capped_pods", "Waiting pods for which no more nodes are asked, as too many could not take them.")
)

func newGauge(name, help string) *prometheus.GaugeVec {
	return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, nil)
}

func init() { metrics.Registry.MustRegister(addedNodes, placeholderPods, guardedNodes, cappedPods) }

func configure(env host.Env, options *ctrl.Options) {
	options.Cache.DefaultTransform, options.Cache.DefaultUnsafeDisableDeepCopy = strip, new(true)
	options.Cache.ByObject = map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Namespaces: map[string]cache.Config{env.Namespace: {}}}}
}

func setup(ctx context.Context, mgr ctrl.Manager, env host.Env) error {
	recorder := mgr.GetEventRecorderFor(eventSource) //nolint:staticcheck // the newer recorder merges events whose messages differ
	objects, err := newObserver(ctx, mgr, env)
	if err != nil {
		return err
	}
	settings := &settingsSource{objects: objects, recorder: recorder}
	if _, err := settings.read(ctx, mgr.GetAPIReader()); err != nil {
		return err
	}
	for _, outcome := range autoscaling.Outcomes {
		addedNodes.WithLabelValues(string(outcome))
	}
	r := &reconciler{objects: objects, settings: settings, client: mgr.GetClient(), recorder: recorder, irremovable: sets.New[string]()}
	return mgr.Add(manager.RunnableFunc(r.run))
}
