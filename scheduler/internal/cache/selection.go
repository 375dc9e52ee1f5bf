package cache

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/ledger"
)

// Selection returns the nodes that the node groups select. Read the fleet's clock first.
func (f *Fleet) Selection() *ledger.Selection { return f.selection.Load() }

// Select replaces the selection, and has every waiting pod tried again.
func (f *Fleet) Select(selection ledger.Selection) {
	f.selection.Store(&selection)
	f.selectedAt.Store(f.clock.Add(1))
	f.activateMatching(func(*Waiter) bool { return true })
}

// leftAlone reports whether the node exists and no node group selects it.
func (f *Fleet) leftAlone(name string) bool {
	object, err := f.nodeLister.Get(name)
	return err == nil && !f.Selection().Selects(object)
}

// watchSelection follows the NUMAResourcesOperator. The scheduler does not wait for this
// watch: until it has synced, or if we may not read the resource, every node counts as selected.
func (f *Fleet) watchSelection(ctx context.Context, client rest.Interface) error {
	calls := cache.NewListWatchFromClient(client, "numaresourcesoperators", metav1.NamespaceAll,
		fields.OneTermEqualSelector(metav1.ObjectNameField, v1.OperatorObjectName))
	source := newOptionalAPI(calls.ListWithContext, calls.WatchWithContext)
	informer := cache.NewSharedInformer(source, &v1.NUMAResourcesOperator{}, 0)

	changed := make(chan struct{}, 1)
	signal := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { signal() },
		DeleteFunc: func(any) { signal() },
		UpdateFunc: func(old, operator any) {
			before, after := old.(*v1.NUMAResourcesOperator), operator.(*v1.NUMAResourcesOperator)
			if !equality.Semantic.DeepEqual(before.Status.SelectedNodes, after.Status.SelectedNodes) {
				signal()
			}
		},
	})
	if err != nil {
		return fmt.Errorf("watching the NUMAResourcesOperator: %w", err)
	}
	go informer.RunWithContext(ctx)
	go f.followSelection(ctx, informer, changed)
	return nil
}

// followSelection reads the store and not the events, since an empty first list has none.
func (f *Fleet) followSelection(ctx context.Context, informer cache.SharedInformer, changed <-chan struct{}) {
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	for ctx.Err() == nil {
		item, _, _ := informer.GetStore().GetByKey(v1.OperatorObjectName) // a store's GetByKey cannot fail
		operator, _ := item.(*v1.NUMAResourcesOperator)
		f.Select(ledger.NewSelection(operator))
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// newCustomClient returns a client for our own API group. Custom resources have no protobuf encoding.
func newCustomClient(config *rest.Config) (rest.Interface, error) {
	scheme := runtime.NewScheme()
	if err := v1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/apis", &v1.GroupVersion
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	return rest.RESTClientFor(config)
}
