package main

import (
	"context"
	"strings"

	"k8s.io/client-go/informers"
	providers "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider/builder"
	_ "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider/kwok" // the only provider, and so the default
	"sigs.k8s.io/cluster-autoscaler/pkg/clusterstate/scaleupfailures"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/core"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/podlistprocessor"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown/pdb"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaleup/orchestrator"
	coreutils "sigs.k8s.io/cluster-autoscaler/pkg/core/utils"
	"sigs.k8s.io/cluster-autoscaler/pkg/debuggingsnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/estimator"
	expanders "sigs.k8s.io/cluster-autoscaler/pkg/expander/factory"
	"sigs.k8s.io/cluster-autoscaler/pkg/observers/loopstart"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodeinfosprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/scaledowncandidates"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/scaledowncandidates/emptycandidates"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/scaledowncandidates/previouscandidates"
	"sigs.k8s.io/cluster-autoscaler/pkg/resourcequotas"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot/predicate"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot/store"
	csi "sigs.k8s.io/cluster-autoscaler/pkg/simulator/csi/provider"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/drainability/rules"
	dra "sigs.k8s.io/cluster-autoscaler/pkg/simulator/dynamicresources/provider"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	simulator "sigs.k8s.io/cluster-autoscaler/pkg/simulator/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/scheduling"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/backoff"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"
)

// assemble chooses the parts that the autoscaler's package builder chooses when no feature is turned on or off.
// That package cannot be used, as it imports all of the custom resources.
func assemble(ctx context.Context, o config.AutoscalingOptions) (core.Autoscaler, error) {
	client := kubernetes.CreateKubeClient(o.KubeClientOpts)
	cache := informers.NewSharedInformerFactory(client, 0)
	clients := cacontext.NewAutoscalingKubeClients(ctx, o, client, cache)
	cloud := providers.NewCloudProvider(&coreoptions.AutoscalerOptions{AutoscalingOptions: o}, cache)

	const withDRA, withCSI = true, true
	scheduler, err := framework.NewHandle(ctx, cache, o.SchedulerConfig, withDRA, withCSI)
	if err != nil {
		return nil, err
	}
	snapshot := predicate.NewPredicateSnapshot(store.NewDeltaSnapshotStore(), scheduler, withDRA, o.PredicateParallelism, withCSI, o.SchedulerVerbosityOffset)

	known := expanders.NewFactory()
	known.RegisterDefaultExpanders(cloud, clients, client, o.ConfigNamespace, o.GRPCExpanderCert, o.GRPCExpanderURL)
	expander, err := known.Build(strings.Split(o.ExpanderNames, ","))
	if err != nil {
		return nil, err
	}
	binpacking, err := newEstimator(o)
	if err != nil {
		return nil, err
	}

	deletion, steps, failures := simulator.NewNodeDeleteOptions(o), newProcessors(o, snapshot), scaleupfailures.NewRegistry()
	autoscaler := core.NewStaticAutoscaler(o, scheduler, snapshot, clients, steps, []loopstart.Observer{failures}, cloud, expander, binpacking,
		backoff.NewIdBasedExponentialBackoff(o.InitialNodeGroupBackoffDuration, o.MaxNodeGroupBackoffDuration, o.NodeGroupBackoffResetTimeout),
		failures, debuggingsnapshot.NewDebuggingSnapshotter(false), pdb.NewBasicRemainingPdbTracker(), orchestrator.New(),
		deletion, rules.Default(deletion), dra.NewProviderFromInformers(cache),
		quotas(resourcequotas.NewCloudQuotasProvider(cloud), steps), quotas(resourcequotas.NewCloudMinProvider(cloud), steps),
		csi.NewCSINodeProviderFromInformers(cache), nil)
	cache.Start(ctx.Done())
	cache.WaitForCacheSync(ctx.Done())
	return autoscaler, nil
}

func newEstimator(o config.AutoscalingOptions) (estimator.EstimatorBuilder, error) {
	limits := estimator.NewThresholdBasedEstimationLimiter([]estimator.Threshold{
		estimator.NewStaticThreshold(o.MaxNodesPerScaleUp, o.MaxNodeGroupBinpackingDuration),
		estimator.NewSngCapacityThreshold(), estimator.NewClusterCapacityThreshold(),
	})
	return estimator.NewEstimatorBuilder(o.EstimatorName, limits, estimator.NewDecreasingPodOrderer(), nil, o.FastpathBinpackingEnabled)
}

func newProcessors(o config.AutoscalingOptions, snapshot clustersnapshot.ClusterSnapshot) *processors.AutoscalingProcessors {
	steps := processors.DefaultProcessors(o)
	steps.TemplateNodeInfoProvider = nodeinfosprovider.NewDefaultTemplateNodeInfoProvider(&o.NodeInfoCacheExpireTime, o.ForceDaemonSets)
	steps.PodListProcessor = podlistprocessor.NewDefaultPodListProcessor(scheduling.ScheduleAnywhere)

	// Empty nodes are considered for removal first, and then those that were unneeded in the last loop.
	deletion, previous := simulator.NewNodeDeleteOptions(o), previouscandidates.NewPreviousCandidates()
	empty := emptycandidates.NewEmptySortingProcessor(emptycandidates.NewNodeInfoGetter(snapshot), deletion, rules.Default(deletion))
	steps.ScaleDownCandidatesNotifier.Register(previous)
	steps.ScaleDownNodeProcessor = scaledowncandidates.NewScaleDownCandidatesSortingProcessor([]scaledowncandidates.CandidatesComparer{empty, previous})
	return steps
}

func quotas(provider resourcequotas.Provider, steps *processors.AutoscalingProcessors) resourcequotas.TrackerOptions {
	return resourcequotas.TrackerOptions{
		QuotaProvider: provider, CustomResourcesProcessor: steps.CustomResourcesProcessor, NodeFilter: coreutils.VirtualKubeletNodeFilter{},
	}
}
