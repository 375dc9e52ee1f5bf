package tokens

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// The cache's indexes.
const (
	// byNode has pods and slices. Those without a node are under the empty name.
	byNode = "spec.nodeName"
	// byPool has slices, and the claims that have devices of the pool.
	byPool = "pool"
)

func cacheOptions(namespace string) cache.Options {
	return cache.Options{
		DefaultTransform: strip, DefaultUnsafeDisableDeepCopy: new(true),
		ByObject: map[client.Object]cache.ByObject{&appsv1.DaemonSet{}: {Namespaces: map[string]cache.Config{namespace: {}}}},
	}
}

// strip keeps of each object only what is read.
func strip(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Pod:
		stripPod(o)
	case *corev1.Node:
		o.Annotations, o.Spec = nil, corev1.NodeSpec{Unschedulable: o.Spec.Unschedulable, Taints: o.Spec.Taints}
		o.Status = corev1.NodeStatus{Capacity: o.Status.Capacity, Allocatable: o.Status.Allocatable}
	case *resourcev1.ResourceClaim:
		o.Annotations, o.Spec.Devices.Config, o.Status.Devices = nil, nil, nil
	}
	if o, ok := object.(metav1.Object); ok {
		o.SetManagedFields(nil)
	}
	return object, nil
}

// stripPod keeps only the total requests of a pod that is no agent and has no tokens.
func stripPod(pod *corev1.Pod) {
	if pod.Labels[tokens.AgentLabel] == "" && tokens.Carried(pod) == nil {
		*pod = corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion},
			Spec:       corev1.PodSpec{NodeName: pod.Spec.NodeName, Overhead: resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})},
			Status:     corev1.PodStatus{Phase: pod.Status.Phase},
		}
		return
	}
	podinfo.Strip(pod)
	maps.DeleteFunc(pod.Annotations, func(key, _ string) bool { return !strings.HasPrefix(key, "nearside.dev/") })
}

// prepareCache adds the indexes, and the informers that no controller watches, so that all are filled before the module runs.
func prepareCache(ctx context.Context, mgr ctrl.Manager) error {
	for _, needed := range []struct {
		kind   client.Object
		remedy string
	}{
		{&resourcev1.ResourceSlice{}, "the cluster does not serve resource.k8s.io/v1; upgrade to Kubernetes 1.34"},
		{&numa.Topology{}, "the cluster has no NodeResourceTopology API; create a NUMAResourcesOperator"},
		{&corev1.ResourceQuota{}, "the cluster does not serve ResourceQuotas"},
	} {
		if _, err := mgr.GetCache().GetInformer(ctx, needed.kind); meta.IsNoMatchError(err) {
			return errors.New(needed.remedy)
		} else if err != nil {
			return err
		}
	}
	for _, index := range []struct {
		kind client.Object
		name string
		keys client.IndexerFunc
	}{
		{&corev1.Pod{}, byNode, nodeOf}, {&resourcev1.ResourceSlice{}, byNode, nodeOf},
		{&resourcev1.ResourceSlice{}, byPool, poolsOf}, {&resourcev1.ResourceClaim{}, byPool, poolsOf},
	} {
		if err := mgr.GetFieldIndexer().IndexField(ctx, index.kind, index.name, index.keys); err != nil {
			return err
		}
	}
	return nil
}

func nodeOf(object client.Object) []string {
	switch o := object.(type) {
	case *corev1.Pod:
		return []string{o.Spec.NodeName}
	case *resourcev1.ResourceSlice:
		return []string{ptr.Deref(o.Spec.NodeName, "")}
	}
	return []string{object.GetName()}
}

func poolsOf(object client.Object) []string {
	var pools []string
	switch o := object.(type) {
	case *resourcev1.ResourceSlice:
		pools = append(pools, o.Spec.Driver+"/"+o.Spec.Pool.Name)
	case *resourcev1.ResourceClaim:
		for _, result := range ptr.Deref(o.Status.Allocation, resourcev1.AllocationResult{}).Devices.Results {
			pools = append(pools, result.Driver+"/"+result.Pool)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(pools)))
}

func (i *installation) classes(ctx context.Context) ([]resourcev1.DeviceClass, error) {
	var classes resourcev1.DeviceClassList
	err := i.cached.List(ctx, &classes)
	return classes.Items, err
}

func (i *installation) slices(ctx context.Context, index, key string) ([]*resourcev1.ResourceSlice, error) {
	var list resourcev1.ResourceSliceList
	err := i.cached.List(ctx, &list, client.MatchingFields{index: key})
	return pointersTo(list.Items), err
}

func pointersTo[T any](items []T) []*T {
	pointers := make([]*T, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	return pointers
}
