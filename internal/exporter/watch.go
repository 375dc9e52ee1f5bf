package exporter

import (
	"context"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

type object interface {
	runtime.Object
	metav1.Object
}

// watched is a reflector's store that keeps a T in place of each object of type O.
// Informers would link every built-in API type and its client, which costs each node memory.
type watched[O object, T any] struct {
	trim func(O) *T
	// changed is called after each change to a T, with nil for one that is absent.
	changed func(before, after *T)
	// synced is closed after the first list.
	synced chan struct{}

	once  sync.Once
	mu    sync.Mutex
	items map[cache.ObjectName]*T
}

// trimmed carries a T, under its object's name, through the reflector's own store.
type trimmed[T any] struct {
	metav1.ObjectMeta
	value *T
}

func newWatched[O object, T any](trim func(O) *T, changed func(before, after *T)) *watched[O, T] {
	return &watched[O, T]{trim: trim, changed: changed, synced: make(chan struct{}), items: map[cache.ObjectName]*T{}}
}

// run follows the objects whose field has the value, until ctx ends.
func (w *watched[O, T]) run(ctx context.Context, client rest.Interface, resource, field, value string, example O) {
	source := cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.OneTermEqualSelector(field, value))
	// The default would leave a node's report behind for up to a minute after an API outage.
	backoff := &wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 1, Cap: 4 * time.Second, Steps: math.MaxInt32}
	cache.NewReflectorWithOptions(source, example, w, cache.ReflectorOptions{Name: resource, Backoff: backoff}).RunWithContext(ctx)
}

func (w *watched[O, T]) list() []*T {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.items))
}

func (w *watched[O, T]) get(namespace, name string) *T {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.items[cache.NewObjectName(namespace, name)]
}

func (w *watched[O, T]) convert(obj any) (*trimmed[T], error) {
	switch obj := obj.(type) {
	case *trimmed[T]:
		return obj, nil
	case O:
		return &trimmed[T]{metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName()}, w.trim(obj)}, nil
	}
	return nil, fmt.Errorf("unexpected %T in a watch", obj)
}

// set must be called with the lock held. A nil value removes the item.
func (w *watched[O, T]) set(name cache.ObjectName, value *T) {
	before := w.items[name]
	if reflect.DeepEqual(before, value) {
		return
	}
	w.items[name] = value
	if value == nil {
		delete(w.items, name)
	}
	w.changed(before, value)
}

func (w *watched[O, T]) store(obj any, present bool) error {
	item, err := w.convert(obj)
	if err != nil {
		return err
	}
	if !present {
		item.value = nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.set(cache.MetaObjectToName(item), item.value)
	return nil
}

// Add implements [cache.ReflectorStore].
func (w *watched[O, T]) Add(obj any) error { return w.store(obj, true) }

// Update implements [cache.ReflectorStore].
func (w *watched[O, T]) Update(obj any) error { return w.store(obj, true) }

// Delete implements [cache.ReflectorStore].
func (w *watched[O, T]) Delete(obj any) error { return w.store(obj, false) }

// Resync implements [cache.ReflectorStore].
func (w *watched[O, T]) Resync() error { return nil }

// Replace implements [cache.ReflectorStore].
func (w *watched[O, T]) Replace(objects []any, _ string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	present := map[cache.ObjectName]bool{}
	for _, obj := range objects {
		item, err := w.convert(obj)
		if err != nil {
			return err
		}
		present[cache.MetaObjectToName(item)] = true
		w.set(cache.MetaObjectToName(item), item.value)
	}
	for name := range w.items {
		if !present[name] {
			w.set(name, nil)
		}
	}
	w.once.Do(func() { close(w.synced) })
	return nil
}

// Transformer implements [cache.TransformingStore], so that a streamed list never holds whole objects.
func (w *watched[O, T]) Transformer() cache.TransformFunc {
	return func(obj any) (any, error) { return w.convert(obj) }
}
