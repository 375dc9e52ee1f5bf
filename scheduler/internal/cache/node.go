package cache

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/ledger"
)

// unknown is the view of a node of which nothing has been heard.
var unknown = new(ledger.Ledger).View()

// node is the cache's entry for one node.
type node struct {
	name string
	// view is nil after a change, until it is next asked for.
	view atomic.Pointer[ledger.View]
	// memo caches one verdict by the view: a ShapeKey in its upper bits, and its score or noScore in the lowest eight.
	memo *atomic.Uint64

	mu     sync.Mutex
	ledger ledger.Ledger
	trial  trial
	// pool is that of the last exporter that was seen on the node.
	pool string
	// changedAt is the cache's clock at the last change.
	changedAt uint64
	// changed is closed at the next change. It is nil while no bind waits.
	changed chan struct{}
	// refused has the groups of waiting pods that this node has refused.
	refused map[*waitGroup]Refusal
	// removed is set once the cache no longer holds this node.
	removed bool
}

// ref returns the zero Ref for a nil node.
func (n *node) ref() Ref {
	if n == nil {
		return Ref{}
	}
	return Ref{n, n.memo}
}

func (n *node) forgetView() {
	n.view.Store(nil)
	n.memo.Store(0)
	n.trial.steps = nil
}

func (n *node) currentView() *ledger.View {
	if view := n.view.Load(); view != nil {
		return view
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.lockedView()
}

func (n *node) lockedView() *ledger.View {
	view := n.view.Load()
	switch {
	case view != nil:
		return view
	case n.trial.active():
		view = n.trial.view(&n.ledger)
	default:
		view = n.ledger.View()
	}
	n.view.Store(view)
	return view
}

func (n *node) known() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.ledger.Standing(time.Now()) != ledger.NoExporter
}

// beginBind blocks until it is the pod's turn, and reports whether the pod still fits.
func (n *node) beginBind(ctx context.Context, uid types.UID) (bool, error) {
	for {
		turn, changed := n.tryBind(uid)
		if turn != ledger.Wait {
			return turn == ledger.Go, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
}

func (n *node) tryBind(uid types.UID) (ledger.Turn, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ledger.Standing(time.Now()) != ledger.Usable {
		return ledger.Withdraw, nil
	}
	reordered := !n.ledger.IsNext(uid)
	turn := n.ledger.BeginBind(uid)
	switch {
	case turn == ledger.Go && reordered:
		n.forgetView()
	case turn == ledger.Wait && n.changed == nil:
		n.changed = make(chan struct{})
	}
	return turn, n.changed
}

func (n *node) wakeBinds() {
	if n.changed != nil {
		close(n.changed)
		n.changed = nil
	}
}
