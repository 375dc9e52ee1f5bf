package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NUMAResourcesOperator runs the topology exporter on groups of nodes.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=numaresop
// +kubebuilder:storageversion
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

	Spec   NUMAResourcesOperatorSpec   `json:"spec,omitempty"`
	Status NUMAResourcesOperatorStatus `json:"status,omitempty"`
}

// NUMAResourcesOperatorList is a list of NUMAResourcesOperator.
// +kubebuilder:object:root=true
type NUMAResourcesOperatorList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NUMAResourcesOperator `json:"items"`
}

// NUMAResourcesOperatorSpec says where and how the exporter runs.
type NUMAResourcesOperatorSpec struct {
	// NodeGroups are the sets of nodes that run the exporter.
	// ---
	// The rules are quadratic, so they pass an unchanged list at once: they run on status writes too.
	// CEL cannot afford a loop over a list with no bound, so the last rule checks a group's first 32 tolerations.
	// +optional
	// +kubebuilder:validation:MaxItems=200
	// +kubebuilder:validation:XValidation:rule="(oldSelf.hasValue() && oldSelf.value() == self) || self.all(a, !has(a.poolName) || self.exists_one(b, has(b.poolName) && b.poolName == a.poolName))",optionalOldSelf=true,message="two node groups have the same poolName; merge them"
	// +kubebuilder:validation:XValidation:rule="(oldSelf.hasValue() && oldSelf.value() == self) || self.all(a, !has(a.name) || self.exists_one(b, has(b.name) && b.name == a.name))",optionalOldSelf=true,message="two node groups have the same name; rename one"
	// +kubebuilder:validation:XValidation:rule="(oldSelf.hasValue() && oldSelf.value() == self) || self.all(a, !has(a.machineConfigPoolSelector) || self.exists_one(b, has(b.machineConfigPoolSelector) && b.machineConfigPoolSelector == a.machineConfigPoolSelector))",optionalOldSelf=true,message="two node groups have the same machineConfigPoolSelector; merge them"
	// +kubebuilder:validation:XValidation:rule="(oldSelf.hasValue() && oldSelf.value() == self) || self.all(a, !has(a.nodeSelector) || self.exists_one(b, has(b.nodeSelector) && b.nodeSelector == a.nodeSelector))",optionalOldSelf=true,message="two node groups have the same nodeSelector; merge them"
	// +kubebuilder:validation:XValidation:rule="(oldSelf.hasValue() && oldSelf.value() == self) || self.all(g, !has(g.config) || !has(g.config.tolerations) || [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31].all(i, i >= size(g.config.tolerations) || [g.config.tolerations[i]].all(t, t.?operator.orValue('') in ['', 'Equal', 'Exists', 'Lt', 'Gt'] && t.?effect.orValue('') in ['', 'NoSchedule', 'PreferNoSchedule', 'NoExecute'] && (t.?operator.orValue('') == 'Exists' ? t.?value.orValue('') == '' : t.?key.orValue('') != '') && (!has(t.tolerationSeconds) || t.?effect.orValue('') == 'NoExecute') && size(t.?key.orValue('')) <= 317 && size(t.?value.orValue('')) <= 63)))",optionalOldSelf=true,message="a toleration cannot work; give it operator Equal with a key and a value of up to 63 characters, or Exists without a value; effect NoSchedule, PreferNoSchedule, NoExecute or none; and tolerationSeconds only with NoExecute"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Node groups"
	NodeGroups []NodeGroup `json:"nodeGroups,omitempty"`

	// ExporterImage replaces the exporter's image. It is deprecated, and refused unless the
	// manager runs with EXPORTER_IMAGE_RESTRICTION=false.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Exporter image",xDescriptors={"urn:alm:descriptor:com.tectonic.ui:hidden"}
	ExporterImage string `json:"imageSpec,omitempty"`

	// LogLevel is the exporter's verbosity.
	// +optional
	// +kubebuilder:default=Normal
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Log level"
	LogLevel LogLevel `json:"logLevel,omitempty"`

	// PodExcludes are pods to leave out of the fingerprint and of the standard zone figures.
	// Nearside's own prediction still counts what they hold.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Excluded pods"
	PodExcludes []PodPattern `json:"podExcludes,omitempty"`
}

// PodPattern matches the pods whose namespace and name both match.
type PodPattern struct {
	// Namespace is matched against the pod's namespace. Empty matches nothing.
	// +optional
	Namespace Glob `json:"namespace,omitempty"`
	// Name is matched against the pod's name. Empty matches nothing.
	// +optional
	Name Glob `json:"name,omitempty"`
}

// Glob is a shell pattern.
// +kubebuilder:validation:MaxLength=512
// +kubebuilder:validation:XValidation:rule=`self.matches(r'^([^\[\\]|\\.|\[\^?(([^\]\\-]|\\.)(-([^\]\\-]|\\.))?)+\])*$')`,message="not a valid shell pattern; close each '[' and use only *, ? and [a-z]"
type Glob string

// NUMAResourcesOperatorStatus is the state of the exporters.
type NUMAResourcesOperatorStatus struct {
	// DaemonSets are the exporter DaemonSets that are ready, in the order of the node groups.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Ready DaemonSets"
	DaemonSets []NamespacedName `json:"daemonsets,omitempty"`

	// MachineConfigPools are the pools that the node groups select. OpenShift only.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="MachineConfigPools"
	MachineConfigPools []MachineConfigPoolStatus `json:"machineconfigpools,omitempty"`

	// NodeGroups has an entry for each pool whose exporter is ready.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Ready pools"
	NodeGroups []NodeGroupStatus `json:"nodeGroups,omitempty"`

	// SelectedNodes matches the nodes of all node groups, whether or not their exporter runs.
	// The scheduler leaves the others to the stock rules. While it is absent, every node counts as selected.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Selected nodes"
	SelectedNodes *corev1.NodeSelector `json:"selectedNodes,omitempty"`

	// Conditions say whether the exporters work, and what to change if they do not.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Conditions",xDescriptors={"urn:alm:descriptor:io.kubernetes.conditions"}
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// RelatedObjects are what support tools should collect.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Related objects"
	RelatedObjects []RelatedObject `json:"relatedObjects,omitempty"`
}

// NodeGroupStatus describes a pool whose exporter is ready.
type NodeGroupStatus struct {
	// DaemonSet runs the pool's exporter.
	DaemonSet NamespacedName `json:"daemonsets"`
	// Config is the group's configuration with defaults filled in.
	Config NodeGroupConfig `json:"config"`
	// PoolName is the name of the pool, or of a nodeSelector group.
	PoolName string `json:"selector"`
}

// MachineConfigPoolStatus describes a selected MachineConfigPool.
type MachineConfigPoolStatus struct {
	// Name of the pool.
	Name string `json:"name"`
	// Conditions are copied from the pool when the manager runs with --enable-mcp-conds-fwd.
	// +optional
	Conditions []MachineConfigPoolCondition `json:"conditions,omitempty"`
	// Config is the group's configuration with defaults filled in.
	// +optional
	Config *NodeGroupConfig `json:"config,omitempty"`
}

// MachineConfigPoolCondition is a copy of a condition of a MachineConfigPool.
type MachineConfigPoolCondition struct {
	// Type of the condition.
	// +optional
	Type string `json:"type,omitempty"`
	// Status is True, False or Unknown.
	// +optional
	Status corev1.ConditionStatus `json:"status,omitempty"`
	// LastTransitionTime is when Status last changed.
	// +optional
	// +nullable
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitzero"`
	// Reason is the cause, in one word.
	// +optional
	Reason string `json:"reason,omitempty"`
	// Message is the cause, for people.
	// +optional
	Message string `json:"message,omitempty"`
}
