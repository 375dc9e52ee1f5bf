package gangs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/nearside-operator/nearside/internal/placement/gang"
)

// settle is how long a gang's pods must have stopped arriving before it counts as short of pods.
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
}

// ready reports whether the gang can be tried.
func (s *standing) ready() bool { return len(s.pending) > 0 && s.err == nil && s.need.MetBy(s.pending) }

// assess reads the gang's members. Those that are terminating do not count.
func (c *Coordinator) assess(g *record) *standing {
	s := &standing{rank: rank{key: g.key, priority: math.MaxInt32}}
	var live, bound []*corev1.Pod
	for _, m := range slices.SortedFunc(maps.Values(g.members), func(a, b *member) int { return cmp.Compare(a.pod.Name, b.pod.Name) }) {
		switch {
		case m.pod.DeletionTimestamp != nil:
			continue
		case m.placed() != nil:
			bound = append(bound, m.pod)
		case !c.owns(m.pod):
			s.foreign = cmp.Or(s.foreign, m.pod)
		case len(m.pod.Spec.SchedulingGates) == 0:
			s.add(m.pod)
		}
		live = append(live, m.pod)
	}
	if len(live) > 0 {
		c.readMinimum(g, s, live, bound)
	}
	g.started = len(bound) > 0 && (g.started || s.err == nil && s.lacking.Met())
	g.waived = g.waived && len(s.pending) > 0
	g.lost = g.lost && len(bound) > 0 && !g.started
	s.singly = g.started || g.waived || s.minimum == 1
	s.interrupted = !s.singly && slices.ContainsFunc(bound, c.owns)
	if s.need = s.lacking; s.singly {
		s.need = gang.Need{Total: 1}
	}
	g.rank = s.rank
	return s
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
		message := g.key.Short(s.minimum-s.lacking.After(s.pending...).Total, s.minimum)
		if s.foreign != nil {
			message += fmt.Sprintf(" Pod %s names the scheduler %s; give all of them the same one.", s.foreign.Name, s.foreign.Spec.SchedulerName)
		}
		c.setStatus(g, s.pending, unschedulable(message))
	}
	return nil
}

// review finds out whether a gang that is short of pods had started before, so that they are replacements.
// It lets go of the lock to list the pods that have succeeded, which the scheduler does not watch.
func (c *Coordinator) review(ctx context.Context, g *record, s *standing) {
	g.reviewed = true
	if s.interrupted {
		g.started = true
		return
	}
	c.mu.Unlock()
	ended, err := c.profile.ClientSet().CoreV1().Pods(g.key.Namespace).List(ctx,
		metav1.ListOptions{FieldSelector: "status.phase=" + string(corev1.PodSucceeded), ResourceVersion: "0"})
	c.mu.Lock()
	if err != nil {
		c.logger.Error(err, "Cannot list the members that have succeeded", "gang", g.key)
		g.changedAt, g.reviewed = time.Now(), false
		return
	}
	g.waived = g.reviewed && continuesRun(s, ended.Items)
}

// continuesRun reports whether members of the same run have succeeded. Those are the ones with the controller of
// a pending pod. Pods without a controller are taken to be of an earlier run if a whole minimum has succeeded.
func continuesRun(s *standing, succeeded []corev1.Pod) bool {
	byController := map[types.UID]int{}
	for i := range succeeded {
		if s.includes(&succeeded[i]) {
			byController[controllerOf(&succeeded[i])]++
		}
	}
	return slices.ContainsFunc(s.pending, func(pod *corev1.Pod) bool {
		count := byController[controllerOf(pod)]
		return count > 0 && (controllerOf(pod) != "" || count < s.minimum)
	})
}

func controllerOf(pod *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.UID
	}
	return ""
}

// includes reports whether the pod is a member of the ranked gang.
func (r rank) includes(pod *corev1.Pod) bool {
	key, isMember := gang.Of(pod)
	return isMember && key == r.key
}
