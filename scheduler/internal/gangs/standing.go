package gangs

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/nearside-operator/nearside/internal/placement/gang"
)

// settle is how long a gang's pods must have stopped arriving before it counts as short of pods,
// and have stopped being deleted before a new one counts as a replacement.
const settle = time.Second

// rank orders gangs that compete for room.
type rank struct {
	key gang.Key
	// interrupted is set if this scheduler's binds have stopped short of the minimum.
	interrupted bool
	// priority and created are the lowest and the earliest of the pods that have no node.
	priority int32
	created  time.Time
}

func (r rank) compare(other rank) int {
	switch {
	case r.interrupted == other.interrupted:
		return cmp.Or(cmp.Compare(other.priority, r.priority), r.created.Compare(other.created),
			cmp.Compare(r.key.Namespace, other.key.Namespace), cmp.Compare(r.key.Name, other.key.Name))
	case r.interrupted:
		return -1
	}
	return 1
}

func byRank(a, b *record) int { return a.rank.compare(b.rank) }

// standing is what a gang has and lacks at one moment.
type standing struct {
	rank
	// err says what is wrong with the minimum.
	err     error
	minimum int
	// lacking is what the bound pods leave of the minimum, and need what the next attempt has to place.
	lacking, need gang.Need
	// singly is set if each pod may be bound by itself.
	singly bool
	// pending are the pods that we could place now.
	pending []*corev1.Pod
	// foreign is a pod without a node that names another scheduler, if there is one.
	foreign *corev1.Pod
	// departing are the bound members that are terminating, or are about to.
	departing []*corev1.Pod
	// notBefore delays replacements, since the gang may be being deleted or evicted whole.
	notBefore time.Time
}

// ready reports whether the gang can be tried.
func (s *standing) ready() bool { return len(s.pending) > 0 && s.err == nil && s.need.MetBy(s.pending) }

// assess reads the gang's members. Those that are terminating, or are of an earlier run, do not count.
func (c *Coordinator) assess(g *record) *standing {
	s := &standing{rank: rank{key: g.key, priority: math.MaxInt32}}
	var live, bound []*corev1.Pod
	live, s.departing = g.liveAndDeparting()
	for _, pod := range live {
		switch {
		case g.members[pod.UID].placed() != nil:
			bound = append(bound, pod)
		case !c.owns(pod):
			s.foreign = cmp.Or(s.foreign, pod)
		case len(pod.Spec.SchedulingGates) == 0:
			s.add(pod)
		}
	}
	if len(live) > 0 {
		c.readMinimum(g, s, live, bound)
	}
	g.started = len(bound) > 0 && (g.started || s.err == nil && s.lacking.Met() || c.onlyReplacementsWait(s, bound))
	g.waived = g.waived && len(s.pending) > 0
	g.lost = g.lost && len(bound) > 0 && !g.started
	s.singly = g.started || g.waived || s.minimum == 1
	s.interrupted = !s.singly && slices.ContainsFunc(bound, c.owns)
	if s.need = s.lacking; s.singly {
		s.need = gang.Need{Total: 1}
	}
	if g.started && s.minimum > 1 {
		s.notBefore = g.deletedAt.Add(settle)
	}
	g.rank = s.rank
	return s
}

// onlyReplacementsWait tells a new leader that the gang had started. Pods that a leader left unbound are older than the bindings.
func (c *Coordinator) onlyReplacementsWait(s *standing, bound []*corev1.Pod) bool {
	return slices.ContainsFunc(bound, func(pod *corev1.Pod) bool { return c.owns(pod) && boundAt(pod).Before(s.created) })
}

// liveAndDeparting returns the members that count, by name, and those that are leaving a node.
func (g *record) liveAndDeparting() (live, departing []*corev1.Pod) {
	for _, m := range g.members {
		if m.pod.DeletionTimestamp == nil {
			live = append(live, m.pod)
		}
	}
	slices.SortFunc(live, func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	live = gang.OfCurrentControllers(live)
	staying := uidsOf(live)
	for uid, m := range g.members {
		if m.pod.Spec.NodeName != "" && !staying.Has(uid) {
			departing = append(departing, m.pod)
		}
	}
	return live, departing
}

func (s *standing) add(pod *corev1.Pod) {
	if len(s.pending) == 0 || pod.CreationTimestamp.Time.Before(s.created) {
		s.created = pod.CreationTimestamp.Time
	}
	s.pending, s.priority = append(s.pending, pod), min(s.priority, corehelpers.PodPriority(pod))
}

func (c *Coordinator) readMinimum(g *record, s *standing, live, bound []*corev1.Pod) {
	g.references = map[gang.Reference]bool{}
	minimum, err := gang.Minimum(live, func(reference gang.Reference) (*gang.PodGroup, error) {
		g.references[reference] = true
		return c.podGroups.get(reference)
	})
	s.err, s.minimum, s.lacking = err, minimum.Total, minimum.After(bound...)
	if err == nil { // a running gang stays one after a bad edit
		g.minimum = minimum.Total
	}
}

// sync takes the gang's next step.
func (c *Coordinator) sync(ctx context.Context, key gang.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.gangs[key]
	if g == nil {
		return
	}
	if s := c.advance(g); s != nil {
		c.review(ctx, g, s)
	}
}

// advance gives the gang a ticket, or leaves it waiting. It returns the standing if the gang is due for a review.
func (c *Coordinator) advance(g *record) *standing {
	if g.queued || g.binding {
		return nil
	}
	c.expireRoom(g)
	s := c.assess(g)
	switch {
	case !s.ready():
		c.halt(g)
		return c.explainHalt(g, s)
	case time.Now().Before(s.notBefore):
		c.dirty.AddAfter(g.key, time.Until(s.notBefore))
	case g.blocker == nil:
		c.issueTicket(g)
	case time.Now().Before(g.blocker.retryAt):
		c.dirty.AddAfter(g.key, time.Until(g.blocker.retryAt))
	default:
		c.retry(g)
	}
	return nil
}

// halt ends the wait of a gang that cannot be tried.
func (c *Coordinator) halt(g *record) {
	c.setBlocker(g, nil)
	c.setRoom(g, nil)
}

// explainHalt tells the pods why they are not tried, once no more of them arrive.
func (c *Coordinator) explainHalt(g *record, s *standing) (toReview *standing) {
	switch remaining := settle - time.Since(g.changedAt); {
	case len(s.pending) == 0:
	case remaining > 0:
		c.dirty.AddAfter(g.key, remaining)
	case s.err != nil:
		c.setStatus(g, s.pending, unschedulable(s.err.Error()))
	case !g.reviewed:
		c.dirty.Add(g.key)
		return s
	default:
		c.setStatus(g, s.pending, unschedulable(s.whyShort()))
	}
	return nil
}

func (s *standing) whyShort() string {
	message := s.key.Short(s.minimum-s.lacking.After(s.pending...).Total, s.minimum)
	switch controller := metav1.GetControllerOfNoCopy(s.pending[0]); {
	case s.foreign != nil:
		message += fmt.Sprintf(" Pod %s names the scheduler %s; give all of them the same one.", s.foreign.Name, s.foreign.Spec.SchedulerName)
	case controller != nil && controller.Kind == "StatefulSet" && len(s.pending) == 1:
		message += " " + gang.NeedsParallel + "."
	}
	return message
}

// includes reports whether the pod is a member of the ranked gang.
func (r rank) includes(pod *corev1.Pod) bool {
	key, isMember := gang.Of(pod)
	return isMember && key == r.key
}
