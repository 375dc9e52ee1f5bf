package snapshot

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/operator/machinepool"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// The functions here name what stays, so that a field which Kubernetes adds later is left out.

// keptAnnotations are prefixes. Other annotations can hold anything, such as a whole applied manifest.
var keptAnnotations = []string{
	corev1.MirrorPodAnnotationKey,
	wellknown.RoutedAnnotation,
	wellknown.AlignmentAnnotation,
	gang.VolcanoAnnotation,
	gang.TaskAnnotation,
	"cluster-autoscaler.kubernetes.io/safe-to-evict",
	"karpenter.sh/do-not-disrupt",
	"config.numa-operator.openshift.io/",
	"config.node.openshift-kni.io/",
	"machineconfiguration.openshift.io/state",
	"machineconfiguration.openshift.io/currentConfig",
	"machineconfiguration.openshift.io/desiredConfig",
	machinepool.SuffixAnnotation,
	"openshift.io/scc",
}

func hasAnyPrefix(s string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

func stripMeta(object metav1.Object) {
	object.SetManagedFields(nil)
	maps.DeleteFunc(object.GetAnnotations(), func(key, _ string) bool { return !hasAnyPrefix(key, keptAnnotations) })
}

func stripNode(node *corev1.Node) {
	node.Spec = corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable, Taints: node.Spec.Taints}
	node.Status = corev1.NodeStatus{
		Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable,
		Conditions: node.Status.Conditions, NodeInfo: node.Status.NodeInfo,
	}
}

func stripClaim(claim *corev1.PersistentVolumeClaim) {
	claim.Spec = corev1.PersistentVolumeClaimSpec{VolumeName: claim.Spec.VolumeName, AccessModes: claim.Spec.AccessModes}
	claim.Status = corev1.PersistentVolumeClaimStatus{Phase: claim.Status.Phase}
}

func stripVolume(volume *corev1.PersistentVolume) {
	volume.Spec = corev1.PersistentVolumeSpec{NodeAffinity: volume.Spec.NodeAffinity}
	volume.Status = corev1.PersistentVolumeStatus{Phase: volume.Status.Phase}
}
