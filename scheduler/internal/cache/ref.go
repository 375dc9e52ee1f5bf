package cache

import (
	"sync/atomic"
	"time"
)

// Kind stands for like pods, which a node that has not changed need judge only once.
type Kind struct {
	id uint64
	// ends is when the kind must give way to a new one, since a report can go stale with no change.
	ends time.Time
}

// kinds is shared by all profiles, which score differently.
var kinds atomic.Uint64

// NewKind returns a kind that no node has judged.
func NewKind(now time.Time) Kind { return Kind{kinds.Add(1), now.Add(StaleAfter / 4)} }

// Ended reports whether the kind may no longer be used. The zero Kind has ended.
func (k Kind) Ended(now time.Time) bool { return now.After(k.ends) }

// Ref leads to a node. The zero Ref is a node of which nothing has been heard.
type Ref struct {
	node *node
	// memo is the node's own. To read it takes no look at the node, and so no cache miss.
	memo *atomic.Uint64
}

// View returns what is known of the node now. It allocates only after a change.
func (r Ref) View() *View {
	if r.node == nil {
		return unknown
	}
	return r.node.currentView()
}

// Remember notes that pods of a kind fit by the view, and their score, in place of any other kind.
// It does nothing if the node has changed since, or if its report could go stale before the kind ends.
func (r Ref) Remember(view *View, kind Kind, score uint8) {
	if view.Standing(kind.ends) != Usable {
		return
	}
	r.node.mu.Lock()
	defer r.node.mu.Unlock()
	if r.node.view.Load() == view {
		r.memo.Store(kind.id<<8 | uint64(score))
	}
}

// Recall returns what was remembered of this kind, unless the node has changed.
func (r Ref) Recall(kind Kind) (score uint8, fits bool) {
	if r.node == nil {
		return 0, false
	}
	memo := r.memo.Load()
	return uint8(memo), memo>>8 == kind.id
}
