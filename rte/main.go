// Command resource-topology-exporter publishes a node's NodeResourceTopology.
// With the first argument "mirror", it copies the kubelet's allocation data for the exporter instead.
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
	var err error
	if len(os.Args) > 1 && os.Args[1] == "mirror" {
		err = mirror(ctx, os.Args[2:])
	} else {
		err = export(ctx, os.Args[1:])
	}
	stop()
	klog.Flush()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

func export(ctx context.Context, args []string) error {
	var options exporter.Options
	flags := newFlags(name)
	options.Bind(flags)
	configDir := flags.String("daemon-config-dir", "/etc/rte/daemon", "directory with flag values in config.yaml and config.yaml.d")
	dump := flags.String("dump-config", "", "write the options to a file, standard output (-) or the log (.log), or print them and exit (.andexit)")
	showVersion := flags.Bool("version", false, "print the version and exit")
	if err := parse(flags, args); err != nil {
		return err
	}
	if *showVersion {
		_, err := fmt.Println(name, version.Version)
		return err
	}
	if err := options.Complete(flags, *configDir, os.Getenv); err != nil {
		return err
	}
	config := exporter.DumpConfig(flags, "daemon-config-dir", "dump-config", "version")
	if err := dumpConfig(*dump, config); err != nil || *dump == ".andexit" {
		return err
	}
	klog.FromContext(ctx).Info("Starting", "version", version.Version, "node", options.Node)
	return exporter.Run(ctx, &options)
}

func dumpConfig(to, config string) (err error) {
	switch to {
	case "":
	case "-", ".andexit":
		_, err = fmt.Print(config)
	case ".log":
		klog.Background().Info("Options", "config", config)
	default:
		err = os.WriteFile(to, []byte(config), 0o600)
	}
	return err
}

func mirror(ctx context.Context, args []string) error {
	var options exporter.MirrorOptions
	flags := newFlags(name + " mirror")
	options.Bind(flags)
	if err := parse(flags, args); err != nil {
		return err
	}
	if err := options.Complete(); err != nil {
		return err
	}
	return exporter.RunMirror(ctx, &options)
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
