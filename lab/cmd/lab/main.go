// Command lab runs a cluster of made-up NUMA machines with Nearside installed.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/internal/version"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/demo"
)

const patienceAtExit = 20 * time.Second

func main() {
	// Kubernetes' libraries would talk over the lab's own output.
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// The kubelet's merge of hints can run for minutes on many zones, and cannot be
	// interrupted. Leaving without it is safe: nothing outlives this process.
	context.AfterFunc(ctx, func() { time.AfterFunc(patienceAtExit, func() { os.Exit(1) }) })
	err := newCommand().ExecuteContext(ctx)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("interrupted: %w", err)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", text.Printable(err.Error(), "\n\t"))
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	root := &cobra.Command{
		Use: "lab", Short: "Run Nearside on a real control plane and made-up NUMA machines",
		Version: version.Version, SilenceUsage: true, SilenceErrors: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(newUpCommand(), newDemoCommand(), newCheckCommand(), newAssetsCommand())
	root.AddCommand(newFaultCommands()...)
	return root
}

func addPlatformFlag(cmd *cobra.Command, into *platform.Platform) {
	*into = platform.OpenShift
	cmd.Flags().Func("platform", "`name` of what the cluster poses as: openshift (the default), hypershift or kubernetes", func(name string) (err error) {
		*into, err = platform.Parse(name)
		return err
	})
}

func newDemoCommand() *cobra.Command {
	var posesAs platform.Platform
	cmd := &cobra.Command{
		Use: "demo [" + strings.Join(demo.Names, "|") + "]", ValidArgs: demo.Names, Args: cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		Short: "Send one workload to the default scheduler and to Nearside's, and compare; or show a module",
		RunE: func(cmd *cobra.Command, args []string) error {
			name := append(args, demo.Names[0])[0]
			if name != demo.Names[0] && cmd.Flags().Changed("platform") {
				return fmt.Errorf("demo %s has a lab of its own; leave out --platform", name)
			}
			return demo.Run(cmd.Context(), name, posesAs)
		},
	}
	addPlatformFlag(cmd, &posesAs)
	return cmd
}

func newAssetsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "assets [" + strings.Join(assets.All, "|") + "]...", ValidArgs: assets.All, Args: cobra.OnlyValidArgs,
		Short: "Print the directory of the Kubernetes programs, or of the named ones, and build any that are missing",
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 {
				names = assets.All
			}
			dir, err := assets.KubernetesDir(cmd.Context(), slices.Compact(slices.Sorted(slices.Values(names))), cmd.ErrOrStderr())
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), dir)
			}
			return err
		},
	}
}
