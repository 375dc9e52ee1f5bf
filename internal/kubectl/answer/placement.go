package answer

import corev1 "k8s.io/api/core/v1"

// State is how far a pod has come.
type State string

// The states.
const (
	// StateNew is that of a pod from a file.
	StateNew State = "new"
	// StateWaiting is that of a pod with no node.
	StateWaiting State = "waiting"
	// StatePlaced is that of a pod that is bound to a node, running or not.
	StatePlaced State = "placed"
	// StateRefused is that of a pod that its kubelet failed at admission.
	StateRefused State = "refused"
	// StateEnded is that of a pod that ended in any other way.
	StateEnded State = "ended"
)

// Explanation is the answer of explain.
type Explanation struct {
	Header  `json:",inline"`
	Subject Ref   `json:"subject"`
	State   State `json:"state"`
	// Fits is false if the command exits with 1.
	Fits bool `json:"fits"`

	// Node is where a placed, refused or ended pod was bound.
	Node string `json:"node,omitempty"`
	// Holders are the containers of a placed pod.
	Holders []Holder `json:"holders,omitempty"`
	Refusal *Refusal `json:"refusal,omitempty"`

	// Blockers stop the pod whatever the nodes have free.
	Blockers []string `json:"blockers,omitempty"`
	// Groups has every node once: first those where the pod fits, then the closest.
	Groups []Group `json:"groups,omitempty"`
	// TotalsFit is set when only zones stand in the way, so that a cluster autoscaler adds no node.
	TotalsFit bool     `json:"totalsFit,omitempty"`
	Remedies  []Remedy `json:"remedies,omitempty"`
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
	// Replicas is how many more pods would run. Blockers can make it less than the pools' sum.
	Replicas int `json:"replicas"`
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
	// Found is false if the command exits with 1. A pod that fits already has a plan with no moves.
	Found bool `json:"found"`
	// Node is where the pod fits after the moves, all of which are off that node.
	Node  string `json:"node,omitempty"`
	Moves []Move `json:"moves,omitempty"`
	// CutShort is set when the search ended at a limit, so that a plan may have been missed.
	CutShort bool     `json:"cutShort,omitempty"`
	Blockers []string `json:"blockers,omitempty"`
	// Unmovable counts, by cause, the pods that could not be considered. It is given when no plan was found.
	Unmovable map[string]int `json:"unmovable,omitempty"`
}

// Move is the eviction of one pod, which its controller then replaces.
type Move struct {
	Pod Ref `json:"pod"`
	// To has room for the replacement. It is the plan's own node if the pod only changes zone.
	To string `json:"to"`
}
