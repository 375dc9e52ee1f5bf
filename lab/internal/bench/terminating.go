package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/managers"
)

const (
	terminatingPods = 100
	// bindTarget is how soon a pod is to be bound beside them, and bindLimit when the benchmark gives up on it.
	bindTarget, bindLimit = 2 * time.Second, 10 * time.Second
)

// crowdedFleet has a node of each policy, with pinned memory and two kinds of device.
func crowdedFleet() (nodes fleet.Fleet) {
	for _, policy := range []string{"single-numa-node", "restricted", "best-effort", "none"} {
		group := withPinnedMemory(machines(policy, 1, 80, policy))
		group.DevicesPerZone = machine.Counts{gpu: machine.Each(8), nic: machine.Each(16)}
		nodes = append(nodes, group)
	}
	return nodes
}

// crowdPod is one of ten shapes. A hundred of them fill the first zone and part of the second.
func crowdPod(i int) podBuilder {
	switch memory := fmt.Sprintf("%dMi", 256+64*(i%7)); i % 10 {
	case 0:
		return newPod("", container("app", "2", memory, gpu, "1"))
	case 1:
		return newPod("", container("app", "1", memory, nic, "1", hugePages, "1Gi"))
	case 2:
		return newPod("", container("app", "250m", memory, nic, "1"))
	case 3:
		return newPod("", container("app", "2", memory)).after(container("init", "2", "128Mi"))
	case 4:
		return newPod("", container("app", "1", memory), container("helper", "100m", "64Mi"))
	case 5:
		return newPod("", container("app", "3", memory))
	case 6, 7:
		return newPod("", container("app", "1", memory))
	default:
		return newPod("", container("app", "100m", memory))
	}
}

// terminating times pods beside a crowd that runs, and then beside the same crowd while it is being deleted.
func (r *run) terminating(ctx context.Context) error {
	r.logf("Binding beside %d terminating pods under each policy", terminatingPods)
	return r.withBed(ctx, crowdedFleet(), true, func(ctx context.Context, b *bed) error {
		crowd, err := b.crowd(ctx)
		if err != nil {
			return err
		}
		b.reportsToAPI.Store(true)
		s, _, err := b.startWarm(ctx, r.ours)
		if err != nil {
			return err
		}
		defer s.Kill()
		baseline, err := r.slowestBinds(ctx, b)
		if err != nil {
			return err
		}
		// The light nodes do not watch the crowd's namespace, so they never stop these pods.
		if err := each(ctx, len(crowd), func(ctx context.Context, i int) error {
			return b.Clientset.CoreV1().Pods(residentNamespace).Delete(ctx, crowd[i].Name, *metav1.NewDeleteOptions(3600))
		}); err != nil {
			return err
		}
		slowest, err := r.slowestBinds(ctx, b)
		if err != nil {
			return err
		}
		name := fmt.Sprintf("Slowest bind of a one-container pod beside %d terminating pods (baseline: before their deletion)", terminatingPods)
		r.compareRounds(name, "s", []series{slowest, baseline}, target{
			fmt.Sprintf("at most %g s in every round", bindTarget.Seconds()),
			func(float64, float64) bool { return slices.Max(slowest) <= bindTarget.Seconds() },
		})
		return nil
	})
}

// crowd runs the pods that are to be deleted on every node.
func (b *bed) crowd(ctx context.Context) ([]*corev1.Pod, error) {
	pods := make([]*corev1.Pod, terminatingPods*len(b.nodes))
	err := each(ctx, len(b.nodes), func(ctx context.Context, node int) error {
		for i := range terminatingPods {
			pod := crowdPod(i).in(residentNamespace).on(b.nodes[node].name).Pod
			if err := b.runUnwatched(ctx, b.nodes[node], pod); err != nil {
				return err
			}
			pods[node*terminatingPods+i] = pod
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return pods, b.settle(ctx)
}

func (b *bed) runUnwatched(ctx context.Context, n *lightNode, pod *corev1.Pod) (err error) {
	if err := b.create(ctx, pod); err != nil {
		return err
	}
	var verdict managers.Verdict
	n.locked(func() { verdict, err = n.run(pod) })
	switch {
	case err != nil:
		return err
	case !verdict.Admit:
		return fmt.Errorf("%s refused a resident pod: %s", n.name, verdict.Message)
	}
	return b.setPhase(ctx, pod, corev1.PodRunning, "")
}

// slowestBinds returns the seconds of slowestBind in each round.
func (r *run) slowestBinds(ctx context.Context, b *bed) (rounds series, err error) {
	for range r.Rounds {
		slowest, err := b.slowestBind(ctx, r.ours)
		if err != nil {
			return nil, err
		}
		rounds = append(rounds, slowest.Seconds())
	}
	return rounds, nil
}

// slowestBind sends each node a few pods, one after another, and removes them again.
func (b *bed) slowestBind(ctx context.Context, c contender) (slowest time.Duration, err error) {
	for _, n := range b.nodes {
		for _, app := range []corev1.Container{
			container("app", "4", "4Gi", gpu, "1", nic, "1"),
			container("app", "8", "2Gi", hugePages, "2Gi"),
			container("app", "100m", "128Mi"),
		} {
			pod := newPod(c.profile(), app).Pod
			pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: n.name}
			elapsed, err := b.timeBind(ctx, pod)
			if err != nil {
				return 0, fmt.Errorf("on %s: %w", n.name, err)
			}
			slowest = max(slowest, elapsed)
		}
	}
	return slowest, b.clear(ctx)
}

// timeBind runs from before the pod's creation until the watch shows its binding. The kubelet must then admit the pod.
func (b *bed) timeBind(ctx context.Context, pod *corev1.Pod) (time.Duration, error) {
	before, start := b.census.tally(), time.Now()
	if err := b.create(ctx, pod); err != nil {
		return 0, err
	}
	for b.census.tally().in[running] == before.in[running] {
		if time.Since(start) > bindLimit {
			return 0, errors.New("a pod that fits was not bound and admitted within " + bindLimit.String())
		}
		if !guard.Sleep(ctx, time.Millisecond) {
			return 0, context.Cause(ctx)
		}
	}
	return b.census.tally().lastBinding.Sub(start), nil
}
