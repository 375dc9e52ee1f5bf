package store

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/storage/names"
)

// Mode changes what a write does.
type Mode int

// The modes.
const (
	// Durable writes are part of [Store.Export].
	Durable Mode = iota
	// Derived writes can be made again after a restart, so they are not.
	Derived
	// DryRun writes are checked and dropped.
	DryRun
)

var metadata = field.NewPath("metadata")

// Create adds an object, and returns it as it is stored.
func (s *Store) Create(obj Object, mode Mode) (Object, error) {
	if obj.GetResourceVersion() != "" {
		return nil, apierrors.NewBadRequest("a new object must have no resourceVersion")
	}
	if obj.GetName() == "" && obj.GetGenerateName() != "" {
		obj.SetName(names.SimpleNameGenerator.GenerateName(obj.GetGenerateName()))
	}
	obj.SetUID(uuid.NewUUID())
	obj.SetCreationTimestamp(metav1.Now().Rfc3339Copy())
	obj.SetDeletionTimestamp(nil)
	obj.SetDeletionGracePeriodSeconds(nil)
	obj.SetGeneration(1)
	key := KeyOf(obj)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.at(key).object != nil {
		return nil, apierrors.NewAlreadyExists(key.Kind.GroupResource(), key.Name)
	}
	if err := s.checkNamespace(key); err != nil {
		return nil, err
	}
	return s.put(key, obj, mode)
}

func (s *Store) checkNamespace(key Key) error {
	if !key.Kind.Namespaced {
		return nil
	}
	home := Key{Kind: Namespaces, Name: key.Namespace}
	switch namespace := s.at(home).object; {
	case namespace == nil:
		return home.notFound()
	case namespace.GetDeletionTimestamp() != nil:
		return apierrors.NewForbidden(key.Kind.GroupResource(), key.Name, fmt.Errorf("namespace %s is being deleted", key.Namespace))
	}
	return nil
}

// Update replaces an object with what change makes of a copy of it. Change runs without the store's
// lock, and again if another write came first. A result with an older resourceVersion is a conflict.
func (s *Store) Update(key Key, mode Mode, change func(Object) (Object, error)) (Object, error) {
	for {
		current, err := s.Get(key)
		if err != nil {
			return nil, err
		}
		next, err := change(copyOf(current))
		if err != nil {
			return nil, err
		}
		if err := inherit(key, next, current); err != nil {
			return nil, err
		}
		if equality.Semantic.DeepEqual(next, current) {
			return current, nil
		}
		if stored, err := s.swap(key, current, next, mode); !errors.Is(err, errOvertaken) {
			return stored, err
		}
	}
}

var errOvertaken = errors.New("another write came first")

func (s *Store) swap(key Key, current, next Object, mode Mode) (Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.at(key).object != current {
		return nil, errOvertaken
	}
	stored, err := s.put(key, next, mode)
	if err == nil && mode != DryRun && s.released(key) {
		s.remove(key)
	}
	return stored, err
}

// inherit gives next the metadata that only the store may set, and checks that it can follow current.
func inherit(key Key, next, current Object) error {
	stale := next.GetResourceVersion() != "" && next.GetResourceVersion() != current.GetResourceVersion()
	if stale || next.GetUID() != "" && next.GetUID() != current.GetUID() {
		return apierrors.NewConflict(key.Kind.GroupResource(), key.Name, errors.New("it has changed since it was read; read it again"))
	}
	next.GetObjectKind().SetGroupVersionKind(key.Kind.GroupVersionKind)
	next.SetResourceVersion(current.GetResourceVersion())
	next.SetUID(current.GetUID())
	next.SetCreationTimestamp(current.GetCreationTimestamp())
	next.SetDeletionTimestamp(current.GetDeletionTimestamp())
	next.SetDeletionGracePeriodSeconds(current.GetDeletionGracePeriodSeconds())
	next.SetGeneration(current.GetGeneration())
	if spec := partOf(next, "Spec"); spec.IsValid() && !equality.Semantic.DeepEqual(spec.Interface(), partOf(current, "Spec").Interface()) {
		next.SetGeneration(current.GetGeneration() + 1)
	}
	return invalid(key, validation.ValidateObjectMetaAccessorUpdate(next, current, metadata))
}

func (s *Store) put(key Key, obj Object, mode Mode) (Object, error) {
	next := entry{object: obj, size: sizeOf(obj), durable: mode == Durable || s.at(key).durable}
	if err := s.checkLimits(key, next); err != nil {
		return nil, err
	}
	if err := invalid(key, validation.ValidateObjectMetaAccessor(obj, key.Kind.Namespaced, key.Kind.checkName, metadata)); err != nil {
		return nil, err
	}
	if mode != DryRun {
		s.commit(key, next, mode)
	}
	return obj, nil
}

func (k *Kind) checkName(name string, prefix bool) []string {
	switch {
	case k.Group == rbacv1.GroupName || k.Kind == "Event":
		return content.IsPathSegmentName(name)
	case k == Namespaces:
		return validation.ValidateNamespaceName(name, prefix)
	}
	return validation.NameIsDNSSubdomain(name, prefix)
}

func invalid(key Key, faults field.ErrorList) error {
	if len(faults) == 0 {
		return nil
	}
	return apierrors.NewInvalid(key.Kind.GroupKind(), key.Name, faults)
}

// SystemNamespaces cannot be deleted.
var SystemNamespaces = []string{metav1.NamespaceDefault, metav1.NamespacePublic, metav1.NamespaceSystem, corev1.NamespaceNodeLease}

// Delete removes an object, or marks it if finalizers hold it, and returns its last state.
// Its dependents follow it, unless the options orphan them. There is no grace period.
func (s *Store) Delete(key Key, options metav1.DeleteOptions) (Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	obj, wanted := s.at(key).object, options.Preconditions
	switch {
	case obj == nil:
		return nil, key.notFound()
	case wanted != nil &&
		(wanted.UID != nil && *wanted.UID != obj.GetUID() || wanted.ResourceVersion != nil && *wanted.ResourceVersion != obj.GetResourceVersion()):
		return nil, apierrors.NewConflict(key.Kind.GroupResource(), key.Name, errors.New("it does not meet the preconditions"))
	case key.Kind == Namespaces && slices.Contains(SystemNamespaces, key.Name):
		return nil, apierrors.NewForbidden(key.Kind.GroupResource(), key.Name, errors.New("the cluster needs this namespace"))
	case len(options.DryRun) > 0:
		return obj, nil
	}
	if policy := options.PropagationPolicy; policy != nil && *policy == metav1.DeletePropagationOrphan {
		for _, dependent := range s.dependentsOf(obj) {
			s.disown(dependent, obj)
		}
	}
	s.delete(key)
	if held := s.at(key).object; held != nil {
		return held, nil
	}
	return obj, nil
}

func (s *Store) delete(key Key) {
	obj := s.at(key).object
	switch {
	case obj == nil || obj.GetDeletionTimestamp() != nil:
	case !s.held(key):
		s.remove(key)
	default:
		s.amend(key, markDeleted)
		if key.Kind == Namespaces {
			s.empty(key.Name)
		}
	}
}

func markDeleted(obj Object) {
	obj.SetDeletionTimestamp(new(metav1.Now().Rfc3339Copy()))
	obj.SetDeletionGracePeriodSeconds(new(int64(0)))
	if namespace, ok := obj.(*corev1.Namespace); ok {
		namespace.Status.Phase = corev1.NamespaceTerminating
	}
}

func (s *Store) empty(namespace string) {
	for _, kind := range Kinds {
		for key := range s.objects[kind] {
			if key.Namespace == namespace {
				s.delete(key)
			}
		}
	}
}

// held reports whether finalizers, or a namespace's contents, keep an object from going.
func (s *Store) held(key Key) bool {
	return len(s.at(key).object.GetFinalizers()) > 0 || key.Kind == Namespaces && s.population[key.Name] > 0
}

// released reports whether an object was deleted, and nothing holds it any more.
func (s *Store) released(key Key) bool {
	obj := s.at(key).object
	return obj != nil && obj.GetDeletionTimestamp() != nil && !s.held(key)
}

// remove drops an object, and then whatever was there only for its sake.
func (s *Store) remove(key Key) {
	owner := s.at(key).object
	s.commit(key, entry{}, Durable)
	for _, dependent := range s.dependentsOf(owner) {
		switch obj := s.at(dependent).object; {
		case obj == nil: // it went with an earlier one
		case len(obj.GetOwnerReferences()) > 1:
			s.disown(dependent, owner)
		default:
			s.delete(dependent)
		}
	}
	if home := (Key{Kind: Namespaces, Name: key.Namespace}); s.released(home) {
		s.remove(home)
	}
}

func (s *Store) dependentsOf(owner Object) []Key {
	keys := s.dependents[owner.GetUID()].UnsortedList()
	slices.SortFunc(keys, Key.compare)
	return keys
}

func (s *Store) disown(key Key, owner Object) {
	s.amend(key, func(obj Object) {
		obj.SetOwnerReferences(slices.DeleteFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() }))
	})
}

// amend makes a change of the store's own, which cannot be refused.
func (s *Store) amend(key Key, change func(Object)) {
	next := s.at(key)
	next.object = copyOf(next.object)
	change(next.object)
	s.commit(key, next, Durable)
}
