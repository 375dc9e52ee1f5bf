package answer

// FleetPlan is the answer of plan.
type FleetPlan struct {
	Header `json:",inline"`
	// Fits is false if the plan leaves out a workload. The command then exits with 1.
	Fits bool `json:"fits"`
	// Nodes and ByTotals are the sums over Groups.
	Nodes    int `json:"nodes"`
	ByTotals int `json:"byTotals"`
	// Pods counts those of the plan's workloads, other than DaemonSets.
	Pods int `json:"pods"`
	// Misaligned is how many of them have DRA devices in other zones than their pinned CPUs, under a scheduler that prefers empty nodes.
	Misaligned int         `json:"misaligned,omitempty"`
	Groups     []GroupPlan `json:"groups"`

	// Least is set if no cheaper set of nodes has room, however the pods are placed. Otherwise the plan is only the best found.
	Least bool `json:"least"`
	// Proven is set if the plan holds whichever nodes the scheduler picks. Otherwise it has held in every simulated run.
	Proven bool `json:"proven"`
	// Ordered is set if the plan counts on the order of the workloads, beyond the DaemonSets' being first.
	Ordered bool `json:"ordered"`
	// Order has the workloads in steps. Each step is to be applied when the pods of the one before run.
	Order [][]Ref `json:"order"`
	// AtRisk is a workload that can be left waiting in another order.
	AtRisk   *Ref       `json:"atRisk,omitempty"`
	Unplaced []Unplaced `json:"unplaced,omitempty"`
}

// GroupPlan is one group of the fleet file.
type GroupPlan struct {
	Name string `json:"name"`
	// Nodes is how many to have, Spare included.
	Nodes int `json:"nodes"`
	Spare int `json:"spare"`
	// ByTotals is how many the nodes' totals suggest, without spare ones.
	ByTotals int `json:"byTotals"`
	// LowerBound is the group's part of a set of nodes than which no cheaper one has room.
	LowerBound int `json:"lowerBound"`
	// InFleet is the count in the fleet file, which does not limit the plan.
	InFleet int `json:"inFleet"`
	// Cost is that of one node.
	Cost int `json:"cost"`
	// Totals are those of the nodes once a scheduler that prefers empty nodes has placed the pods.
	Totals []Total `json:"totals,omitempty"`
}

// Unplaced is a workload that a plan leaves out.
type Unplaced struct {
	Subject Ref `json:"subject"`
	// Blockers stop it whatever the nodes are.
	Blockers []string `json:"blockers,omitempty"`
	// Groups say why each refuses its pod.
	Groups []GroupVerdict `json:"groups,omitempty"`
}

// GroupVerdict is the answer of a group's nodes.
type GroupVerdict struct {
	Name    string `json:"name"`
	Verdict `json:",inline"`
}
