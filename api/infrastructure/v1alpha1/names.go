package v1alpha1

// Finalizers, annotations and provider IDs.
const (
	ClusterFinalizer = "inmemorycluster.infrastructure.cluster.x-k8s.io"
	MachineFinalizer = "inmemorymachine.infrastructure.cluster.x-k8s.io"
	// ListenerAnnotation holds the namespace and name of the Cluster that an InMemoryCluster serves.
	ListenerAnnotation = "inmemorycluster.infrastructure.cluster.x-k8s.io/listener"
	// EndpointsAnnotation lists the endpoints that an InMemoryCluster has published and that may still be in use. It rewrites no other.
	EndpointsAnnotation = "inmemorycluster.infrastructure.cluster.x-k8s.io/published-endpoints"
	// StateAnnotation repeats an InMemoryCluster's status.stateSecret, since a move or a restore keeps no status.
	StateAnnotation = "inmemorycluster.infrastructure.cluster.x-k8s.io/state-secret"
	// StartedAnnotation lists the parts of an InMemoryMachine that have started, for the same reason.
	StartedAnnotation = "inmemorymachine.infrastructure.cluster.x-k8s.io/started"
	// ProviderIDPrefix and the InMemoryMachine's name make its provider ID.
	ProviderIDPrefix = "in-memory://"
	// ContainerRuntime is in the status of each Node, and tells a client that nothing runs there.
	ContainerRuntime = "in-memory://1"
)

// The Secrets that the provider writes, and its right to them.
const (
	// StateSecretType is that of the Secret which holds what clients wrote to a workload cluster.
	StateSecretType = "nearside.dev/inmemory-state"
	// StateSecretPrefix begins the name of such a Secret.
	StateSecretPrefix = "inmemory-state-"
	// KubeconfigSuffix and a Cluster's name make the name of its kubeconfig Secret.
	KubeconfigSuffix = "-kubeconfig"
	// RehearsalRole names the ClusterRole that is bound in each namespace of in-memory clusters, its RoleBindings, and the policy that limits it.
	RehearsalRole = "nearside-module-inmemory-namespace"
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

	ReasonProvisioningFailed   = "ProvisioningFailed"
	ReasonOwnerMismatch        = "OwnerMismatch"
	ReasonNamespaceNotEnabled  = "NamespaceNotEnabled"
	ReasonStateMissing         = "StateMissing"
	ReasonInvalidShape         = "InvalidShape"
	ReasonUnknownFailureDomain = "UnknownFailureDomain"
	ReasonStateTooLarge        = "StateTooLarge"
	ReasonInternalError        = "InternalError"
)
