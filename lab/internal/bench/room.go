package bench

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

// roomCounts are the outcome of all traces under one mode.
type roomCounts struct {
	// large and small are the jobs that ran.
	large, small int
	// evictions are of small jobs' pods. Stranded are those whose replacements had not run by the end of their wait.
	evictions, stranded int
	// placed are the jobs that were bound while a plan held nodes for them, which can be before its first move.
	placed int
}

// compressed fits a mode to the trace's time. The hourly limits cannot be scaled, so they are lifted.
func compressed(mode v1.MakeRoomMode) *v1.MakeRoom {
	arrivals := func(n int) *metav1.Duration { return &metav1.Duration{Duration: time.Duration(n) * arrivalEvery} }
	return &v1.MakeRoom{Mode: mode, After: arrivals(2), Deadline: arrivals(2 * maxWait), MinPodAge: arrivals(0), MaxMovesPerHour: 1000, MaxMovesPerOwner: 1000}
}

// room plays the packing traces with large jobs that wait. The modes run side by side, since each mostly waits for the next arrival.
func (r *run) room(ctx context.Context) error {
	r.logf("The packing traces with no makeRoom, with Hold and with Move")
	names, settings := []string{"neither", "Hold", "Move"}, []*v1.MakeRoom{nil, compressed(v1.MakeRoomHold), compressed(v1.MakeRoomMove)}
	counts := make([]roomCounts, len(settings))
	if err := each(ctx, len(settings), func(ctx context.Context, i int) error {
		return r.withBed(ctx, packingFleet(), true, func(ctx context.Context, b *bed) (err error) {
			c := r.ours.makingRoom(settings[i])
			c.name = names[i]
			counts[i], err = r.playTraces(ctx, b, c)
			return err
		})
	}); err != nil {
		return err
	}
	neither, moving := counts[0], counts[2]
	for i := 1; i < len(counts); i++ {
		r.compare(fmt.Sprintf("4-GPU jobs run with %s (baseline: makeRoom unset)", names[i]), "jobs",
			[]float64{float64(counts[i].large), float64(neither.large)}, "more than the baseline", counts[i].large > neither.large)
		r.inform(fmt.Sprintf("Smaller jobs run with %s (baseline: makeRoom unset)", names[i]), "jobs", float64(counts[i].small), float64(neither.small))
	}
	r.inform("Moves (baseline: jobs that a plan placed)", "moves", float64(moving.evictions), float64(moving.placed))
	r.inform("Moves (baseline: 4-GPU jobs gained)", "moves", float64(moving.evictions), float64(moving.large-neither.large))
	r.compare("Moved pods whose replacement did not run (baseline: moves)", "pods",
		[]float64{float64(moving.stranded), float64(moving.evictions)}, "0", moving.stranded == 0)
	return nil
}

func (r *run) playTraces(ctx context.Context, b *bed, c contender) (roomCounts, error) {
	if err := b.allowMoves(ctx); err != nil {
		return roomCounts{}, err
	}
	s, err := b.startScheduler(ctx, c)
	if err != nil {
		return roomCounts{}, err
	}
	defer s.Kill()
	p := &player{bed: b, scheduler: c.profile(), workloads: owners{}}
	for i, trace := range r.packingTraces() {
		before, start := p.counts, time.Now()
		if err := p.play(ctx, trace); err != nil {
			return roomCounts{}, fmt.Errorf("%s: %w", c.name, err)
		}
		r.logf("%s, seed %d: %d large and %d smaller jobs ran in %.0f s, with %d moves", c.name, r.Seed+uint64(i),
			p.counts.large-before.large, p.counts.small-before.small, time.Since(start).Seconds(), p.counts.evictions-before.evictions)
	}
	if !c.makesRoom {
		return p.counts, nil
	}
	made, err := s.planning(ctx)
	p.counts.placed = int(made.outcomes["placed"])
	return p.counts, err
}

// allowMoves opts the workload's namespace in, and makes the record of moves in the manager's place.
func (b *bed) allowMoves(ctx context.Context) error {
	core := b.Clientset.CoreV1()
	record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: wellknown.MovesConfigMap}}
	if _, err := core.ConfigMaps(cluster.Namespace).Create(ctx, record, metav1.CreateOptions{}); err != nil {
		return err
	}
	return b.Await(ctx, "the workload's namespace", func(ctx context.Context) error {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: workloadNamespace, Labels: map[string]string{wellknown.MoveLabel: wellknown.MoveEnabled}}}
		_, err := core.Namespaces().Update(ctx, namespace, metav1.UpdateOptions{})
		return err
	})
}
