package bench

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/placement/gang"
)

const (
	waitingGangSize = 8
	// quietPeriod is how long the CPU time of an idle scheduler is measured.
	quietPeriod = 20 * time.Second
)

// gangs compares our scheduler with itself: with and without a gang, and with and without gangs that wait.
func (r *run) gangs(ctx context.Context) error {
	nodes := max(r.scaled(500), 3)
	r.logf("Gangs on %d nodes", nodes)
	return r.withBed(ctx, uniformFleet(nodes), true, func(ctx context.Context, b *bed) error {
		if err := r.oneGang(ctx, b); err != nil {
			return err
		}
		return r.waitingGangs(ctx, b)
	})
}

func (r *run) oneGang(ctx context.Context, b *bed) error {
	pods, together := r.scaled(256), r.ours
	together.name, together.inGang = "gang", true
	r.contenders = []contender{together, r.ours}
	outcomes, err := r.race(ctx, b, burst{pods: pods})
	if err == nil {
		r.compareRounds(fmt.Sprintf("Time to bind a gang of %d pods on %d nodes (baseline: no gang)", pods, len(b.nodes)), "s",
			figuresOf(outcomes, outcome.seconds), atMost(2, "the baseline"))
	}
	return err
}

// waitingGangs leaves the gangs in the cluster for the baseline too, whose profile has a name that they do not ask for.
func (r *run) waitingGangs(ctx context.Context, b *bed) error {
	gangs, pods := r.scaled(100), r.scaled(1000)
	beset, alone := r.ours, r.ours.withArgs(`{"preemptionMode": "Enabled"}`)
	beset.name, alone.name, alone.config.Profiles[0].SchedulerName = "gangs-waiting", "none-waiting", new("none-waiting")
	if err := each(ctx, gangs*waitingGangSize, func(ctx context.Context, i int) error {
		return b.create(ctx, b.waitingMember(beset.profile(), i/waitingGangSize).Pod)
	}); err != nil {
		return err
	}
	r.contenders = []contender{beset, alone}
	shares, err := r.idleShares(ctx, b, gangs)
	if err != nil {
		return err
	}
	r.compare(fmt.Sprintf("Scheduler CPU while %d gangs wait and nothing changes (baseline: none wait)", gangs), "% of a core",
		shares, "under 1% of a core", shares[0] < 1)
	name := fmt.Sprintf("Single pods a second while %d gangs wait (baseline: none wait)", gangs)
	return r.raceRates(ctx, b, name, burst{pods: pods, closeCall: true}, atLeast(0.9, "the baseline"))
}

// waitingMember is a pod of a gang that fits by node totals, but not by zones. No two gangs have the same shape.
// Every node refuses the pods of the even ones. Each odd one selects three nodes, which have room for six of its pods.
func (b *bed) waitingMember(scheduler string, index int) podBuilder {
	cpus := 32 - 12*(index%2)
	pod := newPod(scheduler, container("app", fmt.Sprint(cpus), fmt.Sprint(512+index, "Mi"))).in(residentNamespace)
	if index%2 == 1 {
		chosen := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn}
		for i := range 3 {
			chosen.Values = append(chosen.Values, b.nodes[(3*index+i)%len(b.nodes)].name)
		}
		terms := []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{chosen}}}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms},
		}}
	}
	return pod.ofGang(fmt.Sprint("waiting-", index), waitingGangSize)
}

// idleShares runs the contenders side by side, and returns the percentage of a core that each uses once all the gangs' pods say why they wait.
func (r *run) idleShares(ctx context.Context, b *bed, gangs int) (shares []float64, err error) {
	schedulers, before := make([]*scheduler, len(r.contenders)), make([]time.Duration, len(r.contenders))
	for i, c := range r.contenders {
		if schedulers[i], err = b.startScheduler(ctx, c); err != nil {
			return nil, err
		}
		defer schedulers[i].Kill()
	}
	if err := b.awaitWaiting(ctx, gangs*waitingGangSize); err != nil {
		return nil, err
	}
	for i, s := range schedulers {
		if before[i], err = s.rest(ctx); err != nil {
			return nil, err
		}
	}
	if !guard.Sleep(ctx, quietPeriod) {
		return nil, context.Cause(ctx)
	}
	for i, s := range schedulers {
		after, cpuErr := s.cpu()
		shares, err = append(shares, 100*(after-before[i]).Seconds()/quietPeriod.Seconds()), cmp.Or(err, cpuErr)
	}
	return shares, err
}

func (b *bed) awaitWaiting(ctx context.Context, want int) error {
	return b.Await(ctx, "the gangs to wait", func(ctx context.Context) error {
		pods, err := b.Clientset.CoreV1().Pods(residentNamespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		count := 0
		for i := range pods.Items {
			if stageOf(&pods.Items[i]) == waiting {
				count++
			}
		}
		if count < want {
			return fmt.Errorf("%d of their %d pods do", count, want)
		}
		return nil
	})
}

func (b podBuilder) ofGang(name string, minimum int) podBuilder {
	b.Labels[gang.NameLabel], b.Labels[gang.MinimumLabel] = name, fmt.Sprint(minimum)
	return b
}
