package autoscaling

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/module/autoscaling/leftovers"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/host"
)

// clearInterval is the time between two attempts to clear what the module has left.
const clearInterval = 5 * time.Second

// setupCore clears up after a module that has only been taken out of the manager's list. The nodes need the module's binding for that.
func setupCore(core ctrl.Manager, env host.Env, enabled bool) error {
	if enabled {
		return nil
	}
	live, err := host.UncachedClient(core, clientgoscheme.Scheme)
	if err != nil {
		return err
	}
	// It only logs errors, since returning one would stop the core.
	return core.Add(manager.RunnableFunc(func(ctx context.Context) error {
		for {
			err := guard.Task(func() error { return clearLeftovers(ctx, live, env.Namespace) })()
			if err == nil || ctx.Err() != nil {
				return nil
			}
			ctrl.LoggerFrom(ctx).Error(err, "Could not clear what module autoscaling has left; `kubectl numa disable autoscaling` does it with your rights")
			if apierrors.IsForbidden(err) || !guard.Sleep(ctx, clearInterval) {
				return nil
			}
		}
	}))
}

// clearLeftovers reads first, so that a module that was never on writes nothing.
func clearLeftovers(ctx context.Context, live client.Client, namespace string) error {
	pods, nodes, err := leftovers.Find(ctx, live, namespace)
	if err != nil {
		return err
	}
	for i := range pods {
		if err := live.Delete(ctx, &pods[i]); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	var conflict error
	for _, node := range nodes {
		switch err := changeNode(ctx, live, autoscaling.NodeChange{Before: node, After: autoscaling.Unmarked(node)}); {
		case apierrors.IsConflict(err):
			conflict = err
		case client.IgnoreNotFound(err) != nil:
			return err
		}
	}
	return conflict
}
