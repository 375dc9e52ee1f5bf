package controllers

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

const (
	// rivalLease is held by the manager of the operator that Nearside replaces.
	rivalLease = "0e2a6bd3.openshift-kni.io"
	// rivalNamespace is where that operator is usually installed.
	rivalNamespace = "openshift-numaresources"
	// longestRivalTerm is twice that manager's own, so that a lease that nobody renews soon ends.
	longestRivalTerm = 5 * time.Minute
	// clockSkew is how far in the future another node's clock may put a renewal.
	clockSkew = time.Minute
)

func rivalKind() client.Object { return &coordinationv1.Lease{} }

// yieldToRival returns an error, and the time until its lease runs out, while the operator that
// Nearside replaces is running. Both would write the same objects.
func yieldToRival(ctx context.Context, cli client.Reader, own string) (time.Duration, error) {
	// The lease counts only in these two, since whoever can edit a namespace can write a Lease there.
	for _, namespace := range []string{own, rivalNamespace} {
		var lease coordinationv1.Lease
		if err := cli.Get(ctx, client.ObjectKey{Namespace: namespace, Name: rivalLease}, &lease); client.IgnoreNotFound(err) != nil {
			return 0, fmt.Errorf("reading lease %s/%s: %w", namespace, rivalLease, err)
		}
		if left := timeLeft(&lease.Spec); left > 0 {
			return left, condition.Blocked(v1.ReasonAnotherOperator,
				"numaresources-operator is still running (%.200s holds lease %s/%s), so Nearside changes nothing; "+
					"delete its Subscription and ClusterServiceVersion",
				*lease.Spec.HolderIdentity, namespace, rivalLease)
		}
	}
	return 0, nil
}

func timeLeft(lease *coordinationv1.LeaseSpec) time.Duration {
	if ptr.Deref(lease.HolderIdentity, "") == "" || lease.RenewTime == nil || time.Until(lease.RenewTime.Time) > clockSkew {
		return 0
	}
	term := time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0)) * time.Second
	return time.Until(lease.RenewTime.Add(min(term, longestRivalTerm)))
}

// markTakeover gives a condition of its own to the finding that the other manager runs,
// because that manager overwrites the four states and keeps the rest.
func markTakeover(conditions *condition.Set, outcome error) {
	if _, reason, message := condition.Summarize(outcome); reason == v1.ReasonAnotherOperator {
		conditions.Put(v1.ConditionTakeoverBlocked, metav1.ConditionTrue, reason, message)
	} else {
		conditions.Drop(v1.ConditionTakeoverBlocked)
	}
}

// alreadyYielded reports whether the status says, and should still say, that the other manager runs.
// To write it again would have the two managers take turns at it for good.
func alreadyYielded(before, after []metav1.Condition) bool {
	return meta.IsStatusConditionTrue(before, v1.ConditionTakeoverBlocked) && meta.IsStatusConditionTrue(after, v1.ConditionTakeoverBlocked)
}
