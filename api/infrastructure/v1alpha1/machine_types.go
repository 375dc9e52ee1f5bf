package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// InMemoryMachine is a machine that exists only in the manager's memory.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.metadata.labels['cluster\.x-k8s\.io/cluster-name']`
// +kubebuilder:printcolumn:name="Machine",type=string,JSONPath=`.metadata.ownerReferences[?(@.kind=="Machine")].name`
// +kubebuilder:printcolumn:name="ProviderID",type=string,JSONPath=`.spec.providerID`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +operator-sdk:csv:customresourcedefinitions:displayName="In-Memory Machine",resources={{InMemoryCluster,v1alpha1,""}}
type InMemoryMachine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	// +kubebuilder:default={}
	// +kubebuilder:validation:XValidation:rule="has(self.shape) == has(oldSelf.shape) && (!has(self.shape) || self.shape == oldSelf.shape)",fieldPath=".shape",message="cannot be changed; replace the machine"
	Spec InMemoryMachineSpec `json:"spec"`
	// +optional
	Status InMemoryMachineStatus `json:"status,omitzero"`
}

// GetConditions returns status.conditions, as Cluster API's libraries expect.
func (m *InMemoryMachine) GetConditions() []metav1.Condition { return m.Status.Conditions }

// SetConditions replaces status.conditions.
func (m *InMemoryMachine) SetConditions(conditions []metav1.Condition) {
	m.Status.Conditions = conditions
}

// InMemoryMachineList is a list of InMemoryMachine.
// +kubebuilder:object:root=true
type InMemoryMachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []InMemoryMachine `json:"items"`
}

// InMemoryMachineSpec says what the machine is like, and what is wrong with it.
type InMemoryMachineSpec struct {
	// ProviderID is set by the provider, to in-memory:// and the machine's name.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Provider ID"
	ProviderID string `json:"providerID,omitempty"`

	// Behaviour says how long each part takes to start.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Behaviour"
	Behaviour Behaviour `json:"behaviour,omitzero"`

	// Shape is the hardware and the kubelet's settings. With one, the node has a NodeResourceTopology.
	// It cannot be changed.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Shape"
	Shape *Shape `json:"shape,omitempty"`

	// Faults act as soon as they are set, and end when they are removed.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Faults"
	Faults Faults `json:"faults,omitzero"`
}

// Behaviour has a timer for each part. The node follows the VM; etcd and the API server follow the node.
type Behaviour struct {
	// +optional
	VM PartBehaviour `json:"vm,omitzero"`
	// +optional
	Node PartBehaviour `json:"node,omitzero"`
	// +optional
	APIServer PartBehaviour `json:"apiServer,omitzero"`
	// +optional
	Etcd PartBehaviour `json:"etcd,omitzero"`
}

// PartBehaviour is the behaviour of one part of a machine.
type PartBehaviour struct {
	// Provisioning delays the part's start. Without it there is no wait.
	// +optional
	Provisioning Provisioning `json:"provisioning,omitzero"`
}

// Provisioning is a start-up timer.
type Provisioning struct {
	// StartupDuration is the least wait.
	StartupDuration Duration `json:"startupDuration"`
	// StartupJitter is the most that is added, as a fraction of the duration, such as "0.2".
	// The draw depends only on the machine's namespace and name.
	// +optional
	// +kubebuilder:validation:MaxLength=20
	// +kubebuilder:validation:XValidation:rule="self == '' || self.matches('^([0-9]+([.][0-9]*)?|[.][0-9]+)$') && double(self) <= 10.0",message="want a decimal from 0 to 10 in quotes, such as \"0.2\""
	StartupJitter string `json:"startupJitter,omitempty"`
}

// Duration is a time of at most a day, such as 500ms or 1m30s.
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self == '0' || self.matches('^([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) <= duration('24h')",message="want a duration from 0s to 24h, such as 500ms or 1m30s"
type Duration string

// Value returns the duration, or zero if none is set.
func (d Duration) Value() time.Duration {
	value, _ := time.ParseDuration(string(d)) // the schema admits nothing else
	return value
}

// Part is one of the things that start on a machine.
// +kubebuilder:validation:Enum=VM;Node;Etcd;APIServer
type Part string

// The parts. Only control-plane machines have the last two.
const (
	PartVM        Part = "VM"
	PartNode      Part = "Node"
	PartEtcd      Part = "Etcd"
	PartAPIServer Part = "APIServer"
)

// Faults are the things that are wrong with a machine.
type Faults struct {
	// Provisioning names a part that fails at the end of its timer. A part that has started is not affected.
	// +optional
	Provisioning Part `json:"provisioning,omitempty"`
	// Node makes the node's Ready condition False (NotReady) or Unknown (Unreachable).
	// +optional
	Node NodeFault `json:"node,omitempty"`
	// +optional
	Etcd EtcdFaults `json:"etcd,omitzero"`
	// +optional
	APIServer APIServerFaults `json:"apiServer,omitzero"`
}

// NodeFault is a way in which a node is unhealthy.
// +kubebuilder:validation:Enum=NotReady;Unreachable
type NodeFault string

// The node faults.
const (
	NodeNotReady    NodeFault = "NotReady"
	NodeUnreachable NodeFault = "Unreachable"
)

// EtcdFaults are those of a control-plane machine's etcd member.
type EtcdFaults struct {
	// Down stops the member. It stays in the member list, and counts against the quorum.
	// +optional
	Down bool `json:"down,omitempty"`
	// Alarm is raised for the member.
	// +optional
	Alarm EtcdAlarm `json:"alarm,omitempty"`
	// Latency delays each call to the member.
	// +optional
	Latency Duration `json:"latency,omitempty"`
}

// EtcdAlarm is an alarm, in etcd's spelling.
// +kubebuilder:validation:Enum=NOSPACE;CORRUPT
type EtcdAlarm string

// The alarms.
const (
	AlarmNoSpace EtcdAlarm = "NOSPACE"
	AlarmCorrupt EtcdAlarm = "CORRUPT"
)

// APIServerFaults are those of a control-plane machine's API server. A cluster's API servers take requests in turn.
type APIServerFaults struct {
	// Latency delays each request.
	// +optional
	Latency Duration `json:"latency,omitempty"`
	// ErrorPercent is the share of requests that get status 500, evenly spaced.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	ErrorPercent int32 `json:"errorPercent,omitempty"`
}

// InMemoryMachineStatus says how far the machine has come.
type InMemoryMachineStatus struct {
	// Initialization is what Cluster API waits for.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Initialization"
	Initialization Initialization `json:"initialization,omitzero"`
	// StartedAt is when the VM's timer began.
	// +optional
	StartedAt *metav1.MicroTime `json:"startedAt,omitempty"`
	// FailureDomain is the one that the Machine asks for.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	FailureDomain string `json:"failureDomain,omitempty"`
	// Addresses are those of the node. Nothing listens on them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Addresses []MachineAddress `json:"addresses,omitempty"`
	// Conditions are Ready, Paused, and one for each part, such as VMProvisioned.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Conditions",xDescriptors={"urn:alm:descriptor:io.kubernetes.conditions"}
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// MachineAddress is one address of a machine.
type MachineAddress struct {
	// Type is Hostname or InternalIP.
	Type string `json:"type"`
	// Address is a host name or an IP address, as the type says.
	Address string `json:"address"`
}
