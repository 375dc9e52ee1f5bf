package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

const (
	replicaCPUs = 8
	// mostFree is the most CPUs that a zone of 30 has left. Half of that is 15%.
	mostFree = 9
	// rolloutLimit ends a round, since a scheduler can go on sending replacements to the nodes that refuse them.
	rolloutLimit = 10 * time.Second
)

// fragments counts the replicas that a fleet has room for, by its nodes' totals and by their zones.
type fragments struct{ byTotals, byZones int }

// rollout is one scale-up of the Deployment.
type rollout struct {
	elapsed          time.Duration
	running, refused int
}

// deployment times a Deployment that asks for what the totals of a fragmented fleet have left, under the real controllers.
func (r *run) deployment(ctx context.Context) error {
	nodes := max(r.scaled(500), 20)
	r.logf("A Deployment on %d fragmented nodes", nodes)
	return r.withBed(ctx, uniformFleet(nodes), true, func(ctx context.Context, b *bed) error {
		room, err := b.fillUnevenly(ctx, r.Seed)
		if err != nil {
			return err
		}
		controllers, err := r.startControllers(ctx, b)
		if err != nil {
			return err
		}
		defer controllers.Kill()
		b.keepsFailed.Store(true)
		if _, err := b.timeRollout(ctx, r.ours, room); err != nil {
			return fmt.Errorf("warming up: %w", err)
		}
		rollouts, err := takeTurns(r, r.Rounds, func(c contender) (rollout, error) {
			o, err := b.timeRollout(ctx, c, room)
			r.logf("%s had %d of %d pods running after %.2f s, and %d refused", c.name, o.running, room.byZones, o.elapsed.Seconds(), o.refused)
			return o, err
		})
		if err == nil {
			r.addRolloutRows(rollouts, room, nodes)
		}
		return err
	})
}

func (r *run) addRolloutRows(rollouts [][]rollout, room fragments, nodes int) {
	name := fmt.Sprintf("Time until all %d pods of a Deployment that can run are running, %d nodes that are 85%% full", room.byZones, nodes)
	for i, rounds := range rollouts {
		unfinished := slices.DeleteFunc(slices.Clone(rounds), func(o rollout) bool { return o.running == room.byZones })
		if len(unfinished) > 0 {
			name += fmt.Sprintf(" (%s was cut off in %d of %d rounds)", r.contenders[i].name, len(unfinished), len(rounds))
		}
	}
	sooner := target{"less than stock", func(ours, stock float64) bool { return ours < stock }}
	r.compareRounds(name, "s", figuresOf(rollouts, func(o rollout) float64 { return o.elapsed.Seconds() }), sooner)
	r.compareRounds("Its pods that run by then", "pods", figuresOf(rollouts, func(o rollout) float64 { return float64(o.running) }), target{})
	r.compareRounds("Its pods that kubelets have refused by then", "pods", figuresOf(rollouts, func(o rollout) float64 { return float64(o.refused) }), target{})
}

// fillUnevenly gives each zone one pod, which leaves a random number of its CPUs free.
func (b *bed) fillUnevenly(ctx context.Context, seed uint64) (room fragments, err error) {
	random, free := rand.New(rand.NewPCG(seed, 0)), make([][2]int, len(b.nodes))
	for i := range free {
		first, second := random.IntN(mostFree+1), random.IntN(mostFree+1)
		free[i] = [2]int{first, second}
		room.byTotals += (first + second) / replicaCPUs
		room.byZones += first/replicaCPUs + second/replicaCPUs
	}
	if room.byZones == 0 {
		return room, errors.New("no zone has room for a replica; raise --scale, or change --seed")
	}
	err = each(ctx, len(b.nodes), func(ctx context.Context, i int) error {
		for _, cpus := range free[i] {
			pod := pinnedPod("", zoneCPUs-cpus).in(residentNamespace).on(b.nodes[i].name)
			if err := b.runUnwatched(ctx, b.nodes[i], pod.Pod); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return room, err
	}
	return room, b.settle(ctx)
}

// startControllers runs the real controllers of Deployments and ReplicaSets. Like the schedulers, they have no rate limit.
func (r *run) startControllers(ctx context.Context, b *bed) (*process.Process, error) {
	program, err := assets.Kubernetes(ctx, assets.ControllerManager, r.Log)
	if err != nil {
		return nil, err
	}
	return process.Start(process.Spec{Path: program, Log: b.LogFile(assets.ControllerManager), Args: []string{
		"--kubeconfig=" + b.Kubeconfig, "--controllers=deployment,replicaset", "--secure-port=0", "--leader-elect=false", "--kube-api-qps=-1",
	}})
}

// timeRollout scales the contender's Deployment up from nothing, and down again.
func (b *bed) timeRollout(ctx context.Context, c contender, room fragments) (o rollout, err error) {
	if err := b.createDeployment(ctx, c); err != nil {
		return o, err
	}
	s, _, err := b.startWarm(ctx, c)
	if err != nil {
		return o, err
	}
	defer s.Kill()
	b.reportsToAPI.Store(true)
	start := time.Now()
	if err := b.scale(ctx, c.name, room.byTotals); err != nil {
		return o, err
	}
	limited, cancel := context.WithTimeout(ctx, rolloutLimit)
	defer cancel()
	unfinished := until(limited, "the replicas to run", func() int { return room.byZones - b.census.tally().in[running] })
	t := b.census.tally()
	o = rollout{elapsed: t.lastStart.Sub(start), running: t.in[running], refused: t.in[leaving]}
	if unfinished != nil {
		o.elapsed = rolloutLimit
	}
	s.Kill()
	b.reportsToAPI.Store(false)
	if o.running > room.byZones {
		return o, fmt.Errorf("%d replicas run, though the zones have room for %d", o.running, room.byZones)
	}
	return o, b.scaleDown(ctx, c.name)
}

// createDeployment returns once the controllers have acted on the Deployment, which has no replicas yet.
func (b *bed) createDeployment(ctx context.Context, c contender) error {
	pod := pinnedPod(c.profile(), replicaCPUs)
	pod.Labels["app"] = c.name
	deployment := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: c.name},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod.template()},
	}
	if err := persist(ctx, func() error {
		_, err := b.Clientset.AppsV1().Deployments(workloadNamespace).Create(ctx, deployment, metav1.CreateOptions{})
		return err
	}); err != nil {
		return err
	}
	return b.awaitNoReplicas(ctx, c.name)
}

func (b *bed) scale(ctx context.Context, name string, replicas int) error {
	patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas)
	_, err := b.Clientset.AppsV1().Deployments(workloadNamespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func (b *bed) scaleDown(ctx context.Context, name string) error {
	if err := b.scale(ctx, name, 0); err != nil {
		return err
	}
	if err := b.awaitNoReplicas(ctx, name); err != nil {
		return err
	}
	return b.clear(ctx)
}

// awaitNoReplicas waits until the Deployment's ReplicaSet wants no pod and has none, and so will create none.
func (b *bed) awaitNoReplicas(ctx context.Context, name string) error {
	return b.Await(ctx, "the ReplicaSet to be empty", func(ctx context.Context) error {
		sets, err := b.Clientset.AppsV1().ReplicaSets(workloadNamespace).List(ctx, metav1.ListOptions{LabelSelector: "app=" + name})
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(sets.Items, func(set appsv1.ReplicaSet) bool {
			return *set.Spec.Replicas == 0 && set.Status.Replicas == 0 && set.Status.ObservedGeneration == set.Generation
		}) {
			return errors.New("its controller has not got there")
		}
		return nil
	})
}
