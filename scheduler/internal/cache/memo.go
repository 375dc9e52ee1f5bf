package cache

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/nearside-operator/nearside/internal/ledger"
)

// ShapeKey identifies pods with equal requests, so that a node's verdict can be cached for all of them.
type ShapeKey struct {
	id uint64
	// expires limits how long a verdict is cached, since a report can go stale without any change.
	expires time.Time
}

// lastKey is shared by all profiles. They score differently, so they must not share a key.
var lastKey atomic.Uint64

// NewShapeKey returns a key for which no node has a verdict.
func NewShapeKey(now time.Time) ShapeKey {
	return ShapeKey{lastKey.Add(1), now.Add(ledger.StaleAfter / 4)}
}

// Expired reports whether the key may no longer be used. The zero ShapeKey has expired.
func (k ShapeKey) Expired(now time.Time) bool { return now.After(k.expires) }

// Ref refers to a node of the cache. The zero Ref is a node of which nothing has been heard.
type Ref struct {
	node *node
	// memo is the node's own. It is kept outside the node, so that reading it causes no CPU cache miss.
	memo *atomic.Uint64
}

// Name must not be called on the zero Ref.
func (r Ref) Name() string { return r.node.name }

// View returns what is known of the node now. It allocates only after a change.
func (r Ref) View() *ledger.View {
	if r.node == nil {
		return unknown
	}
	return r.node.currentView()
}

// StoreScore caches that the pods of a key fit by the view, and their score. A node caches this for one key only.
// It does nothing if the node has changed since, or if its report could go stale before the key expires.
func (r Ref) StoreScore(view *ledger.View, key ShapeKey, score uint8) {
	if view.Standing(key.expires) == ledger.Usable {
		r.store(view, key, score)
	}
}

// noScore is above every score.
const noScore = math.MaxUint8

// StoreNoScore caches that the pods of a key get no cached score by the view. It does not follow that they are refused.
func (r Ref) StoreNoScore(view *ledger.View, key ShapeKey) { r.store(view, key, noScore) }

func (r Ref) store(view *ledger.View, key ShapeKey, score uint8) {
	r.node.mu.Lock()
	defer r.node.mu.Unlock()
	if r.node.view.Load() == view {
		r.memo.Store(key.id<<8 | uint64(score))
	}
}

// CachedScore returns what was stored for the key, unless the node has changed since.
func (r Ref) CachedScore(key ShapeKey) (score uint8, fits bool) {
	if r.node == nil {
		return 0, false
	}
	memo := r.memo.Load()
	return uint8(memo), memo>>8 == key.id && uint8(memo) != noScore
}

// Rated reports whether a score, or the lack of one, is cached for the key. It must not be called on the zero Ref.
func (r Ref) Rated(key ShapeKey) bool { return r.memo.Load()>>8 == key.id }
