package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/placement"
)

type topOptions struct {
	selector, pool string
	limit          int
	watch          bool
	interval       time.Duration
}

func (a *app) top() *cobra.Command {
	var o topOptions
	cmd := &cobra.Command{
		Use:   "top [NODE]",
		Short: "Show what is used and free in each zone",
		Long: `Show the CPUs, memory, huge pages, devices and DRA devices that are used and free in each zone.

Stranded is what is free, but would be in a roomier zone if the node's pods were
packed. For one node, the output also says what limits its largest pod, and which
pod holds which CPUs.`,
		Example:           "  kubectl numa top\n  kubectl numa top --pool worker-cnf --limit 0\n  kubectl numa top worker-3 --watch",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeNodes,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.runTop(cmd, o, args) },
	}
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "show only the nodes with these labels")
	cmd.Flags().StringVar(&o.pool, "pool", "", "show only the nodes of this pool")
	cmd.Flags().IntVar(&o.limit, "limit", 10, "list this many nodes of a pool, the most stranded first, or 0 for all; json and yaml have all")
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "go on until interrupted: redraw a terminal, or print again after each change")
	cmd.Flags().DurationVar(&o.interval, "interval", 5*time.Second, "with --watch, the least time between two readings of the cluster")
	return cmd
}

func (a *app) runTop(cmd *cobra.Command, o topOptions, args []string) error {
	selector, err := labels.Parse(o.selector)
	switch {
	case err != nil:
		return fmt.Errorf("--selector: %w", err)
	case o.limit < 0:
		return errors.New("--limit cannot be negative; 0 lists every node")
	case len(args) == 1 && o.selector+o.pool != "":
		return errors.New("name a node or select some, but not both")
	case !o.watch && cmd.Flags().Changed("interval"):
		return errors.New("--interval needs --watch")
	case !o.watch:
		return a.showTop(cmd.Context(), o, selector, args)
	}
	return a.watch(cmd.Context(), o.interval, func(ctx context.Context, frame *app) error { return frame.showTop(ctx, o, selector, args) })
}

func (a *app) showTop(ctx context.Context, o topOptions, selector labels.Selector, args []string) error {
	cluster, err := a.cluster(ctx, snapshot.Options{Devices: true})
	if err != nil {
		return err
	}
	if len(args) == 1 {
		node := cluster.Node(strings.TrimPrefix(args[0], "node/"))
		if node == nil {
			return fmt.Errorf("there is no node %q; `kubectl numa top` lists them", args[0])
		}
		return emit(a, cluster.NodeUsage(node), printNode)
	}
	nodes := slices.DeleteFunc(slices.Clone(cluster.Nodes), func(n *placement.Node) bool {
		return o.pool != "" && n.Pool != o.pool || !selector.Matches(labels.Set(n.Object.Labels))
	})
	if len(nodes) == 0 && o.selector+o.pool != "" {
		return errors.New("no node matches; `kubectl numa top` lists the pools and their nodes")
	}
	return emit(a, cluster.Usage(nodes), func(t *plainText, usage *answer.Usage) {
		if len(nodes) == 0 {
			t.linef("The cluster has no nodes.")
		}
		for _, pool := range usage.Pools {
			printPool(t, pool, o.limit)
		}
		t.notes(usage.Header)
	})
}
