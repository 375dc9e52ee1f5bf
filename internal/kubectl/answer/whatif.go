package answer

// WhatIf is the answer of what-if.
type WhatIf struct {
	Header `json:",inline"`
	// Fits is set if every kubelet could be checked and would start, and every pod would run with its pinning and alignment.
	Fits bool `json:"fits"`
	// Checked counts the pods on the nodes that change.
	Checked int `json:"checked"`
	// Nodes has an entry for the nodes that fare alike.
	Nodes []ChangedNodes `json:"nodes"`
	// Pods are those that the change affects.
	Pods []AffectedPod `json:"pods"`
}

// ChangedNodes are nodes that a change reaches.
type ChangedNodes struct {
	Names []string `json:"names"`
	// Changes is empty if nothing changes that bears on pods.
	Changes []SettingChange `json:"changes,omitempty"`
	// Refusal is why their kubelets would not start, and Unchecked why nothing can be said of them.
	Refusal   string `json:"refusal,omitempty"`
	Unchecked string `json:"unchecked,omitempty"`
}

// SettingChange is a setting of the kubelet, or an allocatable amount that follows from them.
type SettingChange struct {
	Name string `json:"name"`
	From string `json:"from"`
	To   string `json:"to"`
}

// Effect is what a change does to a pod.
type Effect string

// The effects. A pod has the first that applies.
const (
	// EffectRefused means that its kubelet would fail the pod, and that no replacement would run.
	EffectRefused Effect = "refused"
	// EffectMoves means that its kubelet would fail it, and that its replacement would find a node. It does not make the answer no.
	EffectMoves Effect = "moves"
	// EffectUnpinned means that it would run, but without its own CPUs or its pinned memory.
	EffectUnpinned Effect = "unpinned"
	// EffectUnaligned means that it is aligned, and would not be.
	EffectUnaligned Effect = "unaligned"
)

// AffectedPod is a pod that would not run as it does.
type AffectedPod struct {
	Pod    Ref    `json:"pod"`
	Node   string `json:"node"`
	Effect Effect `json:"effect"`
	// Verdict says what it would lack on its node.
	Verdict `json:",inline"`
	// To has room for the replacement of a pod that moves.
	To string `json:"to,omitempty"`
}
