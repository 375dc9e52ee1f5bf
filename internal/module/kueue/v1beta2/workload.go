package v1beta2

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/nearside-operator/nearside/internal/text/limits"
)

// The conditions of a Workload.
const (
	ConditionQuotaReserved = "QuotaReserved"
	ConditionAdmitted      = "Admitted"
	ConditionEvicted       = "Evicted"
	ConditionFinished      = "Finished"
)

// ReasonAdmissionCheck is the reason for ConditionEvicted after a check has asked for a retry.
const ReasonAdmissionCheck = "AdmissionCheck"

// Workload is a job, as Kueue queues it.
//
// +kubebuilder:object:root=true
type Workload struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   WorkloadSpec   `json:"spec"`
	Status WorkloadStatus `json:"status,omitzero"`
}

// WorkloadList is a list of [Workload].
//
// +kubebuilder:object:root=true
type WorkloadList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Workload `json:"items"`
}

// WorkloadSpec is what a job asks for.
type WorkloadSpec struct {
	PodSets  []PodSet `json:"podSets"`
	Priority int32    `json:"priority,omitempty"`
	// Active is true if it is not set.
	Active *bool `json:"active,omitempty"`
}

// PodSet is the pods of one template.
type PodSet struct {
	Name     string   `json:"name"`
	Template Template `json:"template"`
	Count    int32    `json:"count"`
}

// Template is a pod template whose content cannot fail or stall the watch of all Workloads.
// The CRD admits quantities, such as 1e1.5 and 1e-999999999, that the standard type refuses or takes hours to parse.
type Template struct {
	corev1.PodTemplateSpec `json:",inline"`

	// Malformed says why the template could not be parsed.
	Malformed string `json:"-"`
}

// UnmarshalJSON never fails.
func (t *Template) UnmarshalJSON(data []byte) error {
	*t = Template{}
	fault := limits.CheckDecoding(data, &t.PodTemplateSpec)
	if fault == nil {
		fault = json.Unmarshal(data, &t.PodTemplateSpec)
	}
	if fault != nil {
		*t = Template{Malformed: fmt.Sprintf("%.500s", fault.Error())}
	}
	return nil
}

// WorkloadStatus is how far a job has come.
type WorkloadStatus struct {
	Conditions      []metav1.Condition `json:"conditions,omitempty"`
	Admission       *Admission         `json:"admission,omitempty"`
	RequeueState    RequeueState       `json:"requeueState,omitzero"`
	ReclaimablePods []ReclaimablePods  `json:"reclaimablePods,omitempty"`
	AdmissionChecks []Check            `json:"admissionChecks,omitempty"`
}

// Admission is the quota that a Workload holds.
type Admission struct {
	ClusterQueue      string             `json:"clusterQueue"`
	PodSetAssignments []PodSetAssignment `json:"podSetAssignments"`
}

// PodSetAssignment is the quota of one pod set.
type PodSetAssignment struct {
	Name    string                         `json:"name"`
	Flavors map[corev1.ResourceName]string `json:"flavors,omitempty"`
	// Count is less than the pod set's after a partial admission.
	Count              *int32              `json:"count,omitempty"`
	TopologyAssignment *TopologyAssignment `json:"topologyAssignment,omitempty"`
}

// RequeueState says when an evicted Workload may get quota again.
type RequeueState struct {
	RequeueAt metav1.Time `json:"requeueAt,omitzero"`
}

// ReclaimablePods counts the pods of a set that have finished, and will not be replaced.
type ReclaimablePods struct {
	Name  string `json:"name"`
	Count int32  `json:"count"`
}

// CheckState is the answer of an admission check.
type CheckState string

// The answers.
const (
	// Pending keeps the quota reserved.
	Pending CheckState = "Pending"
	// Ready lets the job start.
	Ready CheckState = "Ready"
	// Retry sends the Workload back to its queue.
	Retry CheckState = "Retry"
	// Rejected deactivates the Workload.
	Rejected CheckState = "Rejected"
)

// Check is the state of one AdmissionCheck for one Workload.
type Check struct {
	Name                string      `json:"name"`
	State               CheckState  `json:"state"`
	LastTransitionTime  metav1.Time `json:"lastTransitionTime"`
	Message             string      `json:"message"`
	RequeueAfterSeconds int32       `json:"requeueAfterSeconds,omitempty"`
	// RetryCount is how many evictions in a row the check has caused.
	RetryCount    int32          `json:"retryCount,omitempty"`
	PodSetUpdates []PodSetUpdate `json:"podSetUpdates,omitempty"`
}

// PodSetUpdate is what a check has Kueue add to the pods of a set.
type PodSetUpdate struct {
	Name         string              `json:"name"`
	Labels       map[string]string   `json:"labels,omitempty"`
	Annotations  map[string]string   `json:"annotations,omitempty"`
	NodeSelector map[string]string   `json:"nodeSelector,omitempty"`
	Tolerations  []corev1.Toleration `json:"tolerations,omitempty"`
}
