package disks

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
)

const configKind = "DiskConfig"

// DiskConfigReconciler registers the webhook for a DiskConfig's pods, and writes its status.
// A DiskConfig has no finalizer, so it can be deleted while the module is off.
type DiskConfigReconciler struct {
	client.Client
	Scheme *runtime.Scheme

	registry      *registry
	readings      *readings
	conflicts     *conflicts
	events        EventService
	hotAddAllowed *atomic.Bool
	recorder      record.EventRecorder
}

// SetupWithManager registers the controller, and the server of the webhooks.
func (r *DiskConfigReconciler) SetupWithManager(mgr ctrl.Manager) error {
	r.recorder = mgr.GetEventRecorderFor(deployer.FieldOwner) //nolint:staticcheck // condition.Set announces through this type
	handlers := webhooks{registry: r.registry, conflicts: r.conflicts, decoder: admission.NewDecoder(r.Scheme)}
	if err := handlers.serve(mgr); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).Named("diskconfig").
		For(&v1.DiskConfig{}).
		Watches(&v1.DiskConfig{}, handler.EnqueueRequestsFromMapFunc(r.configsInNamespace), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&storagev1.StorageClass{}, handler.EnqueueRequestsFromMapFunc(r.configsOfClass)).
		Watches(&corev1.PersistentVolumeClaim{}, handler.EnqueueRequestsFromMapFunc(r.wakeConcerned)).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(r.wakeConcerned)).
		WatchesRawSource(r.readings).Complete(r)
}

// configsInNamespace returns the DiskConfigs of an object's namespace, or all of them for a cluster-scoped object.
func (r *DiskConfigReconciler) configsInNamespace(ctx context.Context, object client.Object) (requests []ctrl.Request) {
	configs, _ := configsIn(ctx, r, object.GetNamespace()) // a synced cache cannot fail
	for i := range configs {
		requests = append(requests, request(configs[i].Namespace, configs[i].Name))
	}
	return requests
}

// wakeConcerned queues the DiskConfigs of a pod or a claim with a delay, so that many changes make one write.
// For a DiskConfig's first claim it returns a request at once, as podSelector can be edited until status counts a disk.
func (r *DiskConfigReconciler) wakeConcerned(ctx context.Context, object client.Object) (urgent []ctrl.Request) {
	configs, _ := configsIn(ctx, r, object.GetNamespace()) // a synced cache cannot fail
	for i := range configs {
		config, key := &configs[i], request(configs[i].Namespace, configs[i].Name)
		switch o := object.(type) {
		case *corev1.Pod:
			if disks.Selects(config, o) {
				r.readings.wake(key)
			}
		case *corev1.PersistentVolumeClaim:
			if !disks.Wants(config, o) {
				continue
			}
			r.readings.wake(key)
			if config.Status.DiskCount == 0 && !disks.OnlyGrows(config) {
				urgent = append(urgent, key)
			}
		}
	}
	return urgent
}

// configsOfClass returns all DiskConfigs, as any may have a claim of the class. The empty request runs releaseClasses.
func (r *DiskConfigReconciler) configsOfClass(ctx context.Context, class client.Object) []ctrl.Request {
	return append(r.configsInNamespace(ctx, class), ctrl.Request{})
}

// Reconcile puts one DiskConfig into effect, or cleans up after it.
func (r *DiskConfigReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var config v1.DiskConfig
	if err := r.Get(ctx, req.NamespacedName, &config); apierrors.IsNotFound(err) || config.DeletionTimestamp != nil {
		condition.Unexport(&config, req.NamespacedName)
		return ctrl.Result{}, errors.Join(r.registry.prune(ctx), r.releaseClasses(ctx))
	} else if err != nil {
		return ctrl.Result{}, err
	}
	pods, err := selectedPods(ctx, r, &config)
	if err != nil {
		return ctrl.Result{}, err
	}
	conflict := r.conflicts.check(ctx, &config, pods)
	outcome := errors.Join(r.converge(ctx, &config), conflict)
	if err := r.writeStatus(ctx, &config, pods, outcome); err != nil {
		return ctrl.Result{}, err
	}
	if conflict != nil || errors.Is(outcome, errTooManySelectors) {
		return ctrl.Result{RequeueAfter: host.UpkeepInterval}, nil
	}
	return ctrl.Result{}, errors.Join(condition.Faults(outcome)...)
}

func (r *DiskConfigReconciler) converge(ctx context.Context, config *v1.DiskConfig) error {
	if disks.OnlyGrows(config) {
		return check(ctx, r, config, r.registry.Namespace)
	}
	outcomes := []error{check(ctx, r, config, r.registry.Namespace), checkMode(ctx, r, config), checkAbandoned(ctx, r, config)}
	if r.registry.serves(config) {
		outcomes = append(outcomes, r.registry.cover(ctx, config))
	}
	if seen := meta.FindStatusCondition(config.Status.Conditions, condition.Available); seen != nil && seen.ObservedGeneration != config.Generation {
		outcomes = append(outcomes, r.registry.prune(ctx))
	}
	if config.Spec.Policy.HotAdd && !r.hotAddAllowed.Load() {
		outcomes = append(outcomes, condition.Blocked(v1.ReasonHotAddNotAllowed,
			"policy.hotAdd is set, but disks are added only at a pod's next start until an administrator binds ClusterRole %s to the manager", hotAddRole))
	}
	return errors.Join(outcomes...)
}

// releaseClasses removes our finalizers from stored classes, since they would hang a deletion while the module is off.
func (r *DiskConfigReconciler) releaseClasses(ctx context.Context) error {
	var classes storagev1.StorageClassList
	err := r.List(ctx, &classes)
	for _, class := range classes.Items {
		before := class.DeepCopy()
		class.Finalizers = slices.DeleteFunc(class.Finalizers, func(f string) bool { return strings.HasPrefix(f, disks.FinalizerPrefix) })
		if len(class.Finalizers) < len(before.Finalizers) {
			err = errors.Join(err, ignoreOutdated(patchIfCurrent(ctx, r, before, &class)))
		}
	}
	return err
}
