package fleet

import (
	"maps"
	"sync"
	"sync/atomic"
)

// index finds nodes by name. Filtering and scoring do that for hundreds of
// nodes per pod from many goroutines, so they read a copy that needs no lock.
type index struct {
	mu    sync.Mutex
	nodes map[string]*node
	// frozen is nil after a node has come or gone, until it is next asked for.
	frozen atomic.Pointer[map[string]*node]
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
		x.frozen.Store(nil)
	}
	return x.nodes[name]
}

func (x *index) remove(name string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.nodes, name)
	x.frozen.Store(nil)
}
