package host

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/numa"
)

// Informer returns that of a kind. Only its store can return objects that the cache's transform has turned into another type.
func Informer(ctx context.Context, mgr ctrl.Manager, kind client.Object) (toolscache.SharedIndexInformer, error) {
	informer, err := mgr.GetCache().GetInformer(ctx, kind)
	if err != nil {
		return nil, err
	}
	return informer.(toolscache.SharedIndexInformer), nil // the host makes the informers
}

// ReportInformer is [Informer] for the nodes' reports.
func ReportInformer(ctx context.Context, mgr ctrl.Manager) (toolscache.SharedIndexInformer, error) {
	informer, err := Informer(ctx, mgr, &numa.Topology{})
	if meta.IsNoMatchError(err) {
		return nil, errors.New("the cluster has no NodeResourceTopology API; create a NUMAResourcesOperator")
	}
	return informer, err
}
