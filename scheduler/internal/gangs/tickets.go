package gangs

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
)

const (
	// maxWait is how long a gang waits without any event, as a pod does in the stock queue.
	maxWait = 5 * time.Minute
	// minPause lets the events of one change arrive before a round, and maxPause bounds the pause after one.
	minPause, maxPause = 50 * time.Millisecond, 10 * time.Second
	// pauseFactor is the ratio of a pause to the time that the last round spent on gangs that did not fit.
	pauseFactor = 20
)

// blocker is why a gang's last attempt failed.
type blocker struct {
	// refused are the members that found no node. The cache may have them as waiters.
	refused []*corev1.Pod
	hints   []hint
	// retryAt is when the gang is tried without an event. If backoff is set, it is not tried earlier.
	retryAt time.Time
	backoff bool
}

// retries tries woken gangs in rounds. Within a round they keep their rank, and between rounds other pods get the scheduler's time.
type retries struct {
	// due has the woken gangs that have yet to be tried, and round those of them that belong to this round.
	due   map[*record]bool
	round []*record
	// current is the gang of this round that has a ticket.
	current *record
	// active is set from when a round is planned until it has ended.
	active    bool
	spent     time.Duration
	notBefore time.Time
}

// setBlocker replaces the reason for which a gang waits.
func (c *Coordinator) setBlocker(g *record, b *blocker) {
	if g.blocker != nil {
		for _, pod := range g.blocker.refused {
			c.replica.Cache().StopWaiting(pod.UID)
		}
	}
	g.blocker = b
	delete(c.retries.due, g)
	delete(c.blocked, g)
	if b != nil {
		c.blocked[g] = true
	}
}

// wake has a waiting gang tried again.
func (c *Coordinator) wake(g *record) {
	g.stale = true
	if g.blocker != nil && !g.blocker.backoff {
		c.retry(g)
	}
}

// retry puts the gang in the next round.
func (c *Coordinator) retry(g *record) {
	if !g.queued {
		c.retries.due[g] = true
		c.planRound()
	}
}

func (c *Coordinator) planRound() {
	r := &c.retries
	if r.active || len(r.due) == 0 {
		return
	}
	r.active = true
	time.AfterFunc(max(time.Until(r.notBefore), minPause), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		r.round, r.spent = slices.SortedFunc(maps.Keys(r.due), byRank), 0
		c.continueRound()
	})
}

// continueRound issues one ticket at a time, so that pods which arrive meanwhile do not wait for the whole round.
func (c *Coordinator) continueRound() {
	r := &c.retries
	for len(r.round) > 0 {
		r.current, r.round = r.round[0], r.round[1:]
		if r.due[r.current] && !r.current.queued {
			c.issueTicket(r.current)
			return
		}
	}
	r.current, r.active, r.notBefore = nil, false, time.Now().Add(min(pauseFactor*r.spent, maxPause))
	c.planRound()
}

// isTicket tells a ticket from a real pod, which has a namespace.
func isTicket(pod *corev1.Pod) bool { return pod.Namespace == "" }

// issueTicket gives the gang a place in the scheduler's queue. A gang that is partly bound goes before all other pods.
func (c *Coordinator) issueTicket(g *record) {
	c.issued++
	name, priority := fmt.Sprint("gang-", c.issued), g.rank.priority
	if g.rank.interrupted {
		priority = math.MaxInt32
	}
	g.queued, c.tickets[types.UID(name)] = true, g
	c.queue.Add(klog.NewContext(context.Background(), c.logger), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)},
		Spec:       corev1.PodSpec{SchedulerName: c.profile.ProfileName(), Priority: &priority},
	})
}

// redeem tries the gang whose ticket was popped.
func (c *Coordinator) redeem(ctx context.Context, ticket types.UID) {
	start := time.Now()
	g, t := c.beginAttempt(ctx, ticket)
	var result outcome
	if t != nil {
		result = t.decide()
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	g.queued = false
	if t != nil {
		c.endAttempt(ctx, g, t, result)
	}
	c.trying, c.missed = nil, nil
	c.dirty.Add(g.key)
	if c.retries.current == g {
		if len(result.reserved) == 0 {
			c.retries.spent += time.Since(start)
		}
		c.continueRound()
	}
}
