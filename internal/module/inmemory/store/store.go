// Package store holds the objects of one in-memory cluster, with the rules of a Kubernetes API
// server: versions, conflicts, finalizers, cascading deletion, paging and watches.
//
// An object belongs to the store once it is handed in, and one that comes out must not be changed.
// That lets lists, watches and the history share them without copies.
package store

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Limits on one store.
const (
	MaxObjectBytes = 1536 << 10
	MaxObjects     = 50_000
	MaxBytes       = 128 << 20
)

// Object is a Kubernetes object of one of the Kinds.
type Object interface {
	metav1.Object
	runtime.Object
}

// Key names an object.
type Key struct {
	Kind            *Kind
	Namespace, Name string
}

// KeyOf returns the key of an object.
func KeyOf(obj Object) Key { return Key{KindOf(obj), obj.GetNamespace(), obj.GetName()} }

func (k Key) compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

func (k Key) notFound() error { return apierrors.NewNotFound(k.Kind.GroupResource(), k.Name) }

// entry is one version of an object. The zero entry stands for none.
type entry struct {
	object Object
	size   int
	// durable is set once any write that was not [Derived] has touched the object.
	durable bool
}

// Store is safe for concurrent use.
type Store struct {
	mu      sync.Mutex
	objects map[*Kind]map[Key]entry
	history history

	count, bytes int
	// population counts the objects in each namespace.
	population map[string]int
	dependents map[types.UID]sets.Set[Key]
	// durableVersion is that of the last change that could not be derived again.
	durableVersion uint64
}

// New returns an empty store. Its versions begin at the clock's time, so that they are
// above all that an earlier process gave out, and that process's clients are told to list again.
func New() *Store {
	return &Store{
		objects: map[*Kind]map[Key]entry{}, history: newHistory(uint64(time.Now().UnixMicro())),
		population: map[string]int{}, dependents: map[types.UID]sets.Set[Key]{},
	}
}

// Get returns an object.
func (s *Store) Get(key Key) (Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if obj := s.at(key).object; obj != nil {
		return obj, nil
	}
	return nil, key.notFound()
}

func (s *Store) at(key Key) entry { return s.objects[key.Kind][key] }

// commit is the only way in which a store changes. It replaces or, given the zero entry, removes an object.
func (s *Store) commit(key Key, next entry, mode Mode) {
	previous, version := s.at(key), s.history.latest+1
	if previous.object != nil {
		s.account(key, previous, -1)
		delete(s.objects[key.Kind], key)
	}
	if next.object != nil {
		next.object.SetResourceVersion(formatVersion(version))
		next.object.GetObjectKind().SetGroupVersionKind(key.Kind.GroupVersionKind)
		if s.objects[key.Kind] == nil {
			s.objects[key.Kind] = map[Key]entry{}
		}
		s.objects[key.Kind][key] = next
		s.account(key, next, +1)
	}
	if mode == Durable && (previous.durable || next.durable) {
		s.durableVersion = version
	}
	s.history.add(change{key: key, before: previous.object, after: next.object, size: previous.size, at: time.Now()})
}

func (s *Store) account(key Key, e entry, sign int) {
	s.count += sign
	s.bytes += sign * e.size
	s.population[key.Namespace] += sign
	if s.population[key.Namespace] == 0 {
		delete(s.population, key.Namespace)
	}
	for _, owner := range e.object.GetOwnerReferences() {
		switch keys := s.dependents[owner.UID]; {
		case sign > 0 && keys == nil:
			s.dependents[owner.UID] = sets.New(key)
		case sign > 0:
			keys.Insert(key)
		case keys.Delete(key).Len() == 0:
			delete(s.dependents, owner.UID)
		}
	}
}

// checkLimits lets a full store shrink.
func (s *Store) checkLimits(key Key, next entry) error {
	previous := s.at(key)
	full := func(limit string) error {
		return apierrors.NewForbidden(key.Kind.GroupResource(), key.Name, fmt.Errorf("an in-memory cluster holds at most %s; delete some objects", limit))
	}
	switch {
	case next.size > MaxObjectBytes:
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("%s %q has %d bytes; the limit is %d", key.Kind.Resource, key.Name, next.size, MaxObjectBytes))
	case previous.object == nil && s.count >= MaxObjects:
		return full(fmt.Sprint(MaxObjects, " objects"))
	case next.size > previous.size && s.bytes+next.size-previous.size > MaxBytes:
		return full(fmt.Sprint(MaxBytes>>20, " MiB"))
	}
	return nil
}

// sizeOf is the size that the object would have in etcd.
func sizeOf(obj Object) int {
	if message, ok := obj.(interface{ Size() int }); ok {
		return message.Size()
	}
	data, _ := json.Marshal(obj) // API types always marshal
	return len(data)
}

func copyOf(obj Object) Object { return obj.DeepCopyObject().(Object) }

func formatVersion(version uint64) string { return strconv.FormatUint(version, 10) }

// parseVersion returns zero for a request that takes any version.
func parseVersion(text string) (uint64, error) {
	version, err := strconv.ParseUint(cmp.Or(text, "0"), 10, 64)
	if err != nil {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("%.40q is not a resourceVersion", text))
	}
	return version, nil
}
