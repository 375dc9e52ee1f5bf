// Package v1 holds version v1 of the spp.spp API.
//
// +kubebuilder:object:generate=true
// +groupName=spp.spp
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this version of the API.
var GroupVersion = schema.GroupVersion{Group: "spp.spp", Version: "v1"}

// AddToScheme registers the kinds of this version.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Spp{}, &SppList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
