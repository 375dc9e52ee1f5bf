package exporter

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// The readiness gates of the daemon's pod, and their reasons when false.
const (
	conditionFetched corev1.PodConditionType = "PodresourcesFetched"
	conditionUpdated corev1.PodConditionType = "NodeTopologyUpdated"

	reasonScanFailed   = "ScanFailed"
	reasonUpdateFailed = "UpdateFailed"
)

func condition(kind corev1.PodConditionType, reason string, err error) corev1.PodCondition {
	if err != nil {
		return corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: reason, Message: err.Error()}
	}
	return corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue}
}

// readiness acts on the daemon's own pod, and keeps its conditions.
type readiness struct {
	name   types.NamespacedName
	client rest.Interface
	pods   *watched[*corev1.Pod, pod]

	// written are the conditions after the last write. They are used while the cached pod is still at the version in replaced.
	written  []corev1.PodCondition
	replaced string
}

// set writes the conditions whose status differs. A new message alone is not worth a write.
func (r *readiness) set(ctx context.Context, wanted ...corev1.PodCondition) error {
	self := r.pods.get(r.name.Namespace, r.name.Name)
	if self == nil || self.own == nil {
		return nil
	}
	current := self.own.conditions
	if self.own.resourceVersion == r.replaced {
		current = r.written
	}
	wanted = slices.DeleteFunc(wanted, func(want corev1.PodCondition) bool {
		return slices.ContainsFunc(current, func(have corev1.PodCondition) bool { return have.Type == want.Type && have.Status == want.Status })
	})
	if len(wanted) == 0 {
		return nil
	}
	patch, err := conditionPatch(self.UID, wanted)
	if err != nil {
		return err
	}
	var patched corev1.Pod
	err = r.client.Patch(types.StrategicMergePatchType).Namespace(r.name.Namespace).Resource("pods").Name(r.name.Name).
		SubResource("status").Body(patch).Timeout(apiTimeout).Do(ctx).Into(&patched)
	if err != nil {
		return fmt.Errorf("setting the conditions of pod %s: %w", r.name, err)
	}
	r.written, r.replaced = patched.Status.Conditions, self.own.resourceVersion
	return nil
}

// deletePod has the DaemonSet replace the daemon's pod.
func (r *readiness) deletePod(ctx context.Context) error {
	self := r.pods.get(r.name.Namespace, r.name.Name)
	if self == nil {
		return fmt.Errorf("pod %q is not on this node", r.name)
	}
	return r.client.Delete().Namespace(r.name.Namespace).Resource("pods").Name(r.name.Name).
		Body(metav1.NewPreconditionDeleteOptions(string(self.UID))).Timeout(apiTimeout).Do(ctx).Error()
}

func conditionPatch(uid types.UID, conditions []corev1.PodCondition) ([]byte, error) {
	// Unlike a PodCondition, this has its empty fields, which clear the old reason and message.
	type whole struct {
		Type               corev1.PodConditionType `json:"type"`
		Status             corev1.ConditionStatus  `json:"status"`
		Reason             string                  `json:"reason"`
		Message            string                  `json:"message"`
		LastTransitionTime metav1.Time             `json:"lastTransitionTime"`
	}
	var patch struct {
		Metadata struct {
			UID types.UID `json:"uid"`
		} `json:"metadata"`
		Status struct {
			Conditions []whole `json:"conditions"`
		} `json:"status"`
	}
	patch.Metadata.UID = uid
	for _, c := range conditions {
		patch.Status.Conditions = append(patch.Status.Conditions, whole{c.Type, c.Status, c.Reason, c.Message, metav1.Now()})
	}
	return json.Marshal(patch)
}
