package inmemory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	stateKey = "state.json.gz"

	// saveInterval bounds what a crash loses.
	saveInterval = 5 * time.Second
	// lastSaveTimeout is within the pod's grace period.
	lastSaveTimeout = 5 * time.Second
)

// blockMoveAnnotation makes `clusterctl move` wait, once it has paused the Cluster, until the annotation is gone.
const blockMoveAnnotation = "clusterctl.cluster.x-k8s.io/block-move"

// stateName has a UID, so that a new cluster never finds the state of an old one of its name.
func stateName(cluster *cloud.Cluster) string { return infrav1.StateSecretPrefix + cluster.Identity }

// releaseMove lets a move go on once all that was written before its pause has been saved.
func releaseMove(obj *infrav1.InMemoryCluster) {
	is := func(conditionType string) bool {
		return meta.IsStatusConditionTrue(obj.Status.Conditions, conditionType)
	}
	if is(infrav1.ConditionPaused) && is(infrav1.ConditionStateSaved) {
		delete(obj.Annotations, blockMoveAnnotation)
	}
}

// restore makes a cluster from its saved state and its machines' objects. A new cluster has neither.
func (r *InMemoryClusterReconciler) restore(ctx context.Context, obj *infrav1.InMemoryCluster, owner *clusterv1.Cluster) (*cloud.Cluster, error) {
	cluster := cloud.NewCluster(client.ObjectKeyFromObject(obj), obj.UID)
	if err := r.loadState(ctx, obj, cluster); err != nil {
		return nil, err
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

func (r *InMemoryClusterReconciler) loadState(ctx context.Context, obj *infrav1.InMemoryCluster, cluster *cloud.Cluster) error {
	annotated, hasAnnotation := obj.Annotations[infrav1.StateAnnotation]
	// An object that has been served, and has no status, was moved here or restored from a backup.
	arrived := !obj.Status.Initialization.Provisioned && metav1.HasAnnotation(obj.ObjectMeta, infrav1.ListenerAnnotation)
	name := cmp.Or(obj.Status.StateSecret, annotated, stateName(cluster))
	identity, valid := strings.CutPrefix(name, infrav1.StateSecretPrefix)
	if !valid || strings.ContainsAny(name, "/%") {
		return stateMissing()
	}
	secret, err := find[corev1.Secret](ctx, r, obj.Namespace, name)
	switch {
	case err != nil:
		return err
	case secret == nil && arrived && (annotated != "" || !hasAnnotation):
		return stateMissing()
	case secret == nil && obj.Status.Initialization.Provisioned:
		cluster.Identity = identity
		return nil
	case secret == nil:
		return nil
	}
	if owner := metav1.GetControllerOf(secret); owner != nil && owner.Name != obj.Name {
		return nil // the annotation was copied from another cluster, which keeps its state
	}
	cluster.Identity = identity
	if err := cluster.Load(secret.Data[stateKey]); err != nil {
		return fmt.Errorf("cannot read the state in Secret %s: %w; delete it to rebuild the cluster from its machines alone", secret.Name, err)
	}
	return nil
}

func stateMissing() error {
	return blocked(infrav1.ReasonStateMissing, "the Secret with the workload cluster's contents is not here, or has another name; "+
		`restore it, and set the annotation %s to its name, which begins with %s, or set that to "" to start empty`,
		infrav1.StateAnnotation, infrav1.StateSecretPrefix)
}

func (r *InMemoryClusterReconciler) restoreMachine(ctx context.Context, cluster *cloud.Cluster, obj *infrav1.InMemoryMachine) error {
	owner, err := machineOf(ctx, r, obj)
	if err != nil {
		return err
	}
	// Without its owner a machine does not run, but it keeps its Node and its pods.
	machine := cloud.Machine{Name: obj.Name}
	if owner != nil {
		// At the zero time no timer has ended, so only what has been seen to start comes back.
		machine = progressOf(obj, owner, time.Time{}).machine
	}
	if err := r.CloudManager.RunMachine(cluster, machine); err != nil {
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
	last := meta.FindStatusCondition(obj.Status.Conditions, infrav1.ConditionStateSaved)
	if cluster == nil || !cluster.Unsaved() && last != nil && last.Reason == infrav1.ReasonStateTooLarge {
		return nil
	}
	switch err := r.save(ctx, cluster); {
	case err == nil:
		mark(obj, infrav1.ConditionStateSaved, true, infrav1.ReasonSaved, "")
	case errors.Is(err, cloud.ErrTooLarge):
		mark(obj, infrav1.ConditionStateSaved, false, infrav1.ReasonStateTooLarge,
			err.Error()+", so a restart would lose their latest changes, though no machine; delete objects in the workload cluster")
	default:
		markFailed(obj, infrav1.ConditionStateSaved, err)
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
		secret := corev1ac.Secret(stateName(cluster), cluster.Key.Namespace).WithLabels(deployer.Managed).
			WithOwnerReferences(owner).WithType(infrav1.StateSecretType).WithData(map[string][]byte{stateKey: checkpoint})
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
