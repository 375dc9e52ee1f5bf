package node

import (
	"context"
	"sync"
)

// gate makes callers wait while anyone keeps it shut. The zero value is open.
type gate struct {
	mu      sync.Mutex
	keepers int
	opened  chan struct{}
}

// shut keeps the gate shut until release is first called.
func (g *gate) shut() (release func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.keepers++
	if g.keepers == 1 {
		g.opened = make(chan struct{})
	}
	return sync.OnceFunc(func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.keepers--
		if g.keepers == 0 {
			close(g.opened)
		}
	})
}

func (g *gate) isOpen() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.keepers == 0
}

func (g *gate) wait(ctx context.Context) error {
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()
	if opened != nil {
		select {
		case <-opened:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
