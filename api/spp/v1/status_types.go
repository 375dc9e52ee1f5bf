package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The conditions of an Spp, besides Available, Upgradeable, Progressing and Degraded.
const (
	// ConditionPlaced is True once the switch has a node.
	ConditionPlaced = "Placed"
	// ConditionAligned is True if its CPUs and huge pages are in one zone, and Unknown without a report of the node.
	ConditionAligned = "Aligned"
)

// The reasons of conditions.
const (
	ReasonInvalidSpec    = "InvalidSpec"
	ReasonNoNodeFits     = "NoNodeFits"
	ReasonNoRoom         = "NoRoom"
	ReasonNodeNotReady   = "NodeNotReady"
	ReasonNodeTotals     = "NodeTotals"
	ReasonSeveralZones   = "SeveralZones"
	ReasonLcoresUnusable = "LcoresUnusable"
	ReasonPodSecurity    = "PodSecurity"
	ReasonPodRefused     = "PodRefused"
	ReasonPodFailing     = "PodFailing"
	ReasonNameTaken      = "NameTaken"
	ReasonCaptureRoot    = "OutsideCaptureRoot"
	ReasonStarting       = "Starting"
	ReasonNotAnswering   = "NotAnswering"
	ReasonNotConverging  = "NotConverging"
)

// MaxEvents is the length at which status.events drops its oldest entries.
const MaxEvents = 32

// SppStatus is the switch as it was last seen.
type SppStatus struct {
	// Conditions are Available, Upgradeable, Progressing, Degraded, Placed and Aligned.
	// +listType=map
	// +listMapKey=type
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Conditions",xDescriptors={"urn:alm:descriptor:io.kubernetes.conditions"}
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Status is the last step that is complete, such as "Primary is ready".
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Last step"
	Status string `json:"status,omitempty"`

	// Node is the hostname label of the chosen node.
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Node"
	Node string `json:"node,omitempty"`

	// Zones lists the NUMA zones of the switch's CPUs and huge pages, such as "0" or "0-1".
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="NUMA zones"
	Zones string `json:"zones,omitempty"`

	// ServiceVIP is the address at which the processes reach spp-ctl.
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Service address"
	ServiceVIP string `json:"service-vip,omitempty"`

	Ctl     ProcessStatus     `json:"ctl,omitzero"`
	Primary ProcessStatus     `json:"primary,omitzero"`
	Nfvs    SecondariesStatus `json:"nfvs,omitzero"`
	Vfs     SecondariesStatus `json:"vfs,omitzero"`
	Mirrors SecondariesStatus `json:"mirrors,omitzero"`
	Pcaps   SecondariesStatus `json:"pcaps,omitzero"`
	Apps    AppsStatus        `json:"apps,omitzero"`

	// Applied is the spec that the switch follows. It differs from spec while an edit is held back.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Applied *SppSpec `json:"applied,omitempty"`
	// CaptureRoot is the directory on the node below which the pcaps write. A new SPP_CAPTURE_ROOT is checked as an edit is.
	CaptureRoot string `json:"captureRoot,omitempty"`

	// Events are the latest changes, oldest first.
	Events []string `json:"events,omitempty"`
}

// PodStatus names a pod and its phase.
type PodStatus struct {
	// Name is that of a pod in the Spp's namespace.
	Name  string          `json:"name,omitempty"`
	Phase corev1.PodPhase `json:"phase,omitempty"`
}

// ProcessStatus is that of ctl or of the primary.
type ProcessStatus struct {
	// Status is 1/1 if the process answers, and otherwise 0/1.
	Status string    `json:"status,omitempty"`
	Pod    PodStatus `json:"pods,omitzero"`
}

// SecondariesStatus is that of one kind of secondary.
type SecondariesStatus struct {
	// Status counts those that answer and are as declared, out of all.
	Status string `json:"status,omitempty"`
	// Pods are listed by client id.
	Pods map[string]SecondaryStatus `json:"pods,omitempty"`
}

// SecondaryStatus is a secondary's pod and its last answer.
type SecondaryStatus struct {
	PodStatus `json:",inline"`

	Response *Response `json:"response,omitempty"`
}

// AppsStatus is that of the apps.
type AppsStatus struct {
	// Status counts those whose pods are Ready, out of all.
	Status string `json:"status,omitempty"`
	// Pods has one entry for each app that has a pod.
	Pods []PodStatus `json:"pods,omitempty"`
}

// Response is what a secondary says of itself. Its types repeat those of the spec without their
// rules, since a process can be in a state that could not be declared.
type Response struct {
	// ClientID is the number after the colon in its name.
	ClientID int32 `json:"client-id,omitempty"`
	// Status is running while an nfv forwards or a pcap captures.
	Status string `json:"status,omitempty"`
	// Ports are those that the process has.
	Ports []string `json:"ports,omitempty"`
	// Patches are those of an nfv.
	Patches []ObservedPatch `json:"patches,omitempty"`
	// Components are those of a vf or a mirror.
	Components []ObservedComponent `json:"components,omitempty"`
	// ClassifierTable is that of a vf.
	ClassifierTable []ObservedEntry `json:"classifier_table,omitempty"`
}

// ObservedPatch is a patch of an nfv.
type ObservedPatch struct {
	// Src is the port that packets come from.
	Src string `json:"src,omitempty"`
	// Dst is the port that they go to.
	Dst string `json:"dst,omitempty"`
}

// ObservedComponent is a component, or a spare lcore, which has type unuse and no name.
type ObservedComponent struct {
	// Name is empty for a spare lcore.
	Name string `json:"name,omitempty"`
	// Core is the lcore that the component runs on.
	Core int32 `json:"core,omitempty"`
	// Type is forward, merge, classifier, mirror or unuse.
	Type string `json:"type,omitempty"`
	// RxPort lists the ports that the component reads from.
	RxPort []ObservedAttachment `json:"rx_port,omitempty"`
	// TxPort lists the ports that the component writes to.
	TxPort []ObservedAttachment `json:"tx_port,omitempty"`
}

// ObservedAttachment is a port of a component.
type ObservedAttachment struct {
	// Port is a type and a number, such as ring:1.
	Port string       `json:"port,omitempty"`
	VLAN ObservedVLAN `json:"vlan,omitzero"`
}

// ObservedVLAN is what a port does to VLAN tags.
type ObservedVLAN struct {
	// Operation is add, del or none.
	Operation string `json:"operation,omitempty"`
	// ID is the VLAN of an added tag.
	ID int32 `json:"id,omitempty"`
	// PCP is the priority of an added tag.
	PCP int32 `json:"pcp,omitempty"`
}

// ObservedEntry is an entry of a classifier table. With type vlan, its value is <vlan>/<MAC address>.
type ObservedEntry struct {
	// Type is mac or vlan.
	Type string `json:"type,omitempty"`
	// Value is what a packet must match.
	Value string `json:"value,omitempty"`
	// Port is where matching packets go.
	Port string `json:"port,omitempty"`
}
