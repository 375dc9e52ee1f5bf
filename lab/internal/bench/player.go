package bench

import (
	"context"
	"slices"
	"time"

	"github.com/nearside-operator/nearside/internal/module/guard"
)

const (
	// arrivalEvery is the least time between two jobs. The scheduler needs some to hold nodes and move pods.
	arrivalEvery = 100 * time.Millisecond
	// maxWait is how many arrivals a large job, or a replacement, waits for room: about half of the mean stay.
	maxWait = 30
	// reactsIn is how soon the stand-in for the controllers sees that a pod has started or has been evicted.
	reactsIn = 10 * time.Millisecond
)

// player plays traces in which large jobs wait, and replaces evicted pods as their ReplicaSets would.
type player struct {
	*bed
	scheduler string
	workloads owners
	counts    roomCounts
	// now counts the arrivals, and jobs are those that run or wait.
	now  int
	jobs []*playedJob
}

type playedJob struct {
	job
	// slot gives the job a controller to itself, since the scheduler moves no pod of one that lacks replicas.
	slot int
	pod  string
	// started is set once the job has run, and ends is then its last arrival.
	started bool
	ends    int
	// waits is set until its present pod runs, which may be as late as givesUp.
	waits   bool
	givesUp int
}

// play leaves the fleet empty.
func (p *player) play(ctx context.Context, trace []job) error {
	// After the last arrival, the moves that are under way still have to end.
	replacing := func(j *playedJob) bool { return j.started && j.waits }
	for i := 0; i < len(trace) || slices.ContainsFunc(p.jobs, replacing); i++ {
		next := time.Now().Add(arrivalEvery)
		p.now++
		if err := p.endJobs(ctx); err != nil {
			return err
		}
		if i < len(trace) {
			if err := p.arrive(ctx, trace[i]); err != nil {
				return err
			}
		}
		if err := p.followUntil(ctx, next); err != nil {
			return err
		}
	}
	p.jobs = nil
	return p.clear(ctx)
}

func (p *player) isOver(j *playedJob) bool {
	if j.waits {
		return p.now >= j.givesUp
	}
	return p.now >= j.ends
}

func (p *player) endJobs(ctx context.Context) error {
	for _, j := range p.jobs {
		if !p.isOver(j) {
			continue
		}
		if j.started && j.waits {
			p.counts.stranded++
		}
		if err := p.delete(ctx, j.pod, 0); err != nil {
			return err
		}
	}
	p.jobs = slices.DeleteFunc(p.jobs, p.isOver)
	return nil
}

// arrive drops a smaller job that does not run at once, as the packing part does.
func (p *player) arrive(ctx context.Context, arrival job) error {
	j := &playedJob{job: arrival, waits: true, givesUp: p.now + maxWait}
	for slices.ContainsFunc(p.jobs, func(other *playedJob) bool { return other.shape() == j.shape() && other.slot == j.slot }) {
		j.slot++
	}
	pod, err := p.workloads.podOf(ctx, p.bed, j.job, j.slot, p.scheduler)
	if err != nil {
		return err
	}
	runs, err := p.offer(ctx, pod)
	if err != nil {
		return err
	}
	if !runs && !j.large() {
		return p.delete(ctx, pod.Name, 0)
	}
	j.pod, p.jobs = pod.Name, append(p.jobs, j)
	return nil
}

// followUntil looks at the jobs at least once, and last of all.
func (p *player) followUntil(ctx context.Context, deadline time.Time) error {
	for {
		for _, j := range p.jobs {
			if err := p.follow(ctx, j); err != nil {
				return err
			}
		}
		if !time.Now().Before(deadline) {
			return nil
		}
		if !guard.Sleep(ctx, min(reactsIn, time.Until(deadline))) {
			return context.Cause(ctx)
		}
	}
}

func (p *player) follow(ctx context.Context, j *playedJob) error {
	switch runs := stageOf(p.census.get(j.pod)) == running; {
	case runs && j.started:
		j.waits = false
	case runs:
		j.waits, j.started, j.ends = false, true, p.now+j.stay
		if j.large() {
			p.counts.large++
		} else {
			p.counts.small++
		}
	case !j.waits:
		return p.replace(ctx, j)
	}
	return nil
}

// replace gives an evicted job a new pod for the rest of its stay.
func (p *player) replace(ctx context.Context, j *playedJob) error {
	pod, err := p.workloads.podOf(ctx, p.bed, j.job, j.slot, p.scheduler)
	if err != nil {
		return err
	}
	err = p.create(ctx, pod.Pod)
	j.pod, j.waits, j.givesUp = pod.Name, true, p.now+maxWait
	p.counts.evictions++
	return err
}
