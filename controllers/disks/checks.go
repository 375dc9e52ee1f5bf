package disks

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// checkAbandoned blocks further first claims while too many were left by pods that never started.
func checkAbandoned(ctx context.Context, cached client.Reader, config *v1.DiskConfig) error {
	claims, err := claimsBy(ctx, cached, config.Namespace, byConfig, config.Name)
	if err != nil {
		return err
	}
	count, workloads := int32(0), map[string]bool{}
	for i := range claims {
		claim := &claims[i]
		if !disks.Unstarted(claim) || claim.DeletionTimestamp != nil {
			continue
		}
		pods, err := podsWith(ctx, cached, claim.Namespace, claim.Name)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return isLive(&pod) || disks.Started(&pod) }) {
			count++
			workloads[claim.Annotations[disks.WorkloadAnnotation]] = true
		}
	}
	limit := config.Spec.Policy.MaximumAbandonedClaims
	if count == 0 || count < limit {
		return nil
	}
	return condition.Blocked(v1.ReasonTooManyAbandonedClaims,
		"pods of %s never started and have left %d claims, and policy.maximumAbandonedClaims is %d, so new pods wait for theirs; "+
			"find why the pods fail, then raise the limit, or delete the unused claims that have the annotation %s, "+
			"which are empty unless their pod ran while the module was down",
		condition.Names(slices.Sorted(maps.Keys(workloads))), count, limit, disks.UnstartedAnnotation)
}

// check returns what is wrong with a DiskConfig, for admission and for status.
func check(ctx context.Context, classes client.Reader, config *v1.DiskConfig, operatorNamespace string) error {
	if err := errors.Join(disks.CheckSelection(config, operatorNamespace), disks.CheckStep(&config.Spec.Policy)); err != nil {
		return condition.Blocked(v1.ReasonInvalidSpec, "%v", err)
	}
	if disks.OnlyGrows(config) {
		return nil
	}
	var class storagev1.StorageClass
	if err := classes.Get(ctx, client.ObjectKey{Name: config.Spec.StorageClassName}, &class); apierrors.IsNotFound(err) {
		return condition.Blocked(v1.ReasonClassMissing,
			"StorageClass %s does not exist; create it first, or name one from `kubectl get storageclasses`", config.Spec.StorageClassName)
	} else if err != nil {
		return err
	}
	if err := disks.CheckClass(config, &class); err != nil {
		return condition.Blocked(v1.ReasonClassNotExpandable, "%v", err)
	}
	return nil
}

func checkMode(ctx context.Context, cached client.Reader, config *v1.DiskConfig) error {
	claims, err := recordedClaims(ctx, cached, config, byConfig, config.Name)
	if err != nil {
		return err
	}
	if err := disks.CheckMode(config, claims); err != nil {
		return condition.Blocked(v1.ReasonModeChanged, "%v", err)
	}
	return nil
}
