package gangs

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/scheduler/internal/plugin"
)

// reserve turns the trial's placements into real reservations, all or none. As in the stock cycle
// for pod groups, the Reserve plugins run again, with the state that the filters left.
func (t *trial) reserve() outcome {
	placed := slices.Clone(t.placed)
	t.reset()
	for i, p := range placed {
		if t.err != nil {
			break
		}
		p.state.SetPodGroupSchedulingCycle(nil)
		p.assumed = p.assumed.DeepCopy()
		if t.err = t.c.sched.Cache.AssumePod(t.c.logger, p.assumed); t.err != nil {
			t.c.unreserve(t.ctx, placed[:i])
		} else if t.err = p.profile.RunReservePluginsReserve(t.ctx, p.state, p.assumed, p.node()).AsError(); t.err != nil {
			t.c.unreserve(t.ctx, placed[:i+1])
		}
	}
	if t.err != nil {
		return outcome{err: t.err}
	}
	return outcome{reserved: placed}
}

// unreserve gives back the room of reserved pods. The caller must not hold the lock.
func (c *Coordinator) unreserve(ctx context.Context, reserved []*placement) {
	for _, p := range slices.Backward(reserved) {
		p.profile.RunReservePluginsUnreserve(ctx, p.state, p.assumed, p.node())
		if err := c.sched.Cache.ForgetPod(c.logger, p.assumed); err != nil {
			c.logger.Error(err, "Cannot forget a member of a gang", "pod", p.pod.Name)
		}
		// The queue passed over the update of a pod that left its gang while it was assumed.
		if pod := c.unbound(p.pod); pod != nil {
			c.sched.SchedulingQueue.Add(ctx, pod)
		}
		c.sched.SchedulingQueue.MoveAllToActiveOrBackoffQueue(c.logger, framework.EventAssignedPodDelete, p.assumed, nil, nil)
	}
}

// binding is pods that are bound all or none, as far as the API allows.
type binding struct {
	c     *Coordinator
	g     *record
	pods  []*placement
	start time.Time
	// quorum is set if the pods are those that give the gang its minimum.
	quorum bool
}

// beginBinding binds the reserved pods in the background.
func (c *Coordinator) beginBinding(ctx context.Context, g *record, s *standing, reserved []*placement) {
	for _, p := range reserved {
		if m := g.members[p.pod.UID]; m != nil && m.pod.Spec.NodeName == "" {
			m.assumed, m.status = p.assumed, status{}
		}
	}
	if !s.interrupted { // a gang that has lost a member keeps its room until that is bound
		c.setRoom(g, nil)
	}
	if !s.singly {
		g.binding = true
		go binding{c, g, reserved, time.Now(), true}.run(ctx)
		return
	}
	for pod := range slices.Chunk(reserved, 1) {
		go binding{c, g, pod, time.Now(), false}.run(ctx)
	}
}

func (b binding) run(ctx context.Context) {
	unbound, err := b.pods, b.prepare(ctx)
	if err == nil {
		unbound, err = b.store(ctx)
	}
	if len(unbound) > 0 && len(unbound) < len(b.pods) {
		b.c.mu.Lock()
		b.c.keepPlaces(b.g, planOf(unbound))
		b.c.mu.Unlock()
	}
	b.c.unreserve(ctx, unbound)
	b.finish(unbound, err)
}

// prepare has all volumes and claims bound before any pod is, and then checks that all pods are still there and still fit.
func (b binding) prepare(ctx context.Context) error {
	if err := b.preBind(ctx); err != nil {
		return err
	}
	for node, pods := range byNode(b.pods) {
		uids := make([]types.UID, len(pods))
		for i, p := range pods {
			uids[i] = p.pod.UID
		}
		if !b.c.replica.Cache().StillFit(node, uids) {
			return fmt.Errorf("node %s changed before any pod was bound, and its kubelet might now refuse one", node)
		}
	}
	b.c.mu.Lock()
	defer b.c.mu.Unlock()
	for _, p := range b.pods {
		if m := b.g.members[p.pod.UID]; m == nil || m.pod.DeletionTimestamp != nil {
			return fmt.Errorf("pod %s left before any pod was bound", p.pod.Name)
		}
	}
	return nil
}

// preBind takes the pods side by side, except those that can share a DRA claim, which the first of them allocates.
func (b binding) preBind(ctx context.Context) error {
	calls, ctx := errgroup.WithContext(ctx)
	inOrder := func(pods ...*placement) {
		calls.Go(func() error {
			for _, p := range pods {
				if err := p.profile.RunPreBindPlugins(ctx, p.state, p.assumed, p.node()).AsError(); err != nil {
					return p.failure(err)
				}
				if !plugin.TokensStand(ctx, p.state) {
					return fmt.Errorf("node %s changed its tokens before any pod was bound", p.node())
				}
			}
			return nil
		})
	}
	var sharing []*placement
	for _, p := range b.pods {
		if slices.ContainsFunc(p.pod.Spec.ResourceClaims, func(claim corev1.PodResourceClaim) bool { return claim.ResourceClaimName != nil }) {
			sharing = append(sharing, p)
		} else {
			inOrder(p)
		}
	}
	inOrder(sharing...)
	return calls.Wait()
}

func (p *placement) failure(err error) error {
	return fmt.Errorf("pod %s: %w", p.pod.Name, err)
}

func byNode(pods []*placement) map[string][]*placement {
	nodes := map[string][]*placement{}
	for _, p := range pods {
		nodes[p.node()] = append(nodes[p.node()], p)
	}
	return nodes
}

// store binds the pods of each node in the order of the trial. It returns those that could not be bound, and one of the errors.
// The first pod goes alone and carries the plan for the others, so that a next leader finds that in any gang that is partly bound.
func (b binding) store(ctx context.Context) (unbound []*placement, err error) {
	first, others := *b.pods[0], b.pods[1:]
	if len(others) > 0 {
		first.assumed = first.assumed.DeepCopy()
		metav1.SetMetaDataAnnotation(&first.assumed.ObjectMeta, gang.PlanAnnotation, planOf(others).text())
	}
	if _, err := b.storeInOrder(ctx, []*placement{&first}); err != nil {
		return b.pods, err
	}
	var mu sync.Mutex
	var nodes errgroup.Group
	for _, pods := range byNode(others) {
		nodes.Go(func() error {
			bound, err := b.storeInOrder(ctx, pods)
			mu.Lock()
			defer mu.Unlock()
			unbound = append(unbound, pods[bound:]...)
			return err
		})
	}
	err = nodes.Wait()
	return unbound, err
}

// storeInOrder stops at the first failure, since the later pods were judged behind that one.
func (b binding) storeInOrder(ctx context.Context, pods []*placement) (bound int, err error) {
	for i, p := range pods {
		if err := p.profile.RunBindPlugins(ctx, p.state, p.assumed, p.node()).AsError(); err != nil {
			return i, p.failure(err)
		}
		metrics.PodScheduled(p.profile.ProfileName(), metrics.SinceInSeconds(b.start))
		p.profile.EventRecorder().Eventf(p.assumed, nil, corev1.EventTypeNormal, "Scheduled", "Binding",
			"Successfully assigned %s/%s to %s", p.pod.Namespace, p.pod.Name, p.node())
		p.profile.RunPostBindPlugins(ctx, p.state, p.assumed, p.node())
	}
	return len(pods), nil
}

func (b binding) finish(unbound []*placement, err error) {
	c, g := b.c, b.g
	c.mu.Lock()
	defer c.mu.Unlock()
	var pods []*corev1.Pod
	for _, p := range unbound {
		pods = append(pods, p.pod)
		if m := g.members[p.pod.UID]; m != nil {
			m.assumed = nil
		}
	}
	if b.quorum {
		g.binding = false
		b.count(unbound)
	}
	if err != nil {
		c.backOff(g, pods, err)
		return
	}
	g.started, g.failures, g.lapses, g.lapsedAt = true, 0, 0, time.Time{}
	c.dirty.Add(g.key)
}

// count counts a gang once. One that has lost a member has been counted.
func (b binding) count(unbound []*placement) {
	switch {
	case b.g.lost:
	case len(unbound) == 0:
		bindings.WithLabelValues(resultWhole).Inc()
	default:
		bindings.WithLabelValues(resultWithdrawn).Inc()
	}
}
