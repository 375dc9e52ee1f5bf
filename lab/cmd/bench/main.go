// Command bench compares Nearside's scheduler with the stock one on a real API server.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/lab/internal/bench"
)

func main() {
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var (
		options bench.Options
		out     string
	)
	command := &cobra.Command{
		Use: "bench", Short: "Compare Nearside's scheduler with the stock one on a real API server",
		Args: cobra.NoArgs, SilenceUsage: true, SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Log = cmd.ErrOrStderr()
			options.Save = func(result bench.Result) error {
				table := strings.TrimSuffix(out, ".json") + ".md"
				return errors.Join(result.Rows.Save(out), os.WriteFile(table, []byte(result.Markdown()), 0o644))
			}
			// What was measured before a failure is still worth having.
			result, err := bench.Run(cmd.Context(), options)
			if len(result.Rows) > 0 {
				fmt.Fprint(cmd.OutOrStdout(), result.Markdown())
			}
			return err
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&options.Parts, "parts", nil, "what to measure, out of "+strings.Join(bench.PartNames(), ", ")+" (default all)")
	flags.Float64Var(&options.Scale, "scale", 1, "factor on the numbers of nodes and pods")
	flags.IntVar(&options.Rounds, "rounds", 5, "runs of each timed measure, of which the median counts")
	flags.Uint64Var(&options.Seed, "seed", 1, "seed of the random workloads")
	flags.StringVar(&options.Peer, "peer", "", "`binary` of another kube-scheduler to compare with")
	flags.StringVar(&options.PeerConfig, "peer-config", "", "the peer's KubeSchedulerConfiguration `file`; its first profile gets the pods")
	flags.StringVar(&options.Profiles, "profiles", "", "`directory` for CPU profiles of the timed runs")
	flags.StringVar(&out, "out", "bench.json", "`file` for the results; the table goes beside it, as .md")
	command.MarkFlagsRequiredTogether("peer", "peer-config")
	return command
}
