package v1beta2

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionActive is that of an AdmissionCheck. A ClusterQueue reserves no quota unless it is True on all of its checks.
const ConditionActive = "Active"

// AdmissionCheck is a step that a ClusterQueue's Workloads must pass once they have quota.
//
// +kubebuilder:object:root=true
type AdmissionCheck struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   AdmissionCheckSpec   `json:"spec"`
	Status AdmissionCheckStatus `json:"status,omitzero"`
}

// AdmissionCheckSpec says who runs a check.
type AdmissionCheckSpec struct {
	ControllerName string `json:"controllerName"`
}

// AdmissionCheckStatus has [ConditionActive].
type AdmissionCheckStatus struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// AdmissionCheckList is a list of [AdmissionCheck].
//
// +kubebuilder:object:root=true
type AdmissionCheckList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AdmissionCheck `json:"items"`
}

// ResourceFlavor is a kind of node.
//
// +kubebuilder:object:root=true
type ResourceFlavor struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ResourceFlavorSpec `json:"spec"`
}

// ResourceFlavorSpec has what Kueue adds to the pods that get the flavor.
type ResourceFlavorSpec struct {
	NodeLabels  map[string]string   `json:"nodeLabels,omitempty"`
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// ResourceFlavorList is a list of [ResourceFlavor].
//
// +kubebuilder:object:root=true
type ResourceFlavorList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ResourceFlavor `json:"items"`
}
