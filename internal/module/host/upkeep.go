package host

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nearside-operator/nearside/internal/module/guard"
)

// UpkeepInterval is how often a module checks its own objects, such as its webhook's registration.
const UpkeepInterval = time.Minute

// Upkeep repeats a task. If the first run fails, the module fails and says why.
func Upkeep(task func(context.Context) error) manager.RunnableFunc {
	return func(ctx context.Context) error {
		if err := task(ctx); err != nil {
			return err
		}
		for guard.Sleep(ctx, UpkeepInterval) {
			if err := task(ctx); err != nil && ctx.Err() == nil {
				ctrl.LoggerFrom(ctx).Error(err, "Could not refresh the objects of a module")
			}
		}
		return nil
	}
}

// UncachedClient returns a client that reads from the API server.
func UncachedClient(mgr ctrl.Manager, scheme *runtime.Scheme) (client.Client, error) {
	return client.New(mgr.GetConfig(), client.Options{Scheme: scheme, Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
}
