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
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
)

// Fleet is the scheduler's knowledge of all nodes. It is safe for concurrent use.
type Fleet struct {
	// namespace is where the exporters run.
	namespace  string
	client     kubernetes.Interface
	activate   Activator
	nodeLister corelisters.NodeLister
	synced     []cache.InformerSynced
	caughtUp   atomic.Bool

	nodes     index
	selection atomic.Pointer[ledger.Selection]
	// clock counts changes to nodes and to the selection, and selectedAt is its value at the last of the latter.
	clock, selectedAt atomic.Uint64
	// reservations maps the UID of a pod that the watch has not shown bound to its node's name.
	reservations sync.Map
	// lastVersion is the newest resource version that the pod handler has seen.
	lastVersion string

	waiting waitList
	// dirty has the names of nodes that have changed since they turned a pod away.
	dirty workqueue.TypedInterface[string]
	// suspects has pods of ours that ended without having started.
	suspects workqueue.TypedInterface[podRef]
	refusals *prometheus.CounterVec
}

// New returns a fleet that knows no node. Exporter pods are looked for in namespace.
func New(namespace string, client kubernetes.Interface, activate Activator) *Fleet {
	f := &Fleet{
		namespace:  namespace,
		client:     client,
		activate:   activate,
		nodeLister: corelisters.NewNodeLister(cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)),
		dirty:      workqueue.NewTyped[string](),
		suspects:   workqueue.NewTyped[podRef](),
		refusals:   newRefusalCounter(),
	}
	f.selection.Store(new(ledger.EveryNode()))
	return f
}

// Watch adds the fleet's handlers to the scheduler's informers, and works until ctx ends.
func (f *Fleet) Watch(ctx context.Context, factory informers.SharedInformerFactory, config *rest.Config) error {
	custom, err := newCustomClient(config)
	if err != nil {
		return fmt.Errorf("making a client for custom resources: %w", err)
	}
	pods, err := factory.Core().V1().Pods().Informer().AddEventHandler(podHandler{f})
	if err != nil {
		return fmt.Errorf("watching pods: %w", err)
	}
	newInformer := func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer { return newReportInformer(custom) }
	reports, err := factory.InformerFor(&published{}, newInformer).AddEventHandler(reportHandler{f})
	if err != nil {
		return fmt.Errorf("watching NodeResourceTopologies: %w", err)
	}
	if _, err := factory.Policy().V1().PodDisruptionBudgets().Informer().AddEventHandler(f.budgetHandler()); err != nil {
		return fmt.Errorf("watching disruption budgets: %w", err)
	}
	f.nodeLister = factory.Core().V1().Nodes().Lister()
	f.synced = []cache.InformerSynced{pods.HasSynced, reports.HasSynced}

	go drain(ctx, f.dirty, f.wake)
	go drain(ctx, f.suspects, func(pod podRef) { f.countRefusal(ctx, pod) })
	go wait.Until(f.sweep, time.Minute, ctx.Done())
	return f.watchSelection(ctx, custom)
}

func drain[T comparable](ctx context.Context, queue workqueue.TypedInterface[T], handle func(T)) {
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
func (f *Fleet) View(name string) *View { return f.nodes.get(name).ref().View() }

// Find returns the way to a Node of the scheduler's snapshot. After [Fleet.Expect] it takes no lock.
func (f *Fleet) Find(object *corev1.Node) Ref { return f.nodes.find(object) }

// Expect names the nodes that are about to be asked for.
func (f *Fleet) Expect(infos []fwk.NodeInfo) { f.nodes.learn(infos) }

// Suppose returns a node's states once the given pods have left, or nil if there are too many.
func (f *Fleet) Suppose(name string, gone []types.UID) (state *numa.Node) {
	f.read(name, func(n *node) { state = n.ledger.State(gone...) })
	return state
}

// Holders lists the pods that may hold something on a node.
func (f *Fleet) Holders(name string) (uids []types.UID) {
	f.read(name, func(n *node) { uids = n.ledger.Holders() })
	return uids
}

// Terminating lists the pods that are on their way out of a node.
func (f *Fleet) Terminating(name string) (uids []types.UID) {
	f.read(name, func(n *node) { uids = n.ledger.Terminating() })
	return uids
}

// Doubt names the pods that a node waits for while its view has no state.
func (f *Fleet) Doubt(name string) (doubt numa.Doubt) {
	f.read(name, func(n *node) { doubt = n.ledger.Doubt() })
	return doubt
}

// Reserve charges a pod to a node.
func (f *Fleet) Reserve(name string, pod ledger.Pod) {
	f.reservations.Store(pod.UID, name)
	f.change(name, func(n *node) { n.ledger.Reserve(pod) })
}

// Unreserve undoes Reserve, unless the pod has been seen on the node since.
func (f *Fleet) Unreserve(uid types.UID) {
	if name, found := f.reservations.LoadAndDelete(uid); found {
		f.change(name.(string), func(n *node) { n.ledger.Unreserve(uid) })
	}
}

// BeginBind waits for a reserved pod's turn, and reports whether it still fits.
// If it does, the turn lasts until EndBind or Unreserve. A pod that has not asked
// for alignment needs no turn on a node that is not ours.
func (f *Fleet) BeginBind(ctx context.Context, name string, uid types.UID, asksForAlignment bool) (bool, error) {
	n := f.nodes.get(name)
	switch {
	case n == nil:
		return false, nil
	case !asksForAlignment && !n.known() && f.leftAlone(name):
		return true, nil
	}
	return n.beginBind(ctx, uid)
}

// EndBind records that a pod's binding was stored.
func (f *Fleet) EndBind(name string, uid types.UID) {
	f.read(name, func(n *node) {
		n.ledger.EndBind(uid)
		n.wakeBinds()
	})
}

// SetReport gives a node a report that is taken on trust, with no exporter behind it.
func (f *Fleet) SetReport(report *numa.Report) error {
	p := newPublished(report, nil)
	f.publish(report.Node, p)
	return p.err
}

func (f *Fleet) publish(name string, p *published) {
	f.change(name, func(n *node) {
		n.published = p
		if p == nil {
			n.ledger.SetReport(nil)
		} else {
			n.ledger.SetReport(p.report)
		}
	})
}

// read runs fn on a locked node, if there is one. It must not alter the node's view.
func (f *Fleet) read(name string, fn func(*node)) {
	if n := f.nodes.get(name); n != nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		fn(n)
	}
}

// change runs fn on a locked node, and tells whoever waits on that node.
func (f *Fleet) change(name string, fn func(*node)) {
	n := f.lock(name)
	defer f.unlock(n)
	fn(n)
	n.forgetView()
	n.changedAt = f.clock.Add(1)
	n.wakeBinds()
	if len(n.refused) > 0 {
		f.dirty.Add(name)
	}
}

// lock returns a locked node, which it adds if need be.
func (f *Fleet) lock(name string) *node {
	for {
		n := f.nodes.getOrAdd(name)
		if n.mu.Lock(); !n.removed {
			return n
		}
		n.mu.Unlock()
	}
}

// unlock also drops a node of which nothing is left.
func (f *Fleet) unlock(n *node) {
	if n.published == nil && len(n.exporters) == 0 && len(n.refused) == 0 && n.ledger.Empty() {
		n.removed = true
		f.nodes.remove(n.name)
	}
	n.mu.Unlock()
}
