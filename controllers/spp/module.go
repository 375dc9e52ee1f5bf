// Package spp is the module that runs the DPDK switch that an Spp declares.
//
// Each reconcile is one sync that never waits: decide whether the latest edit may take effect, find a node,
// keep the Service and its policy, ask the processes how they are, remove the pods that must go, create the
// next one that may start, and write status. Watches wake it for pods, and a timer for the processes, whose
// state no watch shows.
package spp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/module/spp/eal"
	"github.com/nearside-operator/nearside/internal/numa"
)

// The rights of ClusterRole nearside-module-spp.
// +kubebuilder:rbac:groups=spp.spp,resources=spps,verbs=get;list;watch
// +kubebuilder:rbac:groups=spp.spp,resources=spps/status,verbs=patch
// +kubebuilder:rbac:groups=spp.spp,resources=spps/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=pods;services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=nodes,verbs=list;watch
// +kubebuilder:rbac:groups="";events.k8s.io,resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=networking.k8s.io,resources=networkpolicies,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=topology.node.k8s.io,resources=noderesourcetopologies,verbs=get
// +kubebuilder:rbac:groups="",resources=resourcequotas,verbs=list
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingwebhookconfigurations,resourceNames=nearside-spp,verbs=get;create;patch
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterrolebindings,resourceNames=nearside-module-spp,verbs=get

var thisModule = module.Module{Name: "spp"}

// Module plugs the module into the manager.
var Module = host.Definition{
	Module:      thisModule,
	AddToScheme: func(s *runtime.Scheme) error { return errors.Join(v1.AddToScheme(s), numa.AddToScheme(s)) },
	Kinds:       []client.Object{&v1.Spp{}},
	Configure:   func(_ host.Env, options *ctrl.Options) { options.Cache = cacheOptions() },
	Setup: func(ctx context.Context, mgr ctrl.Manager, env host.Env) error {
		context.AfterFunc(ctx, guard.Func(ctx, portCounters.clear))
		return Add(mgr, env)
	},
}

// Command is `nearside spp`, the launcher in the pods of a switch with exclusive CPUs.
func Command(args []string) error { return eal.Run(args) }

// workers is how many switches can hang at once before another has to wait.
const workers = 64

// Add registers a [ReconcileSpp] and the webhook with the manager.
func Add(mgr manager.Manager, env host.Env) error {
	s, err := readSettings(os.Getenv, env)
	if err != nil {
		return err
	}
	if err := addWebhook(mgr, env, s.Settings); err != nil {
		return err
	}
	const reporter = "nearside.dev/spp"
	r := &ReconcileSpp{
		client: mgr.GetClient(), server: mgr.GetAPIReader(), settings: s, histories: map[client.ObjectKey]*history{},
		changes:  mgr.GetEventRecorder(reporter),
		recorder: mgr.GetEventRecorderFor(reporter), //nolint:staticcheck // condition.Set announces through this type
	}
	// A sync probes ctl and the primary, drains, hands ports over, configures and sweeps, each within its own timeouts.
	timeout := host.ReconcileTimeout + (3*timeoutsPerStep+3)*s.timeout
	return ctrl.NewControllerManagedBy(mgr).Named("spp").
		For(&v1.Spp{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&corev1.Pod{}).Owns(&corev1.Service{}).Owns(&networkingv1.NetworkPolicy{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, ReconciliationTimeout: timeout}).Complete(r)
}

// cacheOptions watches only the switches' objects. Other pods are read from the server, a node at a time, to place a switch or a pod.
func cacheOptions() cache.Options {
	labelled, _ := labels.NewRequirement(spp.SwitchLabel, selection.Exists, nil) // the key is valid
	ours := labels.NewSelector().Add(*labelled)
	return cache.Options{ByObject: map[client.Object]cache.ByObject{
		&v1.Spp{}:                     {Transform: cache.TransformStripManagedFields()},
		&corev1.Pod{}:                 {Label: ours, Transform: cache.TransformStripManagedFields()},
		&corev1.Service{}:             {Label: ours},
		&networkingv1.NetworkPolicy{}: {Label: ours},
		&corev1.Node{}:                {Transform: trimNode},
	}}
}

func trimNode(object any) (any, error) {
	node, ok := object.(*corev1.Node)
	if !ok {
		return object, nil
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion, Labels: node.Labels},
		Spec:       corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable, Taints: node.Spec.Taints},
		Status: corev1.NodeStatus{
			Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable,
			Conditions: slices.DeleteFunc(slices.Clone(node.Status.Conditions), func(c corev1.NodeCondition) bool { return c.Type != corev1.NodeReady }),
		},
	}, nil
}

type settings struct {
	spp.Settings
	// interval is the time between two syncs of a settled switch, and timeout bounds each call to spp-ctl.
	interval, timeout time.Duration
}

// shortInterval is the time between two syncs of a switch that is progressing.
func (s settings) shortInterval() time.Duration { return min(time.Second, s.interval) }

func readSettings(getenv func(string) string, env host.Env) (settings, error) {
	var faults []error
	duration := func(name, fallback string) time.Duration {
		d, err := time.ParseDuration(cmp.Or(getenv(name), fallback))
		if err != nil || d < 100*time.Millisecond || d > 10*time.Minute {
			faults = append(faults, fmt.Errorf("%s is %q; give a duration from 100ms to 10m", name, getenv(name)))
		}
		return d
	}
	limit := func(name, fallback string) int {
		n, err := strconv.Atoi(cmp.Or(getenv(name), fallback))
		if err != nil || n < 2 {
			faults = append(faults, fmt.Errorf("%s is %q; give the number that the images' DPDK was built with, such as %s", name, getenv(name), fallback))
		}
		return n
	}
	s := settings{interval: duration("SPP_INTERVAL", "10s"), timeout: duration("SPP_TIMEOUT", "5s"), Settings: spp.Settings{
		Namespace: env.Namespace, Image: env.Image, CaptureRoot: path.Clean(cmp.Or(getenv("SPP_CAPTURE_ROOT"), "/var/lib/nearside/captures")),
		MaxLcores: limit("SPP_MAX_LCORE", "128"), MaxPorts: limit("SPP_MAX_ETHPORTS", "32"),
	}}
	if !path.IsAbs(s.CaptureRoot) || s.CaptureRoot == "/" {
		faults = append(faults, fmt.Errorf("SPP_CAPTURE_ROOT is %q; give an absolute path other than /", getenv("SPP_CAPTURE_ROOT")))
	}
	return s, errors.Join(faults...)
}
