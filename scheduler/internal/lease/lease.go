// Package lease lets a replica act only while it knows that it still leads.
//
// Leader election alone does not: a leader that was frozen past its lease goes on
// for a whole renew deadline after it resumes, beside its successor.
package lease

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// errLeaseLost keeps a former leader from leading again, or from releasing its successor's lease.
// Its reservations were made without the successor's pods, so it has to exit.
var errLeaseLost = errors.New("another replica has taken over the lease")

// Guard follows the renewals of a lease. Until it watches an election, it allows everything.
//
// A renewal proves that the lease holds for one renew deadline from the moment at which it
// was sent. No other replica takes over for a whole lease duration from a later moment, and
// the difference is the margin in which the API server finishes or drops our last calls.
type Guard struct {
	term time.Duration

	mu sync.Mutex
	// until is when the last renewal stops proving that the lease holds.
	until     time.Time
	led, lost bool
	// calls counts the calls of Do that are under way.
	calls int
	// changed is closed at the next change. It is nil while nobody waits.
	changed chan struct{}
}

// Watch puts the guard between an election and its lock. Call it before the election runs.
func (g *Guard) Watch(election *leaderelection.LeaderElectionConfig) {
	g.term = election.RenewDeadline
	election.Lock = guardedLock{election.Lock, g}
}

// Await blocks until the lease is known to hold. A replica that has lost it waits here until it exits.
func (g *Guard) Await(ctx context.Context) error {
	return g.when(ctx, func() bool { return g.term == 0 || g.holds() }, func() {})
}

// Holds reports whether Await would return at once.
func (g *Guard) Holds() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.term == 0 || g.holds()
}

// Do makes an API call once the lease is known to hold. The call's context ends when that knowledge
// does, and not with ctx: a replica that is stopping has to learn the outcome before it hands over.
func (g *Guard) Do(ctx context.Context, call func(context.Context) error) error {
	if g.term == 0 {
		return call(ctx)
	}
	var deadline time.Time
	err := g.when(ctx, g.holds, func() {
		deadline = g.until
		g.calls++
	})
	if err != nil {
		return err
	}
	defer g.change(func() { g.calls-- })
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	return call(ctx)
}

// holds asks both clocks. The monotonic one stands still while a machine is suspended, and the other can be set back.
func (g *Guard) holds() bool {
	now := time.Now()
	return now.Before(g.until) && now.Round(0).Before(g.until.Round(0))
}

// when waits until ready is true, and then runs action under the same lock.
func (g *Guard) when(ctx context.Context, ready func() bool, action func()) error {
	for ctx.Err() == nil {
		g.mu.Lock()
		if ready() {
			action()
			g.mu.Unlock()
			return nil
		}
		if g.changed == nil {
			g.changed = make(chan struct{})
		}
		changed := g.changed
		g.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (g *Guard) change(edit func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	edit()
	if g.changed != nil {
		close(g.changed)
		g.changed = nil
	}
}

func (g *Guard) isLost() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.lost
}

// guardedLock tells a guard what the elector reads and writes.
type guardedLock struct {
	resourcelock.Interface
	guard *Guard
}

func (l guardedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if g := l.guard; err == nil && record.HolderIdentity != l.Identity() {
		g.change(func() { g.until, g.lost = time.Time{}, g.led })
	}
	return record, raw, err
}

func (l guardedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renew(func() error { return l.Interface.Create(ctx, record) })
}

func (l guardedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	write := func() error { return l.Interface.Update(ctx, record) }
	if record.HolderIdentity != l.Identity() {
		return l.release(ctx, write)
	}
	return l.renew(write)
}

func (l guardedLock) renew(write func() error) error {
	g := l.guard
	if g.isLost() {
		return errLeaseLost
	}
	sent := time.Now()
	err := write()
	switch {
	case err == nil:
		g.change(func() { g.until, g.led = sent.Add(g.term), true })
	case apierrors.IsConflict(err), apierrors.IsNotFound(err): // someone else has written or deleted the lease
		g.change(func() { g.until = time.Time{} })
	}
	return err
}

// release waits for the calls under way, because a standby takes a released lease at once.
func (l guardedLock) release(ctx context.Context, write func() error) error {
	g := l.guard
	if g.isLost() {
		return errLeaseLost
	}
	g.change(func() { g.until = time.Time{} })
	if err := g.when(ctx, func() bool { return g.calls == 0 }, func() {}); err != nil {
		return err
	}
	return write()
}
