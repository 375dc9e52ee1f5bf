package v1alpha1

// Finalizers, annotations and provider IDs.
const (
	ClusterFinalizer = "inmemorycluster.infrastructure.cluster.x-k8s.io"
	MachineFinalizer = "inmemorymachine.infrastructure.cluster.x-k8s.io"
	// ListenerAnnotation holds the namespace and name of the Cluster that an InMemoryCluster serves.
	ListenerAnnotation = "inmemorycluster.infrastructure.cluster.x-k8s.io/listener"
	// ProviderIDPrefix and the InMemoryMachine's name make its provider ID.
	ProviderIDPrefix = "in-memory://"
)

// Condition types.
const (
	// ConditionReady sums up the others. Cluster API copies it to the owner's InfrastructureReady.
	ConditionReady = "Ready"
	// ConditionPaused is True while the object or its Cluster is paused.
	ConditionPaused = "Paused"
	// ConditionStateSaved says whether what clients wrote to the workload cluster would survive a restart.
	ConditionStateSaved = "StateSaved"

	ConditionVMProvisioned        = "VMProvisioned"
	ConditionNodeProvisioned      = "NodeProvisioned"
	ConditionEtcdProvisioned      = "EtcdProvisioned"
	ConditionAPIServerProvisioned = "APIServerProvisioned"
)

// Condition reasons.
const (
	ReasonReady       = "Ready"
	ReasonProvisioned = "Provisioned"
	ReasonSaved       = "Saved"
	ReasonPaused      = "Paused"
	ReasonNotPaused   = "NotPaused"
	ReasonDeleting    = "Deleting"

	ReasonWaitingForOwner                 = "WaitingForOwner"
	ReasonWaitingForClusterInfrastructure = "WaitingForClusterInfrastructure"
	ReasonWaitingControlPlaneInitialized  = "WaitingControlPlaneInitialized"
	ReasonWaitingForBootstrapData         = "WaitingForBootstrapData"
	ReasonWaitingForStartupTimeout        = "WaitingForStartupTimeout"
	ReasonWaitingForVMProvisioned         = "WaitingForVMProvisioned"
	ReasonWaitingForNodeProvisioned       = "WaitingForNodeProvisioned"

	ReasonProvisioningFailed = "ProvisioningFailed"
	ReasonStateTooLarge      = "StateTooLarge"
	ReasonInternalError      = "InternalError"
)
