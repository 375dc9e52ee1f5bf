package host

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nearside-operator/nearside/internal/module/guard"
)

// panicTopic is that of the warning about a module's last panic.
const panicTopic = "panic"

// A controller recovers from a reconcile's panic by itself, and tells only these handlers.
func init() {
	utilruntime.PanicHandlers = append(utilruntime.PanicHandlers, func(ctx context.Context, cause any) {
		Warn(ctx, panicTopic, fmt.Errorf("a reconcile was retried after a panic: %v", cause))
	})
}

// guardedManager makes a panic in a module's own runnable an error, which stops that manager,
// and keeps the module from counting as running until its controllers' watches have synced.
type guardedManager struct {
	manager.Manager
	module context.Context
}

func (m guardedManager) Add(runnable manager.Runnable) error {
	switch runnable := runnable.(type) {
	case manager.RunnableFunc:
		return m.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
			return guard.Task(func() error { return runnable(ctx) })()
		}))
	case warmController:
		return m.Manager.Add(startWhenSynced(runnable, Starting(m.module)))
	}
	return m.Manager.Add(runnable)
}

// NewInformer is the type of that field of a cache's options.
type NewInformer = func(toolscache.ListerWatcher, runtime.Object, time.Duration, toolscache.Indexers) toolscache.SharedIndexInformer

// GuardedInformers makes informers in whose event handlers, predicates, transforms and indexes
// a panic ends only the module of ctx. Every cache of a module needs it.
func GuardedInformers(ctx context.Context) NewInformer {
	return func(source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
		return &guardedInformer{SharedIndexInformer: toolscache.NewSharedIndexInformer(source, example, resync, indexers), module: ctx}
	}
}

type guardedInformer struct {
	toolscache.SharedIndexInformer
	module context.Context
}

func (i *guardedInformer) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.SharedIndexInformer.AddEventHandler(guardedHandler{handler, i.module})
}

func (i *guardedInformer) AddEventHandlerWithResyncPeriod(handler toolscache.ResourceEventHandler, period time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.SharedIndexInformer.AddEventHandlerWithResyncPeriod(guardedHandler{handler, i.module}, period)
}

func (i *guardedInformer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.SharedIndexInformer.AddEventHandlerWithOptions(guardedHandler{handler, i.module}, options)
}

var errTransformPanicked = errors.New("the cache's transform has panicked")

func (i *guardedInformer) SetTransform(transform toolscache.TransformFunc) error {
	if transform == nil {
		return i.SharedIndexInformer.SetTransform(nil)
	}
	return i.SharedIndexInformer.SetTransform(func(in any) (out any, err error) {
		defer guard.Recover(i.module)
		err = errTransformPanicked // stays unless transform returns
		return transform(in)
	})
}

func (i *guardedInformer) AddIndexers(indexers toolscache.Indexers) error {
	guarded := toolscache.Indexers{}
	for name, index := range indexers {
		// After a panic the object has no keys: the store would panic at an error.
		guarded[name] = func(obj any) ([]string, error) {
			defer guard.Recover(i.module)
			return index(obj)
		}
	}
	return i.SharedIndexInformer.AddIndexers(guarded)
}

type guardedHandler struct {
	handler toolscache.ResourceEventHandler
	module  context.Context
}

func (h guardedHandler) OnAdd(obj any, inInitialList bool) {
	defer guard.Recover(h.module)
	h.handler.OnAdd(obj, inInitialList)
}

func (h guardedHandler) OnUpdate(before, after any) {
	defer guard.Recover(h.module)
	h.handler.OnUpdate(before, after)
}

func (h guardedHandler) OnDelete(obj any) {
	defer guard.Recover(h.module)
	h.handler.OnDelete(obj)
}
