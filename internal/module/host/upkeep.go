package host

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nearside-operator/nearside/internal/module/guard"
)

// UpkeepInterval is how often a module checks its own objects, such as its webhook's registration.
const UpkeepInterval = time.Minute

// Upkeep repeats a task. The module counts as running only after the first run, and fails if that does.
// A later failure is a warning until the task succeeds again.
func Upkeep(task func(context.Context) error) manager.RunnableFunc {
	return func(ctx context.Context) error {
		done := Starting(ctx)
		if err := task(ctx); err != nil {
			return err
		}
		done()
		topic := "upkeep " + string(uuid.NewUUID()) // a module has several tasks
		for guard.Sleep(ctx, UpkeepInterval) {
			err := task(ctx)
			if ctx.Err() != nil {
				break
			}
			if err != nil {
				ctrl.LoggerFrom(ctx).Error(err, "Could not refresh the objects of a module")
			}
			Warn(ctx, topic, err)
		}
		return nil
	}
}

// UncachedClient returns a client that reads from the API server.
func UncachedClient(mgr ctrl.Manager, scheme *runtime.Scheme) (client.Client, error) {
	return client.New(mgr.GetConfig(), client.Options{Scheme: scheme, Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
}
