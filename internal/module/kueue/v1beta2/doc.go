// Package v1beta2 has the fields of Kueue's API that the module reads. Kueue's own package would raise the versions
// of our dependencies. A spec checks these types against Kueue's CRDs.
//
// The types leave out much, so objects are patched, and never updated.
//
// +kubebuilder:object:generate=true
package v1beta2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the only version that the module reads.
var GroupVersion = schema.GroupVersion{Group: "kueue.x-k8s.io", Version: "v1beta2"}

// AddToScheme registers the kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Workload{}, &WorkloadList{}, &AdmissionCheck{}, &AdmissionCheckList{}, &ResourceFlavor{}, &ResourceFlavorList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// What Kueue puts on pods.
const (
	// WorkloadAnnotation names the pod's Workload.
	WorkloadAnnotation = "kueue.x-k8s.io/workload"
	// SliceAnnotation names the first of the Workloads of an elastic job. The later ones have it too.
	SliceAnnotation = "kueue.x-k8s.io/workload-slice-name"
	// PodSetLabel names the pod's set once the Workload is admitted.
	PodSetLabel = "kueue.x-k8s.io/podset"
	// RoleAnnotation names the set of a pod in a group, from the pod's creation.
	RoleAnnotation = "kueue.x-k8s.io/role-hash"
)
