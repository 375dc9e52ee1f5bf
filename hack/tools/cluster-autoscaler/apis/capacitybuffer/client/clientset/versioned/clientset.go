// Package versioned declares a client of capacity buffers that cannot be made.
package versioned

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/autoscaler/cluster-autoscaler/apis/capacitybuffer/autoscaling.x-k8s.io/v1beta1"
	"k8s.io/client-go/rest"
)

// Interface has every step of the one chain of calls that the autoscaler makes.
type Interface interface {
	AutoscalingV1beta1() Interface
	CapacityBuffers(namespace string) Interface
	UpdateStatus(context.Context, *v1beta1.CapacityBuffer, metav1.UpdateOptions) (*v1beta1.CapacityBuffer, error)
}

// NewForConfig always fails.
func NewForConfig(*rest.Config) (Interface, error) {
	return nil, errors.New("capacity buffers are not built in")
}
