package makeroom

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/nearside-operator/nearside/internal/placement"
)

// volumeFilterNames are stock plugins that read only informers, so they can run outside a scheduling cycle.
var volumeFilterNames = []string{names.VolumeBinding, names.VolumeZone, names.NodeVolumeLimits}

type volumeFilter interface {
	fwk.PreFilterPlugin
	fwk.FilterPlugin
}

type volumeFilters []volumeFilter

// volumeFiltersOf uses the only list through which a profile shows its plugins.
func volumeFiltersOf(profile framework.Framework) (filters volumeFilters) {
	for _, extension := range profile.EnqueueExtensions() {
		if filter, ok := extension.(volumeFilter); ok && slices.Contains(volumeFilterNames, filter.Name()) {
			filters = append(filters, filter)
		}
	}
	return filters
}

// cached returns pass for one reading of the cluster. It is not safe for concurrent use.
func (f volumeFilters) cached(ctx context.Context) func(*corev1.Pod, *placement.Node) bool {
	type key struct {
		pod  types.UID
		node string
	}
	verdicts := map[key]bool{}
	isClaim := func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }
	return func(pod *corev1.Pod, n *placement.Node) bool {
		if !slices.ContainsFunc(pod.Spec.Volumes, isClaim) {
			return true
		}
		k := key{pod.UID, n.Name}
		if _, known := verdicts[k]; !known {
			verdicts[k] = f.pass(ctx, pod, n)
		}
		return verdicts[k]
	}
}

func (f volumeFilters) pass(ctx context.Context, pod *corev1.Pod, n *placement.Node) bool {
	state, info := framework.NewCycleState(), framework.NewNodeInfo(n.Pods...)
	info.SetNode(n.Object)
	for _, filter := range f {
		_, status := filter.PreFilter(ctx, state, pod, nil)
		if status.IsSuccess() {
			status = filter.Filter(ctx, state, pod, info)
		}
		if !status.IsSuccess() && !status.IsSkip() {
			return false
		}
	}
	return true
}
