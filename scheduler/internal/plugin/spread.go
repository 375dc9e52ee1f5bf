package plugin

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
)

const (
	spreadName = Name + "Spread"
	// spreadWeight is that of PodTopologySpread in the stock profile.
	spreadWeight = 2
)

// stockSpread is the scoring part of PodTopologySpread.
type stockSpread interface {
	fwk.PreScorePlugin
	fwk.ScorePlugin
	fwk.SignPlugin
}

// spread scores in PodTopologySpread's place under a packing strategy. It leaves out the default
// constraints for the pods that we pack. The stock arguments could only drop them for all pods.
type spread struct{ stockSpread }

func newSpread(ctx context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	stock, err := podtopologyspread.New(ctx, &config.PodTopologySpreadArgs{DefaultingType: config.SystemDefaulting},
		handle, feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate))
	if err != nil {
		return nil, err
	}
	return spread{stock.(stockSpread)}, nil
}

// Name implements fwk.Plugin.
func (spread) Name() string { return spreadName }

// PreScore skips a pod that the strategy rates, unless the pod has constraints of its own.
func (s spread) PreScore(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	if len(pod.Spec.TopologySpreadConstraints) == 0 && cycleOf(state).rated(nodes) {
		return fwk.NewStatus(fwk.Skip)
	}
	return s.stockSpread.PreScore(ctx, state, pod, nodes)
}
