// Package inmemory is the module that lets Cluster API make clusters that exist only in the manager's memory.
//
// InMemoryClusterReconciler gives each cluster a port, and brings it back after a restart.
// InMemoryMachineReconciler runs a machine's timers, and tells the cloud how far it has come.
// A third reconciler says in each machine template what its nodes would be like.
package inmemory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
	"github.com/nearside-operator/nearside/internal/module/inmemory/server"
)

// The rights of ClusterRole nearside-module-inmemory. Those to Secrets and to change Clusters are bound for each namespace.
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=inmemoryclusters;inmemorymachines,verbs=list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=inmemoryclusters/status;inmemorymachines/status;inmemorymachinetemplates/status,verbs=patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=inmemorymachinetemplates,verbs=list;watch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters;machines,verbs=list;watch
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingadmissionpolicies;validatingadmissionpolicybindings,resourceNames=nearside-inmemory-shapes;nearside-inmemory-templates,verbs=get;create;patch;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterrolebindings,resourceNames=nearside-module-inmemory,verbs=get

var thisModule = module.Module{Name: "inmemory"}

// Module plugs the module into the manager.
var Module = host.Definition{
	Module:      thisModule,
	AddToScheme: func(s *runtime.Scheme) error { return errors.Join(infrav1.AddToScheme(s), clusterv1.AddToScheme(s)) },
	Kinds:       []client.Object{&infrav1.InMemoryCluster{}, &infrav1.InMemoryMachine{}},
	Configure:   configure,
	Setup:       setup,
}

func configure(env host.Env, options *ctrl.Options) {
	if namespace := env.ClusterAPI.Namespace; namespace != "" {
		options.Cache.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	}
	options.Cache.DefaultTransform = trim
	options.Client.Cache = &client.CacheOptions{DisableFor: []client.Object{
		&corev1.Secret{}, &rbacv1.ClusterRoleBinding{}, &admissionv1.ValidatingAdmissionPolicy{}, &admissionv1.ValidatingAdmissionPolicyBinding{},
	}}
}

// trim keeps out of the cache the bulk of Cluster API's objects, which is their conditions.
func trim(obj any) (any, error) {
	switch obj := obj.(type) {
	case *clusterv1.Cluster:
		obj.Status = clusterv1.ClusterStatus{Initialization: obj.Status.Initialization}
	case *clusterv1.Machine:
		obj.Status = clusterv1.MachineStatus{NodeRef: obj.Status.NodeRef}
	}
	return cache.TransformStripManagedFields()(obj)
}

type settings struct {
	// host is the pod's own address. A Service is not used, as it would have to follow the leader, which alone has the clusters.
	host        netip.Addr
	ports       utilnet.PortRange
	watchFilter string
}

func readSettings(flags host.ClusterAPI, getenv func(string) string) (s settings, err error) {
	wrong := func(name, want string) error {
		return fmt.Errorf("the manager's %s is %.80q; set it to %s", name, getenv(name), want)
	}
	if s.host, err = netip.ParseAddr(getenv("POD_IP")); err != nil || s.host.IsUnspecified() {
		return s, wrong("POD_IP", "the pod's address")
	}
	if err := s.ports.Set(cmp.Or(getenv("INMEMORY_PORTS"), "20000-29999")); err != nil || s.ports.Base < 1024 {
		return s, wrong("INMEMORY_PORTS", "a range above 1023, such as 20000-29999")
	}
	s.watchFilter = cmp.Or(flags.WatchFilter, getenv("INMEMORY_WATCH_FILTER"))
	if len(content.IsLabelValue(s.watchFilter)) > 0 {
		return s, fmt.Errorf("the manager's INMEMORY_WATCH_FILTER or --watch-filter is %.80q; set it to the value of a label", s.watchFilter)
	}
	if flags.Namespace != "" && len(content.IsDNS1123Label(flags.Namespace)) > 0 {
		return s, fmt.Errorf("the manager's --namespace is %.80q; set it to the name of one namespace, or leave it out for all", flags.Namespace)
	}
	return s, nil
}

func setup(ctx context.Context, mgr ctrl.Manager, env host.Env) error {
	s, err := readSettings(env.ClusterAPI, os.Getenv)
	if err != nil {
		return err
	}
	if err := installPolicies(ctx, mgr.GetClient()); err != nil {
		return err
	}
	if err := requireClusterAPI(mgr.GetRESTMapper()); err != nil {
		return err
	}
	cloudManager, mux := cloud.NewManager(), server.NewWorkloadClustersMux(s.host, s.ports)
	clusters := &InMemoryClusterReconciler{Client: mgr.GetClient(), CloudManager: cloudManager, APIServerMux: mux, WatchFilterValue: s.watchFilter}
	machines := &InMemoryMachineReconciler{Client: mgr.GetClient(), CloudManager: cloudManager, APIServerMux: mux, WatchFilterValue: s.watchFilter}
	if err := clusters.SetupWithManager(ctx, mgr, controllerOptions()); err != nil {
		return err
	}
	if err := machines.SetupWithManager(ctx, mgr, controllerOptions()); err != nil {
		return err
	}
	if err := setUpTemplates(mgr, s.watchFilter); err != nil {
		return err
	}
	return mgr.Add(manager.RunnableFunc(clusters.shutDownAtEnd))
}

// controllerOptions retry within half a minute, since no watch tells of a Secret that has come or a port that is free.
func controllerOptions() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: 10,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](50*time.Millisecond, 30*time.Second),
	}
}

// requireClusterAPI fails until Cluster API is installed. The host shows the error, and tries again.
func requireClusterAPI(mapper meta.RESTMapper) error {
	for _, kind := range []string{clusterv1.ClusterKind, machineKind} {
		_, err := mapper.RESTMapping(clusterv1.GroupVersion.WithKind(kind).GroupKind(), clusterv1.GroupVersion.Version)
		if meta.IsNoMatchError(err) {
			return fmt.Errorf("waiting for Cluster API, as %s %s is not served; install it with `clusterctl init`", clusterv1.GroupVersion, kind)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
