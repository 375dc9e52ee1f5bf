package snapshot

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/cordon"
	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/operator/machinepool"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// The functions here name what stays, so that a field which Kubernetes adds later is left out.

// keptAnnotations are prefixes. Other annotations can hold anything, such as a whole applied manifest.
var keptAnnotations = []string{
	corev1.MirrorPodAnnotationKey,
	wellknown.RoutedAnnotation,
	wellknown.AlignmentAnnotation,
	wellknown.MovableAnnotation,
	gang.VolcanoAnnotation,
	gang.TaskAnnotation,
	placement.SafeToEvictAnnotation,
	placement.DoNotDisruptAnnotation,
	placement.PreferNoEvictionAnnotation,
	cordon.Annotation,
	autoscaling.GuardAnnotation,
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

// noteNode drops the mark of a cordon that is no longer ours, since only the managed fields show that.
func (s *Snapshot) noteNode(node *corev1.Node) {
	if _, ours := cordon.MarkOf(node); !ours {
		delete(node.Annotations, cordon.Annotation)
	}
	stripMeta(node)
	stripNode(node)
	s.Nodes = append(s.Nodes, *node)
}

// stripPod also keeps the names and kinds of the volumes whose data stays on the node.
func stripPod(pod *corev1.Pod) {
	var local []corev1.Volume
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.EmptyDir != nil:
			local = append(local, corev1.Volume{Name: volume.Name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: volume.EmptyDir.Medium}}})
		case volume.HostPath != nil:
			local = append(local, corev1.Volume{Name: volume.Name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}})
		}
	}
	podinfo.Strip(pod)
	pod.Spec.Volumes = append(pod.Spec.Volumes, local...)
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
