package v1alpha1

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Shape describes a machine in the words of a fleet file. A field that ends in PerZone, threadsPerCore and coresPerL3
// each take one value for all zones, or a list with a value for each.
// CPUs are numbered as on x86 Linux: the first thread of every core, zone by zone, and then the second.
// +kubebuilder:validation:XValidation:rule="self.zones <= 8 || self.kubelet.?topologyManagerPolicy.orValue('none') == 'none' || has(self.kubelet.topologyManagerPolicyOptions) && 'max-allowable-numa-nodes' in self.kubelet.topologyManagerPolicyOptions && int(self.kubelet.topologyManagerPolicyOptions['max-allowable-numa-nodes']) >= self.zones",fieldPath=".zones",message="a kubelet aligns at most 8 zones; raise max-allowable-numa-nodes in kubelet.topologyManagerPolicyOptions"
type Shape struct {
	// Zones is the number of NUMA zones.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=16
	Zones int32 `json:"zones"`
	// Sockets defaults to one for each zone that has CPUs.
	// +optional
	// +kubebuilder:validation:Minimum=1
	Sockets int32 `json:"sockets,omitempty"`
	// CoresPerZone counts physical cores. A 0 in a list gives a zone without CPUs.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	CoresPerZone int32 `json:"coresPerZone"`
	// ThreadsPerCore is the number of CPUs that each core gives, from 1 to 8.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	ThreadsPerCore int32 `json:"threadsPerCore,omitempty"`
	// SingleThreadCoresPerZone counts the last of a zone's cores, which have one thread whatever the others have.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	SingleThreadCoresPerZone int32 `json:"singleThreadCoresPerZone,omitempty"`
	// CoresPerL3 defaults to one cache for each socket.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	CoresPerL3 int32 `json:"coresPerL3,omitempty"`

	// MemoryPerZone includes the huge pages, and is from 256Mi to 64Ti. A 0 in a list gives a zone without memory.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	MemoryPerZone Size `json:"memoryPerZone"`
	// HugepagesPerZone gives the size of each pool: hugepages-2Mi or hugepages-1Gi.
	// +optional
	// +kubebuilder:validation:MaxProperties=2
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	// +kubebuilder:validation:Type=object
	HugepagesPerZone map[corev1.ResourceName]Size `json:"hugepagesPerZone,omitempty"`
	// DevicesPerZone counts the devices of each extended resource, such as example.com/gpu.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	// +kubebuilder:validation:Type=object
	DevicesPerZone map[corev1.ResourceName]int32 `json:"devicesPerZone,omitempty"`
	// Lists has the JSON of each per-zone field whose value its Go type cannot hold, such as "coresPerZone": [8, 4].
	// An entry outranks the field.
	Lists map[string]json.RawMessage `json:"-"`

	// Labels are given to the node when it registers.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:XValidation:rule="self.all(k, size(k) <= 253 && k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))",message="want label keys, such as example.com/rack"
	Labels map[string]LabelValue `json:"labels,omitempty"`
	// Taints are given to the node when it registers.
	// +optional
	// +listType=map
	// +listMapKey=key
	// +listMapKey=effect
	// +kubebuilder:validation:MaxItems=32
	Taints []Taint `json:"taints,omitempty"`

	// +optional
	// +kubebuilder:default={}
	Kubelet Kubelet `json:"kubelet,omitzero"`
}

// Size is an amount of memory, such as 64Gi.
// +kubebuilder:validation:MaxLength=10
// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]{1,6}([.][0-9]{1,3})?([KMGT]i|[kMGT])$')",message="want a number and a unit, such as 64Gi"
type Size string

// Bytes returns the size, or zero if it is not set or not valid.
func (s Size) Bytes() int64 {
	quantity, _ := resource.ParseQuantity(string(s))
	return quantity.Value()
}

// LabelValue is the value of a label or a taint.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`
type LabelValue string

// Taint keeps pods off a node.
type Taint struct {
	// Key is what a toleration must name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	Key string `json:"key"`
	// +optional
	Value LabelValue `json:"value,omitempty"`
	// Effect is what happens to pods that do not tolerate the taint.
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule;NoExecute
	Effect corev1.TaintEffect `json:"effect"`
}

// Kubelet is the part of a KubeletConfiguration that decides which pods fit. Names and defaults are the kubelet's.
// +kubebuilder:validation:XValidation:rule="self.?cpuManagerPolicy.orValue('none') != 'static' || has(self.reservedSystemCPUs)",fieldPath=".reservedSystemCPUs",message="cpuManagerPolicy static needs some, such as \"0\""
// +kubebuilder:validation:XValidation:rule="self.?cpuManagerPolicy.orValue('none') == 'static' || !has(self.cpuManagerPolicyOptions) || size(self.cpuManagerPolicyOptions) == 0",fieldPath=".cpuManagerPolicyOptions",message="only cpuManagerPolicy static has options"
// +kubebuilder:validation:XValidation:rule="self.?memoryManagerPolicy.orValue('None') != 'Static' || has(self.reservedMemory) && self.reservedMemory.map(r, quantity(r.limits.memory).asApproximateFloat()).sum() == (has(self.systemReserved) && has(self.systemReserved.memory) ? quantity(self.systemReserved.memory).asApproximateFloat() : 0.0) + (has(self.kubeReserved) && has(self.kubeReserved.memory) ? quantity(self.kubeReserved.memory).asApproximateFloat() : 0.0) + 104857600.0",fieldPath=".reservedMemory",message="with memoryManagerPolicy Static it must add up to systemReserved, kubeReserved and 100Mi for eviction"
type Kubelet struct {
	// TopologyManagerPolicy says how strictly resources must share zones. The default is none.
	// +optional
	// +kubebuilder:validation:Enum=none;best-effort;restricted;single-numa-node
	TopologyManagerPolicy string `json:"topologyManagerPolicy,omitempty"`
	// TopologyManagerScope says what is aligned as a whole. The default is container.
	// +optional
	// +kubebuilder:validation:Enum=container;pod
	TopologyManagerScope string `json:"topologyManagerScope,omitempty"`
	// TopologyManagerPolicyOptions takes prefer-closest-numa-nodes and max-allowable-numa-nodes.
	// +optional
	// +kubebuilder:validation:MaxProperties=2
	// +kubebuilder:validation:XValidation:rule="self.all(k, k == 'prefer-closest-numa-nodes' ? self[k] in ['true', 'false'] : k == 'max-allowable-numa-nodes' && self[k].matches('^([89]|[1-9][0-9])$'))",message="want prefer-closest-numa-nodes, \"true\" or \"false\", or max-allowable-numa-nodes, \"8\" or more"
	TopologyManagerPolicyOptions map[string]Option `json:"topologyManagerPolicyOptions,omitempty"`

	// CPUManagerPolicy is static to give Guaranteed pods CPUs of their own. The default is none.
	// +optional
	// +kubebuilder:validation:Enum=none;static
	CPUManagerPolicy string `json:"cpuManagerPolicy,omitempty"`
	// CPUManagerPolicyOptions tunes the static policy, with options such as full-pcpus-only.
	// +optional
	// +kubebuilder:validation:MaxProperties=4
	// +kubebuilder:validation:XValidation:rule="self.all(k, k in ['full-pcpus-only', 'distribute-cpus-across-numa', 'prefer-align-cpus-by-uncorecache', 'strict-cpu-reservation'] && self[k] in ['true', 'false'])",message="want \"true\" or \"false\" for full-pcpus-only, distribute-cpus-across-numa, prefer-align-cpus-by-uncorecache or strict-cpu-reservation"
	// +kubebuilder:validation:XValidation:rule="!['distribute-cpus-across-numa', 'prefer-align-cpus-by-uncorecache'].all(k, k in self && self[k] == 'true')",message="a kubelet takes only one of distribute-cpus-across-numa and prefer-align-cpus-by-uncorecache"
	CPUManagerPolicyOptions map[string]Option `json:"cpuManagerPolicyOptions,omitempty"`
	// ReservedSystemCPUs replaces the cpu of systemReserved and kubeReserved.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*$') && self.findAll('[0-9]+-[0-9]+').all(r, int(r.split('-')[0]) <= int(r.split('-')[1]))",message="want a CPU list, such as \"0-1,16\""
	ReservedSystemCPUs string `json:"reservedSystemCPUs,omitempty"`

	// MemoryManagerPolicy is Static to tie the memory of Guaranteed pods to zones. The default is None.
	// +optional
	// +kubebuilder:validation:Enum=None;Static
	MemoryManagerPolicy string `json:"memoryManagerPolicy,omitempty"`
	// ReservedMemory says in which zones the Static policy keeps the memory that pods may not have.
	// +optional
	// +listType=map
	// +listMapKey=numaNode
	// +kubebuilder:validation:MaxItems=16
	ReservedMemory []MemoryReservation `json:"reservedMemory,omitempty"`

	// +optional
	SystemReserved Reservation `json:"systemReserved,omitzero"`
	// +optional
	KubeReserved Reservation `json:"kubeReserved,omitzero"`
	// MaxPods is the most pods that the node runs. The default is 110.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=4096
	MaxPods int32 `json:"maxPods,omitempty"`
}

// Option is the value of a policy option.
// +kubebuilder:validation:MaxLength=5
type Option string

// Reservation is kept from pods.
type Reservation struct {
	// CPU is an amount such as "2" or 500m.
	// +optional
	// +kubebuilder:validation:MaxLength=8
	// +kubebuilder:validation:Pattern=`^([0-9]{1,4}([.][0-9]{1,3})?|[0-9]{1,7}m)$`
	CPU string `json:"cpu,omitempty"`
	// +optional
	Memory Size `json:"memory,omitempty"`
}

// MemoryReservation is the memory that the memory manager keeps in one zone.
type MemoryReservation struct {
	// NUMANode is the number of the zone, from 0.
	// +kubebuilder:validation:Minimum=0
	NUMANode int32        `json:"numaNode"`
	Limits   MemoryLimits `json:"limits"`
}

// MemoryLimits is an amount of plain memory.
type MemoryLimits struct {
	Memory Size `json:"memory"`
}
