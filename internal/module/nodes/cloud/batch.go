package cloud

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nearside-operator/nearside/internal/module/guard"
)

const (
	// A single look-up waits minWindow for others to join it. Each look-up of a round adds as much to the
	// next round's wait, so a steady stream of them shares few calls.
	minWindow = 200 * time.Millisecond
	maxWindow = 6 * time.Second
	// splitWays is the number of parts in which a failed batch is tried again.
	splitWays = 8
)

// batcher lets concurrent look-ups share calls. A look-up joins only a call that has not
// been sent, so no answer is older than its look-up. Calls do not wait for each other.
type batcher[V any] struct {
	// ctx bounds the calls, which outlive any one look-up.
	ctx context.Context
	// size is the most keys in one call.
	size int
	// scope, if set, keeps keys with different results out of one call.
	scope func(key string) string
	// whole keeps a failed call from being tried again in parts.
	whole bool
	// fetch leaves out the keys that have no value.
	fetch func(ctx context.Context, keys []string) (map[string]V, error)

	mu      sync.Mutex
	waiting map[string]*answer[V]
	timer   *time.Timer
	// window is the wait of a round that opens before busyUntil.
	window    time.Duration
	busyUntil time.Time
}

type answer[V any] struct {
	done  chan struct{}
	value V
	err   error
}

// coalesce returns a batcher for an API that takes one key a call.
func coalesce[V any](ctx context.Context, fetch func(ctx context.Context, key string) (V, error)) *batcher[V] {
	return &batcher[V]{ctx: ctx, size: 1, fetch: func(ctx context.Context, keys []string) (map[string]V, error) {
		value, err := fetch(ctx, keys[0])
		return map[string]V{keys[0]: value}, err
	}}
}

// get returns the key's value, which others may share, or errMissing.
func (b *batcher[V]) get(ctx context.Context, key string) (value V, err error) {
	a := b.ask(key)
	select {
	case <-a.done:
		return a.value, a.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

func (b *batcher[V]) ask(key string) *answer[V] {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		if time.Now().After(b.busyUntil) {
			b.window = minWindow
		}
		b.waiting, b.timer = map[string]*answer[V]{}, time.AfterFunc(b.window, guard.Func(b.ctx, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.dispatch()
		}))
	}
	a := b.waiting[key]
	if a == nil {
		a = &answer[V]{done: make(chan struct{})}
		b.waiting[key] = a
	}
	if b.size > 1 && len(b.waiting) == b.size && b.timer.Stop() {
		b.dispatch()
	}
	return a
}

// dispatch ends the round. The caller holds the lock.
func (b *batcher[V]) dispatch() {
	round := b.waiting
	b.waiting = nil
	b.window = min(maxWindow, minWindow*time.Duration(min(len(round), b.size)))
	b.busyUntil = time.Now().Add(b.window)

	scopes := map[string][]string{}
	for _, key := range slices.Sorted(maps.Keys(round)) {
		scope := ""
		if b.scope != nil {
			scope = b.scope(key)
		}
		scopes[scope] = append(scopes[scope], key)
	}
	for _, all := range scopes {
		for keys := range slices.Chunk(all, b.size) {
			guard.Go(b.ctx, func() { b.retryInParts(round, keys, b.send(round, keys)) })
		}
	}
}

// send answers the keys if the call succeeds.
func (b *batcher[V]) send(round map[string]*answer[V], keys []string) error {
	var values map[string]V
	// A reply that makes the cloud's library panic fails only the look-ups of its call.
	err := guard.Task(func() (err error) {
		values, err = b.fetch(b.ctx, keys)
		return err
	})()
	if err != nil {
		return err
	}
	for _, key := range keys {
		a := round[key]
		if value, found := values[key]; found {
			a.value = value
		} else {
			a.err = errMissing
		}
		close(a.done)
	}
	return nil
}

// retryInParts handles a failed call. One instance, or one zone in trouble, can stall a whole
// batch, so it is tried in parts. If no part succeeds the cloud is down, and splitting stops.
func (b *batcher[V]) retryInParts(round map[string]*answer[V], keys []string, err error) {
	if err == nil {
		return
	}
	if len(keys) > 1 && !b.whole && errors.Is(err, errStalled) {
		parts := slices.Collect(slices.Chunk(keys, (len(keys)+splitWays-1)/splitWays))
		errs := make([]error, len(parts))
		var sent sync.WaitGroup
		for i, part := range parts {
			sent.Go(guard.Func(b.ctx, func() { errs[i] = b.send(round, part) }))
		}
		sent.Wait()
		if slices.Contains(errs, nil) {
			for i, part := range parts {
				guard.Go(b.ctx, func() { b.retryInParts(round, part, errs[i]) })
			}
			return
		}
	}
	for _, key := range keys {
		round[key].err = err
		close(round[key].done)
	}
}
