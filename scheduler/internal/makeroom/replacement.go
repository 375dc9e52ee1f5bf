package makeroom

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// ownerActsIn is how long an owner that has changed gets to make a replacement all the same.
const ownerActsIn = 5 * time.Second

// replacement is how to know the pod that comes for an evicted one, and where its place is. The filter gets a copy.
type replacement struct {
	placement.Move
	// siblings are the owner's pods before the eviction.
	siblings sets.Set[types.UID]
	// released is set once the evicted pod has left its node.
	released bool
}

// matches takes the owner by kind and name, since a virtual machine that is restarted gets a new instance.
func (r *replacement) matches(pod *corev1.Pod) bool {
	if r == nil || pod.Namespace != r.Pod.Namespace || r.siblings.Has(pod.UID) || pod.DeletionTimestamp != nil {
		return false
	}
	owner, wanted := metav1.GetControllerOfNoCopy(pod), metav1.GetControllerOfNoCopy(r.Pod)
	return owner != nil && owner.Kind == wanted.Kind && owner.Name == wanted.Name && (owner.Kind != "StatefulSet" || pod.Name == r.Pod.Name)
}

// arrival follows a replacement from the eviction until it is ready.
type arrival struct {
	replacement
	// owner is the version of the owner at the eviction.
	owner string
	// pod is nil until the owner has made the replacement, and releasedAt zero until the evicted pod has left.
	pod        *corev1.Pod
	releasedAt time.Time
}

func (a *arrival) ready() bool { return a.released && a.pod != nil && podinfo.IsReady(a.pod) }

// awaitReplacement waits until the evicted pod has left and its replacement is ready, or until none is to be expected.
func (r *run) awaitReplacement(ctx context.Context, a *arrival, leftBy time.Time) error {
	// A StatefulSet makes the replacement only once the pod has left, so the deadline counts from then.
	r.await(ctx, leftBy, func() bool {
		r.follow(a)
		return a.released
	})
	inTime := r.await(ctx, time.Now().Add(r.deadline), func() bool {
		r.follow(a)
		return a.ready() || a.pod == nil && a.released && time.Since(a.releasedAt) > ownerActsIn && r.sources.ownerVersion(a.Pod) != a.owner
	})
	if a.ready() {
		moves.WithLabelValues(outcomeReplaced).Inc()
		return nil
	}
	moves.WithLabelValues(outcomeUnreplaced).Inc()
	if inTime {
		return fmt.Errorf("the owner of %s has changed or ended, and makes no replacement", nameOf(a.Pod))
	}
	late := fmt.Sprintf("%s has no ready replacement by the deadline of %v", nameOf(a.Pod), r.deadline)
	if a.pod != nil && ctx.Err() == nil {
		r.setNext(nil, a.pod)
		r.event(a.pod, a.Pod, corev1.EventTypeWarning, reasonLate, "Pod "+late)
	}
	return errors.New(late)
}

// follow reads the caches. It has the replacement tried again when its place opens to it, and releases that place once it is bound.
func (r *run) follow(a *arrival) {
	before := a.pod
	a.pod = r.find(a)
	if !a.released && r.sources.current(a.Pod) == nil && !slices.Contains(r.replica.Cache().Holders(a.Pod.Spec.NodeName), a.Pod.UID) {
		a.released, a.releasedAt = true, time.Now()
	}
	switch {
	case r.next == nil:
	case a.pod != nil && a.pod.Spec.NodeName != "":
		r.setNext(nil)
		r.event(a.pod, a.Pod, corev1.EventTypeNormal, reasonReplaces,
			fmt.Sprintf("Replaces %s, which was moved from %s to make room for a waiting pod", a.Pod.Name, a.Pod.Spec.NodeName))
	case a.pod != nil && (before == nil || before.UID != a.pod.UID || a.released != r.next.released):
		r.setNext(new(a.replacement), a.pod)
	}
}

// find returns the replacement, if there is one yet. It searches all pods only while it knows of none.
func (r *run) find(a *arrival) *corev1.Pod {
	if a.pod != nil {
		if now := r.sources.current(a.pod); now != nil && a.matches(now) {
			return now
		}
	}
	for _, pod := range all(r.sources.pods.List) {
		if a.matches(pod) {
			return pod
		}
	}
	return nil
}
