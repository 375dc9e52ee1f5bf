package inmemory

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
	"github.com/nearside-operator/nearside/internal/module/inmemory/server"
)

// InMemoryClusterReconciler serves each InMemoryCluster on a port, and keeps what it needs to do so
// again after a restart. It shares its manager with an InMemoryMachineReconciler, whose index it uses.
type InMemoryClusterReconciler struct {
	client.Client
	CloudManager cloud.Manager
	APIServerMux *server.WorkloadClustersMux

	// WatchFilterValue, if set, is the watch-filter label of the objects whose events count.
	WatchFilterValue string

	mu            sync.Mutex
	portsReserved bool
}

// SetupWithManager registers the controller.
func (r *InMemoryClusterReconciler) SetupWithManager(_ context.Context, mgr ctrl.Manager, options controller.Options) error {
	infrastructureOf := func(_ context.Context, cluster client.Object) []ctrl.Request {
		return requestFor(cluster.GetNamespace(), cluster.(*clusterv1.Cluster).Spec.InfrastructureRef, inMemoryClusterKind)
	}
	return ctrl.NewControllerManagedBy(mgr).For(&infrav1.InMemoryCluster{}).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(infrastructureOf), builder.WithPredicates(clusterChanged)).
		WatchesRawSource(source.Func(r.enqueueUnsaved)).
		WithEventFilter(watchFilter(r.WatchFilterValue)).WithOptions(options).Complete(r)
}

// Reconcile brings one InMemoryCluster up, or takes it down.
func (r *InMemoryClusterReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	obj := &infrav1.InMemoryCluster{}
	if err := r.Get(ctx, req.NamespacedName, obj); err != nil {
		if apierrors.IsNotFound(err) {
			r.drop(req.NamespacedName)
		}
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if metav1.HasAnnotation(obj.ObjectMeta, clusterv1.ManagedByAnnotation) {
		return ctrl.Result{}, nil
	}
	before := obj.DeepCopy()
	outcome := r.converge(ctx, obj)
	if outcome != nil {
		markFailed(obj, infrav1.ConditionReady, outcome)
	}
	outcome = errors.Join(outcome, r.saveState(ctx, obj))
	releaseMove(obj)
	return conclude(ctx, r, before, obj, func(to, from *infrav1.InMemoryCluster) { to.Status = from.Status }, 0, outcome)
}

func (r *InMemoryClusterReconciler) converge(ctx context.Context, obj *infrav1.InMemoryCluster) error {
	owner, err := clusterOf(ctx, r, obj)
	if err != nil {
		return err
	}
	if obj.DeletionTimestamp == nil {
		controllerutil.AddFinalizer(obj, infrav1.ClusterFinalizer)
	}
	switch paused := markPaused(obj, owner); {
	case paused && owner != nil && obj.Status.Initialization.Provisioned:
		// A pause stops changes. It does not take a running cluster away at the next restart.
		_, err = r.serve(ctx, obj, owner)
	case paused:
	case obj.DeletionTimestamp != nil:
		r.drop(client.ObjectKeyFromObject(obj))
		controllerutil.RemoveFinalizer(obj, infrav1.ClusterFinalizer)
		mark(obj, infrav1.ConditionReady, false, infrav1.ReasonDeleting, "")
	case owner == nil:
		markOwnerless(obj, clusterv1.ClusterKind)
	default:
		err = r.provision(ctx, obj, owner)
	}
	return err
}

func (r *InMemoryClusterReconciler) provision(ctx context.Context, obj *infrav1.InMemoryCluster, owner *clusterv1.Cluster) error {
	address, err := r.serve(ctx, obj, owner)
	if err != nil {
		return err
	}
	cluster := r.CloudManager.Cluster(client.ObjectKeyFromObject(obj))
	if !obj.Status.Initialization.Provisioned {
		// The Secret must exist before an annotation names it, and before a move looks for what the Cluster owns.
		if err := r.save(ctx, cluster); err != nil {
			return err
		}
	}
	done, err := publish(ctx, r, obj, owner, address) // it reads the annotations as they were
	obj.Status.StateSecret = stateName(cluster)
	metav1.SetMetaDataAnnotation(&obj.ObjectMeta, infrav1.StateAnnotation, obj.Status.StateSecret)
	metav1.SetMetaDataAnnotation(&obj.ObjectMeta, infrav1.ListenerAnnotation, client.ObjectKeyFromObject(owner).String())
	metav1.SetMetaDataAnnotation(&obj.ObjectMeta, blockMoveAnnotation, "")
	if !done {
		return err
	}
	obj.Status.Initialization.Provisioned, obj.Status.FailureDomains = true, obj.Spec.FailureDomains
	mark(obj, infrav1.ConditionReady, true, infrav1.ReasonReady, foreignEndpointNote(obj, owner))
	return nil
}

// serve opens the port only once all machines are restored, since Cluster API would replace a machine whose Node is missing.
func (r *InMemoryClusterReconciler) serve(ctx context.Context, obj *infrav1.InMemoryCluster, owner *clusterv1.Cluster) (address netip.AddrPort, err error) {
	if err := r.reservePorts(ctx); err != nil {
		return address, err
	}
	key := client.ObjectKeyFromObject(obj)
	cluster := r.CloudManager.Cluster(key)
	if cluster != nil && cluster.UID != obj.UID {
		r.drop(key)
		cluster = nil
	}
	if cluster == nil {
		if cluster, err = r.restore(ctx, obj, owner); err != nil {
			return address, err
		}
	}
	r.APIServerMux.Reserve(key, int(obj.Spec.ControlPlaneEndpoint.Port))
	if address, err = r.APIServerMux.Serve(ctx, cluster); errors.Is(err, server.ErrNoPort) {
		return address, fmt.Errorf("%w; delete a cluster, or widen the manager's INMEMORY_PORTS", err)
	}
	if err != nil {
		return address, err
	}
	r.CloudManager.Add(cluster)
	if cluster.Serving() && !r.APIServerMux.Trusts(key) {
		err = trust(ctx, r, r.APIServerMux, key, owner.Name)
	}
	return address, err
}

// reservePorts keeps new clusters off the ports of those that have not come back yet.
func (r *InMemoryClusterReconciler) reservePorts(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.portsReserved {
		return nil
	}
	var all infrav1.InMemoryClusterList
	if err := r.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range all.Items {
		if obj := &all.Items[i]; obj.Status.Initialization.Provisioned && passesFilter(obj, r.WatchFilterValue) {
			r.APIServerMux.Reserve(client.ObjectKeyFromObject(obj), int(obj.Spec.ControlPlaneEndpoint.Port))
		}
	}
	r.portsReserved = true
	return nil
}

func (r *InMemoryClusterReconciler) drop(key client.ObjectKey) {
	r.APIServerMux.Drop(key)
	r.CloudManager.Remove(key)
}
