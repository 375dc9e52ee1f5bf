// Package v1alpha1 holds the deprecated version of the nodetopology.openshift.io API.
// It shares its spec and status types with v1, so objects round-trip without a conversion webhook.
//
// +kubebuilder:object:generate=true
// +groupName=nodetopology.openshift.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this version of the API.
var GroupVersion = schema.GroupVersion{Group: "nodetopology.openshift.io", Version: "v1alpha1"}

// AddToScheme registers the kinds of this version.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&NUMAResourcesOperator{}, &NUMAResourcesOperatorList{},
		&NUMAResourcesScheduler{}, &NUMAResourcesSchedulerList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
