package answer

// DrainCheck is the answer of drain-check.
type DrainCheck struct {
	Header `json:",inline"`
	// Safe is false if the command exits with 1.
	Safe  bool     `json:"safe"`
	Nodes []string `json:"nodes"`
	// Evicted are the nodes' pods that a drain evicts, without those that have ended.
	Evicted []Ref `json:"evicted"`
	// Moves is one way in which the replacements could be placed. It is not given for a rolling reboot.
	Moves []Move `json:"moves,omitempty"`
	// MaxUnavailable is how many nodes of a rolling reboot are down at once, and Steps how many of its drains were checked.
	MaxUnavailable int            `json:"maxUnavailable,omitempty"`
	Steps          int            `json:"steps,omitempty"`
	Pool           string         `json:"pool,omitempty"`
	Problems       []DrainProblem `json:"problems,omitempty"`
}

// DrainProblem is a reason not to drain.
type DrainProblem struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Pods are alike. The problem can hit any Count of them.
	Pods  []Ref `json:"pods"`
	Count int   `json:"count"`
	// Verdict is that of Node: the closest to taking a replacement, or the one whose kubelet could refuse it.
	Node    string   `json:"node,omitempty"`
	Verdict *Verdict `json:"verdict,omitempty"`
	// Draining are the nodes that are down in the step of a rolling reboot, and Rebooted those that have come back before.
	Draining []string `json:"draining,omitempty"`
	Rebooted []string `json:"rebooted,omitempty"`
}

// Outcome is how defrag --apply ended.
type Outcome string

// The outcomes.
const (
	// OutcomeDone means that the room is made, and that the replacements and the pods that waited for it run.
	OutcomeDone Outcome = "done"
	// OutcomeDeclined means that the user did not agree to the plan.
	OutcomeDeclined Outcome = "declined"
	// OutcomeStopped means that an eviction was refused, that the plan no longer held, or that a pod did not start in time.
	OutcomeStopped Outcome = "stopped"
	// OutcomeFailed means an error or an interrupt.
	OutcomeFailed Outcome = "failed"
)

// Applied is what defrag --apply has done.
type Applied struct {
	Outcome Outcome `json:"outcome"`
	// Message says why the outcome is not done.
	Message string     `json:"message,omitempty"`
	Evicted []Eviction `json:"evicted,omitempty"`
}

// Eviction is a move that has been made.
type Eviction struct {
	Pod Ref `json:"pod"`
	// Replacement is the name of the pod that came for it, and Node where that became ready. They are given as far as they were seen.
	Replacement string `json:"replacement,omitempty"`
	Node        string `json:"node,omitempty"`
}
