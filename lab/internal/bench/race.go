package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// burst is pods of 4 CPUs that all reach a scheduler at once.
type burst struct {
	pods int
	// withCPU lets the scheduler read the reports that follow the last binding, so that its CPU time is complete.
	withCPU bool
	// silent keeps the nodes from writing. Their share of the cores varies, and is most of the difference between two rounds.
	silent bool
	// closeCall triples the rounds, for a target that is nearer to 1 than two like rounds are to each other.
	closeCall bool
	// preferring gives the pods a preferred node affinity, which rules out a shortlist.
	preferring bool
}

func (u burst) pod(c contender) podBuilder {
	pod := pinnedPod(c.profile(), 4)
	if u.preferring {
		every := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpExists}
		term := corev1.PreferredSchedulingTerm{Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{every}}}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{term},
		}}
	}
	if c.inGang {
		return pod.ofGang("burst", u.pods)
	}
	return pod
}

// outcome is one timed burst. Its CPU time is zero unless it was asked for.
type outcome struct{ elapsed, cpu time.Duration }

// takeTurns returns each contender's outcome for each round. Each round begins with another contender.
func takeTurns[T any](r *run, rounds int, measure func(contender) (T, error)) ([][]T, error) {
	outcomes := make([][]T, len(r.contenders))
	for round := range rounds {
		for turn := range r.contenders {
			i := (round + turn) % len(r.contenders)
			measured, err := measure(r.contenders[i])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", r.contenders[i].name, err)
			}
			outcomes[i] = append(outcomes[i], measured)
		}
	}
	return outcomes, nil
}

// figuresOf reads one figure from each outcome of takeTurns.
func figuresOf[T any](outcomes [][]T, read func(T) float64) []series {
	figures := make([]series, len(outcomes))
	for i, rounds := range outcomes {
		for _, measured := range rounds {
			figures[i] = append(figures[i], read(measured))
		}
	}
	return figures
}

func (o outcome) seconds() float64 { return o.elapsed.Seconds() }

func (u burst) rate(o outcome) float64 { return float64(u.pods) / o.seconds() }

// race has the contenders take turns at the burst.
func (r *run) race(ctx context.Context, b *bed, u burst) ([][]outcome, error) {
	// A new API server's first burst is its slowest, whoever sends it.
	if !b.warm {
		if _, err := r.timeBurst(ctx, b, r.stock, burst{pods: (u.pods + 1) / 2}); err != nil {
			return nil, fmt.Errorf("warming up with %s: %w", r.stock.name, err)
		}
		b.warm = true
	}
	rounds := r.Rounds
	if u.closeCall {
		rounds *= 3
	}
	return takeTurns(r, rounds, func(c contender) (outcome, error) {
		o, err := r.timeBurst(ctx, b, c, u)
		switch {
		case err != nil:
		case u.withCPU:
			r.logf("%s bound %d pods on %d nodes in %.2f s, with %.2f s of CPU", c.name, u.pods, len(b.nodes), o.seconds(), o.cpu.Seconds())
		default:
			r.logf("%s bound %d pods on %d nodes in %.2f s", c.name, u.pods, len(b.nodes), o.seconds())
		}
		return o, err
	})
}

// raceRates adds a row with the pods a second of a race.
func (r *run) raceRates(ctx context.Context, b *bed, name string, u burst, want target) error {
	outcomes, err := r.race(ctx, b, u)
	if err == nil {
		r.compareRounds(name, "pods/s", figuresOf(outcomes, u.rate), want)
	}
	return err
}

// timeBurst creates the pods while a new scheduler is frozen, and leaves the fleet as it was.
func (r *run) timeBurst(ctx context.Context, b *bed, c contender, u burst) (o outcome, err error) {
	s, idle, err := b.startWarm(ctx, c)
	if err != nil {
		return o, err
	}
	defer s.Kill()
	if err := errors.Join(s.signal(syscall.SIGSTOP), b.addBacklog(ctx, c), b.createBurst(ctx, c, u)); err != nil {
		return o, err
	}
	profiled := r.profile(ctx, s, fmt.Sprint(c.name, "-", len(b.nodes)))
	if o.elapsed, err = b.release(ctx, s, u); err != nil {
		return o, err
	}
	if err := r.checkPlanned(ctx, c, s); err != nil {
		return o, err
	}
	if u.withCPU {
		if err := b.settle(ctx); err != nil {
			return o, err
		}
		busy, err := s.rest(ctx)
		if err != nil {
			return o, err
		}
		o.cpu = busy - idle
	}
	err = <-profiled
	s.Kill()
	return o, errors.Join(err, b.clear(ctx))
}

// release lets a frozen scheduler go on, and returns the time to its last binding.
func (b *bed) release(ctx context.Context, s *scheduler, u burst) (time.Duration, error) {
	b.reportsToAPI.Store(true)
	defer b.reportsToAPI.Store(false)
	b.silenced.Store(u.silent)
	defer b.silenced.Store(!u.withCPU)
	goal, start := b.census.tally().bindings+u.pods, time.Now()
	if err := s.signal(syscall.SIGCONT); err != nil {
		return 0, err
	}
	err := until(ctx, "pods to be bound", func() int { return goal - b.census.tally().bindings })
	return b.census.tally().lastBinding.Sub(start), err
}

// createBurst returns once the API server's watches have the pods. Only those with claims differ by more than their names.
func (b *bed) createBurst(ctx context.Context, c contender, u burst) error {
	first := u.pod(c)
	if err := b.create(ctx, first.Pod); err != nil {
		return err
	}
	if err := each(ctx, u.pods-1, func(ctx context.Context, _ int) error {
		if b.claiming {
			return b.create(ctx, u.pod(c).Pod)
		}
		return b.storePods(ctx, b.copyOf(first))
	}); err != nil {
		return err
	}
	return until(ctx, "the pods to be created", func() int { return c.backlog + u.pods - b.census.size() })
}

// startWarm has a new scheduler place one pod, so that what it does only once is not timed. It also returns the CPU time so far.
func (b *bed) startWarm(ctx context.Context, c contender) (s *scheduler, cpu time.Duration, err error) {
	if s, err = b.startScheduler(ctx, c); err != nil {
		return nil, 0, err
	}
	// No kubelet refuses one CPU that its totals have.
	runs, err := b.offer(ctx, pinnedPod(c.profile(), 1))
	if err == nil && !runs {
		err = errors.New("the first pod does not run")
	}
	if err == nil {
		err = b.clear(ctx)
	}
	if err == nil {
		cpu, err = s.rest(ctx)
	}
	if err != nil {
		s.Kill()
	}
	return s, cpu, err
}

// profile takes a CPU profile of the next seconds, if profiles were asked for. Each round has a process, and so a file, of its own.
func (r *run) profile(ctx context.Context, s *scheduler, name string) <-chan error {
	done := make(chan error, 1)
	if r.Profiles == "" {
		done <- nil
		return done
	}
	go func() {
		data, err := s.get(ctx, "/debug/pprof/profile?seconds=10")
		err = errors.Join(err, os.MkdirAll(r.Profiles, 0o755))
		if err == nil {
			err = os.WriteFile(filepath.Join(r.Profiles, fmt.Sprintf("%s-%d.pprof", name, s.PID())), data, 0o644)
		}
		done <- err
	}()
	return done
}
