// Command cluster-autoscaler runs the Cluster Autoscaler's own main loop, flags and kwok provider.
// It leaves out what the released program has around them: leader election, metrics, and the
// features that need its custom resources, which are all off by default.
package main

import (
	"context"
	"flag"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/config/flags"
)

func main() {
	if err := run(context.Background()); err != nil {
		klog.Exit(err)
	}
}

func run(ctx context.Context) error {
	var settings flags.AutoscalingFlags
	settings.AddFlags(pflag.CommandLine)
	klog.InitFlags(nil)
	pflag.CommandLine.AddGoFlagSet(flag.CommandLine)
	pflag.Parse()
	options, err := settings.Options()
	if err != nil {
		return err
	}
	autoscaler, err := assemble(ctx, options)
	if err != nil {
		return fmt.Errorf("assembling the autoscaler: %w", err)
	}
	if err := autoscaler.Start(); err != nil {
		return err
	}
	for range time.Tick(options.ScanInterval) {
		if err := autoscaler.RunOnce(ctx, time.Now()); err != nil {
			klog.ErrorS(err, "The loop failed")
		}
	}
	return nil
}
