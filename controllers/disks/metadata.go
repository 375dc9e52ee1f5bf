package disks

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
)

// syncFamily brings the metadata of a family's claims up to date. The first claim comes last, and only if
// all went well: its finalizer may be all that keeps the garbage collector from the claims that it owns.
func (r *PVCReconciler) syncFamily(ctx context.Context, namespace, first string) error {
	family, err := claimsBy(ctx, r, namespace, byFamily, first)
	if err != nil {
		return err
	}
	pods, err := podsWith(ctx, r, namespace, first)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(family, func(claim corev1.PersistentVolumeClaim) bool { return claim.Name == first }); i >= 0 {
		family[i], family[len(family)-1] = family[len(family)-1], family[i]
	}
	for i := range family {
		if err := r.syncMetadata(ctx, &family[i], pods); err != nil {
			return ignoreOutdated(err)
		}
	}
	return nil
}

func (r *PVCReconciler) syncMetadata(ctx context.Context, before *corev1.PersistentVolumeClaim, pods []corev1.Pod) error {
	claim := before.DeepCopy()
	if disks.ConfigOf(claim) == "" {
		adopt(claim, pods)
	}
	if disks.ConfigOf(claim) == "" {
		return nil
	}
	disks.Detach(claim)
	if err := r.record(ctx, claim, pods); err != nil {
		return err
	}
	if equality.Semantic.DeepEqual(before.ObjectMeta, claim.ObjectMeta) {
		return nil
	}
	if err := patchIfCurrent(ctx, r, before, claim); err != nil {
		return err
	}
	if disks.ConfigOf(before) == "" {
		countOperation("reuse")
	}
	return nil
}

// adopt labels a claim that was restored or made by hand under the name that a pod was given.
func adopt(claim *corev1.PersistentVolumeClaim, pods []corev1.Pod) {
	for i := range pods {
		for name, first := range families(&pods[i]) {
			config := &v1.DiskConfig{ObjectMeta: metav1.ObjectMeta{Namespace: claim.Namespace, Name: name}}
			if first == claim.Name && disks.NamesClaim(config, first) {
				metav1.SetMetaDataLabel(&claim.ObjectMeta, disks.ConfigLabel, name)
			}
		}
	}
}

func (r *PVCReconciler) record(ctx context.Context, claim *corev1.PersistentVolumeClaim, pods []corev1.Pod) error {
	// Pods also run on when their DiskConfig is gone, and its name is enough to tell whose the claim is.
	config := &v1.DiskConfig{ObjectMeta: metav1.ObjectMeta{Namespace: claim.Namespace, Name: disks.ConfigOf(claim)}}
	if err := r.Get(ctx, client.ObjectKeyFromObject(config), config); client.IgnoreNotFound(err) != nil {
		return err
	}
	disks.Record(claim, config, pods)
	if config.Spec.AvailabilityMode != v1.ReadWriteSame || len(pods) > 0 {
		return nil
	}
	claims, err := recordedClaims(ctx, r, config, byConfig, config.Name)
	disks.Retire(claim, config, claims)
	return err
}
