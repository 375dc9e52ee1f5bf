package bench

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

const (
	packingNodes, gpusPerZone = 16, 4
	// meanStay, in arrivals, makes the jobs ask for 95% of the GPUs.
	meanStay = 58
	// packingSeeds is the number of traces. A single one says little, since the scheduler breaks ties at random.
	packingSeeds = 3
)

// job is one arrival of the trace.
type job struct{ gpus, cpus, stay int }

// large reports whether the job needs all the GPUs of a zone.
func (j job) large() bool { return j.gpus == gpusPerZone }

func (j job) shape() string { return fmt.Sprintf("gpus-%d-cpus-%d", j.gpus, j.cpus) }

func packingTrace(seed uint64, length int) []job {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...int) int { return choices[random.IntN(len(choices))] }
	trace := make([]job, length)
	for i := range trace {
		j := job{gpus: pick(1, 1, 1, 1, 2, 2, 3, 4, 4), cpus: pick(2, 4, 8, 12, 16, 24), stay: 1 + random.IntN(2*meanStay)}
		if j.large() {
			j.cpus = pick(16, 24)
		}
		trace[i] = j
	}
	return trace
}

func (r *run) packingTraces() [][]job {
	traces := make([][]job, packingSeeds)
	for i := range traces {
		traces[i] = packingTrace(r.Seed+uint64(i), r.scaled(500))
	}
	return traces
}

func packingFleet() fleet.Fleet {
	group := machines("gpu", packingNodes, 32, "single-numa-node")
	group.DevicesPerZone = machine.Counts{gpu: machine.Each(gpusPerZone)}
	return fleet.Fleet{group}
}

func (r *run) packing(ctx context.Context) error {
	traces := r.packingTraces()
	return r.withBed(ctx, packingFleet(), true, func(ctx context.Context, b *bed) error {
		var ours float64
		workloads := owners{}
		for _, strategy := range []string{"LeastStranded", "LeastAllocated", "MostAllocated", "BalancedAllocation", "LeastNUMANodes"} {
			counts, err := b.replayAll(ctx, r.ours.withArgs(fmt.Sprintf(`{"scoringStrategy": {"type": %q}}`, strategy)), workloads, traces)
			if err != nil {
				return err
			}
			r.logf("4-GPU jobs run under %s, for each seed: %v", strategy, counts)
			ran := 0
			for _, count := range counts {
				ran += count
			}
			if strategy == "LeastStranded" {
				ours = float64(ran)
				continue
			}
			r.compare(fmt.Sprintf("4-GPU jobs run under LeastStranded (baseline: %s)", strategy), "jobs",
				[]float64{ours, float64(ran)}, "more than the baseline", ours > float64(ran))
		}
		return nil
	})
}

// replayAll plays each trace on the empty fleet.
func (b *bed) replayAll(ctx context.Context, c contender, workloads owners, traces [][]job) (counts []int, err error) {
	s, err := b.startScheduler(ctx, c)
	if err != nil {
		return nil, err
	}
	defer s.Kill()
	for _, trace := range traces {
		ran, err := b.replay(ctx, c, workloads, trace)
		if err != nil {
			return nil, err
		}
		counts = append(counts, ran)
	}
	return counts, nil
}

// replay offers the jobs one by one, drops each that has to wait, and counts the whole-zone jobs that ran.
func (b *bed) replay(ctx context.Context, c contender, workloads owners, trace []job) (ran int, err error) {
	ends := map[int][]string{}
	for step, j := range trace {
		for _, name := range ends[step] {
			if err := b.delete(ctx, name, 0); err != nil {
				return 0, err
			}
		}
		pod, err := workloads.podOf(ctx, b, j, 0, c.profile())
		if err != nil {
			return 0, err
		}
		runs, err := b.offer(ctx, pod)
		switch {
		case err != nil:
			return 0, err
		case runs:
			ends[step+j.stay], ran = append(ends[step+j.stay], pod.Name), ran+j.gpus/gpusPerZone
		default:
			// It goes before any other pod does, so that it cannot take their room.
			ends[step+1] = append([]string{pod.Name}, ends[step+1]...)
		}
	}
	return ran, b.clear(ctx)
}

// offer reports whether the pod runs at the first attempt.
func (b *bed) offer(ctx context.Context, pod podBuilder) (runs bool, err error) {
	if err := b.create(ctx, pod.Pod); err != nil {
		return false, err
	}
	err = until(ctx, "a job to be placed", func() int {
		stage := stageOf(b.census.get(pod.Name))
		runs = stage == running
		if runs || stage == waiting {
			return 0
		}
		return 1
	})
	return runs, cmp.Or(err, b.settle(ctx))
}
