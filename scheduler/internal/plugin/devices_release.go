package plugin

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/nearside-operator/nearside/internal/numa/dra"
)

// PreBind writes the pod's allocations, once the lease is known to hold.
func (d *devices) PreBind(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	if s := claimingOf(state); s != nil {
		if err := d.lease.Await(ctx); err != nil {
			return fwk.AsStatus(err)
		}
		s.stored = true
	}
	return d.DynamicResources.PreBind(ctx, state, pod, node)
}

// Unreserve also frees what was allocated for the pod. The stock plugin
// only takes the pod's name off its claims, which would tie it to the same devices.
func (d *devices) Unreserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) {
	d.DynamicResources.Unreserve(ctx, state, pod, node)
	s := claimingOf(state)
	if s == nil {
		return
	}
	defer d.source.Outdate()
	d.supposed.unreserve(s)
	for _, claim := range s.claims {
		if !s.stored || claim.Status.Allocation != nil && !s.isOnlyUser(claim) {
			continue
		}
		if err := s.release(ctx, claim); err != nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Cannot free the devices of a pod that was not bound", "pod", klog.KObj(pod))
		}
	}
}

// PostFilter frees the devices that a waiting pod would otherwise keep from others, and has the pod tried again without them.
// An earlier leader may have allocated them, and died before it bound the pod.
func (d *devices) PostFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod,
	statuses fwk.NodeToStatusReader,
) (*fwk.PostFilterResult, *fwk.Status) {
	s := claimingOf(state)
	switch {
	case s != nil && s.awaited != "":
		return nil, s.awaitDepartures(cycleOf(state))
	case s == nil || !slices.ContainsFunc(s.claims, s.isIdle):
		return d.DynamicResources.PostFilter(ctx, state, pod, statuses)
	}
	for _, claim := range s.claims {
		if !s.isIdle(claim) {
			continue
		}
		if err := s.release(ctx, claim); err != nil {
			return nil, fwk.AsStatus(err)
		}
	}
	d.activate(ctx, pod)
	return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "Freed the devices of an earlier attempt.")
}

// holdsAllocation reports whether an earlier attempt has left devices allocated to the pod.
func (s *claiming) holdsAllocation() bool { return slices.ContainsFunc(s.claims, s.isOnlyUser) }

func (s *claiming) isOnlyUser(claim dra.Claim) bool {
	users := claim.Status.ReservedFor
	return len(users) == 1 && users[0].UID == s.pod.UID
}

// isIdle reports whether the claim is allocated, and no other pod has a use for that.
func (s *claiming) isIdle(claim dra.Claim) bool {
	return s.isOnlyUser(claim) || s.pinned && claim.Status.Allocation != nil && len(claim.Status.ReservedFor) == 0
}

// isBound asks the server. The queue can hold a pod that an earlier leader has bound, and that may run already.
func (s *claiming) isBound(ctx context.Context) (bool, error) {
	current, err := s.plugin.handle.ClientSet().CoreV1().Pods(s.pod.Namespace).Get(ctx, s.pod.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil && current.UID == s.pod.UID && current.Spec.NodeName != "", err
}

// release deallocates a claim, unless the pod is bound, or another pod has begun to use the claim.
func (s *claiming) release(ctx context.Context, claim dra.Claim) error {
	if bound, err := s.isBound(ctx); bound || err != nil {
		return err
	}
	d := s.plugin
	api := d.handle.ClientSet().ResourceV1().ResourceClaims(claim.Namespace)
	deallocate := func(ctx context.Context) error {
		current, err := api.Get(ctx, claim.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		unused := len(current.Status.ReservedFor) == 0 || s.isOnlyUser(dra.Claim{ResourceClaim: current})
		if current.UID == claim.UID && current.Status.Allocation != nil && unused {
			current.Status = resourcev1.ResourceClaimStatus{}
			if current, err = api.UpdateStatus(ctx, current, metav1.UpdateOptions{}); err != nil {
				return err
			}
		}
		// The pod's next attempt may come before the watch has shown this. The cache refuses only if it has something newer.
		_ = d.handle.SharedDRAManager().ResourceClaims().AssumeClaimAfterAPICall(current)
		return nil
	}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return d.lease.Do(ctx, deallocate) })
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deallocating ResourceClaim %s: %w", klog.KObj(claim), err)
	}
	return nil
}
