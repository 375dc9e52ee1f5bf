package cache

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// index finds nodes. Filtering and scoring do that for hundreds of nodes per
// pod from many goroutines, so they read a copy that needs no lock.
type index struct {
	mu    sync.RWMutex
	nodes map[string]*node
	// spareMemos is handed out in order, so that the memos of many nodes share a cache line.
	spareMemos []atomic.Uint64

	// byObject is keyed by the address of the Node, which the informer never changes in place.
	// A name as the key would cost two more CPU cache misses. It is nil after a node has come or gone.
	byObject atomic.Pointer[map[*corev1.Node]Ref]
	// all has every node, in random order. It too is nil after a node has come or gone.
	all atomic.Pointer[[]Ref]
	// misses counts the look-ups that byObject could not answer.
	misses atomic.Int64
}

// get returns nil if there is no such node.
func (x *index) get(name string) *node {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.nodes[name]
}

func (x *index) find(object *corev1.Node) Ref {
	if byObject := x.byObject.Load(); byObject != nil {
		if ref, known := (*byObject)[object]; known {
			return ref
		}
	}
	x.misses.Add(1)
	return x.get(object.Name).ref()
}

// refresh rebuilds byObject, once its misses have cost more than rebuilding it does.
func (x *index) refresh(infos []fwk.NodeInfo) {
	if x.misses.Load() <= int64(len(infos)) {
		return
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	byObject := make(map[*corev1.Node]Ref, len(infos))
	for _, info := range infos {
		byObject[info.Node()] = x.nodes[info.Node().Name].ref()
	}
	x.byObject.Store(&byObject)
	x.misses.Store(0)
}

func (x *index) refs() []Ref {
	if all := x.all.Load(); all != nil {
		return *all
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	all := make([]Ref, 0, len(x.nodes))
	for _, n := range x.nodes {
		all = append(all, n.ref())
	}
	rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	x.all.Store(&all)
	return all
}

func (x *index) forgetCopies() {
	x.byObject.Store(nil)
	x.all.Store(nil)
}

func (x *index) names() []string {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.Collect(maps.Keys(x.nodes))
}

func (x *index) getOrAdd(name string) *node {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.nodes[name] == nil {
		if len(x.spareMemos) == 0 {
			x.spareMemos = make([]atomic.Uint64, 64)
		}
		x.nodes[name], x.spareMemos = &node{name: name, memo: &x.spareMemos[0]}, x.spareMemos[1:]
		x.forgetCopies()
	}
	return x.nodes[name]
}

func (x *index) remove(name string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.nodes, name)
	x.forgetCopies()
}
