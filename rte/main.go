// Command resource-topology-exporter publishes a node's NodeResourceTopology.
// With the first argument "mirror", it copies the kubelet's allocation data for the exporter instead.
// With "prepare", it copies the kubelet's certificate, sets up the mirror's masks, and ends.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/internal/exporter"
	"github.com/nearside-operator/nearside/internal/version"
)

const name = "resource-topology-exporter"

func main() {
	// The runtime keeps caches for each CPU, and our nodes have hundreds.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(min(runtime.NumCPU(), 2))
	}
	// The heap is a few megabytes, so collecting more often costs next to nothing.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	klog.Flush()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	switch {
	case len(args) > 0 && args[0] == "mirror":
		return runSubcommand(ctx, args, &exporter.MirrorOptions{}, exporter.RunMirror)
	case len(args) > 0 && args[0] == "prepare":
		return runSubcommand(ctx, args, &exporter.PrepareOptions{}, exporter.Prepare)
	default:
		return export(ctx, args)
	}
}

func export(ctx context.Context, args []string) error {
	var options exporter.Options
	flags := newFlags(name)
	options.Bind(flags)
	showVersion := flags.Bool("version", false, "print the version and exit")
	if err := parse(flags, args); err != nil {
		return err
	}
	if *showVersion {
		_, err := fmt.Println(name, version.Version)
		return err
	}
	if err := options.Complete(flags, os.Getenv); err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Starting", "version", version.Version, "node", options.Node)
	return exporter.Run(ctx, &options)
}

type subcommandOptions interface {
	Bind(*flag.FlagSet)
	Complete() error
}

// runSubcommand takes the subcommand's name as the first of args.
func runSubcommand[O subcommandOptions](ctx context.Context, args []string, options O, work func(context.Context, O) error) error {
	flags := newFlags(name + " " + args[0])
	options.Bind(flags)
	if err := parse(flags, args[1:]); err != nil {
		return err
	}
	if err := options.Complete(); err != nil {
		return err
	}
	return work(ctx, options)
}

// newFlags returns a set that has, of klog's flags, only -v.
func newFlags(command string) *flag.FlagSet {
	var logging flag.FlagSet
	klog.InitFlags(&logging)
	flags := flag.NewFlagSet(command, flag.ExitOnError)
	flags.Var(logging.Lookup("v").Value, "v", "log verbosity: 2 shows each write, 4 each wait")
	return flags
}

func parse(flags *flag.FlagSet, args []string) error {
	if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
		return err
	}
	return fmt.Errorf("unexpected argument %q; write a switch as --name=value, and see --help", flags.Arg(0))
}
