package answer

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Usage is the answer of top. Amounts are numbers of CPUs, bytes or devices.
type Usage struct {
	Header `json:",inline"`
	Pools  []PoolUsage `json:"pools"`
}

// PoolUsage is the nodes of one pool. Its name is empty for nodes that are in none.
type PoolUsage struct {
	Name string `json:"name"`
	// Totals cover the nodes with a usable report.
	Totals []Total     `json:"totals,omitempty"`
	Nodes  []NodeUsage `json:"nodes"`
}

// Amount is how much there is of a resource that the kubelet aligns, or of
// the devices of a DeviceClass, whose resource is deviceclass.resource.kubernetes.io/NAME.
type Amount struct {
	Resource    corev1.ResourceName `json:"resource"`
	Allocatable int64               `json:"allocatable"`
	Free        int64               `json:"free"`
}

// Total is an Amount with its stranded part.
type Total struct {
	Amount `json:",inline"`
	// Stranded is the part of Free that would be in a roomier zone if the node's
	// pods were packed, and the devices whose zones' CPUs are all taken.
	Stranded int64 `json:"stranded"`
}

// NodeUsage is one node.
type NodeUsage struct {
	Name string `json:"name"`
	// Report is "usable", or the code of what is wrong with it, which Problem then describes.
	Report  string `json:"report"`
	Problem string `json:"problem,omitempty"`
	// Inexact says why the report only bounds what is in use.
	Inexact  string `json:"inexact,omitempty"`
	Cordoned bool   `json:"cordoned,omitempty"`
	Policy   string `json:"policy,omitempty"`
	Scope    string `json:"scope,omitempty"`

	Zones  []ZoneUsage `json:"zones,omitempty"`
	Totals []Total     `json:"totals,omitempty"`
	// WithoutZone has the DRA devices that are in no zone. Totals include them.
	WithoutZone []ZoneAmount `json:"withoutZone,omitempty"`
	// Largest is the pod with the most CPUs. It is missing if no pod with a whole CPU fits, and NoPod then says why.
	Largest *Largest `json:"largestPod,omitempty"`
	NoPod   *Limit   `json:"noPod,omitempty"`
	// LargestWithDevices is given where a smaller pod than Largest can have more of some device.
	LargestWithDevices *Largest `json:"largestPodWithDevices,omitempty"`
	// Holders and ReservedCPUs are given when one node is asked for.
	Holders      []Holder `json:"holders,omitempty"`
	ReservedCPUs string   `json:"reservedCPUs,omitempty"`
}

// ZoneUsage is one NUMA zone.
type ZoneUsage struct {
	ID        int          `json:"id"`
	Resources []ZoneAmount `json:"resources"`
}

// ZoneAmount is what one zone has. A device of several zones counts only in the first of them that has CPUs.
type ZoneAmount struct {
	Total `json:",inline"`
	// AttachedTo has all the zones that the devices name, if there are several.
	AttachedTo []int `json:"attachedTo,omitempty"`
}

// Largest is a Guaranteed pod of one container that fits, with the most memory and devices that it can have beside its CPUs.
type Largest struct {
	CPUs    int64                         `json:"cpus"`
	Memory  int64                         `json:"memory"`
	Devices map[corev1.ResourceName]int64 `json:"devices,omitempty"`
	// LimitedBy has an entry for each aligned resource of which the pod cannot have all that is free.
	LimitedBy []Limit `json:"limitedBy,omitempty"`
}

// Limit is the verdict on a pod with a little more of one resource.
type Limit struct {
	Resource corev1.ResourceName `json:"resource"`
	Cause    string              `json:"cause"`
	Message  string              `json:"message"`
}

// Holder is what one container holds.
type Holder struct {
	// Pod is namespace/name, or the UID of a pod that is not in view.
	Pod string `json:"pod"`
	// Container is empty for what the pod holds as a whole.
	Container string `json:"container,omitempty"`
	Zones     []int  `json:"zones,omitempty"`
	// CPUs is a list in the Linux form, such as "2-5,20-23".
	CPUs      string                        `json:"cpus,omitempty"`
	Resources map[corev1.ResourceName]int64 `json:"resources,omitempty"`
}

// FleetReport is the answer of report, and the content of its page.
type FleetReport struct {
	Header `json:",inline"`
	Taken  metav1.Time `json:"taken"`
	Pools  []PoolUsage `json:"pools"`
	// Waiting has the largest groups first.
	Waiting []Waiting `json:"waiting"`
}

// Waiting is pods of one owner and shape that have no node.
type Waiting struct {
	Pods []string `json:"pods"`
	// Explanation is that of the first. It is missing when there are too many groups.
	Explanation *Explanation `json:"explanation,omitempty"`
}
