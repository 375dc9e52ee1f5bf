package makeroom

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/room"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/podinfo/eviction"
)

const (
	// refusedFor is how long a pod whose eviction was refused is left out of plans.
	refusedFor = 10 * time.Minute
	// evictionShowsIn is how long the watch may take to show an eviction whose answer was lost.
	evictionShowsIn = 5 * time.Second
)

// moveAll returns when the run has an outcome, and its last replacement is ready or late.
func (r *run) moveAll(ctx context.Context) {
	err := r.dryRun(ctx)
	if err == nil {
		r.begin()
	}
	for err == nil && r.active() && ctx.Err() == nil {
		err = r.step(ctx)
	}
	if err != nil && ctx.Err() == nil {
		r.end(outcomeStopped, err.Error())
	}
}

func (r *run) dryRun(ctx context.Context) error {
	for _, move := range r.plan.Moves {
		evictable, err := r.evict(ctx, move.Pod, true)
		if err != nil {
			return err
		}
		if !evictable {
			return fmt.Errorf("pod %s has gone since the plan was made", nameOf(move.Pod))
		}
	}
	return nil
}

// step makes the next move. If none is needed, it gives the scheduler time to bind the subject.
func (r *run) step(ctx context.Context) error {
	planner, needed, err := r.check(ctx)
	switch {
	case err != nil || !r.active():
		return err
	case !needed:
		r.await(ctx, time.Now().Add(r.patience()), func() bool { return !r.active() })
		return nil
	}
	move := r.plan.Moves[0]
	// The record comes first, so that no leader's death can lose it.
	if err := r.journal.write(ctx, planner.Limits.History.With(move.Pod, time.Now(), planner.Cluster.Waiting)); err != nil {
		return fmt.Errorf("recording the move of %s: %w", nameOf(move.Pod), err)
	}
	return r.move(ctx, move)
}

// check returns once the rest of the plan holds on a cluster that was read while all of its nodes were held.
func (r *run) check(ctx context.Context) (planner *room.Planner, needed bool, err error) {
	giveUp := time.Now().Add(r.patience())
	for r.endIfDue(); r.active(); r.endIfDue() {
		request, start := room.Request{Pods: r.subject.needed}, time.Now()
		r.afterCycle(func() { request.Closed = r.replica.Holds.HeldByOthers(r.owner()) })
		planner, err = r.newPlanner(ctx)
		if err != nil {
			return nil, false, err
		}
		rest, held := planner.Check(request, r.plan), r.plan.Nodes()
		r.spent(start)
		whyNot := rest.WhyNot
		switch {
		case !rest.Found():
		case len(rest.Moves) == 0:
			return planner, false, nil
		case !held.Has(rest.Moves[0].To) || r.bindsTo(planner.Cluster, held):
			r.adopt(rest)
			whyNot = "its nodes keep changing"
		default:
			r.adopt(rest)
			r.endIfDue()
			return planner, true, nil
		}
		if time.Now().After(giveUp) {
			return nil, false, errors.New("the plan no longer holds: " + whyNot)
		}
		r.await(ctx, r.restUntil, func() bool { return !r.active() })
		if !guard.Sleep(ctx, r.tick()) {
			return nil, false, ctx.Err()
		}
	}
	return nil, false, nil
}

func (r *run) adopt(plan room.Plan) {
	r.plan = plan
	r.publish()
}

// bindsTo reports whether a pod is being bound to one of the nodes. Its DRA devices may not show as allocated yet.
func (r *run) bindsTo(cluster *placement.Cluster, nodes sets.Set[string]) bool {
	for name := range nodes {
		n := cluster.Node(name)
		if n != nil && slices.ContainsFunc(n.Pods, func(pod *corev1.Pod) bool {
			return pod.Status.Phase == corev1.PodPending && podinfo.Condition(pod, corev1.PodScheduled).Status != corev1.ConditionTrue
		}) {
			return true
		}
	}
	return false
}

// move evicts one pod, and holds its replacement's place until that is bound, whatever becomes of the subject meanwhile.
func (r *run) move(ctx context.Context, move placement.Move) error {
	next := &replacement{Move: move}
	siblings := sets.New(move.Pod.UID)
	for _, pod := range all(r.sources.pods.List) {
		if next.matches(pod) {
			siblings.Insert(pod.UID)
		}
	}
	next.siblings, r.next = siblings, next
	r.plan.Moves = r.plan.Moves[1:]
	// The eviction would be for nothing if the hold ended before the pod had left.
	leftBy := time.Now().Add(room.GracePeriod(move.Pod) + r.patience())
	if leftBy.After(r.until) {
		r.until = leftBy
	}
	r.publish()
	defer r.setNext(nil)
	owner := r.sources.ownerVersion(move.Pod)
	evicted, err := r.evictSurely(ctx, move.Pod)
	if !evicted {
		return err
	}
	r.moved++
	r.event(move.Pod, r.subject.needed[0], corev1.EventTypeNormal, reasonMoved,
		fmt.Sprintf("Evicted from %s to make room for a waiting pod; a place for its replacement is held on %s", move.Pod.Spec.NodeName, move.To))
	return r.awaitReplacement(ctx, &arrival{replacement: *next, owner: owner}, leftBy)
}

func (r *run) setNext(next *replacement, wake ...*corev1.Pod) {
	r.next = next
	r.publish(wake...)
}

// evictSurely does not take an error without an answer to mean that the pod stays.
func (r *run) evictSurely(ctx context.Context, pod *corev1.Pod) (bool, error) {
	evicted, err := r.evict(ctx, pod, false)
	leaving := func() bool { return r.sources.leaves(pod) }
	if err != nil && !isRefusal(err) && r.await(ctx, time.Now().Add(evictionShowsIn), leaving) {
		return true, nil
	}
	return evicted, err
}

// isRefusal is true of a budget's and an admission webhook's answer, and of a missing right.
func isRefusal(err error) bool {
	return errors.Is(err, eviction.ErrRefused) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsInvalid(err)
}

func (r *run) evict(ctx context.Context, pod *corev1.Pod, dryRun bool) (evicted bool, err error) {
	err = r.replica.Lease.Do(ctx, func(ctx context.Context) error {
		evicted, err = eviction.Post(ctx, r.profile.ClientSet().CoreV1().RESTClient(), pod, dryRun)
		return err
	})
	if isRefusal(err) {
		r.refused.Set(pod.UID, true, refusedFor)
		moves.WithLabelValues(outcomeRefused).Inc()
	}
	return evicted, err
}
