package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// InMemoryCluster is the infrastructure of a workload cluster that exists only in the manager's memory.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.metadata.labels['cluster\.x-k8s\.io/cluster-name']`
// +kubebuilder:printcolumn:name="Host",type=string,JSONPath=`.spec.controlPlaneEndpoint.host`
// +kubebuilder:printcolumn:name="Port",type=integer,JSONPath=`.spec.controlPlaneEndpoint.port`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +operator-sdk:csv:customresourcedefinitions:displayName="In-Memory Cluster",resources={{Secret,v1,inmemory-state}}
type InMemoryCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec InMemoryClusterSpec `json:"spec"`
	// +optional
	Status InMemoryClusterStatus `json:"status,omitzero"`
}

// GetConditions returns status.conditions, as Cluster API's libraries expect.
func (c *InMemoryCluster) GetConditions() []metav1.Condition { return c.Status.Conditions }

// SetConditions replaces status.conditions.
func (c *InMemoryCluster) SetConditions(conditions []metav1.Condition) {
	c.Status.Conditions = conditions
}

// InMemoryClusterList is a list of InMemoryCluster.
// +kubebuilder:object:root=true
type InMemoryClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []InMemoryCluster `json:"items"`
}

// InMemoryClusterSpec says where the cluster is served, and where its machines can be.
type InMemoryClusterSpec struct {
	// ControlPlaneEndpoint is set by the provider, and changes when the manager moves to another address.
	// A port that is given here is used if it is free and in the provider's range.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Control plane endpoint"
	ControlPlaneEndpoint APIEndpoint `json:"controlPlaneEndpoint,omitzero"`

	// FailureDomains are offered to Cluster API, which spreads control-plane machines over them.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=100
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Failure domains"
	FailureDomains []FailureDomain `json:"failureDomains,omitempty"`
}

// FailureDomain is a place for machines, such as a rack or an availability zone.
type FailureDomain struct {
	// Name is the value of the label topology.kubernetes.io/zone on the domain's nodes.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Name string `json:"name"`
	// ControlPlane says whether control-plane machines may be put there.
	// +optional
	// +kubebuilder:default=true
	ControlPlane *bool `json:"controlPlane,omitempty"`
	// Attributes are passed on to the Cluster.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Attributes map[string]string `json:"attributes,omitempty"`
}

// APIEndpoint is the address of a Kubernetes API.
type APIEndpoint struct {
	// Host is the address of the manager's pod.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Host string `json:"host,omitempty"`
	// Port is the cluster's own.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`
}

// InMemoryClusterStatus says whether the cluster is served.
type InMemoryClusterStatus struct {
	// Initialization is what Cluster API waits for.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Initialization"
	Initialization Initialization `json:"initialization,omitzero"`
	// FailureDomains are those of the spec. Cluster API reads them here.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=100
	FailureDomains []FailureDomain `json:"failureDomains,omitempty"`
	// StateSecret names the Secret that holds what clients wrote to the workload cluster.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	StateSecret string `json:"stateSecret,omitempty"`
	// Conditions are Ready, Paused and StateSaved.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Conditions",xDescriptors={"urn:alm:descriptor:io.kubernetes.conditions"}
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Initialization tells Cluster API how far the first provisioning has come.
type Initialization struct {
	// Provisioned never goes back to false.
	// +optional
	Provisioned bool `json:"provisioned,omitempty"`
}
