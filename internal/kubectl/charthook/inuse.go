package charthook

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	disksv1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/disks"
)

// useChecks fail while turning a module off would leave pods refused, or a deletion hanging. They are stricter
// than `kubectl numa disable`, since an upgrade that only forgets its values file turns every module off.
var useChecks = map[string]func(context.Context, client.Reader) error{"disks": checkDisksUnused, "inmemory": checkInMemoryUnused}

func checkDisksUnused(ctx context.Context, c client.Reader) error {
	var configs disksv1.DiskConfigList
	if err := c.List(ctx, &configs); unlessUnserved(err) != nil {
		return err
	}
	for _, config := range configs.Items {
		if config.Status.Served {
			return fmt.Errorf("the pods that DiskConfig %s/%s selects could not get their disks; "+
				"keep the module on, or delete the DiskConfig, whose claims stay", config.Namespace, config.Name)
		}
	}
	var holders corev1.PodList
	if err := c.List(ctx, &holders, client.HasLabels{disks.HolderLabel}); err != nil || len(holders.Items) == 0 {
		return err
	}
	return fmt.Errorf("pod %s/%s holds a hot-added disk, whose workload could not end; keep the module on, or stop that workload",
		holders.Items[0].Namespace, holders.Items[0].Name)
}

func checkInMemoryUnused(ctx context.Context, c client.Reader) error {
	for _, held := range []struct{ kind, finalizer string }{{"InMemoryCluster", infrav1.ClusterFinalizer}, {"InMemoryMachine", infrav1.MachineFinalizer}} {
		objects := &metav1.PartialObjectMetadataList{}
		objects.SetGroupVersionKind(infrav1.GroupVersion.WithKind(held.kind + "List"))
		if err := c.List(ctx, objects); unlessUnserved(err) != nil {
			return err
		}
		for _, object := range objects.Items {
			if slices.Contains(object.Finalizers, held.finalizer) {
				return fmt.Errorf("%s %s/%s has its finalizer, so its deletion would hang; keep the module on, or first delete or move its Cluster",
					held.kind, object.Namespace, object.Name)
			}
		}
	}
	return nil
}

// unlessUnserved drops the error for a kind that has no CRD, and for an object that does not exist.
func unlessUnserved(err error) error {
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
