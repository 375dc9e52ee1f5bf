package tokens

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

const (
	// reliefRounds is the longest that a node's tokens stay moved for pods that do not come.
	reliefRounds = 3
	// longestPause is the most rounds between two reliefs for one pod.
	longestPause = 64
)

// The reasons of the module's events on pods.
const (
	reasonNarrowed = "TokensNarrowed"
	reasonReleased = "TokensReleased"
	reasonMissing  = "TokensMissing"
)

// waiter is what is remembered of a pod that waits.
type waiter struct {
	// hadRoom says that a node had room for the pod in the last round too.
	hadRoom bool
	// pause is the number of rounds that followed its last relief, and resume is the round in which that ends.
	pause, resume int
	triedOn       string
}

// move is a relief that has moved a node's tokens, with the pods that it is for.
type move struct {
	tokens.Relief
	pods []types.UID
	ends int
}

// reliever keeps tokens from holding back a pod that would run without them.
// It acts once a node has had room for the pod in two rounds in a row.
type reliever struct {
	*installation
	inventory *inventory
	recorder  record.EventRecorder
	// patience is the time between two rounds.
	patience time.Duration
	wake     func(ctx context.Context, node string)

	round   int
	waiters map[types.UID]*waiter
	moves   map[string]*move
}

func (r *reliever) run(ctx context.Context) error {
	r.moves = map[string]*move{}
	for guard.Sleep(ctx, r.patience) {
		r.round++
		if err := r.relieveAll(ctx); err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "Could not help the pods that wait with tokens")
		}
	}
	return nil
}

func (r *reliever) relieveAll(ctx context.Context) error {
	pods, err := waitingPods(ctx, r.cached)
	if err != nil {
		return err
	}
	classes, err := r.classes(ctx)
	if err != nil {
		return err
	}
	before := r.waiters
	r.waiters = map[types.UID]*waiter{}
	for _, pod := range pods {
		r.waiters[pod.UID] = cmp.Or(before[pod.UID], &waiter{})
	}
	nodes := slices.DeleteFunc(r.inventory.all(), func(n *tokens.Node) bool { return r.moves[n.Name()] != nil })
	r.endMoves(ctx)
	if len(pods) == 0 {
		return nil
	}
	round := tokens.NewRound(nodes, classes)
	for _, pod := range pods {
		if err := r.relieve(ctx, round, pod); err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "Could not help a pod that waits with tokens", "pod", client.ObjectKeyFromObject(pod))
		}
	}
	return nil
}

// waitingPods lists the pods with tokens that their scheduler has found no node for, in the order of its queue.
func waitingPods(ctx context.Context, from client.Reader) ([]*corev1.Pod, error) {
	var unbound corev1.PodList
	err := from.List(ctx, &unbound, client.MatchingFields{byNode: ""})
	pods := slices.DeleteFunc(pointersTo(unbound.Items), func(pod *corev1.Pod) bool {
		return tokens.Carried(pod) == nil || pod.DeletionTimestamp != nil || podinfo.Condition(pod, corev1.PodScheduled).Reason != corev1.PodReasonUnschedulable
	})
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(ptr.Deref(b.Spec.Priority, 0), ptr.Deref(a.Spec.Priority, 0)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
	return pods, err
}

func (r *reliever) endMoves(ctx context.Context) {
	for node, m := range r.moves {
		if r.round >= m.ends || !slices.ContainsFunc(m.pods, func(uid types.UID) bool { return r.waiters[uid] != nil }) {
			delete(r.moves, node)
			r.inventory.setRelief(node, tokens.Relief{})
			r.wake(ctx, node)
		}
	}
}

func (r *reliever) relieve(ctx context.Context, round *tokens.Round, pod *corev1.Pod) error {
	w := r.waiters[pod.UID]
	if r.round < w.resume {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, podTimeout)
	defer cancel()
	relief, hasRoom := round.Relieve(bounded, tokens.Waiter{Pod: pod, Claims: r.claimsOf(ctx, pod), TriedOn: w.triedOn})
	if !hasRoom || !w.hadRoom {
		w.hadRoom = hasRoom
		return nil
	}
	if relief.Measure != tokens.Release && relief.Measure != tokens.Leave {
		w.pause = min(max(2*w.pause, 1), longestPause)
		w.hadRoom, w.resume = false, r.round+reliefRounds+w.pause
	}
	if relief.Zones != 0 {
		w.triedOn = relief.Node
	}
	return r.take(ctx, relief, pod)
}

func (r *reliever) claimsOf(ctx context.Context, pod *corev1.Pod) []dra.Claim {
	return dra.ClaimsOf(pod, func(name string) *resourcev1.ResourceClaim {
		var claim resourcev1.ResourceClaim
		if r.cached.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, &claim) != nil {
			return nil
		}
		return &claim
	})
}

func (r *reliever) take(ctx context.Context, relief tokens.Relief, pod *corev1.Pod) error {
	switch relief.Measure {
	case tokens.Leave:
	case tokens.Narrow:
		r.announce(pod, corev1.EventTypeNormal, reasonNarrowed,
			fmt.Sprintf("Node %s offers tokens only in %s for now, since the pod's devices are there", relief.Node, relief.Zones.Named()))
	case tokens.Release, tokens.Loosen:
		if err := r.release(ctx, pod, relief.Node); err != nil {
			return err
		}
	case tokens.Recreate:
		r.announce(pod, corev1.EventTypeWarning, reasonMissing, fmt.Sprintf(
			"Node %s has room for the pod, but no tokens that it can use; start the token agent there, or recreate the pod with the label %s=%s",
			relief.Node, tokens.OptOutLabel, tokens.OptOut))
	}
	if relief.Zones != 0 {
		r.move(ctx, relief, pod)
	}
	return nil
}

func (r *reliever) release(ctx context.Context, pod *corev1.Pod, node string) error {
	if !tokens.Steered(pod) {
		return nil
	}
	message := fmt.Sprintf("The pod has waited while node %s had room, so it may take devices in other zones than its CPUs", node)
	released := pod.DeepCopy()
	released.Status.Conditions = append(released.Status.Conditions, corev1.PodCondition{
		Type: tokens.ConditionReleased, Status: corev1.ConditionTrue, Reason: "NoAlignedPlace", Message: message, LastTransitionTime: metav1.Now(),
	})
	if err := r.live.Status().Patch(ctx, released, client.StrategicMergeFrom(pod)); err != nil {
		return client.IgnoreNotFound(err)
	}
	r.announce(pod, corev1.EventTypeNormal, reasonReleased, message)
	return nil
}

// move has the node offer the relief's tokens, beside those for the round's other pods.
func (r *reliever) move(ctx context.Context, relief tokens.Relief, pod *corev1.Pod) {
	m := cmp.Or(r.moves[relief.Node], &move{ends: r.round + reliefRounds})
	for resource, count := range m.Tokens {
		relief.Tokens[resource] += count
	}
	m.Relief, m.pods = relief, append(m.pods, pod.UID)
	r.moves[relief.Node] = m
	r.inventory.setRelief(relief.Node, relief)
	r.wake(ctx, relief.Node)
}

func (r *reliever) announce(pod *corev1.Pod, eventType, reason, message string) {
	reliefs.WithLabelValues(reason).Inc()
	r.recorder.Event(pod, eventType, reason, message)
}
