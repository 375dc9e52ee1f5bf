package cache

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/ledger"
)

// Selection returns the nodes that the node groups select. A caller that goes on to Wait must read Clock before it.
func (c *Cache) Selection() *ledger.Selection { return c.selection.Load() }

// Select replaces the selection, and has every waiting pod tried again.
func (c *Cache) Select(selection ledger.Selection) {
	c.selection.Store(&selection)
	c.selectedAt.Store(c.clock.Add(1))
	c.activateMatching(func(*Waiter) bool { return true })
}

// selectionFor returns a Node with the selection to judge it by. A node that the informer lacks counts as selected.
func (c *Cache) selectionFor(name string) (*corev1.Node, *ledger.Selection) {
	object, err := c.nodeLister.Get(name)
	if err != nil {
		return &corev1.Node{}, new(ledger.EveryNode())
	}
	return object, c.Selection()
}

// watchSelection follows the NUMAResourcesOperator. The scheduler does not wait for this
// watch: until it has synced, or if we may not read the resource, every node counts as selected.
func (c *Cache) watchSelection(ctx context.Context, client rest.Interface) error {
	calls := toolscache.NewListWatchFromClient(client, "numaresourcesoperators", metav1.NamespaceAll,
		fields.OneTermEqualSelector(metav1.ObjectNameField, v1.OperatorObjectName))
	source := NewOptionalAPI(calls.ListWithContext, calls.WatchWithContext)
	informer := toolscache.NewSharedInformer(source, &v1.NUMAResourcesOperator{}, 0)

	// The handlers and the first sync can coincide, and the later reading must be the one that stays.
	var mu sync.Mutex
	reselect := func() {
		mu.Lock()
		defer mu.Unlock()
		var selection ledger.Selection
		if item, exists, _ := informer.GetStore().GetByKey(v1.OperatorObjectName); exists { // a store's GetByKey cannot fail
			selection = ledger.NewSelection(item.(*v1.NUMAResourcesOperator).Status.SelectedNodes)
		}
		c.Select(selection)
	}
	_, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { reselect() },
		DeleteFunc: func(any) { reselect() },
		UpdateFunc: func(old, operator any) {
			before, after := old.(*v1.NUMAResourcesOperator), operator.(*v1.NUMAResourcesOperator)
			if !equality.Semantic.DeepEqual(before.Status.SelectedNodes, after.Status.SelectedNodes) {
				reselect()
			}
		},
	})
	if err != nil {
		return fmt.Errorf("watching the NUMAResourcesOperator: %w", err)
	}
	go informer.RunWithContext(ctx)
	go func() {
		// An empty first list gives no event.
		if toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			reselect()
		}
	}()
	return nil
}

// newCustomClient returns a client for our own API group.
func newCustomClient(config *rest.Config) (rest.Interface, error) {
	scheme := runtime.NewScheme()
	if err := v1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return NewJSONClient(config, v1.GroupVersion, scheme)
}

// NewJSONClient returns a client for one version of an API. Custom resources have no protobuf encoding.
func NewJSONClient(config *rest.Config, version schema.GroupVersion, scheme *runtime.Scheme) (rest.Interface, error) {
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/apis", &version
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	return rest.RESTClientFor(config)
}
