package cache

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// CatchUp blocks, the first time, until the ledgers have every pod that was
// bound before this scheduler began to lead. A standby's watch can lag behind
// the last binds of the old leader. It fails only when ctx ends.
func (c *Cache) CatchUp(ctx context.Context) error {
	if c.caughtUp.Load() {
		return nil
	}
	if !toolscache.WaitForCacheSync(ctx.Done(), c.synced...) {
		return context.Cause(ctx)
	}
	var missing map[types.UID]bool
	err := wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		unseen, err := c.unseenPods(ctx, missing)
		if err != nil {
			klog.FromContext(ctx).Error(err, "Cannot list the pods that earlier leaders bound; trying again")
			return false, nil
		}
		missing = unseen
		return len(missing) == 0, nil
	})
	c.caughtUp.Store(err == nil)
	return err
}

// unseenPods returns the bound, pending pods that no ledger has. If among is not nil, it looks only at those.
func (c *Cache) unseenPods(ctx context.Context, among map[types.UID]bool) (map[types.UID]bool, error) {
	pods, err := c.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending,spec.nodeName!="})
	if err != nil {
		return nil, err
	}
	unseen := map[types.UID]bool{}
	for i := range pods.Items {
		pod, seen := &pods.Items[i], false
		c.read(pod.Spec.NodeName, func(n *node) { seen = n.ledger.Has(pod.UID) })
		if !seen && (among == nil || among[pod.UID]) {
			unseen[pod.UID] = true
		}
	}
	return unseen, nil
}
