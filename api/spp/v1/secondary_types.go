package v1

// Port is a type and a number, such as phy:0, ring:1 or vhost:2. A queue of a NIC that is listed in primary.queues is phy:0nq1.
// +kubebuilder:validation:MaxLength=16
// +kubebuilder:validation:XValidation:rule="self.matches('^(phy|vhost|ring|pcap|nullpmd|tap|memif|pipe):(0|[1-9][0-9]{0,3})$|^phy:(0|[1-9][0-9]?)nq[0-9]{1,3}$')",messageExpression="'%s is not a port; write <type>:<number>, with type phy, vhost, ring, pcap, nullpmd, tap, memif or pipe'.format([self])"
// +kubebuilder:validation:XValidation:rule="!self.matches('^ring:[0-9]{2}')",messageExpression="'there is no %s; the primary makes ring:0 to ring:9'.format([self])"
type Port string

// Secondary is what the four kinds of secondary process have in common.
type Secondary struct {
	// Name has the form word:id. The id is the client id, from 1 to 127 in a default build of DPDK.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?:[1-9][0-9]{0,3}$')",messageExpression="'%s is not a name such as nfv:1: a lower-case word, a colon, and an id from 1'.format([self])"
	Name  string `json:"name"`
	Image Image  `json:"image"`
	EAL   EAL    `json:"eal"`
}

// VhostClient makes an nfv connect to vhost sockets instead of serving them.
const VhostClient = "client"

// Nfv declares an spp_nfv.
// +kubebuilder:validation:XValidation:rule="!has(self.patches) || size(self.patches) == 0 || self.eal.lcores.matches('[,-]')",messageExpression="'%s needs a second lcore to forward on; the first only serves commands'.format([self.name])"
// +kubebuilder:validation:XValidation:rule="!has(self.patches) || self.patches.all(p, self.patches.exists_one(q, q.src == p.src))",messageExpression="'%s patches %s twice; a source has one destination'.format([self.name, self.patches.filter(p, !(self.patches.exists_one(q, q.src == p.src)))[0].src])"
// +kubebuilder:validation:XValidation:rule="!has(self.patches) || self.patches.all(p, !p.src.matches('^(ring|vhost):') || has(self.resources) && p.src in self.resources)",messageExpression="'%s patches from %s; add that port to its resources'.format([self.name, self.patches.filter(p, !(!p.src.matches('^(ring|vhost):') || has(self.resources) && p.src in self.resources))[0].src])"
// +kubebuilder:validation:XValidation:rule="!has(self.patches) || self.patches.all(p, !p.dst.matches('^(ring|vhost):') || has(self.resources) && p.dst in self.resources)",messageExpression="'%s patches to %s; add that port to its resources'.format([self.name, self.patches.filter(p, !(!p.dst.matches('^(ring|vhost):') || has(self.resources) && p.dst in self.resources))[0].dst])"
type Nfv struct {
	Secondary `json:",inline"`

	// Vhost is client to connect to vhost sockets. With anything else the process serves them.
	// +kubebuilder:validation:MaxLength=32
	Vhost string `json:"vhost,omitempty"`

	// Resources are the ports to add. The primary's NICs and vdevs are always there.
	// +kubebuilder:validation:MaxItems=64
	Resources []Port `json:"resources,omitempty"`

	// Patches are a set: their order does not matter.
	// +kubebuilder:validation:MaxItems=64
	Patches []Patch `json:"patches,omitempty"`
}

// Patch sends what one port receives to another.
type Patch struct {
	Src Port `json:"src"`
	Dst Port `json:"dst"`
}

// Vf declares an spp_vf.
//
// ---
// A core lies within a range of lcores if the next higher number in the list ends a range.
// +kubebuilder:validation:XValidation:rule="!has(self.components) || !self.eal.lcores.matches('[0-9]') || self.components.all(c, c.core > self.eal.lcores.findAll('[0-9]+').map(n, int(n)).min() && c.core <= self.eal.lcores.findAll('[0-9]+').map(n, int(n)).max() && (c.core in self.eal.lcores.findAll('[0-9]+').map(n, int(n)) || -self.eal.lcores.findAll('[0-9]+').map(n, int(n)).filter(n, n > c.core).min() in self.eal.lcores.findAll('-[0-9]+').map(n, int(n))))",messageExpression="'%s: the core of each component must be one of lcores %s, but not the lowest, which serves commands'.format([self.name, self.eal.lcores])"
// +kubebuilder:validation:XValidation:rule="!has(self.components) || self.components.all(c, c.type != 'mirror')",messageExpression="'%s cannot run component %s; declare a mirror under mirrors'.format([self.name, self.components.filter(c, !(c.type != 'mirror'))[0].name])"
// +kubebuilder:validation:XValidation:rule="!has(self.classifier_table) || self.classifier_table.all(e, has(self.components) && self.components.exists(c, has(c.tx_port) && c.tx_port.exists(p, p.port == e.port)))",messageExpression="'%s classifies to %s; make that a tx_port of one of its components'.format([self.name, self.classifier_table.filter(e, !(has(self.components) && self.components.exists(c, has(c.tx_port) && c.tx_port.exists(p, p.port == e.port))))[0].port])"
type Vf struct {
	Secondary `json:",inline"`

	Components Components `json:"components,omitempty"`

	// ClassifierTable has at most one entry for each port.
	// +listType=map
	// +listMapKey=port
	// +kubebuilder:validation:MaxItems=64
	ClassifierTable []ClassifierEntry `json:"classifier_table,omitempty"`
}

// Mirror declares an spp_mirror.
// +kubebuilder:validation:XValidation:rule="!has(self.components) || !self.eal.lcores.matches('[0-9]') || self.components.all(c, c.core > self.eal.lcores.findAll('[0-9]+').map(n, int(n)).min() && c.core <= self.eal.lcores.findAll('[0-9]+').map(n, int(n)).max() && (c.core in self.eal.lcores.findAll('[0-9]+').map(n, int(n)) || -self.eal.lcores.findAll('[0-9]+').map(n, int(n)).filter(n, n > c.core).min() in self.eal.lcores.findAll('-[0-9]+').map(n, int(n))))",messageExpression="'%s: the core of each component must be one of lcores %s, but not the lowest, which serves commands'.format([self.name, self.eal.lcores])"
// +kubebuilder:validation:XValidation:rule="!has(self.components) || self.components.all(c, c.type == 'mirror')",messageExpression="'%s cannot run component %s; its type must be mirror'.format([self.name, self.components.filter(c, !(c.type == 'mirror'))[0].name])"
type Mirror struct {
	Secondary `json:",inline"`

	Components Components `json:"components,omitempty"`
}

// Components are the workers of one process.
// +listType=map
// +listMapKey=name
// +kubebuilder:validation:MaxItems=24
// +kubebuilder:validation:XValidation:rule="self.all(a, !has(a.rx_port) || self.all(b, a.name == b.name || !has(b.rx_port) || !sets.intersects(a.rx_port.map(p, p.port), b.rx_port.map(p, p.port))))",messageExpression="'component %s shares one of its rx ports with another; in one process a port serves once as rx and once as tx'.format([self.filter(a, !(!has(a.rx_port) || self.all(b, a.name == b.name || !has(b.rx_port) || !sets.intersects(a.rx_port.map(p, p.port), b.rx_port.map(p, p.port)))))[0].name])"
// +kubebuilder:validation:XValidation:rule="self.all(a, !has(a.tx_port) || self.all(b, a.name == b.name || !has(b.tx_port) || !sets.intersects(a.tx_port.map(p, p.port), b.tx_port.map(p, p.port))))",messageExpression="'component %s shares one of its tx ports with another; in one process a port serves once as rx and once as tx'.format([self.filter(a, !(!has(a.tx_port) || self.all(b, a.name == b.name || !has(b.tx_port) || !sets.intersects(a.tx_port.map(p, p.port), b.tx_port.map(p, p.port)))))[0].name])"
type Components []Component

// ComponentType says what a component does, and so how many ports it takes.
// +kubebuilder:validation:Enum=forward;merge;classifier;mirror
type ComponentType string

// The types of component.
const (
	ComponentForward    ComponentType = "forward"
	ComponentMerge      ComponentType = "merge"
	ComponentClassifier ComponentType = "classifier"
	ComponentMirror     ComponentType = "mirror"
)

// Component is a worker on one lcore.
// +kubebuilder:validation:XValidation:rule="!has(self.rx_port) || size(self.rx_port) <= 1 || self.type == 'merge'",messageExpression="'component %s takes one rx_port; only a merge takes more'.format([self.name])"
// +kubebuilder:validation:XValidation:rule="!has(self.tx_port) || size(self.tx_port) <= (self.type == 'mirror' ? 2 : 1) || self.type == 'classifier'",messageExpression="'component %s has too many tx_ports; a forward or merge takes one, and a mirror two'.format([self.name])"
// +kubebuilder:validation:XValidation:rule="self.type != 'mirror' || ((!has(self.rx_port) || self.rx_port.all(p, p.?vlan.?operation.orValue('none') == 'none')) && (!has(self.tx_port) || self.tx_port.all(p, p.?vlan.?operation.orValue('none') == 'none')))",messageExpression="'component %s is a mirror, which cannot change VLAN tags'.format([self.name])"
type Component struct {
	// Name is unique within the process.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9_][A-Za-z0-9_.-]*$')",messageExpression="'%s cannot name a component; use letters, digits and _.-'.format([self])"
	Name string `json:"name"`

	// Core is one of the process's lcores, but not the lowest.
	Core int32         `json:"core"`
	Type ComponentType `json:"type"`

	// RxPort lists the ports that the component reads from.
	// +listType=map
	// +listMapKey=port
	// +kubebuilder:validation:MaxItems=24
	RxPort []Attachment `json:"rx_port,omitempty"`

	// TxPort lists the ports that the component writes to.
	// +listType=map
	// +listMapKey=port
	// +kubebuilder:validation:MaxItems=24
	TxPort []Attachment `json:"tx_port,omitempty"`
}

// Attachment is a port of a component.
// +kubebuilder:validation:XValidation:rule="self.port.matches('^(phy|vhost|ring):')",messageExpression="'a component cannot use %s; it takes phy, vhost and ring ports'.format([self.port])"
type Attachment struct {
	Port Port `json:"port"`
	VLAN VLAN `json:"vlan,omitzero"`
}

// The operations on a VLAN tag.
const (
	VLANNone = "none"
	VLANAdd  = "add"
	VLANDel  = "del"
)

// VLAN says what happens to the tag of each packet that passes a port.
type VLAN struct {
	// Operation is add, del or none, which is the default.
	// +kubebuilder:validation:Enum=add;del;none
	Operation string `json:"operation,omitempty"`

	// ID counts only for add.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=4094
	ID int32 `json:"id,omitempty"`

	// PCP is the priority, and counts only for add.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=7
	PCP int32 `json:"pcp,omitempty"`
}

// The types of classifier entry, and the value that matches every other address.
const (
	ClassifyMAC  = "mac"
	ClassifyVLAN = "vlan"
	DefaultMAC   = "default"
)

// ClassifierEntry sends the packets for an address to a port.
// +kubebuilder:validation:XValidation:rule="self.value.matches('^(default|([0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2})$') && self.value != '00:00:00:00:00:00'",messageExpression="'the entry for %s has value %s; give a MAC address such as fa:16:3e:7d:cc:35, or default'.format([self.port, self.value])"
// +kubebuilder:validation:XValidation:rule="self.type != 'vlan' || has(self.vlan) && self.vlan >= 1 && self.vlan <= 4094",messageExpression="'the entry for %s needs a vlan from 1 to 4094'.format([self.port])"
type ClassifierEntry struct {
	// Type is mac to match the address alone, or vlan to match the tag too.
	// +kubebuilder:validation:Enum=mac;vlan
	Type string `json:"type"`

	// Value is a MAC address, or default.
	// +kubebuilder:validation:MaxLength=32
	Value string `json:"value"`

	// VLAN counts only for type vlan.
	VLAN int32 `json:"vlan,omitempty"`
	Port Port  `json:"port"`
}

// Running is the status of an nfv that forwards, and of a pcap that captures.
const Running = "running"

// Pcap declares an spp_pcap.
// +kubebuilder:validation:XValidation:rule="!has(self.out_dir) || size(self.out_dir) == 0 || self.out_dir.matches('^((/[A-Za-z0-9_][A-Za-z0-9_.-]*)+/?)?:(/?[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*/?)?$')",messageExpression="'%s: out_dir must be <container dir>:<host dir>, in letters, digits and _.- with no part that starts with a dot'.format([self.name])"
// +kubebuilder:validation:XValidation:rule="!has(self.out_dir) || !self.out_dir.matches('^/((tmp|var)/?:|(var/run|run|dev|sys|proc|nearside)[/:])')",messageExpression="'%s: the container directory of out_dir is in use; take another, such as /captures'.format([self.name])"
type Pcap struct {
	Secondary `json:",inline"`

	// Port is the phy or ring port to capture. Its packets go to the file and nowhere else.
	Port Port `json:"port"`

	// Status is running to capture. With anything else the process idles.
	// +kubebuilder:validation:MaxLength=32
	Status string `json:"status,omitempty"`

	// OutDir is <container dir>:<host dir>. The second must lie within the administrator's capture root, or be relative to it.
	// +kubebuilder:validation:MaxLength=512
	OutDir string `json:"out_dir,omitempty"`

	// FileSize is the bytes in each file. The default is 1 GiB.
	// +kubebuilder:validation:Minimum=0
	FileSize int64 `json:"fsize,omitempty"`
}
