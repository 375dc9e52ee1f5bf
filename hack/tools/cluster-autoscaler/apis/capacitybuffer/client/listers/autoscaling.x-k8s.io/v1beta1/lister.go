// Package v1beta1 declares a lister of capacity buffers.
package v1beta1

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/autoscaler/cluster-autoscaler/apis/capacitybuffer/autoscaling.x-k8s.io/v1beta1"
)

// CapacityBufferLister has no implementation.
type CapacityBufferLister interface {
	CapacityBuffers(namespace string) CapacityBufferLister
	List(labels.Selector) ([]*v1beta1.CapacityBuffer, error)
}
