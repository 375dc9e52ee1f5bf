package store

import (
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A store forgets its oldest changes once it has more than any of these.
const (
	HistoryChanges = 10_000
	HistoryBytes   = 16 << 20
	HistoryAge     = 5 * time.Minute
)

// change is one write. Before is nil for a creation, and after for a removal.
type change struct {
	key           Key
	before, after Object
	// size is that of before, which only the history keeps alive.
	size int
	at   time.Time
}

// history is the latest changes, one for each version. Watchers read it at their own pace,
// so a write costs the same however many they are, and waits for none of them.
type history struct {
	changes []change
	bytes   int
	latest  uint64
	// grown is closed by the next change.
	grown chan struct{}
}

func newHistory(version uint64) history { return history{latest: version, grown: make(chan struct{})} }

func (h *history) add(c change) {
	h.changes, h.bytes, h.latest = append(h.changes, c), h.bytes+c.size, h.latest+1
	for len(h.changes) > HistoryChanges || h.bytes > HistoryBytes || c.at.Sub(h.changes[0].at) > HistoryAge {
		h.bytes -= h.changes[0].size
		h.changes[0] = change{}
		h.changes = h.changes[1:]
	}
	close(h.grown)
	h.grown = make(chan struct{})
}

// since returns the changes after a version. They are valid only while the store's lock is held.
func (h *history) since(version uint64) ([]change, error) {
	oldest := h.latest - uint64(len(h.changes))
	if version < oldest || version > h.latest {
		return nil, apierrors.NewResourceExpired(fmt.Sprintf("resourceVersion %d is outside the history, %d to %d; list again", version, oldest, h.latest))
	}
	return h.changes[version-oldest:], nil
}
