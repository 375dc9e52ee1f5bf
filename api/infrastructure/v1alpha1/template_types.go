package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// InMemoryClusterTemplate is what a ClusterClass makes InMemoryClusters from.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
type InMemoryClusterTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec InMemoryClusterTemplateSpec `json:"spec"`
}

// InMemoryClusterTemplateList is a list of InMemoryClusterTemplate.
// +kubebuilder:object:root=true
type InMemoryClusterTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []InMemoryClusterTemplate `json:"items"`
}

// InMemoryClusterTemplateSpec holds the template.
type InMemoryClusterTemplateSpec struct {
	// Template is copied to each InMemoryCluster. Its spec cannot be changed.
	Template InMemoryClusterTemplateResource `json:"template"`
}

// InMemoryClusterTemplateResource is an InMemoryCluster without a name.
type InMemoryClusterTemplateResource struct {
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitzero"`
	// +optional
	// +kubebuilder:default={}
	Spec InMemoryClusterSpec `json:"spec"`
}

// InMemoryMachineTemplate is what control planes and MachineDeployments make InMemoryMachines from.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +operator-sdk:csv:customresourcedefinitions:displayName="In-Memory Machine Template",resources={{InMemoryMachine,v1alpha1,""}}
type InMemoryMachineTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec InMemoryMachineTemplateSpec `json:"spec"`
	// +optional
	Status InMemoryMachineTemplateStatus `json:"status,omitzero"`
}

// GetConditions returns status.conditions, as Cluster API's libraries expect.
func (t *InMemoryMachineTemplate) GetConditions() []metav1.Condition { return t.Status.Conditions }

// SetConditions replaces status.conditions.
func (t *InMemoryMachineTemplate) SetConditions(conditions []metav1.Condition) {
	t.Status.Conditions = conditions
}

// InMemoryMachineTemplateStatus describes the template's nodes, so that an autoscaler can scale a group up from zero.
type InMemoryMachineTemplateStatus struct {
	// Capacity is that of each Node.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Capacity"
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// +optional
	NodeInfo NodeInfo `json:"nodeInfo,omitzero"`
	// Conditions has Ready, which is False if no machine can start with the template's shape.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Conditions",xDescriptors={"urn:alm:descriptor:io.kubernetes.conditions"}
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// NodeInfo is the platform of a node.
type NodeInfo struct {
	// Architecture is amd64, unless the shape has the label kubernetes.io/arch.
	// +optional
	Architecture string `json:"architecture,omitempty"`
	// OperatingSystem is linux, unless the shape has the label kubernetes.io/os.
	// +optional
	OperatingSystem string `json:"operatingSystem,omitempty"`
}

// InMemoryMachineTemplateList is a list of InMemoryMachineTemplate.
// +kubebuilder:object:root=true
type InMemoryMachineTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []InMemoryMachineTemplate `json:"items"`
}

// InMemoryMachineTemplateSpec holds the template.
type InMemoryMachineTemplateSpec struct {
	// Template is copied to each InMemoryMachine. Its spec cannot be changed.
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Template"
	Template InMemoryMachineTemplateResource `json:"template"`
}

// InMemoryMachineTemplateResource is an InMemoryMachine without a name.
// +kubebuilder:validation:XValidation:rule="!has(self.spec.providerID)",fieldPath=".spec.providerID",message="each machine gets its own; leave it out"
type InMemoryMachineTemplateResource struct {
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitzero"`
	// +optional
	// +kubebuilder:default={}
	Spec InMemoryMachineSpec `json:"spec"`
}

// TemplateMetadata is given to each object that is made from a template.
type TemplateMetadata struct {
	// Labels are copied to each object.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are copied to each object.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}
