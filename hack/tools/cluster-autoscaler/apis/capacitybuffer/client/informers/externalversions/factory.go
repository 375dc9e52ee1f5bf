// Package externalversions declares an informer of capacity buffers.
package externalversions

import (
	"reflect"
	"time"

	"k8s.io/autoscaler/cluster-autoscaler/apis/capacitybuffer/client/clientset/versioned"
	listers "k8s.io/autoscaler/cluster-autoscaler/apis/capacitybuffer/client/listers/autoscaling.x-k8s.io/v1beta1"
	"k8s.io/client-go/tools/cache"
)

// Factory has every step of the chains of calls that the autoscaler makes.
type Factory interface {
	Autoscaling() Factory
	V1beta1() Factory
	CapacityBuffers() Factory
	Informer() cache.SharedIndexInformer
	Lister() listers.CapacityBufferLister
	Start(stop <-chan struct{})
	WaitForCacheSync(stop <-chan struct{}) map[reflect.Type]bool
}

// NewSharedInformerFactory is never called, as there is no client to give it.
func NewSharedInformerFactory(versioned.Interface, time.Duration) Factory {
	panic("capacity buffers are not built in")
}
