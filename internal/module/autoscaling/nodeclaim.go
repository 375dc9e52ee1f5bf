package autoscaling

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// KarpenterAPI is where NodeClaims are served.
var KarpenterAPI = schema.GroupVersion{Group: "karpenter.sh", Version: "v1"}

// nodePoolLabel is on every node that Karpenter may remove.
const nodePoolLabel = "karpenter.sh/nodepool"

// AddToScheme registers NodeClaims.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(KarpenterAPI, &NodeClaim{}, &NodeClaimList{})
	metav1.AddToGroupVersion(scheme, KarpenterAPI)
	return nil
}

// NodeClaim is what is read of Karpenter's record of a node.
// +kubebuilder:object:root=true
type NodeClaim struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              NodeClaimSpec   `json:"spec,omitzero"`
	Status            NodeClaimStatus `json:"status,omitzero"`
}

// NodeClaimSpec has the taints that the node has only while it starts.
// +kubebuilder:object:generate=true
type NodeClaimSpec struct {
	StartupTaints []corev1.Taint `json:"startupTaints,omitempty"`
}

// NodeClaimStatus has what the node will offer once it has started.
// +kubebuilder:object:generate=true
type NodeClaimStatus struct {
	NodeName    string              `json:"nodeName,omitempty"`
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	Conditions  []metav1.Condition  `json:"conditions,omitempty"`
}

// NodeClaimList is a list of them.
// +kubebuilder:object:root=true
type NodeClaimList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NodeClaim `json:"items"`
}

// conditionDrifted means that Karpenter wants to replace the node, as after a change of its image.
const conditionDrifted = "Drifted"
