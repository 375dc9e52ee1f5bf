package tokens

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/nearside-operator/nearside/internal/module/tokens"
)

// inventory has each node as it was last reconciled, and the relief that its offer is to follow.
type inventory struct {
	mu      sync.Mutex
	nodes   map[string]*tokens.Node
	reliefs map[string]tokens.Relief
}

func newInventory() *inventory {
	return &inventory{nodes: map[string]*tokens.Node{}, reliefs: map[string]tokens.Relief{}}
}

// setNode forgets the node if n is nil.
func (i *inventory) setNode(name string, n *tokens.Node) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if n == nil {
		delete(i.nodes, name)
	} else {
		i.nodes[name] = n
	}
}

// all is sorted by name, so that messages name the same node each time.
func (i *inventory) all() []*tokens.Node {
	i.mu.Lock()
	nodes := slices.Collect(maps.Values(i.nodes))
	i.mu.Unlock()
	slices.SortFunc(nodes, func(a, b *tokens.Node) int { return strings.Compare(a.Name(), b.Name()) })
	return nodes
}

// setRelief forgets the node's relief if this one moves no tokens.
func (i *inventory) setRelief(node string, relief tokens.Relief) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if relief.Zones == 0 {
		delete(i.reliefs, node)
	} else {
		i.reliefs[node] = relief
	}
}

func (i *inventory) relief(node string) tokens.Relief {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.reliefs[node]
}
