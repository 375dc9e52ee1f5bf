package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
)

// NodeGroup is a set of nodes that run the exporter with the same settings.
// +kubebuilder:object:generate=false
type NodeGroup = v1.NodeGroup

// NUMAResourcesOperator runs the topology exporter on groups of nodes.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=numaresop
// +kubebuilder:deprecatedversion:warning="nodetopology.openshift.io/v1alpha1 is deprecated; change apiVersion to v1, which has the same fields"
// +kubebuilder:validation:XValidation:rule="oldSelf.hasValue() || self.metadata.name == 'numaresourcesoperator'",optionalOldSelf=true,message="a cluster has one NUMAResourcesOperator; name it 'numaresourcesoperator'"
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.status=="True")].reason`
// +kubebuilder:printcolumn:name="Covered",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="NodesCovered")].status`
// +kubebuilder:printcolumn:name="Aligned",type=string,JSONPath=`.status.conditions[?(@.type=="KubeletAligned")].status`
// +kubebuilder:printcolumn:name="Exact",type=string,JSONPath=`.status.conditions[?(@.type=="PredictionExact")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.status=="True")].message`
// +operator-sdk:csv:customresourcedefinitions:displayName="NUMA Resources Operator",resources={{DaemonSet,v1,numaresourcesoperator-worker},{ConfigMap,v1,numaresourcesoperator-worker},{Service,v1,numaresources-rte-metrics-service}}
type NUMAResourcesOperator struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   v1.NUMAResourcesOperatorSpec   `json:"spec,omitempty"`
	Status v1.NUMAResourcesOperatorStatus `json:"status,omitempty"`
}

// NUMAResourcesOperatorList is a list of NUMAResourcesOperator.
// +kubebuilder:object:root=true
type NUMAResourcesOperatorList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NUMAResourcesOperator `json:"items"`
}

// NUMAResourcesScheduler runs a scheduler that binds a pod only where the kubelet will admit it.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=numaressched
// +kubebuilder:deprecatedversion:warning="nodetopology.openshift.io/v1alpha1 is deprecated; change apiVersion to v1, which has the same fields"
// +kubebuilder:validation:XValidation:rule="oldSelf.hasValue() || self.metadata.name == 'numaresourcesscheduler'",optionalOldSelf=true,message="a cluster has one NUMAResourcesScheduler; name it 'numaresourcesscheduler'"
// +kubebuilder:printcolumn:name="Scheduler",type=string,JSONPath=`.status.schedulerName`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.status=="True")].reason`
// +kubebuilder:printcolumn:name="Exact",type=string,JSONPath=`.status.conditions[?(@.type=="PredictionExact")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.status=="True")].message`
// +operator-sdk:csv:customresourcedefinitions:displayName="NUMA Resources Scheduler",resources={{Deployment,v1,secondary-scheduler},{ConfigMap,v1,topo-aware-scheduler-config},{Service,v1,numaresources-scheduler-metrics-service}}
type NUMAResourcesScheduler struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   v1.NUMAResourcesSchedulerSpec   `json:"spec,omitempty"`
	Status v1.NUMAResourcesSchedulerStatus `json:"status,omitempty"`
}

// NUMAResourcesSchedulerList is a list of NUMAResourcesScheduler.
// +kubebuilder:object:root=true
type NUMAResourcesSchedulerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NUMAResourcesScheduler `json:"items"`
}
