package fleet

import (
	"maps"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// index finds nodes by name. Filtering and scoring do that for hundreds of
// nodes per pod from many goroutines, so they read a copy that needs no lock.
type index struct {
	mu    sync.Mutex
	nodes map[string]*node
	// frozen is nil after a node has come or gone, until it is next asked for.
	frozen atomic.Pointer[map[string]*node]

	// shortcuts finds nodes by the address of their Node, which the informer never changes in place.
	// Hashing and comparing a name cost two cache misses, which was half of the plugin's time.
	// It is nil after a node has come or gone, and misses counts the look-ups that it has failed.
	shortcuts atomic.Pointer[map[*corev1.Node]*node]
	misses    atomic.Int64
}

// of returns nil if there is no such node.
func (x *index) of(object *corev1.Node) *node {
	if shortcuts := x.shortcuts.Load(); shortcuts != nil {
		if n, known := (*shortcuts)[object]; known {
			return n
		}
	}
	x.misses.Add(1)
	return x.all()[object.Name]
}

// learn makes new shortcuts, once the misses have cost more than that does.
func (x *index) learn(infos []fwk.NodeInfo) {
	if x.misses.Load() <= int64(len(infos)) {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	shortcuts := make(map[*corev1.Node]*node, len(infos))
	for _, info := range infos {
		shortcuts[info.Node()] = x.nodes[info.Node().Name]
	}
	x.shortcuts.Store(&shortcuts)
	x.misses.Store(0)
}

// all returns a map that must not be changed.
func (x *index) all() map[string]*node {
	if nodes := x.frozen.Load(); nodes != nil {
		return *nodes
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.frozen.Load() == nil {
		x.frozen.Store(new(maps.Clone(x.nodes)))
	}
	return *x.frozen.Load()
}

// get returns nil if there is no such node.
func (x *index) get(name string) *node {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.nodes[name]
}

func (x *index) getOrAdd(name string) *node {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.nodes == nil {
		x.nodes = map[string]*node{}
	}
	if x.nodes[name] == nil {
		x.nodes[name] = &node{name: name}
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

func (x *index) forgetCopies() {
	x.frozen.Store(nil)
	x.shortcuts.Store(nil)
}
