package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Shape describes a machine whose NUMA zones are all alike, in the words of a lab's fleet file.
// CPUs are numbered as on x86 Linux: the first thread of every core, zone by zone, and then the second.
// +kubebuilder:validation:XValidation:rule="!has(self.sockets) || self.sockets > 0 && self.zones % self.sockets == 0",fieldPath=".sockets",message="the zones must be shared evenly among the sockets"
// +kubebuilder:validation:XValidation:rule="self.zones * self.coresPerZone * self.threadsPerCore <= 4096",fieldPath=".coresPerZone",message="a machine has at most 4096 CPUs in all"
// +kubebuilder:validation:XValidation:rule="!has(self.coresPerL3) || self.coresPerL3 <= self.coresPerZone",fieldPath=".coresPerL3",message="want at most coresPerZone"
// +kubebuilder:validation:XValidation:rule="!has(self.hugepagesPerZone) || self.hugepagesPerZone.map(k, quantity(self.hugepagesPerZone[k]).asApproximateFloat()).sum() < quantity(self.memoryPerZone).asApproximateFloat()",fieldPath=".hugepagesPerZone",message="leaves nothing of memoryPerZone, which includes huge pages"
// +kubebuilder:validation:XValidation:rule="!has(self.kubelet.reservedSystemCPUs) || self.kubelet.reservedSystemCPUs.findAll('[0-9]+').all(n, int(n) < self.zones * self.coresPerZone * self.threadsPerCore)",fieldPath=".kubelet.reservedSystemCPUs",message="names a CPU that the machine lacks; they are numbered from 0"
// +kubebuilder:validation:XValidation:rule="has(self.kubelet.reservedSystemCPUs) || (has(self.kubelet.systemReserved) && has(self.kubelet.systemReserved.cpu) ? quantity(self.kubelet.systemReserved.cpu).asApproximateFloat() : 0.0) + (has(self.kubelet.kubeReserved) && has(self.kubelet.kubeReserved.cpu) ? quantity(self.kubelet.kubeReserved.cpu).asApproximateFloat() : 0.0) <= double(self.zones * self.coresPerZone * self.threadsPerCore)",fieldPath=".kubelet",message="systemReserved and kubeReserved keep more CPUs than the machine has"
// +kubebuilder:validation:XValidation:rule="(has(self.kubelet.systemReserved) && has(self.kubelet.systemReserved.memory) ? quantity(self.kubelet.systemReserved.memory).asApproximateFloat() : 0.0) + (has(self.kubelet.kubeReserved) && has(self.kubelet.kubeReserved.memory) ? quantity(self.kubelet.kubeReserved.memory).asApproximateFloat() : 0.0) + 104857600.0 <= double(self.zones) * quantity(self.memoryPerZone).asApproximateFloat()",fieldPath=".kubelet",message="systemReserved, kubeReserved and 100Mi for eviction keep more memory than the machine has"
// +kubebuilder:validation:XValidation:rule="!has(self.kubelet.reservedMemory) || self.kubelet.reservedMemory.all(r, r.numaNode < self.zones && quantity(r.limits.memory).asApproximateFloat() + (has(self.hugepagesPerZone) ? self.hugepagesPerZone.map(k, quantity(self.hugepagesPerZone[k]).asApproximateFloat()).sum() : 0.0) <= quantity(self.memoryPerZone).asApproximateFloat())",fieldPath=".kubelet.reservedMemory",message="names a zone that the machine lacks, or more memory than a zone has beside its huge pages"
// +kubebuilder:validation:XValidation:rule="self.zones <= 8 || self.kubelet.?topologyManagerPolicy.orValue('none') == 'none' || has(self.kubelet.topologyManagerPolicyOptions) && 'max-allowable-numa-nodes' in self.kubelet.topologyManagerPolicyOptions && int(self.kubelet.topologyManagerPolicyOptions['max-allowable-numa-nodes']) >= self.zones",fieldPath=".zones",message="a kubelet aligns at most 8 zones; raise max-allowable-numa-nodes in kubelet.topologyManagerPolicyOptions"
type Shape struct {
	// Zones is the number of NUMA zones.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=16
	Zones int32 `json:"zones"`
	// Sockets defaults to one for each zone.
	// +optional
	// +kubebuilder:validation:Minimum=1
	Sockets int32 `json:"sockets,omitempty"`
	// CoresPerZone counts physical cores.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=4096
	CoresPerZone int32 `json:"coresPerZone"`
	// ThreadsPerCore is the number of CPUs that each core gives.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=8
	ThreadsPerCore int32 `json:"threadsPerCore,omitempty"`
	// CoresPerL3 defaults to one cache for each socket.
	// +optional
	// +kubebuilder:validation:Minimum=1
	CoresPerL3 int32 `json:"coresPerL3,omitempty"`

	// MemoryPerZone includes the huge pages.
	// +kubebuilder:validation:XValidation:rule="quantity(self).compareTo(quantity('256Mi')) >= 0 && quantity(self).compareTo(quantity('64Ti')) <= 0",message="want 256Mi to 64Ti"
	MemoryPerZone Size `json:"memoryPerZone"`
	// HugepagesPerZone gives the size of each pool: hugepages-2Mi or hugepages-1Gi.
	// +optional
	// +kubebuilder:validation:MaxProperties=2
	// +kubebuilder:validation:XValidation:rule="self.all(k, k in ['hugepages-2Mi', 'hugepages-1Gi'])",message="want the names hugepages-2Mi and hugepages-1Gi"
	// +kubebuilder:validation:XValidation:rule="self.all(k, int(quantity(self[k]).asApproximateFloat()) % (k == 'hugepages-1Gi' ? 1073741824 : 2097152) == 0)",message="want the size of the pool, a multiple of the page size"
	HugepagesPerZone map[corev1.ResourceName]Size `json:"hugepagesPerZone,omitempty"`
	// DevicesPerZone counts the devices of each extended resource, such as example.com/gpu.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:XValidation:rule="self.all(k, size(k) <= 240 && k.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && !k.contains('kubernetes.io/') && !k.startsWith('requests.'))",message="want names with a domain, such as example.com/nic"
	// +kubebuilder:validation:XValidation:rule="self.all(k, self[k] >= 1 && self[k] <= 1024)",message="want 1 to 1024 of each"
	DevicesPerZone map[corev1.ResourceName]int32 `json:"devicesPerZone,omitempty"`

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

// Bytes returns the size, or zero if none is set.
func (s Size) Bytes() int64 {
	quantity, _ := resource.ParseQuantity(string(s)) // the schema admits nothing else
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
