package answer

import corev1 "k8s.io/api/core/v1"

// RemedyType says what a remedy changes.
type RemedyType string

// The types of remedy.
const (
	RemedyResize    RemedyType = "resize"
	RemedyKubelet   RemedyType = "kubelet"
	RemedyRemove    RemedyType = "remove"
	RemedyTolerate  RemedyType = "tolerate"
	RemedyUncordon  RemedyType = "uncordon"
	RemedySelector  RemedyType = "selector"
	RemedyScheduler RemedyType = "scheduler"
	RemedyNodeGroup RemedyType = "node_group"
	RemedyReplicas  RemedyType = "replicas"
	RemedyEdit      RemedyType = "edit"
)

// Reason tells remedies of one type apart.
type Reason string

// The reasons for a resize, and then the one for a removal that is under way.
const (
	ReasonMostThatFits  Reason = "most_that_fits"
	ReasonLeastThatFits Reason = "least_that_fits"
	ReasonUnpinned      Reason = "unpinned"
	ReasonWholeCores    Reason = "whole_cores"
	ReasonWholeBytes    Reason = "whole_bytes"
	ReasonInitShared    Reason = "init_shared"
	ReasonEmptyPages    Reason = "empty_pages"
	ReasonPreemption    Reason = "preemption"
)

// Remedy is a change that, by itself, makes the pod or all of its workload fit.
type Remedy struct {
	Type    RemedyType `json:"type"`
	Reason  Reason     `json:"reason,omitempty"`
	Message string     `json:"message"`
	// Node is one on which the changed pod or cluster was found to fit.
	Node string `json:"node"`
	// Nodes is given where the remedy concerns several.
	Nodes []string `json:"nodes,omitempty"`
	// AllTemplates is set if the change is also for the workload's other templates that are alike.
	AllTemplates bool `json:"allTemplates,omitempty"`

	// One of these is set, as the type requires.
	Resizes       []Resize           `json:"resizes,omitempty"`
	Setting       *Setting           `json:"setting,omitempty"`
	Pods          []Ref              `json:"pods,omitempty"`
	Toleration    *corev1.Toleration `json:"toleration,omitempty"`
	SchedulerName string             `json:"schedulerName,omitempty"`
	// Edits are for types replicas and edit, and stand beside the resizes of a virtual machine.
	Edits []Edit `json:"edits,omitempty"`
}

// Edit is a new value for one of the workload's own fields. For a list, it is the number of entries.
type Edit struct {
	Field string `json:"field"`
	From  string `json:"from"`
	To    string `json:"to"`
}

// Resize is a new request, and a new limit if the two were equal.
type Resize struct {
	// Container is empty for spec.resources.
	Container string              `json:"container,omitempty"`
	Resource  corev1.ResourceName `json:"resource"`
	From      string              `json:"from"`
	// To is empty if the resource is to be removed from the requests and limits.
	To string `json:"to"`
}

// Setting is a new value for a field of the KubeletConfiguration.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}
