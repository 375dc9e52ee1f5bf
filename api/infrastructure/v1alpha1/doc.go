// Package v1alpha1 holds the in-memory kinds of the infrastructure.cluster.x-k8s.io API.
// They follow Cluster API's contract v1beta2.
//
// +kubebuilder:object:generate=true
// +groupName=infrastructure.cluster.x-k8s.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this version of the API.
var GroupVersion = schema.GroupVersion{Group: "infrastructure.cluster.x-k8s.io", Version: "v1alpha1"}

// AddToScheme registers the kinds of this version.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&InMemoryCluster{}, &InMemoryClusterList{}, &InMemoryClusterTemplate{}, &InMemoryClusterTemplateList{},
		&InMemoryMachine{}, &InMemoryMachineList{}, &InMemoryMachineTemplate{}, &InMemoryMachineTemplateList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
