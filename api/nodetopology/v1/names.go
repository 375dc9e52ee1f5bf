package v1

// Each kind has one object, with a fixed name.
const (
	OperatorObjectName  = "numaresourcesoperator"
	SchedulerObjectName = "numaresourcesscheduler"
)

// DefaultSchedulerName is what pods put in spec.schedulerName unless the resource names another.
const DefaultSchedulerName = "topo-aware-scheduler"

// RoutingLabel on a namespace sends its pods to the NUMA-aware scheduler.
const RoutingLabel = "nearside.dev/schedule"

// The values of RoutingLabel.
const (
	// RoutingEnabled leaves out the pods that can use DRA devices, since two schedulers could hand out the same one.
	RoutingEnabled = "enabled"
	// RoutingAll sends those too.
	RoutingAll = "all"
)

// Switch is an annotation that is on with one value, and off with any other.
// +kubebuilder:object:generate=false
type Switch struct{ Key, Value string }

// On reports whether the annotations turn the switch on.
func (s Switch) On(annotations map[string]string) bool { return annotations[s.Key] == s.Value }

var (
	// PauseReconciliation on either kind stops every write for it, status included.
	PauseReconciliation = Switch{"config.numa-operator.openshift.io/pause-reconciliation", "enabled"}
	// ClusterProvidesNRT on a NUMAResourcesOperator leaves the NodeResourceTopology CRD to someone else.
	ClusterProvidesNRT = Switch{"config.numa-operator.openshift.io/nrt-api-definition", "cluster"}
	// MultiplePoolsPerGroup on a NUMAResourcesOperator lets one selector match several pools.
	MultiplePoolsPerGroup = Switch{"config.node.openshift-kni.io/multiple-pools-per-tree", "enabled"}
	// CustomSELinuxPolicy on a node group installs the exporter's own policy. It reboots the pool.
	CustomSELinuxPolicy = Switch{"config.node.openshift-kni.io/selinux-policy", "custom"}
	// GuaranteedScheduler on a NUMAResourcesScheduler gives its pods the Guaranteed QoS class.
	GuaranteedScheduler = Switch{"config.numa-operator.openshift.io/scheduler-qos-request", "guaranteed"}
)

// Conditions of both kinds. One of Available (with Upgradeable), Progressing and Degraded is True.
const (
	ConditionAvailable        = "Available"
	ConditionUpgradeable      = "Upgradeable"
	ConditionProgressing      = "Progressing"
	ConditionDegraded         = "Degraded"
	ConditionVersionSupported = "VersionSupported"
	ConditionPredictionExact  = "PredictionExact"
	ConditionTakeoverBlocked  = "TakeoverBlocked"
)

// Conditions of NUMAResourcesOperator.
const (
	ConditionMachineConfigPoolPaused = "MachineConfigPoolPaused"
	ConditionKubeletAligned          = "KubeletAligned"
	ConditionNodesCovered            = "NodesCovered"
	ConditionSELinuxPolicyCurrent    = "SELinuxPolicyCurrent"
)

// Conditions of NUMAResourcesScheduler.
const (
	ConditionDedicatedInformerActive = "DedicatedInformerActive"
	ConditionRoutingAvailable        = "RoutingAvailable"
	ConditionReportsAvailable        = "ReportsAvailable"
)

// Reasons that only a NUMAResourcesScheduler gives.
const (
	ReasonInvalidReplicas = "InvalidReplicas"
	ReasonNoOperator      = "NoNUMAResourcesOperator"
	ReasonNoNRTAPI        = "NoNodeResourceTopologyAPI"
)

// Reasons for Progressing.
const (
	ReasonPoolUpdating      = "MachineConfigPoolIsUpdating"
	ReasonDaemonSetUpdating = "DaemonSetIsUpdating"
	ReasonWaitingForNRTAPI  = "WaitingForNodeResourceTopologyAPI"
)

// Reasons for Degraded.
const (
	ReasonWrongOperatorName     = "IncorrectNUMAResourcesOperatorResourceName"
	ReasonWrongSchedulerName    = "IncorrectNUMAResourcesSchedulerResourceName"
	ReasonInvalidNodeGroups     = "ValidationErrorUnderNodeGroups"
	ReasonCustomUserImage       = "CustomUserImage"
	ReasonInvalidSchedulerImage = "InvalidSchedulerImage"
	ReasonInternalError         = "InternalError"
	ReasonPoolDegraded          = "MachineConfigPoolIsDegraded"
	ReasonPodSecurity           = "PodSecurityBlocksExporter"
	ReasonRolloutFailed         = "RolloutFailed"
	ReasonPolicyUnknown         = "KubeletPolicyUnknown"
	ReasonAnotherOperator       = "AnotherOperatorIsRunning"
)

// Reasons for the other conditions. Where none applies, the reason is the condition's type.
const (
	ReasonUntestedVersion   = "UntestedVersion"
	ReasonInexactReports    = "InexactReports"
	ReasonCustomImage       = "CustomSchedulerImage"
	ReasonKubeletMismatch   = "KubeletConfigMismatch"
	ReasonAlignmentOff      = "AlignmentOff"
	ReasonNoReports         = "NoReports"
	ReasonKubeletUnread     = "KubeletConfigUnreadable"
	ReasonNoMatchingNodes   = "NoMatchingNodes"
	ReasonUntoleratedTaint  = "UntoleratedTaint"
	ReasonExporterMissing   = "ExporterMissing"
	ReasonPolicyKept        = "ExistingPolicyKept"
	ReasonAdmissionAPIIsOff = "MutatingAdmissionPolicyUnavailable"
)
