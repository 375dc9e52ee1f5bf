package host

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// health is what one run of a module says of itself.
type health struct {
	changed signal

	mu sync.Mutex
	// starting counts the start-up work that is not done.
	starting int
	// warnings are by topic.
	warnings map[string]string
}

type healthKey struct{}

// WithHealth returns a context that records warnings as a module's own does, for running its code without a host.
func WithHealth(ctx context.Context) context.Context { return withHealth(ctx, nil) }

func withHealth(ctx context.Context, changed signal) context.Context {
	return context.WithValue(ctx, healthKey{}, &health{changed: changed, warnings: map[string]string{}})
}

// healthOf returns one that nothing reads if ctx is not a module's.
func healthOf(ctx context.Context) *health {
	if h, hosted := ctx.Value(healthKey{}).(*health); hosted {
		return h
	}
	return &health{warnings: map[string]string{}}
}

// Warn reports that the module of ctx runs, but has a problem that a person should look at.
// It replaces the topic's last warning, which a nil problem withdraws. A restart of the module withdraws all.
func Warn(ctx context.Context, topic string, problem error) {
	h := healthOf(ctx)
	h.mu.Lock()
	defer h.mu.Unlock()
	if problem == nil {
		delete(h.warnings, topic)
	} else {
		h.warnings[topic] = problem.Error()
	}
	h.changed.send()
}

// Warnings returns those of the module of ctx.
func Warnings(ctx context.Context) []string { return healthOf(ctx).sortedWarnings() }

func (h *health) sortedWarnings() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(maps.Values(h.warnings))
}

// Starting keeps the module of ctx from counting as running until done is called.
func Starting(ctx context.Context) (done func()) {
	h := healthOf(ctx)
	h.addStarting(1)
	return sync.OnceFunc(func() { h.addStarting(-1) })
}

func (h *health) addStarting(delta int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.starting += delta
}

func (h *health) started() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.starting == 0
}
