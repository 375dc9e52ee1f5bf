package gangs

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// minBackoff doubles with each error of a gang, up to maxPause.
const minBackoff = 100 * time.Millisecond

// outcome is the end of one attempt. It has reserved pods, refusals or an error.
type outcome struct {
	reserved []*placement
	err      error

	// refusals are the members that found no node in the first order that was tried, and fit is how many did.
	refusals []*refusal
	fit      int
	// room is what the gang keeps while it waits, and evict has the pods that are yet to be evicted for it.
	room  *room
	evict []*corev1.Pod
	// note says what came of preemption, or of keeping room.
	note string
}

// beginAttempt returns no trial if the gang has changed since it got its ticket, and cannot be tried.
func (c *Coordinator) beginAttempt(ctx context.Context, ticket types.UID) (*record, *trial) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.tickets[ticket]
	delete(c.tickets, ticket)
	c.setBlocker(g, nil)
	c.expireRoom(g)
	s := c.assess(g)
	if !s.ready() || time.Now().Before(s.notBefore) {
		return g, nil
	}
	c.resume(g, s)
	c.trying, g.stale = g, false
	return g, &trial{ctx: ctx, c: c, standing: s, kept: g.room, lapses: g.lapses, lapsedAt: g.lapsedAt}
}

// decide reserves the gang's pods if enough of them fit, and otherwise looks for room to keep.
func (t *trial) decide() outcome {
	if err := t.begin(); err != nil {
		return outcome{err: err}
	}
	defer t.reset()
	if t.replay(t.kept.assignments()) || t.place() {
		if t.singly {
			t.placeRest()
		}
		return t.reserve()
	}
	result := outcome{refusals: t.refusals, fit: t.fit}
	// A hold that package makeroom has for the gang takes the place of its own room.
	switch claim, held := t.c.replica.Holds.ClaimOf(t.pending[0]); {
	case !claim.Moving && t.preempt(&result):
	case held:
		result.note = strings.TrimSpace(result.note + " " + claim.Note)
	default:
		t.outwait(&result)
	}
	if t.err != nil {
		return outcome{err: t.err}
	}
	return result
}

func (c *Coordinator) endAttempt(ctx context.Context, g *record, t *trial, result outcome) {
	switch {
	case len(result.reserved) > 0:
		c.beginBinding(ctx, g, t.standing, result.reserved)
	case c.gangs[g.key] != g: // all of its pods were deleted during the trial
	case result.err != nil:
		c.backOff(g, t.pending, result.err)
	default:
		c.setRoom(g, result.room)
		c.block(g, t, result)
		if len(result.evict) > 0 {
			go c.evict(ctx, g, t.pending, result.evict)
		}
	}
}

// block leaves a gang waiting for the events that could let it in.
func (c *Coordinator) block(g *record, t *trial, result outcome) {
	b := &blocker{hints: c.hintsFor(result.refusals), retryAt: time.Now().Add(maxWait)}
	for _, r := range result.refusals {
		b.refused = append(b.refused, r.pod)
	}
	c.setBlocker(g, b)
	if g.stale || slices.ContainsFunc(c.missed, func(e event) bool { return b.liftedBy(c.logger, e) }) {
		c.retry(g)
	}

	say := func(pods []*corev1.Pod, message string) {
		c.setStatus(g, pods, unschedulable(strings.TrimSpace(message+" "+result.note)))
	}
	if !t.singly {
		next := result.refusals[len(result.refusals)-1]
		say(t.pending, g.key.Shortfall(t.minimum-t.lacking.Total+result.fit, t.minimum, next.pod.Name, next.err.Error()))
		return
	}
	for _, r := range result.refusals {
		say(podsOf(t.ofKind(r.kind)), r.err.Error())
	}
}

// backOff has a gang tried again after a pause, and tells the pods of the error.
func (c *Coordinator) backOff(g *record, pods []*corev1.Pod, err error) {
	if c.gangs[g.key] != g {
		return
	}
	c.logger.Error(err, "Cannot schedule a gang; trying again", "gang", g.key)
	c.setBlocker(g, &blocker{backoff: true, retryAt: time.Now().Add(min(minBackoff<<min(g.failures, 16), maxPause))})
	g.failures++
	c.setStatus(g, pods, status{corev1.PodReasonSchedulerError, "gang " + g.key.String() + " is tried again: " + err.Error()})
	c.dirty.Add(g.key)
}
