package gangs

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/scheduler/internal/cache"
)

// podGroup is a PodGroup as an informer stores it. It is never changed, so a shallow copy will do.
type podGroup struct {
	gang.PodGroup
	// err is why it could be read only in part.
	err error
}

// UnmarshalJSON keeps the error for the PodGroup's own gang. Returning it would end the watch for all gangs.
func (g *podGroup) UnmarshalJSON(data []byte) error {
	g.err = json.Unmarshal(data, &g.PodGroup)
	return nil
}

func (g *podGroup) DeepCopyObject() runtime.Object { return new(*g) }

type podGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []podGroup `json:"items"`
}

func (l *podGroupList) DeepCopyObject() runtime.Object { return new(*l) }

// podGroups watches the PodGroups of a source from when a pod first names one.
type podGroups struct {
	ctx     context.Context
	config  *rest.Config
	changed func(match func(gang.Reference) bool)

	mu      sync.Mutex
	watches map[gang.Source]*podGroupWatch
}

type podGroupWatch struct {
	toolscache.SharedInformer
	// err is why the informer has not synced.
	err atomic.Pointer[error]
}

func newPodGroups(ctx context.Context, config *rest.Config, changed func(func(gang.Reference) bool)) *podGroups {
	return &podGroups{ctx: ctx, config: config, changed: changed, watches: map[gang.Source]*podGroupWatch{}}
}

// get is a [gang.Lookup].
func (p *podGroups) get(reference gang.Reference) (*gang.PodGroup, error) {
	w, err := p.watch(reference.Source)
	if err != nil {
		return nil, err
	}
	if !w.HasSynced() {
		return nil, *w.err.Load()
	}
	item, exists, err := w.GetStore().GetByKey(toolscache.NewObjectName(reference.Namespace, reference.Name).String())
	if !exists {
		return nil, err
	}
	group := item.(*podGroup)
	return &group.PodGroup, group.err
}

// synced reports whether all the watches that have begun have synced.
func (p *podGroups) synced() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.watches {
		if !w.HasSynced() {
			return false
		}
	}
	return true
}

func (p *podGroups) watch(source gang.Source) (*podGroupWatch, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w := p.watches[source]; w != nil {
		return w, nil
	}
	calls, err := newVersions(p.config, gang.APIs[source])
	if err != nil {
		return nil, err
	}
	w := &podGroupWatch{SharedInformer: toolscache.NewSharedInformer(cache.NewOptionalAPI(calls.list, calls.watch), &podGroup{}, 0)}
	w.err.Store(new(errors.New("the scheduler has yet to list them")))
	all := func() { p.changed(func(r gang.Reference) bool { return r.Source == source }) }
	err = w.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *toolscache.Reflector, err error) {
		toolscache.DefaultWatchErrorHandler(ctx, r, err)
		if before := w.err.Swap(&err); !w.HasSynced() && (*before).Error() != err.Error() {
			all()
		}
	})
	if err != nil {
		return nil, err
	}
	if _, err := w.AddEventHandler(p.handler(source)); err != nil {
		return nil, err
	}
	go w.RunWithContext(p.ctx)
	go func() {
		// An empty first list gives no event.
		if toolscache.WaitForCacheSync(p.ctx.Done(), w.HasSynced) {
			all()
		}
	}()
	p.watches[source] = w
	return w, nil
}

func (p *podGroups) handler(source gang.Source) toolscache.ResourceEventHandler {
	changed := func(obj any) {
		name, _ := toolscache.DeletionHandlingObjectToName(obj) // a PodGroup has a name
		p.changed(func(r gang.Reference) bool { return r == gang.Reference{Source: source, Key: gang.Key(name)} })
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc:    changed,
		DeleteFunc: changed,
		UpdateFunc: func(old, group any) {
			before, after := old.(*podGroup), group.(*podGroup)
			if !reflect.DeepEqual(before.Spec, after.Spec) || before.err != nil || after.err != nil {
				changed(group)
			}
		},
	}
}

// versions lists and watches the first version of an API that is served.
type versions []*toolscache.ListWatch

func newVersions(config *rest.Config, api gang.API) (all versions, err error) {
	for _, version := range api.Versions {
		groupVersion, scheme := schema.GroupVersion{Group: api.Group, Version: version}, runtime.NewScheme()
		scheme.AddKnownTypeWithName(groupVersion.WithKind("PodGroup"), &podGroup{})
		scheme.AddKnownTypeWithName(groupVersion.WithKind("PodGroupList"), &podGroupList{})
		metav1.AddToGroupVersion(scheme, groupVersion)
		client, err := cache.NewJSONClient(config, groupVersion, scheme)
		if err != nil {
			return nil, err
		}
		all = append(all, toolscache.NewFilteredListWatchFromClient(client, gang.Resource, metav1.NamespaceAll, func(*metav1.ListOptions) {}))
	}
	return all, nil
}

func (v versions) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	return firstServed(v, func(calls *toolscache.ListWatch) (runtime.Object, error) { return calls.ListWithContext(ctx, options) })
}

func (v versions) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return firstServed(v, func(calls *toolscache.ListWatch) (watch.Interface, error) {
		return calls.WatchWithContext(ctx, options)
	})
}

func firstServed[T any](all versions, call func(*toolscache.ListWatch) (T, error)) (result T, err error) {
	for _, version := range all {
		result, err = call(version)
		if !apierrors.IsNotFound(err) {
			break
		}
	}
	return result, err
}
