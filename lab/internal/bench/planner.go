package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/module/guard"
)

const (
	// backlogSize is the number of unlike pods for which plans are made during a burst.
	backlogSize = 20
	// replicasPerSet keeps the size of an owner the same on every fleet.
	replicasPerSet = 10
	// scrapeEvery is long, since a scrape of a large fleet competes with the planner.
	scrapeEvery = 2 * time.Second
)

// suggesting plans as mode Move does, but changes nothing, and so plans again for as long as a pod waits.
var suggesting = &v1.MakeRoom{Mode: v1.MakeRoomSuggest, After: &metav1.Duration{}}

// planCases are the pods that are planned for, with the outcome that the scheduler must count for each.
var planCases = []struct {
	name, outcome string
	curable       bool
}{{"plan one move", "suggested", true}, {"find that no moves help", "not_found", false}}

// planner times the scheduler's plans on a fleet and on one ten times its size, and other pods while it plans.
func (r *run) planner(ctx context.Context) error {
	sizes := []int{r.scaled(500), 10 * r.scaled(500)}
	times := make([][]series, len(sizes))
	for i, nodes := range sizes {
		r.logf("Fragmenting %d nodes", nodes)
		if err := r.withBed(ctx, uniformFleet(nodes), true, func(ctx context.Context, b *bed) (err error) {
			if err := b.fragment(ctx, r.ours.profile()); err != nil {
				return err
			}
			if times[i], err = r.timePlans(ctx, b); err != nil || i > 0 {
				return err
			}
			return r.burstBesidePlans(ctx, b)
		}); err != nil {
			return err
		}
	}
	for i, c := range planCases {
		r.compareRounds(fmt.Sprintf("Time to %s on %d nodes (baseline: %d nodes)", c.name, sizes[1], sizes[0]), "ms",
			[]series{times[1][i], times[0][i]}, atMost(12, "the baseline"))
	}
	return nil
}

// fragment gives each node a pod of 24 CPUs that cannot move, and a replica of 8 in its other zone. That leaves 6 and 22 free.
func (b *bed) fragment(ctx context.Context, scheduler string) error {
	sets := (len(b.nodes) + replicasPerSet - 1) / replicasPerSet
	if err := each(ctx, sets, func(ctx context.Context, i int) error {
		nodes := b.nodes[i*replicasPerSet : min((i+1)*replicasPerSet, len(b.nodes))]
		like := pinnedPod(scheduler, 8).in(residentNamespace)
		like.Labels["app"] = fmt.Sprint("web-", i)
		owner, err := b.createReplicaSet(ctx, like.Labels["app"], len(nodes), like)
		if err != nil {
			return err
		}
		for _, n := range nodes {
			replica := podBuilder{like.DeepCopy()}
			replica.OwnerReferences, replica.Spec.NodeName = []metav1.OwnerReference{*owner}, n.name
			if err := n.fragment(ctx, replica); err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return err
	}
	return b.settle(ctx)
}

func (n *lightNode) fragment(ctx context.Context, replica podBuilder) error {
	fixed := pinnedPod("", 24).in(residentNamespace).on(n.name)
	if err := errors.Join(n.bed.create(ctx, fixed.Pod), n.bed.create(ctx, replica.Pod)); err != nil {
		return err
	}
	return errors.Join(n.runResidents(fixed, replica), n.bed.setPhase(ctx, replica.Pod, corev1.PodRunning, ""))
}

// splitPod fits no fragmented node. A curable one fits on any, once the replica has left. No two variants have the same shape.
func splitPod(scheduler string, curable bool, variant int) podBuilder {
	pod := newPod(scheduler, container("app", "28", fmt.Sprint(512+variant, "Mi")))
	if !curable {
		pod.Spec.Containers = append(pod.Spec.Containers, container("helper", "8", "512Mi"))
	}
	return pod
}

// timePlans returns the milliseconds of a plan for each case and round. Only one pod waits at a time, so each plan also reads the cluster.
func (r *run) timePlans(ctx context.Context, b *bed) (times []series, err error) {
	c := r.ours.makingRoom(suggesting)
	s, err := b.startScheduler(ctx, c)
	if err != nil {
		return nil, err
	}
	defer s.Kill()
	for _, kind := range planCases {
		if err := b.create(ctx, splitPod(c.profile(), kind.curable, 0).Pod); err != nil {
			return nil, err
		}
		profiled := r.profile(ctx, s, fmt.Sprint(kind.outcome, "-", len(b.nodes)))
		rounds, err := s.timeRounds(ctx, kind.outcome, r.Rounds)
		if err := errors.Join(err, <-profiled, b.clear(ctx)); err != nil {
			return nil, err
		}
		r.logf("It takes %.1f ms to %s on %d nodes", rounds.median(), kind.name, len(b.nodes))
		times = append(times, rounds)
	}
	return times, nil
}

// timeRounds waits for a plan with the outcome. Each round is then the mean of at least two more.
func (s *scheduler) timeRounds(ctx context.Context, outcome string, rounds int) (means series, err error) {
	before, err := s.awaitPlans(ctx, func(now planning) bool { return now.outcomes[outcome] > 0 })
	if err != nil {
		return nil, fmt.Errorf("waiting for outcome %s: %w", outcome, err)
	}
	for range rounds {
		after, err := s.awaitPlans(ctx, func(now planning) bool { return now.count >= before.count+2 })
		if err != nil {
			return nil, err
		}
		means, before = append(means, 1000*(after.seconds-before.seconds)/(after.count-before.count)), after
	}
	return means, nil
}

// planning is what a scheduler has counted of its plans since its start.
type planning struct {
	count, seconds float64
	outcomes       map[string]float64
}

func (s *scheduler) planning(ctx context.Context) (planning, error) {
	metrics, err := s.get(ctx, "/metrics")
	read := func(series string) (value float64) {
		if err == nil {
			value, err = numberAfter(metrics, "nearside_scheduler_room_"+series+" ")
		}
		return value
	}
	now := planning{count: read("planning_seconds_count"), seconds: read("planning_seconds_sum"), outcomes: map[string]float64{}}
	for _, outcome := range []string{"placed", "suggested", "not_found"} {
		now.outcomes[outcome] = read(fmt.Sprintf("plans_total{outcome=%q}", outcome))
	}
	return now, err
}

func (s *scheduler) awaitPlans(ctx context.Context, enough func(planning) bool) (planning, error) {
	for start := time.Now(); time.Since(start) < patience; {
		if !guard.Sleep(ctx, scrapeEvery) {
			return planning{}, context.Cause(ctx)
		}
		if now, err := s.planning(ctx); err != nil || enough(now) {
			return now, err
		}
	}
	return planning{}, fmt.Errorf("the scheduler has made too few plans in %s", patience)
}

// burstBesidePlans gives the baseline the same waiting pods.
func (r *run) burstBesidePlans(ctx context.Context, b *bed) error {
	on, off := r.ours.makingRoom(suggesting), r.ours
	on.name, on.backlog, off.name, off.backlog = "planning", backlogSize, "not-planning", backlogSize
	r.contenders = []contender{on, off}
	name := fmt.Sprintf("Other pods a second while plans are made, %d nodes (baseline: makeRoom unset)", len(b.nodes))
	return r.raceRates(ctx, b, name, burst{pods: r.scaled(2000), silent: true, closeCall: true}, atLeast(0.9, "the baseline"))
}

// addBacklog creates the pods that wait during the contender's burst.
func (b *bed) addBacklog(ctx context.Context, c contender) error {
	for i := range c.backlog {
		if err := b.create(ctx, splitPod(c.profile(), i%2 == 0, i).Pod); err != nil {
			return err
		}
	}
	return nil
}

// checkPlanned fails if a burst that was to run beside plans has met none.
func (r *run) checkPlanned(ctx context.Context, c contender, s *scheduler) error {
	if !c.makesRoom {
		return nil
	}
	made, err := s.planning(ctx)
	if err != nil {
		return err
	}
	if made.count == 0 {
		return errors.New("no plan was made during the burst; raise --scale")
	}
	r.logf("%.0f plans took %.0f ms during the burst", made.count, 1000*made.seconds)
	return nil
}
