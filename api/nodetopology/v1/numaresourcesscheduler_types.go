package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// NUMAResourcesScheduler runs a scheduler that binds a pod only where the kubelet will admit it.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=numaressched
// +kubebuilder:storageversion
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

	Spec   NUMAResourcesSchedulerSpec   `json:"spec,omitempty"`
	Status NUMAResourcesSchedulerStatus `json:"status,omitempty"`
}

// NUMAResourcesSchedulerList is a list of NUMAResourcesScheduler.
// +kubebuilder:object:root=true
type NUMAResourcesSchedulerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NUMAResourcesScheduler `json:"items"`
}

// MaxSchedulerReplicas is the most that spec.replicas may be. Its validation rule repeats the number.
const MaxSchedulerReplicas = 32

// NUMAResourcesSchedulerSpec configures the scheduler.
type NUMAResourcesSchedulerSpec struct {
	// SchedulerImage names a scheduler-plugins image to run instead of Nearside's own scheduler.
	// Leave it empty for exact prediction.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Scheduler image",xDescriptors={"urn:alm:descriptor:com.tectonic.ui:advanced"}
	SchedulerImage string `json:"imageSpec,omitempty"`

	// SchedulerName is what pods put in spec.schedulerName. The default is topo-aware-scheduler.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self != 'default-scheduler'",message="two schedulers cannot share the name default-scheduler; label namespaces nearside.dev/schedule=enabled to route their pods"
	// +kubebuilder:validation:XValidation:rule="size(self) <= 253",message="schedulerName takes at most 253 characters"
	// +kubebuilder:validation:XValidation:rule=`(oldSelf.hasValue() && oldSelf.value() == self) || (size(self) <= 63 && self.matches(r'^(([a-z0-9]+([.]|-+))*[a-z0-9]+/)?[^\W_]([-.\w]*[^\W_])?$|^$'))`,optionalOldSelf=true,message="the API server would refuse this scheduler's events; use up to 63 letters, digits, '-', '_' and '.', as in numa-scheduler or example.com/numa"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Scheduler name",xDescriptors={"urn:alm:descriptor:com.tectonic.ui:text"}
	SchedulerName string `json:"schedulerName,omitempty"`

	// LogLevel is the scheduler's verbosity.
	// +optional
	// +kubebuilder:default=Normal
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Log level"
	LogLevel LogLevel `json:"logLevel,omitempty"`

	// ScoringStrategy ranks the nodes on which a pod fits.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Scoring strategy"
	ScoringStrategy *ScoringStrategy `json:"scoringStrategy,omitempty"`

	// PreemptionMode, when Enabled, lets a pod evict pods of lower priority to free a zone.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Preemption"
	PreemptionMode Toggle `json:"preemptionMode,omitempty"`

	// MakeRoom says what happens when a pod or a gang has waited a while only because free
	// capacity is split. By default nothing does. An imageSpec scheduler ignores it.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Making room"
	MakeRoom *MakeRoom `json:"makeRoom,omitempty"`

	// Replicas is the number of scheduler pods, of which one leads. By default it follows the
	// number of control-plane nodes.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self >= 0",message="replicas cannot be negative; leave it out for an automatic count"
	// +kubebuilder:validation:XValidation:rule="(oldSelf.hasValue() && oldSelf.value() == self) || self <= 32",optionalOldSelf=true,message="only one replica works at a time, and each keeps a copy of the cluster; use at most 32, or leave it out for an automatic count"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Replicas",xDescriptors={"urn:alm:descriptor:com.tectonic.ui:podCount"}
	Replicas *int32 `json:"replicas,omitempty"`

	// CacheResyncPeriod is how often an imageSpec scheduler checks its reservations, in whole
	// seconds; 0 turns them off. The default is 5s. Nearside's own scheduler has no timer.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) == duration('0s') || duration(self) >= duration('500ms')",message="cacheResyncPeriod is rounded to seconds: use a duration of 1s or more, or 0 to turn the cache off"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Cache resync period",xDescriptors={"urn:alm:descriptor:com.tectonic.ui:advanced"}
	CacheResyncPeriod *metav1.Duration `json:"cacheResyncPeriod,omitempty"`

	// CacheResyncDebug makes an imageSpec scheduler dump its fingerprints. The default is DumpJSONFile.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Cache debugging",xDescriptors={"urn:alm:descriptor:com.tectonic.ui:advanced"}
	CacheResyncDebug CacheResyncDebug `json:"cacheResyncDebug,omitempty"`

	// CacheResyncDetection says which pods of other schedulers make an imageSpec scheduler
	// distrust a node's report. The default is Relaxed.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Foreign pod detection",xDescriptors={"urn:alm:descriptor:com.tectonic.ui:advanced"}
	CacheResyncDetection CacheResyncDetection `json:"cacheResyncDetection,omitempty"`

	// SchedulerInformer says whether an imageSpec scheduler keeps a second pod cache.
	// The default is Shared from OpenShift 4.20, and Dedicated elsewhere.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Pod informer",xDescriptors={"urn:alm:descriptor:com.tectonic.ui:advanced"}
	SchedulerInformer SchedulerInformer `json:"schedulerInformer,omitempty"`
}

// CacheResyncDebug says whether fingerprints are dumped to files.
// +kubebuilder:validation:Enum=Disabled;DumpJSONFile
type CacheResyncDebug string

// The values of CacheResyncDebug.
const (
	CacheResyncDebugDisabled     CacheResyncDebug = "Disabled"
	CacheResyncDebugDumpJSONFile CacheResyncDebug = "DumpJSONFile"
)

// CacheResyncDetection says which foreign pods count.
// +kubebuilder:validation:Enum=Relaxed;Aggressive
type CacheResyncDetection string

// Relaxed counts only pods with exclusive resources; Aggressive counts all.
const (
	CacheResyncDetectionRelaxed    CacheResyncDetection = "Relaxed"
	CacheResyncDetectionAggressive CacheResyncDetection = "Aggressive"
)

// SchedulerInformer says where the scheduler's plugin gets its pods.
// +kubebuilder:validation:Enum=Shared;Dedicated
type SchedulerInformer string

// The values of SchedulerInformer.
const (
	SchedulerInformerShared    SchedulerInformer = "Shared"
	SchedulerInformerDedicated SchedulerInformer = "Dedicated"
)

// ScoringStrategyType is a way to rank nodes.
// +kubebuilder:validation:Enum=MostAllocated;BalancedAllocation;LeastAllocated;LeastNUMANodes;LeastStranded
type ScoringStrategyType string

// The values of ScoringStrategyType. Only Nearside's own scheduler has LeastStranded.
const (
	LeastAllocated     ScoringStrategyType = "LeastAllocated"
	MostAllocated      ScoringStrategyType = "MostAllocated"
	BalancedAllocation ScoringStrategyType = "BalancedAllocation"
	LeastNUMANodes     ScoringStrategyType = "LeastNUMANodes"
	LeastStranded      ScoringStrategyType = "LeastStranded"
)

// ScoringStrategy ranks the nodes on which a pod fits.
type ScoringStrategy struct {
	// Type is the way to rank. The default is LeastAllocated.
	// +optional
	Type ScoringStrategyType `json:"type,omitempty"`
	// Resources are what is scored. The default is cpu and memory, weighted alike.
	// +optional
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, b.name == a.name))",message="a resource is listed twice; keep one entry"
	// +kubebuilder:validation:XValidation:rule=`(oldSelf.hasValue() && oldSelf.value() == self) || self.all(r, r.name.matches(r'^(cpu|memory|ephemeral-storage|hugepages-[0-9]\w*|[a-z0-9][-.a-z0-9]*/[^\W_]([-.\w]{0,61}[^\W_])?)$'))`,optionalOldSelf=true,message="no pod can request such a resource; use cpu, memory, hugepages-SIZE or a name with a domain, such as nvidia.com/gpu"
	Resources []ResourceWeight `json:"resources,omitempty"`
}

// ResourceWeight is the part of one resource in a score.
type ResourceWeight struct {
	// Name of the resource.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="self != ''",message="name a resource, such as cpu or nvidia.com/gpu"
	Name string `json:"name"`
	// Weight of the resource; 0 means 1.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self >= 0",message="weight cannot be negative"
	Weight int64 `json:"weight,omitempty"`
}

// NUMAResourcesSchedulerStatus is the state of the scheduler.
type NUMAResourcesSchedulerStatus struct {
	// Deployment runs the scheduler.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Deployment"
	Deployment NamespacedName `json:"deployment,omitzero"`

	// SchedulerName is what pods must put in spec.schedulerName.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Scheduler name"
	SchedulerName string `json:"schedulerName,omitempty"`

	// CacheResyncPeriod is spec.cacheResyncPeriod, defaulted and rounded.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Cache resync period"
	CacheResyncPeriod *metav1.Duration `json:"cacheResyncPeriod,omitempty"`

	// Conditions say whether the scheduler works, and what to change if it does not.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Conditions",xDescriptors={"urn:alm:descriptor:io.kubernetes.conditions"}
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// RelatedObjects are what support tools should collect.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Related objects"
	RelatedObjects []RelatedObject `json:"relatedObjects,omitempty"`
}
