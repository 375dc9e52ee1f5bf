package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

const (
	// podsPerNode keeps the mixed fleet so full that large pods have to wait.
	podsPerNode = 5.5
	// inFlight is the most pods that have been sent and not yet tried, and mostWaiting the most that are left waiting.
	inFlight, mostWaiting = 24, 4
	// slowestStop is the most seconds that a pod takes to stop.
	slowestStop = 8
)

// churnResult is the outcome of one scheduler's run.
type churnResult struct {
	bound    int
	refusals map[string]int
	// waiting counts the pods that wait at the end, and missed those of them that some kubelet would admit.
	waiting, missed int
}

func (c churnResult) refusedPercent() float64 {
	refused := 0
	for _, count := range c.refusals {
		refused += count
	}
	return 100 * float64(refused) / float64(c.bound)
}

// churn plays side by side, since each play spends minutes waiting for leases and watches.
func (r *run) churn(ctx context.Context) error {
	pods, modes := r.scaled(20000), []bool{true, false}
	var plays sync.WaitGroup
	// The others are refused so often that a shorter run, without faults, gives their rate.
	others, otherErrs := make([]float64, len(r.contenders)-1), make([]error, len(r.contenders)-1)
	for i, c := range r.contenders[1:] {
		plays.Go(func() {
			result, err := r.play(ctx, c, max(pods/10, 100), true, false)
			if err != nil {
				otherErrs[i] = fmt.Errorf("%s: %w", c.name, err)
				return
			}
			others[i] = result.refusedPercent()
		})
	}
	results, errs := make([]churnResult, len(modes)), make([]error, len(modes))
	for i, stateFiles := range modes {
		plays.Go(func() { results[i], errs[i] = r.play(ctx, r.ours, pods, stateFiles, true) })
	}
	plays.Wait()
	for i, stateFiles := range modes {
		if errs[i] == nil {
			r.addChurnRows(pods, stateFiles, results[i], others)
		}
	}
	return errors.Join(append(errs, otherErrs...)...)
}

// addChurnRows takes the percentages of the other schedulers' pods that were refused.
func (r *run) addChurnRows(pods int, stateFiles bool, result churnResult, others []float64) {
	mode := map[bool]string{true: "with state files", false: "without state files"}[stateFiles]
	rate, mysteries := result.refusedPercent(), float64(result.refusals[unexplained])
	r.compare(fmt.Sprintf("Kubelet refusals in %d pods, %s", pods, mode), "%", append([]float64{rate}, others...), "under 0.05%", rate < 0.05)
	r.compare("Refusals that no unseen change explains, "+mode, "pods", []float64{mysteries, 0}, "0", mysteries == 0)
	for _, cause := range slices.Sorted(maps.Keys(result.refusals)) {
		if cause != unexplained {
			r.inform(fmt.Sprintf("Refusals when %s, %s", cause, mode), "pods", float64(result.refusals[cause]), 0)
		}
	}
	name := fmt.Sprintf("Of %d pods left waiting, those that a kubelet would admit, %s", result.waiting, mode)
	if stateFiles {
		r.compare(name, "pods", []float64{float64(result.missed), 0}, "0", result.missed == 0)
	} else {
		r.inform(name, "pods", float64(result.missed), 0)
	}
}

// churner keeps a fleet full while pods come and go.
type churner struct {
	*bed
	contender contender
	replicas  *replicas
	random    *rand.Rand
	// calls has the API calls and faults that are under way.
	calls *errgroup.Group
	sent  int
	// told has the pods that have been told to leave and may not have yet.
	told map[string]bool
}

func (r *run) play(ctx context.Context, c contender, pods int, stateFiles, withFaults bool) (result churnResult, err error) {
	r.logf("Churn of %d pods for %s; state files: %t", pods, c.name, stateFiles)
	err = r.withBed(ctx, mixedFleet(r.scaled(40)), stateFiles, func(ctx context.Context, b *bed) (err error) {
		counts := &refusals{byCause: map[string]int{}}
		if withFaults {
			counts.logf = r.logf
		}
		for _, n := range b.nodes {
			n.locked(func() { n.history = &history{refusals: counts, node: n.name} })
		}
		ch := &churner{bed: b, contender: c, random: rand.New(rand.NewPCG(r.Seed, 0)), told: map[string]bool{}}
		count, faults := 1, []fault(nil)
		if withFaults {
			count, faults = 2, planFaults(pods, len(b.nodes))
		}
		if ch.replicas, err = b.startReplicas(ctx, c, count); err != nil {
			return err
		}
		defer ch.replicas.stop()
		if err := ch.turnOver(ctx, pods, faults); err != nil {
			return err
		}
		r.logf("%d pods bound for %s; refused: %v", pods, c.name, counts.snapshot())
		if withFaults {
			result.waiting, result.missed, err = ch.overfill(ctx)
		}
		err = cmp.Or(err, b.settle(ctx))
		result.bound, result.refusals = b.census.tally().bindings, counts.snapshot()
		return err
	})
	return result, err
}

// turnOver sends pods, and removes one for each once the fleet is full, until so many have been bound.
func (c *churner) turnOver(parent context.Context, pods int, faults []fault) error {
	var ctx context.Context
	c.calls, ctx = errgroup.WithContext(parent)
	var err error
	for t := c.census.tally(); err == nil && t.bindings < pods; t = c.census.tally() {
		for ; err == nil && len(faults) > 0 && faults[0].at <= t.bindings; faults = faults[1:] {
			err = faults[0].inject(c, ctx)
		}
		c.makeRoom(ctx)
		c.send(ctx, c.nextPod())
		err = cmp.Or(err, until(ctx, "the scheduler and the nodes", func() int {
			t := c.census.tally()
			return c.sent - t.created + t.in[untried] + t.in[bound] - inFlight
		}))
	}
	return cmp.Or(c.calls.Wait(), err)
}

// nextPod makes every other pod slow to stop.
func (c *churner) nextPod() podBuilder {
	pod := mixedPod(c.random, c.contender.profile())
	if c.random.IntN(2) == 0 {
		pod.Annotations = map[string]string{node.StopIn: fmt.Sprint(1+c.random.IntN(slowestStop), "s")}
	}
	return pod
}

func (c *churner) send(ctx context.Context, pod podBuilder) {
	c.sent++
	c.calls.Go(func() error { return c.create(ctx, pod.Pod) })
}

// makeRoom ends a running pod in one of the three ways, if the fleet is full, and gives up on the oldest waiting pod.
func (c *churner) makeRoom(ctx context.Context) {
	maps.DeleteFunc(c.told, func(name string, _ bool) bool { return c.census.get(name) == nil })
	staying := func(s stage) []*corev1.Pod {
		return slices.DeleteFunc(c.census.at(s), func(pod *corev1.Pod) bool { return c.told[pod.Name] })
	}
	t := c.census.tally()
	if t.in[waiting] > mostWaiting {
		if pods := staying(waiting); len(pods) > mostWaiting {
			oldest := slices.MinFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
			c.told[oldest.Name] = true
			c.calls.Go(func() error { return c.delete(ctx, oldest.Name, 30) })
		}
	}
	pods := staying(running)
	if float64(len(pods)) < podsPerNode*float64(len(c.nodes)) && (t.in[waiting] < mostWaiting || len(pods) == 0) {
		return
	}
	pod, way := pods[c.random.IntN(len(pods))], c.random.IntN(3)
	c.told[pod.Name] = true
	c.calls.Go(func() error {
		if way == 0 {
			return c.byName[pod.Spec.NodeName].complete(ctx, pod)
		}
		return c.delete(ctx, pod.Name, int64(way-1)*30)
	})
}

// overfill sends more pods than fit, lets all come to rest, and puts the waiting ones to every kubelet.
func (c *churner) overfill(ctx context.Context) (waiters, missed int, err error) {
	for range len(c.nodes) {
		c.sent++
		if err := c.create(ctx, mixedPod(c.random, c.contender.profile()).Pod); err != nil {
			return 0, 0, err
		}
	}
	if err := c.comeToRest(ctx); err != nil {
		return 0, 0, err
	}
	pods, admissible := c.census.at(waiting), map[string]bool{}
	for _, pod := range pods {
		kind := numa.NewPod(pod).Signature() + pod.Spec.Containers[0].Resources.String()
		if _, known := admissible[kind]; !known {
			if admissible[kind], err = c.admitsAnywhere(pod); err != nil {
				return 0, 0, err
			}
		}
		if admissible[kind] {
			missed++
		}
	}
	if len(pods) == 0 {
		return 0, 0, errors.New("no pod was left waiting, so there is nothing to check")
	}
	return len(pods), missed, nil
}

// comeToRest waits until nothing has been bound for longer than the scheduler's longest backoff.
func (c *churner) comeToRest(ctx context.Context) error {
	const longestBackoff = 10 * time.Second
	return until(ctx, "the scheduler to rest", func() int {
		t := c.census.tally()
		left := c.sent - t.created + t.in[untried] + t.in[bound] + int(c.busy.Load())
		return left + max(int((longestBackoff+time.Second-time.Since(t.lastBinding)).Milliseconds()), 0)
	})
}

func (b *bed) admitsAnywhere(pod *corev1.Pod) (bool, error) {
	for _, n := range b.nodes {
		if !cluster.Eligible(n.object, pod) {
			continue
		}
		if verdict, err := n.kubelet.Try(n.object, pod); err != nil || verdict.Admit {
			return verdict.Admit, err
		}
	}
	return false, nil
}
