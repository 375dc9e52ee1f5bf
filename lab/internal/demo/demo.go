// Package demo shows Nearside's main job, and each module's, from start to end in a lab.
package demo

import (
	"context"
	"fmt"
	"os"

	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

// Names are the demos. The first is the default, and the only one that takes a platform.
var Names = []string{"numa", "gangs", "dra", "disks", "nodes", "inmemory", "spp"}

// Run plays one of Names on standard output. It fails if Nearside does not do what the demo says.
func Run(ctx context.Context, name string, posesAs platform.Platform) error {
	switch name {
	case "gangs":
		return runGangs(ctx)
	case "disks":
		return runDisks(ctx)
	case "nodes":
		return runNodes(ctx)
	case "inmemory":
		return runInMemory(ctx)
	case "spp":
		return runSPP(ctx)
	case "dra":
		return runDRA(ctx)
	default:
		return runNUMA(ctx, posesAs)
	}
}

// play takes the steps in turn, and explains a failure with the lab's logs.
func play(ctx context.Context, lab *cluster.Lab, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return lab.WithLogs(ctx, err)
		}
	}
	return nil
}

func heading(format string, args ...any) { fmt.Printf("\n== "+format+"\n\n", args...) }

// show prints each command line and runs it, with the input, against the cluster of a kubeconfig.
func show(ctx context.Context, lab *cluster.Lab, kubeconfig, input string, lines ...string) error {
	for _, line := range lines {
		fmt.Println("$", line)
		cmd, err := lab.Command(ctx, kubeconfig, input, line)
		if err != nil {
			return err
		}
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w", line, err)
		}
	}
	return nil
}
