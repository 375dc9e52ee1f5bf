// Package v1beta1 declares the fields of a capacity buffer that the autoscaler's code names.
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// CapacityBuffer is never instantiated.
type CapacityBuffer struct {
	metav1.ObjectMeta
	runtime.Object
	Spec struct {
		PodTemplateRef, ScalableRef *LocalObjectRef
		ProvisioningStrategy        *string
	}
	Status struct {
		PodTemplateRef        *LocalObjectRef
		PodTemplateGeneration *int64
		ProvisioningStrategy  *string
		Replicas              *int32
		Conditions            []metav1.Condition
	}
}

// LocalObjectRef names an object.
type LocalObjectRef struct{ Name string }

// DeepCopy is never called.
func (*CapacityBuffer) DeepCopy() *CapacityBuffer { panic("capacity buffers are not built in") }
