package inmemory

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/text"
)

const (
	machineKind         = "Machine"
	inMemoryClusterKind = "InMemoryCluster"
	inMemoryMachineKind = "InMemoryMachine"
)

// shortWait is the wait before another look at something that this process or its cache is about to finish.
const shortWait = time.Second

// conditioned is an object whose status the module writes.
type conditioned interface {
	client.Object
	GetConditions() []metav1.Condition
	SetConditions([]metav1.Condition)
}

func mark(obj conditioned, conditionType string, holds bool, reason, message string) {
	const maxMessage = 4096
	next := metav1.Condition{
		Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, ObservedGeneration: obj.GetGeneration(),
		Message: text.Cut(message, maxMessage),
	}
	if holds {
		next.Status = metav1.ConditionTrue
	}
	conditions := obj.GetConditions()
	meta.SetStatusCondition(&conditions, next)
	obj.SetConditions(conditions)
}

// blockedError is a failure that a person must mend. Its message has the remedy.
type blockedError struct{ reason, message string }

func (e *blockedError) Error() string { return e.message }

func blocked(reason, format string, args ...any) error {
	return &blockedError{reason, fmt.Sprintf(format, args...)}
}

// markFailed makes a condition False because of an error.
func markFailed(obj conditioned, conditionType string, err error) {
	reason, message := infrav1.ReasonInternalError, err.Error()
	if known, is := errors.AsType[*blockedError](err); is {
		reason = known.reason
	} else if apierrors.IsForbidden(err) && strings.Contains(message, " cannot ") { // a quota forbids in other words
		reason = infrav1.ReasonNamespaceNotEnabled
		message = fmt.Sprintf("the manager lacks its rights in namespace %s; run `kubectl numa enable inmemory --rehearsal-namespace %[1]s` (%s)",
			obj.GetNamespace(), message)
	}
	mark(obj, conditionType, false, reason, message)
}

// markPaused sets the Paused condition, and reports whether it holds. The cluster may be nil.
func markPaused(obj conditioned, cluster *clusterv1.Cluster) bool {
	_, annotated := obj.GetAnnotations()[clusterv1.PausedAnnotation]
	switch {
	case annotated:
		mark(obj, infrav1.ConditionPaused, true, infrav1.ReasonPaused, "the object has the annotation "+clusterv1.PausedAnnotation)
	case cluster != nil && ptr.Deref(cluster.Spec.Paused, false):
		mark(obj, infrav1.ConditionPaused, true, infrav1.ReasonPaused, fmt.Sprintf("Cluster %s has spec.paused", cluster.Name))
	default:
		mark(obj, infrav1.ConditionPaused, false, infrav1.ReasonNotPaused, "")
		return false
	}
	return true
}

// conclude writes what a reconcile has changed, and turns its outcome into a result.
func conclude[T conditioned](ctx context.Context, c client.Client, before, after T,
	copyStatus func(to, from T), wait time.Duration, outcome error) (ctrl.Result, error) {
	err := client.IgnoreNotFound(write(ctx, c, before, after, copyStatus))
	if apierrors.IsConflict(err) {
		wait, err = shortWait, nil
	}
	if err := errors.Join(outcome, err); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: wait}, nil
}

// write patches the object and then its status, each only if it has changed, and only over the version that was read.
func write[T conditioned](ctx context.Context, c client.Client, before, after T, copyStatus func(to, from T)) error {
	patch := func(from T) client.Patch {
		return client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{})
	}
	stored := after.DeepCopyObject().(T)
	copyStatus(stored, before.DeepCopyObject().(T))
	if !equality.Semantic.DeepEqual(stored, before) {
		if err := c.Patch(ctx, stored, patch(before)); err != nil {
			return err
		}
		if stored.GetDeletionTimestamp() != nil && len(stored.GetFinalizers()) == 0 {
			return nil
		}
	}
	next := stored.DeepCopyObject().(T)
	copyStatus(next, after)
	for i, condition := range next.GetConditions() {
		if condition.ObservedGeneration == before.GetGeneration() { // we have seen our own change to the spec
			next.GetConditions()[i].ObservedGeneration = next.GetGeneration()
		}
	}
	if equality.Semantic.DeepEqual(next, stored) {
		return nil
	}
	return c.Status().Patch(ctx, next, patch(stored))
}

// find returns nil if there is no object of that name.
func find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c client.Reader, namespace, name string) (P, error) {
	obj := P(new(T))
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

// requestFor returns a request for the target of a reference, if that is of the given kind of ours.
func requestFor(namespace string, ref clusterv1.ContractVersionedObjectReference, kind string) []ctrl.Request {
	if ref.APIGroup != infrav1.GroupVersion.Group || ref.Kind != kind {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: ref.Name}}}
}

func passesFilter(obj client.Object, value string) bool {
	return value == "" || obj.GetLabels()[clusterv1.WatchLabel] == value
}

func watchFilter(value string) predicate.Predicate {
	return predicate.NewPredicateFuncs(func(obj client.Object) bool { return passesFilter(obj, value) })
}

// clusterChanged passes the few changes to a Cluster that matter to the reconcilers.
var clusterChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	was, is := e.ObjectOld.(*clusterv1.Cluster), e.ObjectNew.(*clusterv1.Cluster)
	return ptr.Deref(was.Spec.Paused, false) != ptr.Deref(is.Spec.Paused, false) ||
		was.Spec.InfrastructureRef != is.Spec.InfrastructureRef || was.Spec.ControlPlaneEndpoint != is.Spec.ControlPlaneEndpoint ||
		was.Labels[clusterv1.WatchLabel] != is.Labels[clusterv1.WatchLabel] ||
		!equality.Semantic.DeepEqual(was.Status.Initialization, is.Status.Initialization)
}}
