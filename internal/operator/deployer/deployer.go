// Package deployer keeps objects as a controller wants them, by server-side apply,
// and sends no request for an object that is already right.
package deployer

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nearside-operator/nearside/internal/wellknown"
)

// FieldOwner is our name in managedFields.
const FieldOwner = wellknown.ManagedBy

// Managed are the labels of every object that we apply.
var Managed = labels.Set{wellknown.ManagedByLabel: wellknown.ManagedBy}

// Helper applies and deletes objects.
//
// It remembers the answer to each apply. Whoever changes or removes one of our fields also takes
// it out of our entry in managedFields, so an unchanged entry proves that there is no drift,
// whatever defaults and foreign fields the object has gained.
type Helper struct {
	client client.Client
	server client.Reader
	scheme *runtime.Scheme

	mu      sync.Mutex
	applied map[objectID]applied
}

type objectID struct {
	kind reflect.Type
	key  client.ObjectKey
}

type applied struct {
	digest [sha256.Size]byte
	answer client.Object
}

// NewHelper returns a Helper that reads from the cache behind cached, and from server when it is
// about to write. The scheme knows the kinds of the objects and of their owners.
func NewHelper(cached client.Client, server client.Reader, scheme *runtime.Scheme) *Helper {
	return &Helper{client: cached, server: server, scheme: scheme, applied: map[objectID]applied{}}
}

// Apply makes each object exist as given, controlled by owner unless that is nil, and overwrites
// it with the live one. A failure does not hold back the other objects.
func (h *Helper) Apply(ctx context.Context, owner client.Object, objects ...client.Object) error {
	var errs []error
	for _, obj := range objects {
		if err := h.apply(ctx, owner, obj); err != nil {
			errs = append(errs, fmt.Errorf("applying %s: %w", describe(obj), err))
		}
	}
	return errors.Join(errs...)
}

func (h *Helper) apply(ctx context.Context, owner, obj client.Object) error {
	intent, err := h.intent(owner, obj)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(intent)
	if err != nil {
		return err
	}
	digest := sha256.Sum256(encoded)
	// The server is asked too, since the cache may only be behind.
	for _, reader := range []client.Reader{h.client, h.server} {
		if live := h.unchanged(ctx, reader, obj, digest); live != nil {
			overwrite(obj, live)
			return nil
		}
	}
	if err := h.takeOver(ctx, obj, intent); err != nil {
		return err
	}
	log.FromContext(ctx).V(2).Info("Applying", "object", describe(obj))
	err = h.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(intent), client.FieldOwner(FieldOwner), client.ForceOwnership)
	if err != nil {
		return err
	}
	answer := blank(obj)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(intent.Object, answer); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.applied[idOf(obj)] = applied{digest, answer}
	overwrite(obj, answer)
	return nil
}

// intent is obj as the body of an apply request.
func (h *Helper) intent(owner, obj client.Object) (*unstructured.Unstructured, error) {
	obj.SetLabels(labels.Merge(obj.GetLabels(), Managed))
	if owner != nil {
		if err := controllerutil.SetControllerReference(owner, obj, h.scheme); err != nil {
			return nil, err
		}
	}
	kind, err := apiutil.GVKForObject(obj, h.scheme)
	if err != nil {
		return nil, err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, err
	}
	delete(fields, "status")
	intent := &unstructured.Unstructured{Object: fields}
	intent.SetGroupVersionKind(kind)
	return intent, nil
}

// unchanged returns the live object if applying the intent with this digest would change nothing.
func (h *Helper) unchanged(ctx context.Context, from client.Reader, obj client.Object, digest [sha256.Size]byte) client.Object {
	h.mu.Lock()
	last := h.applied[idOf(obj)]
	h.mu.Unlock()
	live := blank(obj)
	if last.digest != digest || from.Get(ctx, client.ObjectKeyFromObject(obj), live) != nil {
		return nil
	}
	if order, err := resourceversion.CompareResourceVersion(live.GetResourceVersion(), last.answer.GetResourceVersion()); err == nil && order <= 0 {
		return last.answer
	}
	if live.GetUID() != last.answer.GetUID() || !sameOwnership(live, last.answer) {
		return nil
	}
	return live
}

// Amend patches an object that we no longer apply, from how it was read to how it should be. A later
// apply undoes that. If the object has changed meanwhile, nothing is written: its watch wakes the caller.
func (h *Helper) Amend(ctx context.Context, read, wanted client.Object) error {
	log.FromContext(ctx).V(2).Info("Amending", "object", describe(wanted))
	err := h.client.Patch(ctx, wanted, client.MergeFromWithOptions(read, client.MergeFromWithOptimisticLock{}), client.FieldOwner(amendmentOwner))
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// Prune deletes the objects of a kind that stale picks. List is an empty list of that kind.
func (h *Helper) Prune(ctx context.Context, list client.ObjectList, stale func(client.Object) bool, options ...client.ListOption) error {
	if err := h.client.List(ctx, list, options...); err != nil {
		return err
	}
	var errs []error
	err := meta.EachListItem(list, func(item runtime.Object) error {
		if obj, ok := item.(client.Object); ok && obj.GetDeletionTimestamp() == nil && stale(obj) {
			errs = append(errs, h.Delete(ctx, obj))
		}
		return nil
	})
	return errors.Join(append(errs, err)...)
}

// Delete removes an object that was read earlier, unless it is gone or has been replaced since.
func (h *Helper) Delete(ctx context.Context, obj client.Object) error {
	log.FromContext(ctx).V(2).Info("Deleting", "object", describe(obj))
	h.mu.Lock()
	delete(h.applied, idOf(obj))
	h.mu.Unlock()
	err := h.client.Delete(ctx, obj, client.Preconditions(*metav1.NewUIDPreconditions(string(obj.GetUID()))))
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting %s: %w", describe(obj), err)
	}
	return nil
}

func idOf(obj client.Object) objectID {
	return objectID{reflect.TypeOf(obj).Elem(), client.ObjectKeyFromObject(obj)}
}

func describe(obj client.Object) string { return idOf(obj).kind.Name() + " " + obj.GetName() }

func blank(like client.Object) client.Object {
	obj, _ := reflect.New(idOf(like).kind).Interface().(client.Object)
	return obj
}

func overwrite(obj, with client.Object) {
	reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(with.DeepCopyObject()).Elem())
}
