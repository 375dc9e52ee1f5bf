package node

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/module/guard"
)

// servePlugins lets device plugins register until ctx ends, and puts their devices in the Node's status.
// It returns the function that does so.
func (n *Node) servePlugins(ctx context.Context) (serve func(), err error) {
	changed := make(chan struct{}, 1)
	stop, err := n.Kubelet.ServePlugins(func() { signal(changed) })
	return func() {
		defer stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-changed:
			}
			for n.updateStatus(ctx, corev1.ConditionTrue) != nil && guard.Sleep(ctx, retryPeriod) {
			}
		}
	}, err
}

// signal never blocks. The channel has room for one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
