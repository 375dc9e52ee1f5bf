package disks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	nearsidev1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
)

const configKind = "DiskConfig"

// DiskConfigReconciler registers the webhook for a DiskConfig's pods, protects its StorageClass, and
// writes its status. A DiskConfig has no finalizer, so it can be deleted while the module is off.
type DiskConfigReconciler struct {
	client.Client
	Scheme *runtime.Scheme

	registry      *registry
	readings      *readings
	hotAddAllowed *atomic.Bool
	recorder      record.EventRecorder
}

// SetupWithManager registers the controller.
func (r *DiskConfigReconciler) SetupWithManager(mgr ctrl.Manager) error {
	r.recorder = mgr.GetEventRecorderFor(deployer.FieldOwner) //nolint:staticcheck // condition.Set announces through this type
	type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]
	wake := func(claim client.Object) {
		if name := disks.ConfigOf(claim); name != "" {
			r.readings.wake(request(claim.GetNamespace(), name))
		}
	}
	return ctrl.NewControllerManagedBy(mgr).Named("diskconfig").
		For(&v1.DiskConfig{}).
		Watches(&storagev1.StorageClass{}, handler.EnqueueRequestsFromMapFunc(r.configsOfClass)).
		Watches(&corev1.PersistentVolumeClaim{}, handler.Funcs{
			CreateFunc: func(_ context.Context, e event.CreateEvent, _ queue) { wake(e.Object) },
			UpdateFunc: func(_ context.Context, e event.UpdateEvent, _ queue) { wake(e.ObjectNew) },
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ queue) { wake(e.Object) },
		}).
		WatchesRawSource(r.readings).Complete(r)
}

// configsOfClass begins with a request for no DiskConfig, which cleans up after those deleted in our absence.
func (r *DiskConfigReconciler) configsOfClass(ctx context.Context, class client.Object) []ctrl.Request {
	var configs v1.DiskConfigList
	_ = r.List(ctx, &configs, client.UnsafeDisableDeepCopy) // a synced cache cannot fail
	requests := []ctrl.Request{{}}
	for i := range configs.Items {
		if config := &configs.Items[i]; config.Spec.StorageClassName == class.GetName() {
			requests = append(requests, request(config.Namespace, config.Name))
		}
	}
	return requests
}

// Reconcile puts one DiskConfig into effect, or cleans up after it.
func (r *DiskConfigReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var config v1.DiskConfig
	if err := r.Get(ctx, req.NamespacedName, &config); apierrors.IsNotFound(err) || config.DeletionTimestamp != nil {
		condition.ExportObject(configKind, req.NamespacedName, nil)
		return ctrl.Result{}, errors.Join(r.registry.prune(ctx), r.releaseClasses(ctx))
	} else if err != nil {
		return ctrl.Result{}, err
	}
	outcome := r.converge(ctx, &config)
	if err := r.writeStatus(ctx, &config, outcome); err != nil {
		return ctrl.Result{}, fmt.Errorf("writing status: %w", err)
	}
	if errors.Is(outcome, errTooManySelectors) {
		return ctrl.Result{RequeueAfter: upkeepInterval}, nil
	}
	return ctrl.Result{}, errors.Join(condition.Faults(outcome)...)
}

func (r *DiskConfigReconciler) converge(ctx context.Context, config *v1.DiskConfig) error {
	outcomes := []error{check(ctx, r, config, r.registry.Namespace), r.protectClass(ctx, config)}
	if disks.CheckSelection(config, r.registry.Namespace) == nil {
		outcomes = append(outcomes, r.registry.cover(ctx, config))
	}
	if seen := meta.FindStatusCondition(config.Status.Conditions, nearsidev1.ConditionAvailable); seen != nil && seen.ObservedGeneration != config.Generation {
		outcomes = append(outcomes, r.registry.prune(ctx))
	}
	if config.Spec.Policy.HotAdd && !r.hotAddAllowed.Load() {
		outcomes = append(outcomes, condition.Blocked(v1.ReasonHotAddNotAllowed,
			"policy.hotAdd is set, but disks are added only at a pod's next start until an administrator binds ClusterRole %s to the manager", hotAddRole))
	}
	return errors.Join(outcomes...)
}

// check returns what is wrong with a DiskConfig, for admission and for status.
func check(ctx context.Context, classes client.Reader, config *v1.DiskConfig, operatorNamespace string) error {
	if err := errors.Join(disks.CheckSelection(config, operatorNamespace), disks.CheckStep(&config.Spec.Policy)); err != nil {
		return condition.Blocked(v1.ReasonInvalidSpec, "%v", err)
	}
	var class storagev1.StorageClass
	if err := classes.Get(ctx, client.ObjectKey{Name: config.Spec.StorageClassName}, &class); apierrors.IsNotFound(err) {
		return condition.Blocked(v1.ReasonClassMissing, "StorageClass %s does not exist; create it first, or name one from `kubectl get storageclasses`", config.Spec.StorageClassName)
	} else if err != nil {
		return err
	}
	if err := disks.CheckClass(config, &class); err != nil {
		return condition.Blocked(v1.ReasonClassNotExpandable, "%v", err)
	}
	return nil
}

func (r *DiskConfigReconciler) protectClass(ctx context.Context, config *v1.DiskConfig) error {
	var class storagev1.StorageClass
	if err := r.Get(ctx, client.ObjectKey{Name: config.Spec.StorageClassName}, &class); err != nil {
		return client.IgnoreNotFound(err)
	}
	before := class.DeepCopy()
	if class.DeletionTimestamp != nil || !controllerutil.AddFinalizer(&class, disks.ClassFinalizer(config)) {
		return nil
	}
	return ignoreOutdated(patchIfCurrent(ctx, r, before, &class))
}

// releaseClasses removes the finalizers of DiskConfigs that are gone.
func (r *DiskConfigReconciler) releaseClasses(ctx context.Context) error {
	var configs v1.DiskConfigList
	var classes storagev1.StorageClassList
	err := errors.Join(r.List(ctx, &configs, client.UnsafeDisableDeepCopy), r.List(ctx, &classes))
	if err != nil {
		return err
	}
	type hold struct{ class, finalizer string }
	held := map[hold]bool{}
	for i := range configs.Items {
		if config := &configs.Items[i]; config.DeletionTimestamp == nil {
			held[hold{config.Spec.StorageClassName, disks.ClassFinalizer(config)}] = true
		}
	}
	for _, class := range classes.Items {
		before := class.DeepCopy()
		class.Finalizers = slices.DeleteFunc(class.Finalizers, func(f string) bool {
			return strings.HasPrefix(f, disks.FinalizerPrefix) && !held[hold{class.Name, f}]
		})
		if len(class.Finalizers) < len(before.Finalizers) {
			err = errors.Join(err, ignoreOutdated(patchIfCurrent(ctx, r, before, &class)))
		}
	}
	return err
}

func (r *DiskConfigReconciler) writeStatus(ctx context.Context, config *v1.DiskConfig, outcome error) error {
	all, err := r.disksOf(ctx, config)
	if err != nil {
		return err
	}
	before := config.DeepCopy()
	conditions := condition.NewSet(before.Status.Conditions, config.Generation, v1.ConditionMeasured, v1.ConditionCanGrow)
	config.Status = summarize(all, conditions)
	config.Status.Conditions = conditions.Conclude(outcome)
	condition.ExportObject(configKind, client.ObjectKeyFromObject(config), config.Status.Conditions)
	if equality.Semantic.DeepEqual(before.Status, config.Status) {
		return nil
	}
	if err := r.Status().Patch(ctx, config, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return ignoreOutdated(err)
	}
	conditions.Announce(r.recorder, config)
	// The claims that a DiskConfig has before its first status are those of an earlier one.
	if meta.FindStatusCondition(before.Status.Conditions, nearsidev1.ConditionAvailable) == nil {
		for range all {
			countOperation("reuse")
		}
	}
	return nil
}
