// Package answer defines what the kubectl plugin prints with -o json and -o yaml.
//
// These types are a released API: within a version, fields are only added.
// Messages are for people and can change; the codes beside them do not.
package answer

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nearside-operator/nearside/internal/module"
)

// APIVersion is that of every answer.
const APIVersion = "kubectl.nearside.dev/v1"

// Header begins every answer.
type Header struct {
	metav1.TypeMeta `json:",inline"`
	// Notes qualify the answer: what could not be read, and what it does not cover.
	Notes []string `json:"notes,omitempty"`
}

// NewHeader returns the header of an answer of the given kind.
func NewHeader(kind string, notes ...string) Header {
	return Header{TypeMeta: metav1.TypeMeta{APIVersion: APIVersion, Kind: kind}, Notes: notes}
}

// List holds the answers for several workloads.
type List[T any] struct {
	Header `json:",inline"`
	Items  []T `json:"items"`
}

// Ref names a pod or a workload.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Template is the path of the pod template in a custom resource.
	Template string `json:"template,omitempty"`
}

// String gives the namespace and name.
func (r Ref) String() string { return r.Namespace + "/" + r.Name }

// Severity says how much a finding matters.
type Severity string

// A failure keeps pods from being aligned or placed. A warning deserves a look.
const (
	Failure Severity = "failure"
	Warning Severity = "warning"
)

// Diagnosis is the answer of doctor.
type Diagnosis struct {
	Header `json:",inline"`
	// Healthy is false if the command exits with 1.
	Healthy bool `json:"healthy"`
	// Nodes is the number of nodes that were checked.
	Nodes int `json:"nodes"`
	// Checks names those that ran, with findings or without.
	Checks   []string  `json:"checks"`
	Findings []Finding `json:"findings"`
	// Modules are those that are turned on.
	Modules []module.Health `json:"modules,omitempty"`
}

// Finding is one thing that is wrong, wherever it was seen.
type Finding struct {
	Check    string   `json:"check"`
	Code     string   `json:"code"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Remedy   string   `json:"remedy"`
	Nodes    []string `json:"nodes,omitempty"`
	// Pods are given as namespace/name.
	Pods []string `json:"pods,omitempty"`
}

// Gathered is the answer of gather.
type Gathered struct {
	Header  `json:",inline"`
	File    string `json:"file"`
	Bytes   int    `json:"bytes"`
	Nodes   int    `json:"nodes"`
	Reports int    `json:"reports"`
	Pods    int    `json:"pods"`
}

// ModuleChange is the answer of enable and disable.
type ModuleChange struct {
	Header `json:",inline"`
	// Modules are those that are on afterwards.
	Modules []string `json:"modules"`
	DryRun  bool     `json:"dryRun,omitempty"`
	// Steps are in the order in which they are taken. There are none if all was as asked.
	Steps []Step `json:"steps"`
	// Health is that of the modules that `enable --wait` has waited for.
	Health []module.Health `json:"health,omitempty"`
	// Failure says why --wait gave up.
	Failure string `json:"failure,omitempty"`
}

// Step is one write to the cluster.
type Step struct {
	// Action is create, update or delete.
	Action string `json:"action"`
	Target Ref    `json:"target"`
	// Object is the target as it is written or, for a deletion, as it was.
	Object runtime.RawExtension `json:"object"`
}
