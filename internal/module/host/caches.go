package host

import (
	"context"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nearside-operator/nearside/internal/module/guard"
)

// warmController is a controller whose Warmup returns once its watches have synced.
type warmController interface {
	manager.Runnable
	Warmup(context.Context) error
}

// startWhenSynced does what the controller's own Start would, and calls synced on the way.
func startWhenSynced(c warmController, synced func()) manager.RunnableFunc {
	return func(ctx context.Context) error {
		if err := c.Warmup(ctx); err != nil || ctx.Err() != nil {
			return err
		}
		synced()
		return c.Start(ctx)
	}
}

// stoppableCaches makes caches that stop waiting for their first sync when the module ends.
// A manager cannot be stopped during that wait, which lasts for good if a list is forbidden.
func stoppableCaches(module context.Context, newCache cache.NewCacheFunc) cache.NewCacheFunc {
	return func(config *rest.Config, options cache.Options) (cache.Cache, error) {
		objects, err := newCache(config, options)
		return stoppableCache{Cache: objects, module: module}, err
	}
}

type stoppableCache struct {
	cache.Cache
	module context.Context
}

func (c stoppableCache) WaitForCacheSync(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(c.module, guard.Func(c.module, cancel))
	defer stop()
	return c.Cache.WaitForCacheSync(ctx) || c.module.Err() != nil
}
