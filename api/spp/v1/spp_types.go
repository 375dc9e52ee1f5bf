package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Spp is a DPDK switch on one node: a controller, a primary, the secondaries that move packets,
// and the applications attached to them.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=spps
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z][-a-z0-9]*$') && size(self.metadata.name) + size(self.spec.ctl.name) <= 54",message="the Service is called <name>-<ctl.name>-service, so the name must start with a letter and have no dot, and the two may have 54 characters together"
// +kubebuilder:printcolumn:name="Ctl",type=string,JSONPath=`.status.ctl.status`
// +kubebuilder:printcolumn:name="Primary",type=string,JSONPath=`.status.primary.status`
// +kubebuilder:printcolumn:name="Nfvs",type=string,JSONPath=`.status.nfvs.status`
// +kubebuilder:printcolumn:name="Vfs",type=string,JSONPath=`.status.vfs.status`
// +kubebuilder:printcolumn:name="Mirrors",type=string,JSONPath=`.status.mirrors.status`
// +kubebuilder:printcolumn:name="Pcaps",type=string,JSONPath=`.status.pcaps.status`
// +kubebuilder:printcolumn:name="Apps",type=string,JSONPath=`.status.apps.status`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.status.node`
// +kubebuilder:printcolumn:name="Service-VIP",type=string,JSONPath=`.status.service-vip`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.status`
// +kubebuilder:printcolumn:name="Zones",type=string,priority=1,JSONPath=`.status.zones`
// +kubebuilder:printcolumn:name="Available",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +operator-sdk:csv:customresourcedefinitions:displayName="Soft Patch Panel",resources={{Pod,v1,spp},{Service,v1,spp},{NetworkPolicy,v1,spp}}
type Spp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   SppSpec   `json:"spec"`
	Status SppStatus `json:"status,omitzero"`
}

// SppList is a list of Spp.
// +kubebuilder:object:root=true
type SppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Spp `json:"items"`
}

// Pinning says what lcores and socket-mem refer to.
// +kubebuilder:validation:Enum=Host;Exclusive
type Pinning string

// The kinds of pinning.
const (
	// PinningHost takes lcores for the node's CPU ids, and socket-mem for its zones.
	PinningHost Pinning = "Host"
	// PinningExclusive makes the pods Guaranteed, and maps both onto what the kubelet grants.
	PinningExclusive Pinning = "Exclusive"
)

// SppSpec declares the processes of a switch, and where it may run. The module's webhook checks it further.
// +kubebuilder:validation:XValidation:rule="self.ctl.name != self.primary.name",messageExpression="'ctl and primary are both called %s; their pods need different names'.format([self.ctl.name])"
// +kubebuilder:validation:XValidation:rule="!has(self.nfvs) || self.nfvs.all(a, self.nfvs.exists_one(b, a.name.find(':.*') == b.name.find(':.*')))",messageExpression="'%s has the id of another secondary; ids are unique across nfvs, vfs, mirrors and pcaps'.format([self.nfvs.filter(a, !(self.nfvs.exists_one(b, a.name.find(':.*') == b.name.find(':.*'))))[0].name])"
// +kubebuilder:validation:XValidation:rule="!has(self.vfs) || self.vfs.all(a, self.vfs.exists_one(b, a.name.find(':.*') == b.name.find(':.*')) && !(has(self.nfvs) && self.nfvs.exists(b, a.name.find(':.*') == b.name.find(':.*'))))",messageExpression="'%s has the id of another secondary; ids are unique across nfvs, vfs, mirrors and pcaps'.format([self.vfs.filter(a, !(self.vfs.exists_one(b, a.name.find(':.*') == b.name.find(':.*')) && !(has(self.nfvs) && self.nfvs.exists(b, a.name.find(':.*') == b.name.find(':.*')))))[0].name])"
// +kubebuilder:validation:XValidation:rule="!has(self.mirrors) || self.mirrors.all(a, self.mirrors.exists_one(b, a.name.find(':.*') == b.name.find(':.*')) && !(has(self.nfvs) && self.nfvs.exists(b, a.name.find(':.*') == b.name.find(':.*'))) && !(has(self.vfs) && self.vfs.exists(b, a.name.find(':.*') == b.name.find(':.*'))))",messageExpression="'%s has the id of another secondary; ids are unique across nfvs, vfs, mirrors and pcaps'.format([self.mirrors.filter(a, !(self.mirrors.exists_one(b, a.name.find(':.*') == b.name.find(':.*')) && !(has(self.nfvs) && self.nfvs.exists(b, a.name.find(':.*') == b.name.find(':.*'))) && !(has(self.vfs) && self.vfs.exists(b, a.name.find(':.*') == b.name.find(':.*')))))[0].name])"
// +kubebuilder:validation:XValidation:rule="!has(self.pcaps) || self.pcaps.all(a, self.pcaps.exists_one(b, a.name.find(':.*') == b.name.find(':.*')) && !(has(self.nfvs) && self.nfvs.exists(b, a.name.find(':.*') == b.name.find(':.*'))) && !(has(self.vfs) && self.vfs.exists(b, a.name.find(':.*') == b.name.find(':.*'))) && !(has(self.mirrors) && self.mirrors.exists(b, a.name.find(':.*') == b.name.find(':.*'))))",messageExpression="'%s has the id of another secondary; ids are unique across nfvs, vfs, mirrors and pcaps'.format([self.pcaps.filter(a, !(self.pcaps.exists_one(b, a.name.find(':.*') == b.name.find(':.*')) && !(has(self.nfvs) && self.nfvs.exists(b, a.name.find(':.*') == b.name.find(':.*'))) && !(has(self.vfs) && self.vfs.exists(b, a.name.find(':.*') == b.name.find(':.*'))) && !(has(self.mirrors) && self.mirrors.exists(b, a.name.find(':.*') == b.name.find(':.*')))))[0].name])"
type SppSpec struct {
	// Ctl is spp-ctl, through which the other processes are driven.
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Controller"
	Ctl Ctl `json:"ctl"`

	// Primary is spp_primary, which owns the huge pages, the NICs and the rings.
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Primary"
	Primary Primary `json:"primary"`

	// Nfvs patch ports to one another.
	// +kubebuilder:validation:MaxItems=32
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Patching processes"
	Nfvs []Nfv `json:"nfvs,omitempty"`

	// Vfs forward, merge and classify.
	// +kubebuilder:validation:MaxItems=8
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Classifying processes"
	Vfs []Vf `json:"vfs,omitempty"`

	// Mirrors copy packets to a second port.
	// +kubebuilder:validation:MaxItems=8
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Mirroring processes"
	Mirrors []Mirror `json:"mirrors,omitempty"`

	// Pcaps write packets to files.
	// +kubebuilder:validation:MaxItems=16
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Capturing processes"
	Pcaps []Pcap `json:"pcaps,omitempty"`

	// Apps are DPDK programs that start, in order, once the switch forwards.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Applications"
	Apps []App `json:"apps,omitempty"`

	// Pinning is Host, the default, or Exclusive. Changing it restarts the switch.
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Pinning"
	Pinning Pinning `json:"pinning,omitempty"`

	// NodeSelector has the labels that the node must have. Without any, control-plane nodes are passed over.
	// +kubebuilder:validation:MaxProperties=32
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Node selector"
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// Tolerations are given to each new pod, and count in the choice of the node.
	// +kubebuilder:validation:MaxItems=32
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Tolerations"
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// ImagePullSecrets are given to each new pod.
	// +kubebuilder:validation:MaxItems=32
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Image pull secrets"
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// PriorityClassName is given to each new pod.
	// +kubebuilder:validation:MaxLength=253
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Priority class"
	PriorityClassName string `json:"priorityClassName,omitempty"`
}

// Name is part of a pod's name.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",messageExpression="'%s cannot be part of the name of a pod; use lower-case letters, digits and -'.format([self])"
type Name string

// Image is a container image.
// +kubebuilder:validation:MaxLength=512
// +kubebuilder:validation:XValidation:rule="self.matches('^[!-~]+$')",message="name an image, without spaces"
type Image string

// Ctl declares spp-ctl.
type Ctl struct {
	Name  Name  `json:"name"`
	Image Image `json:"image"`
}

// Primary declares spp_primary.
type Primary struct {
	Name  Name  `json:"name"`
	Image Image `json:"image"`
	EAL   EAL   `json:"eal"`

	// PortMask has a bit for each physical port, in hexadecimal.
	// +kubebuilder:validation:MaxLength=18
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0[xX])?0*[1-9a-fA-F][0-9a-fA-F]*$')",messageExpression="'portmask %s is not a hexadecimal mask with a port in it, such as 0x03'.format([self])"
	PortMask string `json:"portmask"`

	// Queues gives NICs more than one queue, which needs SPP 19.11 or later. Changing it restarts the switch.
	// +listType=map
	// +listMapKey=port
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:XValidation:rule="self.map(q, q.rx).sum() <= 32",message="SPP's packet pool can fill 32 rx queues in all; ask for fewer"
	Queues []PortQueues `json:"queues,omitempty"`
}

// PortQueues has the numbers of a NIC's queues.
type PortQueues struct {
	// Port is a NIC, such as phy:0. Its queues are then phy:0nq0, phy:0nq1 and so on.
	// +kubebuilder:validation:MaxLength=6
	// +kubebuilder:validation:Pattern=`^phy:(0|[1-9][0-9]?)$`
	Port string `json:"port"`

	// Rx is the number of queues that receive.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=32
	Rx int32 `json:"rx"`

	// Tx is the number of queues that send.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=32
	Tx int32 `json:"tx"`
}

// EAL has the arguments of DPDK's Environment Abstraction Layer.
type EAL struct {
	// Lcores is a list such as "1,4-7". In SPP's processes the lowest only serves commands.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]{1,3}(-[0-9]{1,3})?(,[0-9]{1,3}(-[0-9]{1,3})?)*$')",messageExpression="'lcores %s is not a list such as 1,4-7, without spaces'.format([self])"
	Lcores string `json:"lcores"`

	// SocketMem is megabytes of huge pages for each zone, such as "1024" or "0,2048".
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,7}(,[0-9]{1,7}){0,7})?$')",messageExpression="'socket-mem %s is not megabytes for each of up to 8 zones, such as 1024 or 0,2048'.format([self])"
	SocketMem string `json:"socket-mem,omitempty"`

	// Vdevs are the virtual devices of the primary or of an app. Secondaries ignore them.
	// +kubebuilder:validation:MaxItems=32
	Vdevs []Vdev `json:"vdevs,omitempty"`
}

// Vdev is a device's name and then its options.
// +kubebuilder:validation:MinItems=1
// +kubebuilder:validation:MaxItems=16
// +kubebuilder:validation:items:MinLength=1
// +kubebuilder:validation:items:MaxLength=256
type Vdev []string

// AppVhost is the type of an app that is attached by vhost sockets.
const AppVhost = "vhost"

// App declares a DPDK program.
// +kubebuilder:validation:XValidation:rule="has(self.command) && size(self.command) > 0 && size(self.command[0].trim()) > 0",messageExpression="'%s needs a command'.format([self.name])"
type App struct {
	// Name has the form word:word.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?:[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",messageExpression="'%s is not a name such as testpmd:1, in lower-case letters, digits and -'.format([self])"
	Name  string `json:"name"`
	Image Image  `json:"image"`
	EAL   EAL    `json:"eal"`

	// Type is vhost for a program with memory of its own. Anything else makes it a DPDK secondary.
	// +kubebuilder:validation:MaxLength=32
	Type string `json:"type,omitempty"`

	// Command comes before the EAL arguments. No shell reads it. A list of one is split at white space.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=1024
	Command []string `json:"command,omitempty"`

	// Args come after the EAL arguments. No shell reads them. A list of one is split at white space.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=1024
	Args []string `json:"args,omitempty"`
}
