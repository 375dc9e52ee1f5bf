// Package cache keeps a ledger for every node, feeds it from the cluster's
// watches, and wakes the pods that a change lets in.
package cache

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
)

// Cache is the scheduler's knowledge of all nodes. It is safe for concurrent use.
type Cache struct {
	// namespace is where the exporters run.
	namespace  string
	client     kubernetes.Interface
	activate   Activator
	nodeLister corelisters.NodeLister
	synced     []toolscache.InformerSynced
	caughtUp   atomic.Bool

	nodes     index
	selection atomic.Pointer[ledger.Selection]
	// clock counts changes to nodes and to the selection. selectedAt is its value when the selection last changed.
	clock, selectedAt atomic.Uint64
	// reservations has the node's name for each assumed pod, by UID, until the watch shows its binding.
	reservations sync.Map
	// lastVersion is the newest resource version that the pod handler has seen.
	lastVersion string

	waiting waitList
	// dirty has the names of nodes that have changed since they refused a pod.
	dirty workqueue.TypedInterface[string]
	// neverStarted has pods of ours that ended while pending, which a kubelet may have refused.
	neverStarted workqueue.TypedInterface[podRef]
	refusals     *prometheus.CounterVec
	misses       *missCounter
}

// New returns a cache that knows no node. Exporter pods are looked for in namespace.
func New(namespace string, client kubernetes.Interface, activate Activator) *Cache {
	c := &Cache{
		namespace:    namespace,
		client:       client,
		activate:     activate,
		nodeLister:   corelisters.NewNodeLister(toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, nil)),
		nodes:        index{nodes: map[string]*node{}},
		waiting:      waitList{groups: map[groupKey]*waitGroup{}, byPod: map[types.UID]*waitGroup{}},
		dirty:        workqueue.NewTyped[string](),
		neverStarted: workqueue.NewTyped[podRef](),
		refusals:     newRefusalCounter(),
		misses:       newMissCounter(),
	}
	c.selection.Store(new(ledger.EveryNode()))
	return c
}

// Watch adds the cache's handlers to the scheduler's informers, and works until ctx ends.
func (c *Cache) Watch(ctx context.Context, factory informers.SharedInformerFactory, config *rest.Config) error {
	custom, err := newCustomClient(config)
	if err != nil {
		return fmt.Errorf("making a client for custom resources: %w", err)
	}
	pods, err := factory.Core().V1().Pods().Informer().AddEventHandler(podHandler{c})
	if err != nil {
		return fmt.Errorf("watching pods: %w", err)
	}
	newInformer := func(kubernetes.Interface, time.Duration) toolscache.SharedIndexInformer {
		return newReportInformer(custom)
	}
	reports, err := factory.InformerFor(&reportObject{}, newInformer).AddEventHandler(reportHandler{c})
	if err != nil {
		return fmt.Errorf("watching NodeResourceTopologies: %w", err)
	}
	if _, err := factory.Policy().V1().PodDisruptionBudgets().Informer().AddEventHandler(c.budgetHandler()); err != nil {
		return fmt.Errorf("watching disruption budgets: %w", err)
	}
	c.nodeLister = factory.Core().V1().Nodes().Lister()
	c.synced = []toolscache.InformerSynced{pods.HasSynced, reports.HasSynced}

	go work(ctx, c.dirty, c.wake)
	go work(ctx, c.neverStarted, func(pod podRef) { c.countRefusal(ctx, pod) })
	go wait.Until(c.sweep, time.Minute, ctx.Done())
	return c.watchSelection(ctx, custom)
}

// work handles the items of a queue until ctx ends.
func work[T comparable](ctx context.Context, queue workqueue.TypedInterface[T], handle func(T)) {
	context.AfterFunc(ctx, queue.ShutDown)
	for {
		item, closed := queue.Get()
		if closed {
			return
		}
		handle(item)
		queue.Done(item)
	}
}

// View returns what is known of a node now.
func (c *Cache) View(name string) *ledger.View { return c.nodes.get(name).ref().View() }

// Find returns a Ref to a Node of the scheduler's snapshot. After [Cache.IndexSnapshot] it takes no lock.
func (c *Cache) Find(object *corev1.Node) Ref { return c.nodes.find(object) }

// Refs returns all nodes, in random order. The slice must not be changed.
func (c *Cache) Refs() []Ref { return c.nodes.refs() }

// IndexSnapshot prepares [Cache.Find] for the nodes of the scheduler's snapshot.
func (c *Cache) IndexSnapshot(infos []fwk.NodeInfo) { c.nodes.refresh(infos) }

// ViewWithout returns what would be known of a node once the given pods have left.
func (c *Cache) ViewWithout(name string, gone []types.UID) *ledger.View {
	view := unknown
	c.read(name, func(n *node) { view = n.viewWithout(gone) })
	return view
}

// ViewOutsideTrial is [Cache.View] for a reader outside the scheduling loop, who must not see what a gang's trial supposes.
func (c *Cache) ViewOutsideTrial(name string) *ledger.View {
	view := unknown
	c.read(name, func(n *node) { view = n.viewsAfter()(siblings{}) })
	return view
}

// Holders lists the pods that may hold something on a node.
func (c *Cache) Holders(name string) (uids []types.UID) {
	c.read(name, func(n *node) { uids = n.ledger.Holders() })
	return uids
}

// Terminating lists a node's terminating pods that may still hold something.
func (c *Cache) Terminating(name string) (uids []types.UID) {
	c.read(name, func(n *node) { uids = n.ledger.Terminating() })
	return uids
}

// Doubt names the pods that a node waits for while its view has no state.
func (c *Cache) Doubt(name string) (doubt numa.Doubt) {
	c.read(name, func(n *node) { doubt = n.ledger.Doubt() })
	return doubt
}

// Reserve charges a pod to a node.
func (c *Cache) Reserve(name string, pod ledger.Pod) {
	c.reservations.Store(pod.UID, name)
	c.change(name, func(n *node) { n.ledger.Reserve(pod) })
}

// Unreserve undoes Reserve, unless the pod has been seen on the node since.
func (c *Cache) Unreserve(uid types.UID) {
	if name, found := c.reservations.LoadAndDelete(uid); found {
		c.change(name.(string), func(n *node) { n.ledger.Unreserve(uid) })
	}
}

// BeginBind waits for a reserved pod's turn, and reports whether it still fits.
// If it does, the turn lasts until EndBind or Unreserve. A pod that has not asked
// for alignment needs no turn on a node that is not ours.
func (c *Cache) BeginBind(ctx context.Context, name string, uid types.UID, asksForAlignment bool) (bool, error) {
	n := c.nodes.get(name)
	if n == nil {
		return false, nil
	}
	if !asksForAlignment && !n.known() {
		if object, selection := c.selectionFor(name); !selection.Selects(object) {
			return true, nil
		}
	}
	return n.beginBind(ctx, uid)
}

// EndBind records that a pod's binding was stored.
func (c *Cache) EndBind(name string, uid types.UID) {
	c.read(name, func(n *node) {
		n.ledger.EndBind(uid)
		n.wakeBinds()
	})
}

// SetReport replaces a node's report. Nil means that there is none.
func (c *Cache) SetReport(name string, report *ledger.Report) {
	c.change(name, func(n *node) { n.ledger.SetReport(report) })
	c.misses.compare(report)
}

// read runs fn on a locked node, if there is one. It must not alter the node's view.
func (c *Cache) read(name string, fn func(*node)) {
	if n := c.nodes.get(name); n != nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		fn(n)
	}
}

// change runs fn on a locked node, and tells whoever waits on that node.
func (c *Cache) change(name string, fn func(*node)) {
	n := c.lock(name)
	defer c.unlock(n)
	fn(n)
	n.forgetView()
	n.changedAt = c.clock.Add(1)
	n.wakeBinds()
	if len(n.refused) > 0 {
		c.dirty.Add(name)
	}
}

// lock returns a locked node, which it adds if need be.
func (c *Cache) lock(name string) *node {
	for {
		n := c.nodes.getOrAdd(name)
		n.mu.Lock()
		if !n.removed {
			return n
		}
		n.mu.Unlock()
	}
}

// unlock also drops the node if there is nothing to remember of it.
func (c *Cache) unlock(n *node) {
	if len(n.refused) == 0 && n.ledger.Empty() {
		n.removed = true
		c.nodes.remove(n.name)
	}
	n.mu.Unlock()
}
