package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

func uniformFleet(nodes int) fleet.Fleet {
	return fleet.Fleet{withPinnedMemory(machines("node", nodes, 30, "single-numa-node"))}
}

func (r *run) burst(ctx context.Context) error {
	nodes := r.scaled(100)
	pods := 13 * nodes
	r.logf("Burst of %d pods on %d nodes", pods, nodes)
	return r.withBed(ctx, uniformFleet(nodes), true, func(ctx context.Context, b *bed) error {
		seconds, _, err := r.race(ctx, b, pods)
		if err == nil {
			r.atMost(fmt.Sprintf("Time to bind %d pods of 4 CPUs on %d nodes of 2x30", pods, nodes), "s", seconds, 1.25)
		}
		return err
	})
}

// fleets measures speed and then memory, on a fleet and on one ten times its size.
func (r *run) fleets(ctx context.Context) error {
	var heaps []float64
	sizes := []int{r.scaled(500), 10 * r.scaled(500)}
	for _, nodes := range sizes {
		r.logf("Starting %d nodes", nodes)
		if err := r.withBed(ctx, uniformFleet(nodes), true, func(ctx context.Context, b *bed) error {
			if err := r.throughput(ctx, b); err != nil {
				return err
			}
			heap, err := r.memory(ctx, b)
			heaps = append(heaps, heap)
			return err
		}); err != nil {
			return err
		}
	}
	growth := heaps[1] / heaps[0]
	r.compare(fmt.Sprintf("Growth of live heap from %d to %d nodes (baseline: linear)", sizes[0], sizes[1]), "times",
		[]float64{growth, 10}, "at most 1.05 of linear", growth <= 10.5)
	return nil
}

func (r *run) throughput(ctx context.Context, b *bed) error {
	pods := r.scaled(1000)
	seconds, cpuSeconds, err := r.race(ctx, b, pods)
	if err != nil {
		return err
	}
	var rates, costs []float64
	for i := range seconds {
		rates, costs = append(rates, float64(pods)/seconds[i]), append(costs, 1000*cpuSeconds[i]/float64(pods))
	}
	r.atLeast(fmt.Sprintf("Pods a second, %d nodes", len(b.nodes)), "pods/s", rates, 0.9)
	r.atMost(fmt.Sprintf("Scheduler CPU per pod, %d nodes", len(b.nodes)), "ms", costs, 1.25)
	return nil
}

// race has the contenders take turns, and returns each one's median time and CPU time, in seconds.
func (r *run) race(ctx context.Context, b *bed, pods int) (seconds, cpuSeconds []float64, err error) {
	// A new API server's first burst is its slowest, whoever sends it.
	if _, _, err := r.timeBurst(ctx, b, r.stock, pods); err != nil {
		return nil, nil, fmt.Errorf("warming up with %s: %w", r.stock.name, err)
	}
	times, costs := make([][]float64, len(r.contenders)), make([][]float64, len(r.contenders))
	for round := range r.Rounds {
		for turn := range r.contenders {
			i := (round + turn) % len(r.contenders)
			elapsed, cpu, err := r.timeBurst(ctx, b, r.contenders[i], pods)
			if err != nil {
				return nil, nil, fmt.Errorf("%s: %w", r.contenders[i].name, err)
			}
			r.logf("%s bound %d pods on %d nodes in %.2f s, with %.2f s of CPU", r.contenders[i].name, pods, len(b.nodes), elapsed.Seconds(), cpu.Seconds())
			times[i], costs[i] = append(times[i], elapsed.Seconds()), append(costs[i], cpu.Seconds())
		}
	}
	for i := range r.contenders {
		seconds, cpuSeconds = append(seconds, median(times[i])), append(cpuSeconds, median(costs[i]))
	}
	return seconds, cpuSeconds, nil
}

// timeBurst creates the pods while the scheduler is frozen, so that they all
// reach it at once. The time runs to the last binding. The CPU time runs until
// the scheduler is idle, and so covers the reports that follow.
func (r *run) timeBurst(ctx context.Context, b *bed, c contender, pods int) (elapsed, cpu time.Duration, err error) {
	s, err := b.startScheduler(ctx, c)
	if err != nil {
		return 0, 0, err
	}
	defer s.Kill()
	if err := b.warmUp(ctx, c); err != nil {
		return 0, 0, err
	}
	idle, err := s.rest(ctx)
	if err := errors.Join(err, s.signal(syscall.SIGSTOP)); err != nil {
		return 0, 0, err
	}
	backlog, err := b.addBacklog(ctx, c)
	if err != nil {
		return 0, 0, err
	}
	goal := b.census.tally().bindings + pods
	if err := each(ctx, pods, func(ctx context.Context, _ int) error { return b.create(ctx, c.burstPod(pods).Pod) }); err != nil {
		return 0, 0, err
	}
	start := time.Now()
	if err := s.signal(syscall.SIGCONT); err != nil {
		return 0, 0, err
	}
	profiled := r.profile(ctx, s, fmt.Sprintf("%s-%d.pprof", c.name, len(b.nodes)))
	if err := until(ctx, "pods to be bound", func() int { return goal - b.census.tally().bindings }); err != nil {
		return 0, 0, err
	}
	elapsed = b.census.tally().lastBinding.Sub(start)
	if err := errors.Join(r.endBacklog(ctx, b, c, s, backlog), b.settle(ctx), <-profiled); err != nil {
		return 0, 0, err
	}
	busy, err := s.rest(ctx)
	s.Kill()
	return elapsed, busy - idle, errors.Join(err, b.clear(ctx))
}

// warmUp has a new scheduler place one pod, so that what it does only once is not timed.
func (b *bed) warmUp(ctx context.Context, c contender) error {
	if runs, err := b.offer(ctx, pinnedPod(c.profile(), 4)); err != nil || !runs {
		return cmp.Or(err, errors.New("the first pod does not run"))
	}
	return b.clear(ctx)
}

// profile takes a CPU profile of the next seconds, if profiles were asked for.
func (r *run) profile(ctx context.Context, s *scheduler, name string) <-chan error {
	done := make(chan error, 1)
	if r.Profiles == "" {
		done <- nil
		return done
	}
	go func() {
		data, err := s.get(ctx, "/debug/pprof/profile?seconds=10")
		if err = errors.Join(err, os.MkdirAll(r.Profiles, 0o755)); err == nil {
			err = os.WriteFile(filepath.Join(r.Profiles, name), data, 0o644)
		}
		done <- err
	}()
	return done
}

// memory fills the nodes, starts each contender on them, and returns our live heap.
func (r *run) memory(ctx context.Context, b *bed) (float64, error) {
	r.logf("Filling %d nodes with 30 pods each", len(b.nodes))
	if err := each(ctx, len(b.nodes), func(ctx context.Context, i int) error { return b.nodes[i].fill(ctx) }); err != nil {
		return 0, err
	}
	if err := b.settle(ctx); err != nil {
		return 0, err
	}
	var heaps, peaks []float64
	for _, c := range r.contenders {
		r.logf("Memory of %s", c.name)
		heap, peak, err := b.measureMemory(ctx, c)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", c.name, err)
		}
		r.logf("%s has a live heap of %.0f MiB, and had %.0f MiB resident", c.name, heap, peak)
		heaps, peaks = append(heaps, heap), append(peaks, peak)
	}
	r.atMost(fmt.Sprintf("Scheduler live heap, %d nodes of 30 pods", len(b.nodes)), "MiB", heaps, 1.3)
	r.atMost(fmt.Sprintf("Scheduler peak resident memory, %d nodes of 30 pods", len(b.nodes)), "MiB", peaks, 1.3)
	return heaps[0], nil
}

func (b *bed) measureMemory(ctx context.Context, c contender) (heap, peak float64, err error) {
	s, err := b.startScheduler(ctx, c)
	if err != nil {
		return 0, 0, err
	}
	defer s.Kill()
	if _, err := s.rest(ctx); err != nil {
		return 0, 0, err
	}
	return s.memory(ctx)
}

// fill brings a node to 30 pods: its exporter, 24 others in the shared pool, and 5 pinned ones.
func (n *lightNode) fill(ctx context.Context) error {
	var pinned []podBuilder
	for i := range 29 {
		pod := burstablePod("")
		if i < 5 {
			pod = pinnedPod("", 4)
			pinned = append(pinned, pod)
		}
		if err := n.bed.create(ctx, pod.in(residentNamespace).on(n.name).Pod); err != nil {
			return err
		}
	}
	return n.runResidents(pinned...)
}

// runResidents starts pods that the node does not watch.
func (n *lightNode) runResidents(pods ...podBuilder) (err error) {
	n.locked(func() {
		for _, pod := range pods {
			if verdict, runErr := n.run(pod.Pod); !verdict.Admit || runErr != nil {
				err = errors.Join(runErr, fmt.Errorf("node %s did not run a resident pod: %s", n.name, verdict.Message))
			}
		}
	})
	return err
}
