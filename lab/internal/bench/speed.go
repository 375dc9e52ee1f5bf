package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

// zoneCPUs is what pods can have of each of the two zones of a uniform fleet's node.
const zoneCPUs = 30

// A full node has its exporter, and so many pinned pods and others.
const pinnedResidents, sharedResidents = 5, 24

func uniformFleet(nodes int) fleet.Fleet {
	return fleet.Fleet{withPinnedMemory(machines("node", nodes, zoneCPUs, "single-numa-node"))}
}

func (r *run) burst(ctx context.Context) error {
	nodes := r.scaled(100)
	pods := 13 * nodes
	r.logf("Burst of %d pods on %d nodes", pods, nodes)
	return r.withBed(ctx, uniformFleet(nodes), true, func(ctx context.Context, b *bed) error {
		outcomes, err := r.race(ctx, b, burst{pods: pods})
		if err == nil {
			name := fmt.Sprintf("Time to bind %d pods of 4 CPUs on %d nodes of 2x30", pods, nodes)
			r.compareRounds(name, "s", figuresOf(outcomes, outcome.seconds), atMost(1.25, "stock"))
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
			// On the smaller fleet both schedulers mostly wait for the API server.
			u := burst{pods: r.scaled(1000), withCPU: true, closeCall: nodes == sizes[0]}
			if err := r.throughput(ctx, b, u, "", atLeast(0.9, "stock"), atMost(1.2, "stock")); err != nil {
				return err
			}
			u.preferring, u.closeCall = true, false
			if err := r.throughput(ctx, b, u, ", without a shortlist", target{}, target{}); err != nil {
				return err
			}
			heap, err := r.memory(ctx, b)
			heaps = append(heaps, heap)
			return err
		}); err != nil {
			return err
		}
	}
	r.compareRounds(fmt.Sprintf("Growth of live heap from %d to %d nodes (baseline: linear)", sizes[0], sizes[1]), "times",
		[]series{{heaps[1] / heaps[0]}, {10}}, atMost(1.05, "linear"))
	return nil
}

func (r *run) throughput(ctx context.Context, b *bed, u burst, suffix string, wantRate, wantCPU target) error {
	outcomes, err := r.race(ctx, b, u)
	if err != nil {
		return err
	}
	costs := figuresOf(outcomes, func(o outcome) float64 { return 1000 * o.cpu.Seconds() / float64(u.pods) })
	r.compareRounds(fmt.Sprintf("Pods a second, %d nodes%s", len(b.nodes), suffix), "pods/s", figuresOf(outcomes, u.rate), wantRate)
	r.compareRounds(fmt.Sprintf("Scheduler CPU per pod, %d nodes%s", len(b.nodes), suffix), "ms", costs, wantCPU)
	return nil
}

// memory fills the nodes, starts each contender on them, and returns our live heap.
func (r *run) memory(ctx context.Context, b *bed) (float64, error) {
	r.logf("Filling %d nodes with 30 pods each", len(b.nodes))
	if err := b.fill(ctx); err != nil {
		return 0, err
	}
	var heaps, peaks []series
	for _, c := range r.contenders {
		r.logf("Memory of %s", c.name)
		heap, peak, err := b.measureMemory(ctx, c)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", c.name, err)
		}
		r.logf("%s has a live heap of %.0f MiB, and had %.0f MiB resident", c.name, heap, peak)
		heaps, peaks = append(heaps, series{heap}), append(peaks, series{peak})
	}
	r.compareRounds(fmt.Sprintf("Scheduler live heap, %d nodes of 30 pods", len(b.nodes)), "MiB", heaps, atMost(1.3, "stock"))
	r.compareRounds(fmt.Sprintf("Scheduler peak resident memory, %d nodes of 30 pods", len(b.nodes)), "MiB", peaks, atMost(1.3, "stock"))
	return heaps[0][0], nil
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

// fill brings each node to 30 running pods. It keeps pace with the API server, which would drop its own slower watches and list them again.
func (b *bed) fill(ctx context.Context) error {
	const nodesAtOnce = 250
	pinned, shared := pinnedPod("", 4).in(residentNamespace).on(b.nodes[0].name), burstablePod("").in(residentNamespace).on(b.nodes[0].name)
	if err := errors.Join(b.template(ctx, pinned), b.template(ctx, shared)); err != nil {
		return err
	}
	originals := append(slices.Repeat([]podBuilder{pinned}, pinnedResidents), slices.Repeat([]podBuilder{shared}, sharedResidents)...)
	for nodes := range slices.Chunk(b.nodes, nodesAtOnce) {
		if err := each(ctx, len(nodes), func(ctx context.Context, i int) error {
			var arriving, started []podBuilder
			for _, original := range originals {
				pod := b.copyOf(original).on(nodes[i].name)
				arriving, started = append(arriving, pod), append(started, podBuilder{new(*pod.Pod)})
				started[len(started)-1].Status.Phase = corev1.PodRunning
			}
			return errors.Join(b.storePods(ctx, started...), nodes[i].runResidents(arriving[:pinnedResidents]...))
		}); err != nil {
			return err
		}
		if err := errors.Join(b.awaitServed(ctx), b.settle(ctx)); err != nil {
			return err
		}
	}
	return nil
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
