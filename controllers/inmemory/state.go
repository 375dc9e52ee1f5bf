package inmemory

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
)

// What clients write to a workload cluster is kept in a Secret, since it includes their Secrets.
const (
	stateType = "nearside.dev/inmemory-state"
	stateKey  = "state.json.gz"

	// saveInterval bounds what a crash loses.
	saveInterval = 5 * time.Second
	// lastSaveTimeout is within the pod's grace period.
	lastSaveTimeout = 5 * time.Second
)

// stateName has the UID, so that a new cluster never finds the state of an old one of its name.
func stateName(uid types.UID) string { return "inmemory-state-" + string(uid) }

// restore makes a cluster from its saved state and its machines' objects. A new cluster has neither.
func (r *InMemoryClusterReconciler) restore(ctx context.Context, obj *infrav1.InMemoryCluster, owner *clusterv1.Cluster) (*cloud.Cluster, error) {
	cluster := cloud.NewCluster(client.ObjectKeyFromObject(obj), obj.UID)
	if obj.Status.Initialization.Provisioned {
		if err := r.loadState(ctx, cluster); err != nil {
			return nil, err
		}
	}
	machines, err := machinesOf(ctx, r, owner.Namespace, owner.Name)
	if err != nil {
		return nil, err
	}
	for i := range machines {
		if err := r.restoreMachine(ctx, cluster, &machines[i]); err != nil {
			return nil, err
		}
	}
	cluster.Settle()
	return cluster, nil
}

func (r *InMemoryClusterReconciler) loadState(ctx context.Context, cluster *cloud.Cluster) error {
	secret, err := find[corev1.Secret](ctx, r, cluster.Key.Namespace, stateName(cluster.UID))
	if secret == nil {
		return err
	}
	if err := cluster.Load(secret.Data[stateKey]); err != nil {
		return fmt.Errorf("cannot read the state in Secret %s: %w; delete it to rebuild the cluster from its machines alone", secret.Name, err)
	}
	return nil
}

func (r *InMemoryClusterReconciler) restoreMachine(ctx context.Context, cluster *cloud.Cluster, obj *infrav1.InMemoryMachine) error {
	owner, err := find[clusterv1.Machine](ctx, r, obj.Namespace, ownerName(obj, machineKind))
	if owner == nil {
		return err
	}
	// At the zero time no timer has ended, so only what has been seen to start comes back.
	if err := r.CloudManager.RunMachine(cluster, progressOf(obj, owner, time.Time{}).machine); err != nil {
		// The machine's own reconcile reports this, and one machine must not keep the cluster from being restored.
		ctrl.LoggerFrom(ctx).Error(err, "Could not restore a machine", "InMemoryMachine", obj.Name)
	}
	// The machine's own reconcile may have handled its deletion meanwhile, and will not run again.
	current, err := find[infrav1.InMemoryMachine](ctx, r, obj.Namespace, obj.Name)
	if err == nil && (current == nil || current.DeletionTimestamp != nil && !meta.IsStatusConditionTrue(current.Status.Conditions, infrav1.ConditionPaused)) {
		r.CloudManager.StopMachine(client.ObjectKeyFromObject(obj))
	}
	return err
}

func (r *InMemoryClusterReconciler) saveState(ctx context.Context, obj *infrav1.InMemoryCluster) error {
	cluster := r.CloudManager.Cluster(client.ObjectKeyFromObject(obj))
	if cluster == nil || !cluster.Unsaved() && meta.FindStatusCondition(obj.Status.Conditions, infrav1.ConditionStateSaved) != nil {
		return nil
	}
	switch err := r.save(ctx, cluster); {
	case err == nil:
		mark(obj, infrav1.ConditionStateSaved, true, infrav1.ReasonSaved, "")
	case errors.Is(err, cloud.ErrTooLarge):
		mark(obj, infrav1.ConditionStateSaved, false, infrav1.ReasonStateTooLarge,
			err.Error()+", so a restart would lose their latest changes, though no machine; delete objects in the workload cluster")
	default:
		mark(obj, infrav1.ConditionStateSaved, false, infrav1.ReasonInternalError, err.Error())
		return err
	}
	return nil
}

func (r *InMemoryClusterReconciler) save(ctx context.Context, cluster *cloud.Cluster) error {
	if !cluster.Unsaved() {
		return nil
	}
	owner := metav1ac.OwnerReference().WithAPIVersion(infrav1.GroupVersion.String()).WithKind(inMemoryClusterKind).
		WithName(cluster.Key.Name).WithUID(cluster.UID).WithController(true)
	return cluster.Save(func(checkpoint []byte) error {
		secret := corev1ac.Secret(stateName(cluster.UID), cluster.Key.Namespace).WithLabels(deployer.Managed).
			WithOwnerReferences(owner).WithType(stateType).WithData(map[string][]byte{stateKey: checkpoint})
		return r.Apply(ctx, secret, client.FieldOwner(deployer.FieldOwner), client.ForceOwnership)
	})
}

// enqueueUnsaved gathers each cluster's changes into one write in every saveInterval.
func (r *InMemoryClusterReconciler) enqueueUnsaved(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	enqueue := func(context.Context) {
		for _, cluster := range r.CloudManager.Clusters() {
			if cluster.Unsaved() {
				queue.Add(ctrl.Request{NamespacedName: cluster.Key})
			}
		}
	}
	guard.Go(ctx, func() { wait.UntilWithContext(ctx, enqueue, saveInterval) })
	return nil
}

// shutDownAtEnd closes every port when ctx ends, and then saves what clients last wrote.
func (r *InMemoryClusterReconciler) shutDownAtEnd(ctx context.Context) error {
	<-ctx.Done()
	r.APIServerMux.Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSaveTimeout)
	defer cancel()
	var saves errgroup.Group
	saves.SetLimit(10)
	for _, cluster := range r.CloudManager.Clusters() {
		saves.Go(guard.Task(func() error { return r.save(ctx, cluster) }))
	}
	if err := saves.Wait(); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Could not save the last changes to every in-memory cluster")
	}
	return nil
}
