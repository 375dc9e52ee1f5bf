package disks

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
)

// family names the first claim of a new pod. A stored family that is the pod's comes before a new one.
func (w webhooks) family(ctx context.Context, config *v1.DiskConfig, pod *corev1.Pod, unique string) (string, error) {
	fresh, err := disks.FamilyFor(config, pod, unique)
	if err != nil || disks.Mounts(pod, fresh) {
		return fresh, err
	}
	claims, err := recordedClaims(ctx, w.cached, config, byConfig, config.Name)
	if err != nil {
		return "", err
	}
	if err := disks.CheckMode(config, claims); err != nil {
		return "", err
	}
	switch config.Spec.AvailabilityMode {
	case v1.ReadWriteSame:
		return disks.SharedFamily(config, pod, claims)
	case v1.ReadWriteDaemon:
		return w.daemonFamily(ctx, config, pod, fresh)
	}
	return fresh, nil
}

// daemonFamily chooses between the DaemonSet's own family and a stored one that is named after the node alone.
func (w webhooks) daemonFamily(ctx context.Context, config *v1.DiskConfig, pod *corev1.Pod, own string) (string, error) {
	ofNode := disks.NodeFamily(config, pod)
	stored, err := recordedClaims(ctx, w.cached, config, byFamily, ofNode)
	if err != nil || len(stored) == 0 {
		return own, err
	}
	// Only the first claim counts while it exists, so that a person has one annotation to edit.
	first := slices.MinFunc(stored, func(a, b corev1.PersistentVolumeClaim) int { return disks.IndexOf(&a) - disks.IndexOf(&b) })
	workloads := disks.WorkloadsOf(&first)
	if slices.Contains(workloads, disks.WorkloadOf(pod)) {
		return ofNode, nil
	}
	owned, err := claimsBy(ctx, w.cached, config.Namespace, byFamily, own)
	if err != nil || len(workloads) > 0 || len(owned) > 0 {
		return own, err
	}
	var node corev1.Node
	if err := w.live.Get(ctx, client.ObjectKey{Name: disks.DaemonNode(pod)}, &node); err != nil {
		return "", err
	}
	var sets appsv1.DaemonSetList
	if err := w.live.List(ctx, &sets, client.InNamespace(config.Namespace)); err != nil {
		return "", err
	}
	if disks.Inherits(config, pod, &node, sets.Items) {
		return ofNode, nil
	}
	return own, nil
}

// recordedClaims lists claims as they will be once their records are written. They must not be changed.
func recordedClaims(ctx context.Context, cached client.Reader, config *v1.DiskConfig, index, key string) ([]corev1.PersistentVolumeClaim, error) {
	claims, err := claimsBy(ctx, cached, config.Namespace, index, key)
	if err != nil {
		return nil, err
	}
	for i := range claims {
		if len(disks.WorkloadsOf(&claims[i])) > 0 {
			continue
		}
		pods, err := podsWith(ctx, cached, config.Namespace, disks.FamilyOf(&claims[i]))
		if err != nil {
			return nil, err
		}
		claims[i] = *claims[i].DeepCopy()
		disks.Record(&claims[i], config, pods)
	}
	return claims, nil
}
