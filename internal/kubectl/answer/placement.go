package answer

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// State is how far a pod or a workload has come.
type State string

// The states.
const (
	// StateNew is that of a workload that has no pods yet.
	StateNew State = "new"
	// StateWaiting is that of a pod with no node, or of a workload that lacks some of its pods.
	StateWaiting State = "waiting"
	// StatePlaced is that of a pod that is bound to a node, running or not, or of a workload whose pods all are.
	StatePlaced State = "placed"
	// StateRefused is that of a pod that its kubelet failed at admission.
	StateRefused State = "refused"
	// StateEnded is that of a pod that ended in any other way, or of a job that has run.
	StateEnded State = "ended"
)

// Counts say how much of a workload has room.
type Counts struct {
	// Wanted is how many pods it runs at once.
	Wanted int `json:"wanted"`
	// Placed is how many of those have a node or would get one, and Running how many have one.
	Placed  int `json:"placed"`
	Running int `json:"running"`
	// Misaligned is how many of Placed have, or would have, DRA devices in other zones than their pinned CPUs.
	Misaligned int `json:"misaligned,omitempty"`
	// DependsOnOrder is set if all would get a node in some order of arrival, and not in another.
	DependsOnOrder bool `json:"dependsOnOrder,omitempty"`
	// OrdersUntried is set if no such order was found, but there were too many to try them all.
	OrdersUntried bool            `json:"ordersUntried,omitempty"`
	Templates     []TemplateCount `json:"templates,omitempty"`
}

// TemplateCount has the counts of one of a workload's templates.
type TemplateCount struct {
	// Name is the pods' role, and Template the path of their template in a custom resource.
	Name     string `json:"name,omitempty"`
	Template string `json:"template,omitempty"`
	Wanted   int    `json:"wanted"`
	Placed   int    `json:"placed"`
	Running  int    `json:"running"`
}

// Gang is a gang that has yet to start.
type Gang struct {
	Name string `json:"name"`
	// Minimum is 0 if it is wrong or cannot be read.
	Minimum int `json:"minimum"`
	// Message says why it waits, as the scheduler's event does. It is empty if the minimum fits.
	Message string `json:"message,omitempty"`
}

// Explanation is the answer of explain.
type Explanation struct {
	Header  `json:",inline"`
	Subject Ref   `json:"subject"`
	State   State `json:"state"`
	// Fits is false if the command exits with 1.
	Fits   bool `json:"fits"`
	Counts `json:",inline"`
	Gang   *Gang `json:"gang,omitempty"`

	// Node is where a placed, refused or ended pod was bound.
	Node string `json:"node,omitempty"`
	// Holders are the containers of a placed pod.
	Holders []Holder `json:"holders,omitempty"`
	// Devices are the DRA devices of a placed pod. DevicesAligned is given if it has pinned CPUs, and devices that follow them.
	Devices        []Device `json:"devices,omitempty"`
	DevicesAligned *bool    `json:"devicesAligned,omitempty"`
	Refusal        *Refusal `json:"refusal,omitempty"`

	// Blockers stop the pod whatever the nodes have free.
	Blockers []string `json:"blockers,omitempty"`
	// Role names the template that Groups and Remedies are about: that whose pod finds no node, or else the hardest to place.
	Role string `json:"role,omitempty"`
	// Groups has every node once: first those where the pod fits, then the closest.
	Groups []Group `json:"groups,omitempty"`
	// TotalsFit is set when only zones stand in the way, so that a cluster autoscaler adds no node by itself.
	TotalsFit bool `json:"totalsFit,omitempty"`
	// Autoscaler then says whether module autoscaling asks for one.
	Autoscaler string   `json:"autoscaler,omitempty"`
	Remedies   []Remedy `json:"remedies,omitempty"`
}

// Device is a DRA device that a pod has.
type Device struct {
	// Claim is the name in the pod's spec.resourceClaims. It is empty for an extended resource.
	Claim   string `json:"claim,omitempty"`
	Request string `json:"request"`
	Driver  string `json:"driver"`
	Name    string `json:"name"`
	// Zone is that of the CPUs which the device is nearest to. It is missing if the driver publishes none.
	Zone *int `json:"zone,omitempty"`
}

// Refusal is a kubelet's refusal of a pod.
type Refusal struct {
	// Reason and Message are the kubelet's own.
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
	// Now is the verdict on that node as it is now.
	Now *Verdict `json:"now,omitempty"`
}

// Group is the nodes of one pool with the same verdict.
type Group struct {
	Pool string `json:"pool"`
	// Nodes begins with the closest to fitting, whose numbers the verdict gives.
	Nodes   []string `json:"nodes"`
	Verdict `json:",inline"`
}

// CauseFits is the cause in the verdict of a node that takes the pod.
const CauseFits = "fits"

// Verdict is one node's answer to a pod.
type Verdict struct {
	// Cause is "fits", or the code of what stands in the way.
	Cause   string `json:"cause"`
	Message string `json:"message"`
	// Excluded marks a node that the pod does not select, or that is kept for the control plane. Text leaves it out.
	Excluded bool `json:"excluded,omitempty"`
	// Misaligned marks a node where the pod fits, but with DRA devices in other zones than its pinned CPUs.
	Misaligned bool `json:"misaligned,omitempty"`
	// Containers says where those of a pod that fits would be aligned.
	Containers []Placement `json:"containers,omitempty"`
	// Container is the one at fault, unless that is the pod as a whole.
	Container string `json:"container,omitempty"`
	Needs     []Need `json:"needs,omitempty"`
}

// Placement is the zones of one container.
type Placement struct {
	Name  string `json:"name"`
	Zones []int  `json:"zones,omitempty"`
}

// Need is a request at fault, in CPUs, bytes or devices. Only CPUs can be fractional.
type Need struct {
	Resource corev1.ResourceName `json:"resource"`
	Amount   float64             `json:"amount"`
	// Zones is how many it must fit in, or 0 if any will do.
	Zones int `json:"zones,omitempty"`
	// Free has one entry for each zone, or one for the node if Zones is 0.
	Free []float64 `json:"free"`
}

// Capacity is the answer of capacity.
type Capacity struct {
	Header  `json:",inline"`
	Subject Ref `json:"subject"`
	// Fits is false if the command exits with 1.
	Fits   bool `json:"fits"`
	Counts `json:",inline"`
	Gang   *Gang `json:"gang,omitempty"`
	// Replicas is how many more pods would run. Blockers can make it less than the pools' sum.
	Replicas int `json:"replicas"`
	// MisalignedReplicas is how many of those would have DRA devices in other zones than their pinned CPUs.
	MisalignedReplicas int `json:"misalignedReplicas,omitempty"`
	// Jobs is how many times those pods make up the whole workload.
	Jobs int `json:"jobs"`
	// PodsPerJob is set if only the pods of whole jobs are counted.
	PodsPerJob int `json:"podsPerJob,omitempty"`
	// ByTotals is how many node totals would suggest.
	ByTotals int            `json:"byTotals"`
	Blockers []string       `json:"blockers,omitempty"`
	Pools    []PoolCapacity `json:"pools"`
}

// PoolCapacity is the room in one pool.
type PoolCapacity struct {
	Name     string `json:"name"`
	Nodes    int    `json:"nodes"`
	Replicas int    `json:"replicas"`
	ByTotals int    `json:"byTotals"`
	// Next is why most of the pool's nodes refuse one more.
	Next Verdict `json:"next"`
}

// Plan is the answer of defrag.
type Plan struct {
	Header  `json:",inline"`
	Subject Ref `json:"subject"`
	// Subjects is given if the plan is for several workloads, of which Subject is the first.
	Subjects []Ref `json:"subjects,omitempty"`
	// Found is false if the command exits with 1. A workload that fits already has a plan with no moves.
	Found bool `json:"found"`
	// Counts are as they will be after the moves.
	Counts `json:",inline"`
	// Node is where a pod fits after the moves. For a single pod, all of them are off that node.
	Node string `json:"node,omitempty"`
	// Cordon has the nodes to cordon during the moves.
	Cordon []string `json:"cordon,omitempty"`
	Moves  []Move   `json:"moves,omitempty"`
	// CutShort is set when the search ended at a limit, so that a plan may have been missed.
	CutShort bool     `json:"cutShort,omitempty"`
	Blockers []string `json:"blockers,omitempty"`
	// Unmovable counts, by cause, the pods that could not be considered. It is given when no plan was found.
	Unmovable map[string]int `json:"unmovable,omitempty"`
	// Applied is given with --apply, if the plan has moves.
	Applied *Applied `json:"applied,omitempty"`
}

// Move is the eviction of one pod, which its controller then replaces.
type Move struct {
	Pod  Ref       `json:"pod"`
	UID  types.UID `json:"uid"`
	From string    `json:"from"`
	// To has room for the replacement. It is From if the replacement may have to wait until the nodes are uncordoned.
	To string `json:"to"`
}
