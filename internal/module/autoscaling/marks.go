package autoscaling

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/placement"
)

const (
	// TriedLabel keeps placeholder pods off a node under Karpenter.
	TriedLabel = "nearside.dev/tried"
	// GuardAnnotation names the autoscaler's annotation on the same node, if the module has set it.
	GuardAnnotation = "nearside.dev/scale-down-guard"
	// ScaleDownDisabledAnnotation is the Cluster Autoscaler's.
	ScaleDownDisabledAnnotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// guardKeys are the annotations by which a node is kept from each autoscaler.
var guardKeys = map[Autoscaler]string{Karpenter: placement.DoNotDisruptAnnotation, ClusterAutoscaler: ScaleDownDisabledAnnotation}

func isGuardKey(key string) bool {
	return key == guardKeys[Karpenter] || key == guardKeys[ClusterAutoscaler]
}

// StripNode leaves what a round reads.
func StripNode(node *corev1.Node) {
	maps.DeleteFunc(node.Annotations, func(key, _ string) bool { return key != GuardAnnotation && !isGuardKey(key) })
	node.ManagedFields = slices.DeleteFunc(node.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return !applies(entry, guardKeys[Karpenter]) && !applies(entry, guardKeys[ClusterAutoscaler])
	})
	node.Spec = corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable, Taints: node.Spec.Taints}
	node.Status = corev1.NodeStatus{Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable}
}

// applies reports whether someone keeps the annotation by server-side apply, which the module does not use.
func applies(entry metav1.ManagedFieldsEntry, key string) bool {
	return entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil &&
		bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+key+`"`))
}

// ownsGuard is false once a user has changed the annotation, has applied it too, or has removed [GuardAnnotation].
func ownsGuard(node *corev1.Node, key string) bool {
	return isGuardKey(key) && node.Annotations[GuardAnnotation] == key && node.Annotations[key] == "true" &&
		!slices.ContainsFunc(node.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return applies(entry, key) })
}

// usersGuard returns the annotation's value if it is not ours.
func usersGuard(node *corev1.Node, key string) (value string, set bool) {
	value, set = node.Annotations[key]
	return value, set && !ownsGuard(node, key)
}

// setGuard leaves the node with our guard under that key, or with none if it is empty. It leaves a user's annotation as it is.
func setGuard(node *corev1.Node, key string) {
	if old := node.Annotations[GuardAnnotation]; ownsGuard(node, old) {
		delete(node.Annotations, old)
	}
	delete(node.Annotations, GuardAnnotation)
	if _, set := node.Annotations[key]; key != "" && !set {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, "true")
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, GuardAnnotation, key)
	}
}

// IsMarked reports whether the module has left something on the node.
func IsMarked(node *corev1.Node) bool {
	return metav1.HasAnnotation(node.ObjectMeta, GuardAnnotation) || metav1.HasLabel(node.ObjectMeta, TriedLabel)
}

// Unmarked returns a copy of the node without all that the module has put on it.
func Unmarked(node *corev1.Node) *corev1.Node {
	after := node.DeepCopy()
	setGuard(after, "")
	delete(after.Labels, TriedLabel)
	return after
}

// NodeChange is a write to a node's labels and annotations.
type NodeChange struct {
	Before, After *corev1.Node
	// Reason and Message are those of an event on the node. They may be empty.
	Reason, Message string
}

// Patch is a merge patch that fails if the node has changed, so that it cannot overwrite an annotation that a user has just set.
// It names each key, since a library's patch would delete the whole of a map whose stripped copy has become empty.
func (c NodeChange) Patch() ([]byte, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Labels          map[string]*string `json:"labels,omitempty"`
			Annotations     map[string]*string `json:"annotations,omitempty"`
		} `json:"metadata"`
	}
	patch.Metadata.ResourceVersion = c.Before.ResourceVersion
	patch.Metadata.Labels, patch.Metadata.Annotations = changes(c.Before.Labels, c.After.Labels), changes(c.Before.Annotations, c.After.Annotations)
	return json.Marshal(patch)
}

func changes(before, after map[string]string) map[string]*string {
	changed := map[string]*string{}
	for key := range before {
		if _, stays := after[key]; !stays {
			changed[key] = nil
		}
	}
	for key, value := range after {
		if old, set := before[key]; !set || old != value {
			changed[key] = &value
		}
	}
	return changed
}
