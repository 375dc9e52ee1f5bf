package mover

import (
	"context"
	"errors"
	"fmt"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
)

// EvictionOf returns the request that evicts a move's pod, and no later one of that name.
func EvictionOf(move answer.Move) *policyv1.Eviction {
	return &policyv1.Eviction{
		TypeMeta:      metav1.TypeMeta{APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "Eviction"},
		ObjectMeta:    metav1.ObjectMeta{Name: move.Pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(move.UID))},
	}
}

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
	r.Say("The API server accepts " + advisor.Count(len(r.Moves), "eviction") + " in a dry run.")
	return nil
}

// migrating is in KubeVirt's refusal of an eviction that it has turned into a live migration.
const migrating = "Eviction triggered evacuation"

// evict returns false if the pod has gone or changed.
func (r *run) evict(ctx context.Context, move answer.Move, dryRun bool) (bool, error) {
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	eviction := EvictionOf(move)
	if dryRun {
		eviction.DeleteOptions.DryRun = []string{metav1.DryRunAll}
	}
	// The client would repeat a refused eviction by itself, long after the check that allowed it.
	err := r.Core.RESTClient().Post().Namespace(move.Pod.Namespace).Resource("pods").Name(move.Pod.Name).SubResource("eviction").
		MaxRetries(0).Body(eviction).Do(ctx).Error()
	var status *apierrors.StatusError
	switch {
	case err == nil, apierrors.IsTooManyRequests(err) && strings.Contains(err.Error(), migrating):
		return true, nil
	case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		return false, nil
	case errors.As(err, &status) && (apierrors.IsTooManyRequests(err) || apierrors.IsInternalError(err)):
		return false, stop(fmt.Sprintf("the API server refuses to evict %s: %s", move.Pod, refusal(&status.ErrStatus)))
	}
	return false, fmt.Errorf("evicting %s: %w", move.Pod, err)
}

// refusal prefers the cause that names the budget.
func refusal(status *metav1.Status) string {
	message := status.Message
	if status.Details != nil && len(status.Details.Causes) > 0 {
		message = status.Details.Causes[0].Message
	}
	return strings.TrimSuffix(message, ".")
}
