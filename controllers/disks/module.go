// Package disks is the module that gives pods the volumes of a DiskConfig, grows them before they
// fill, and adds another when one can grow no more.
//
// The webhook only names a pod's claims. PVCReconciler creates them once the pod is stored, and
// grows them. DiskConfigReconciler registers the webhook and writes status. NodeReconciler reads
// the kubelets' statistics. JobReconciler ends the privileged steps of a hot add. An admission
// policy, which outlasts the module, refuses a selected pod that the webhook has missed.
package disks

import (
	"context"
	"os"
	"slices"
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/disks/hotmount"
	"github.com/nearside-operator/nearside/internal/module/disks/kubeletcert"
	"github.com/nearside-operator/nearside/internal/module/disks/volumestats"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
)

// The rights of ClusterRole nearside-module-disks. The right to delete claims is never used; see forbidDeletion.
// +kubebuilder:rbac:groups=discoblocks.ondat.io,resources=diskconfigs,verbs=get;list;watch
// +kubebuilder:rbac:groups=discoblocks.ondat.io,resources=diskconfigs/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingadmissionpolicies;validatingadmissionpolicybindings,resourceNames=nearside-disks-no-delete,verbs=get;create;patch;delete
// +kubebuilder:rbac:groups="",resources=nodes;pods,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=nodes;nodes/stats,verbs=get
// +kubebuilder:rbac:groups=apps,resources=daemonsets,verbs=list
// +kubebuilder:rbac:groups="",resources=configmaps,resourceNames=kubelet-serving-ca,verbs=get
// +kubebuilder:rbac:groups="",resources=serviceaccounts/token,resourceNames=nearside-disks-stats,verbs=create
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=storage.k8s.io,resources=storageclasses,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations;validatingwebhookconfigurations,resourceNames=nearside-disks,verbs=get;create;patch;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles;clusterrolebindings,resourceNames=nearside-disks-stats,verbs=get;create;patch;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterrolebindings,resourceNames=nearside-module-disks,verbs=get

var thisModule = module.Module{Name: "disks"}

// Module plugs the module into the manager.
var Module = host.Definition{
	Module:      thisModule,
	AddToScheme: v1.AddToScheme,
	Kinds:       []client.Object{&v1.DiskConfig{}},
	Configure:   func(env host.Env, options *ctrl.Options) { options.Cache = cacheOptions(env.Namespace) },
	Setup:       setup,
	SetupCore:   setupCore,
}

// Command is `nearside disks`, the steps that the module runs in pods on nodes.
func Command(args []string) error {
	if slices.Equal(args, []string{kubeletcert.Step}) {
		return kubeletcert.Run()
	}
	return hotmount.Run(args)
}

func setup(ctx context.Context, mgr ctrl.Manager, env host.Env) error {
	s, err := readSettings(os.Getenv)
	if err != nil {
		return err
	}
	live, err := host.UncachedClient(mgr, mgr.GetScheme())
	if err != nil {
		return err
	}
	cached, scheme := mgr.GetClient(), mgr.GetScheme()
	own := &installation{Env: env, settings: s, live: live, install: host.Installer(live, deployer.NewHelper(live, live, scheme), thisModule)}
	own.endpoint = env.Webhooks.Endpoint(thisModule.Name, s.pod)
	events, readings := EventService{mgr.GetEventRecorder("nearside.dev/disks")}, &readings{delay: s.interval / 6}
	kubelets := volumestats.NewClient(s.insecureKubelets)
	context.AfterFunc(ctx, guard.Func(ctx, kubelets.Close))

	registry := newRegistry(own, cached)
	access := &kubeletAccess{installation: own, api: mgr.GetConfig(), kubelets: kubelets}
	hotAdd := &hotAdder{installation: own, cached: cached, events: events, readings: readings}
	nodes := &NodeReconciler{Client: cached, Scheme: scheme, kubelets: newPinner(own, kubelets)}
	claims := &PVCReconciler{
		Client: cached, Scheme: scheme, EventService: events, NodeCache: nodes,
		readings: readings, interval: s.interval, hotAddAllowed: &hotAdd.allowed,
	}
	configs := &DiskConfigReconciler{
		Client: cached, Scheme: scheme, registry: registry, readings: readings, events: events, hotAddAllowed: &hotAdd.allowed,
		conflicts: &conflicts{cached: cached, readings: readings, overlaps: map[[2]configVersion]time.Time{}},
	}

	if err := addIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}
	stopMonitor, err := claims.SetupWithManager(mgr)
	if err != nil {
		return err
	}
	if err := nodes.SetupWithManager(mgr); err != nil {
		return err
	}
	if err := configs.SetupWithManager(mgr); err != nil {
		return err
	}
	for _, runnable := range []manager.RunnableFunc{
		host.Upkeep(own.forbidDeletion), host.Upkeep(registry.refresh), host.Upkeep(access.refresh), host.Upkeep(own.applyQuota),
		func(ctx context.Context) error { return hotAdd.startWhenAllowed(ctx, mgr) },
		func(ctx context.Context) error {
			context.AfterFunc(ctx, guard.Func(ctx, func() { close(stopMonitor) }))
			claims.MonitorVolumes()
			return nil
		},
	} {
		if err := mgr.Add(runnable); err != nil {
			return err
		}
	}
	return nil
}

// retryEachMinute suits work that a quota or a policy can refuse, since no watch says when that ends.
func retryEachMinute() controller.Options {
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](100*time.Millisecond, time.Minute)
	return controller.Options{MaxConcurrentReconciles: 4, RateLimiter: limiter}
}
