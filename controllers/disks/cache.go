package disks

import (
	"context"
	"errors"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/storage/ephemeral"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// The indexes of the cache.
const (
	// byConfig and byFamily find claims. With an empty key, byConfig finds those that no DiskConfig made.
	byConfig = "config"
	byFamily = "family"
	// byClaim and byUID find pods. With anyClaim, byClaim finds all that have a claim.
	byClaim  = "claim"
	anyClaim = "*"
	byUID    = "uid"
)

// cacheOptions watches all pods and claims, since those that lack our labels matter too. Pods and Nodes are trimmed.
func cacheOptions(namespace string) cache.Options {
	return cache.Options{DefaultTransform: cache.TransformStripManagedFields(), ByObject: map[client.Object]cache.ByObject{
		&corev1.Pod{}:  {Transform: trim},
		&corev1.Node{}: {Transform: trim},
		&batchv1.Job{}: {Label: labels.SelectorFromSet(labels.Set{appLabel: appName}), Namespaces: map[string]cache.Config{namespace: {}}},
	}}
}

func trim(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Pod:
		return trimPod(o), nil
	case *corev1.Node:
		return &corev1.Node{ObjectMeta: identity(&o.ObjectMeta), Status: corev1.NodeStatus{
			Addresses: o.Status.Addresses, DaemonEndpoints: o.Status.DaemonEndpoints, NodeInfo: corev1.NodeSystemInfo{BootID: o.Status.NodeInfo.BootID},
		}}, nil
	}
	return object, nil
}

func identity(m *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: m.Namespace, Name: m.Name, UID: m.UID, ResourceVersion: m.ResourceVersion,
		CreationTimestamp: m.CreationTimestamp, DeletionTimestamp: m.DeletionTimestamp, DeletionGracePeriodSeconds: m.DeletionGracePeriodSeconds,
	}
}

func trimPod(pod *corev1.Pod) *corev1.Pod {
	trimmed := &corev1.Pod{ObjectMeta: identity(&pod.ObjectMeta), Status: corev1.PodStatus{Phase: pod.Status.Phase}}
	trimmed.Labels = pod.Labels
	for key, value := range pod.Annotations {
		if strings.Contains(key, "nearside.dev/") || key == corev1.MirrorPodAnnotationKey {
			metav1.SetMetaDataAnnotation(&trimmed.ObjectMeta, key, value)
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.Ephemeral != nil {
			source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: ephemeral.VolumeClaimName(pod, &volume)}
			volume.VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: source}
		}
		if volume.PersistentVolumeClaim != nil || strings.HasPrefix(volume.Name, disks.NamePrefix) {
			trimmed.Spec.Volumes = append(trimmed.Spec.Volumes, volume)
		}
	}
	if len(trimmed.Spec.Volumes) == 0 {
		return trimmed
	}
	trimmed.OwnerReferences, trimmed.Spec.NodeName = pod.OwnerReferences, pod.Spec.NodeName
	if pod.Spec.NodeName == "" { // until it is bound, only its affinity has a daemon pod's node
		trimmed.Spec.Affinity = pod.Spec.Affinity
	}
	trimmed.Status.HostIP, trimmed.Status.StartTime = pod.Status.HostIP, pod.Status.StartTime
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	if i := slices.IndexFunc(statuses, disks.HasRun); i >= 0 && pod.Status.Phase != corev1.PodRunning {
		trimmed.Status.ContainerStatuses = []corev1.ContainerStatus{statuses[i]}
	}
	return trimmed
}

func claimsOf(pod *corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			names = append(names, source.ClaimName)
		}
	}
	return names
}

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	ofPods := func(keys func(*corev1.Pod) []string) client.IndexerFunc {
		return func(o client.Object) []string {
			if pod, ok := o.(*corev1.Pod); ok && len(pod.Spec.Volumes) > 0 {
				return keys(pod)
			}
			return nil
		}
	}
	return errors.Join(
		indexer.IndexField(ctx, &corev1.PersistentVolumeClaim{}, byConfig, func(o client.Object) []string { return []string{disks.ConfigOf(o)} }),
		indexer.IndexField(ctx, &corev1.PersistentVolumeClaim{}, byFamily, func(o client.Object) []string { return []string{disks.FamilyOf(o)} }),
		indexer.IndexField(ctx, &corev1.Pod{}, byClaim, ofPods(func(pod *corev1.Pod) []string { return append(claimsOf(pod), anyClaim) })),
		indexer.IndexField(ctx, &corev1.Pod{}, byUID, ofPods(func(pod *corev1.Pod) []string { return []string{string(pod.UID)} })),
	)
}

// podsWith lists the pods that have a claim among their volumes. They must not be changed.
func podsWith(ctx context.Context, cached client.Reader, namespace, claim string) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := cached.List(ctx, &pods, client.InNamespace(namespace), client.MatchingFields{byClaim: claim}, client.UnsafeDisableDeepCopy)
	return pods.Items, err
}

// claimsBy lists the claims that have a key in an index. They must not be changed.
func claimsBy(ctx context.Context, cached client.Reader, namespace, index, key string) ([]corev1.PersistentVolumeClaim, error) {
	var claims corev1.PersistentVolumeClaimList
	err := cached.List(ctx, &claims, client.InNamespace(namespace), client.MatchingFields{index: key}, client.UnsafeDisableDeepCopy)
	return claims.Items, err
}

// configsIn lists the DiskConfigs of a namespace, or of all. They must not be changed.
func configsIn(ctx context.Context, cached client.Reader, namespace string) ([]v1.DiskConfig, error) {
	var configs v1.DiskConfigList
	err := cached.List(ctx, &configs, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	return configs.Items, err
}

// wantedClaims lists the claims that config made or selects. They must not be changed.
func wantedClaims(ctx context.Context, cached client.Reader, config *v1.DiskConfig) ([]corev1.PersistentVolumeClaim, error) {
	maker := config.Name
	if disks.OnlyGrows(config) {
		maker = ""
	}
	claims, err := claimsBy(ctx, cached, config.Namespace, byConfig, maker)
	return slices.DeleteFunc(claims, func(claim corev1.PersistentVolumeClaim) bool {
		return claim.DeletionTimestamp != nil || !disks.Wants(config, &claim)
	}), err
}

// classOf returns a claim's own StorageClass, or nil. It must not be changed.
func classOf(ctx context.Context, cached client.Reader, claim *corev1.PersistentVolumeClaim) (*storagev1.StorageClass, error) {
	var class storagev1.StorageClass
	if err := cached.Get(ctx, client.ObjectKey{Name: volumehelpers.GetPersistentVolumeClaimClass(claim)}, &class, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &class, nil
}

// addedClaims is disks.Added for the family of a first claim. They must not be changed.
func addedClaims(ctx context.Context, cached client.Reader, namespace, first string) (added, surplus []*corev1.PersistentVolumeClaim, err error) {
	family, err := claimsBy(ctx, cached, namespace, byFamily, first)
	added, surplus = disks.Added(slices.DeleteFunc(family, func(claim corev1.PersistentVolumeClaim) bool { return disks.ConfigOf(&claim) == "" }))
	return added, surplus, err
}

func isLive(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !podinfo.Ended(pod) }

func isHolder(pod *corev1.Pod) bool { return pod.Labels[disks.HolderLabel] != "" }

// inUse reports whether a pod's disks are worth measuring. A terminating holder still has its disk mounted.
func inUse(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && (pod.DeletionTimestamp == nil || isHolder(pod))
}

func request(namespace, name string) ctrl.Request {
	return ctrl.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}

// patchIfCurrent writes the difference unless the object has changed since it was read.
func patchIfCurrent(ctx context.Context, writer client.Writer, before, after client.Object) error {
	return writer.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// ignoreOutdated drops the errors that come from a cache that is behind. The watch then triggers another reconcile.
func ignoreOutdated(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
