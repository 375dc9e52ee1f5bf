package mover

import (
	"context"
	"errors"
	"fmt"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/podinfo/eviction"
	"github.com/nearside-operator/nearside/internal/text"
)

// EvictionOf returns the request that evicts a move's pod, and no later one of that name.
func EvictionOf(move answer.Move) *policyv1.Eviction { return eviction.Of(move.Pod.Name, move.UID) }

// dryRun has the API server check every write of the plan, so that a missing right or a refusal changes nothing.
func (r *run) dryRun(ctx context.Context) error {
	for _, name := range r.Cordon {
		if _, err := r.cordons.Set(ctx, name, true); err != nil {
			return fmt.Errorf("cordoning %s: %w", name, err)
		}
	}
	for _, move := range r.Moves {
		evictable, err := r.evict(ctx, move, true)
		if err != nil {
			return err
		}
		if !evictable {
			return stop(fmt.Sprintf("pod %s has gone since the plan was made", move.Pod))
		}
	}
	r.Say("The API server accepts " + text.Count(len(r.Moves), "eviction") + " in a dry run.")
	return nil
}

// evict returns false if the pod has gone or changed.
func (r *run) evict(ctx context.Context, move answer.Move, dryRun bool) (bool, error) {
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	pod := &metav1.ObjectMeta{Namespace: move.Pod.Namespace, Name: move.Pod.Name, UID: move.UID}
	evicted, err := eviction.Post(ctx, r.Core.RESTClient(), pod, dryRun)
	if errors.Is(err, eviction.ErrRefused) {
		return false, stop(err.Error())
	}
	return evicted, err
}
