package main

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/tools/cache"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/cli/globalflag"
	"k8s.io/component-base/compatibility"
	"k8s.io/component-base/featuregate"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/component-base/version/verflag"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/scheduler/internal/gangs"
	"github.com/nearside-operator/nearside/scheduler/internal/makeroom"
	"github.com/nearside-operator/nearside/scheduler/internal/plugin"
	"github.com/nearside-operator/nearside/scheduler/internal/tuning"
)

// newCommand takes kube-scheduler's flags. The stock command would not let us see its leader election.
func newCommand(replica *plugin.Replica) *cobra.Command {
	opts := options.NewOptions()
	command := &cobra.Command{
		Use:               "nearside-scheduler",
		Long:              "A kube-scheduler that binds a pod only where the kubelet's NUMA managers will admit it.",
		Args:              cobra.NoArgs,
		PersistentPreRunE: func(*cobra.Command, []string) error { return opts.ComponentGlobalsRegistry.Set() },
		RunE: func(command *cobra.Command, _ []string) error {
			verflag.PrintAndExitIfRequested()
			if err := logsapi.ValidateAndApply(opts.Logs, featureGate(opts)); err != nil {
				return err
			}
			tuning.LightenLogging()
			cliflag.PrintFlags(command.Flags())
			return run(server.SetupSignalContext(), opts, replica)
		},
	}
	global := opts.Flags.FlagSet("global")
	verflag.AddFlags(global)
	globalflag.AddGlobalFlags(global, command.Name(), logs.SkipLoggingConfigurationFlags())
	for _, set := range opts.Flags.FlagSets {
		command.Flags().AddFlagSet(set)
	}
	cliflag.SetUsageAndHelpFunc(command, *opts.Flags, 0)
	return command
}

func featureGate(opts *options.Options) featuregate.FeatureGate {
	return opts.ComponentGlobalsRegistry.FeatureGateFor(compatibility.DefaultKubeComponent)
}

func run(ctx context.Context, opts *options.Options, replica *plugin.Replica) (err error) {
	if opts.InformerName, err = cache.NewInformerName("kube-scheduler"); err != nil {
		return err
	}
	coordinator := gangs.New(replica)
	config, sched, err := app.Setup(ctx, opts, replica.Register, coordinator.Register)
	if err != nil {
		return err
	}
	featureGate(opts).(featuregate.MutableFeatureGate).AddMetrics()
	opts.ComponentGlobalsRegistry.AddMetrics()
	if config.LeaderElection != nil {
		replica.Lease.Watch(config.LeaderElection)
	}
	if ptr.Deref(config.ComponentConfig.PercentageOfNodesToScore, 0) == 0 && len(sched.Extenders) == 0 {
		replica.UseShortlists(sched)
	}
	plugin.PreferAlignedDevices(sched)
	gateQueue(ctx, sched, replica)
	if err := makeroom.Attach(ctx, sched, replica, coordinator); err != nil {
		return err
	}
	if err := coordinator.Attach(ctx, sched); err != nil {
		return err
	}
	return app.Run(ctx, config, sched)
}

// gateQueue holds each pod back until the replica may schedule. A plugin could not do that before the nodes' snapshot is taken.
func gateQueue(ctx context.Context, sched *scheduler.Scheduler, replica *plugin.Replica) {
	pop := sched.NextEntity
	sched.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) {
		entity, err := pop(logger)
		if err != nil {
			return nil, err
		}
		return entity, replica.AwaitTurn(ctx)
	}
}
