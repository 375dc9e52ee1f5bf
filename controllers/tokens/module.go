// Package tokens is the module that steers the kubelet to the zones in which DRA devices are free.
//
// agentReconciler runs an agent beside each exporter. nodeReconciler tells each agent which tokens to list,
// and keeps the inventory. The webhook reads that to give tokens to new pods, and the reliever to help those that wait.
package tokens

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/webhook"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
)

// The rights of ClusterRole nearside-module-tokens. The agents' DaemonSets and pods are in the manager's own namespace.
// +kubebuilder:rbac:groups="",resources=nodes;pods;resourcequotas,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=pods/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=resource.k8s.io,resources=deviceclasses;resourceclaims;resourceslices,verbs=list;watch
// +kubebuilder:rbac:groups=resource.k8s.io,resources=resourceclaims;resourceclaimtemplates,verbs=get
// +kubebuilder:rbac:groups=topology.node.k8s.io,resources=noderesourcetopologies,verbs=list;watch
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations,resourceNames=nearside-tokens,verbs=get;create;patch
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterrolebindings,resourceNames=nearside-module-tokens,verbs=get

var thisModule = module.Module{Name: "tokens"}

// Module plugs the module into the manager.
var Module = host.Definition{
	Module:      thisModule,
	AddToScheme: numa.AddToScheme,
	Configure:   func(env host.Env, options *ctrl.Options) { options.Cache = cacheOptions(env.Namespace) },
	Setup:       setup,
	SetupCore:   setupCore,
}

// eventSource is the module's name in events.
const eventSource = "nearside.dev/tokens"

var (
	admissions = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "nearside_tokens_pods_total",
		Help: "New pods with pinned CPUs and DRA devices, by whether they were given tokens.",
	}, []string{"tokens"})
	reliefs = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "nearside_tokens_reliefs_total",
		Help: "Measures for pods with tokens that waited although a node had room, by the reason of their event.",
	}, []string{"reason"})
)

func init() { metrics.Registry.MustRegister(admissions, reliefs) }

func readPatience(getenv func(string) string) (time.Duration, error) {
	const name = "TOKENS_PATIENCE"
	patience, err := time.ParseDuration(cmp.Or(getenv(name), "10s"))
	if err != nil || patience < time.Second || patience > time.Hour {
		return 0, fmt.Errorf("the manager's %s is %q; set it to a duration from 1s to 1h", name, getenv(name))
	}
	return patience, nil
}

func setup(ctx context.Context, mgr ctrl.Manager, env host.Env) error {
	pod, podErr := webhook.ReadPod(os.Getenv)
	patience, patienceErr := readPatience(os.Getenv)
	if err := errors.Join(podErr, patienceErr); err != nil {
		return err
	}
	if err := prepareCache(ctx, mgr); err != nil {
		return err
	}
	live, err := host.UncachedClient(mgr, mgr.GetScheme())
	if err != nil {
		return err
	}
	helper := deployer.NewHelper(live, live, mgr.GetScheme())
	own := &installation{Env: env, cached: mgr.GetClient(), live: live, helper: helper, install: host.Installer(live, helper, thisModule)}
	known := newInventory()
	nodes := newNodeReconciler(own, known)
	if err := nodes.SetupWithManager(mgr); err != nil {
		return err
	}
	if err := (&agentReconciler{own}).SetupWithManager(mgr); err != nil {
		return err
	}
	hook := &podWebhook{installation: own, inventory: known, endpoint: env.Webhooks.Endpoint(thisModule.Name, pod)}
	waiting := &reliever{
		installation: own, inventory: known, patience: patience, wake: nodes.wake,
		recorder: mgr.GetEventRecorderFor(eventSource), //nolint:staticcheck // the core, which has no other right, writes the same kind
	}
	for _, runnable := range []manager.RunnableFunc{hook.serve, host.Upkeep(hook.register), waiting.run} {
		if err := mgr.Add(runnable); err != nil {
			return err
		}
	}
	return nil
}

// installation is where and how the module runs.
type installation struct {
	host.Env
	// Objects that are read from cached must not be changed.
	cached, live client.Client
	helper       *deployer.Helper
	install      host.Install
}
