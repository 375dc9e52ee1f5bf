package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
)

type topOptions struct {
	selector, pool string
	limit          int
}

func (a *app) top() *cobra.Command {
	var o topOptions
	cmd := &cobra.Command{
		Use:   "top [NODE]",
		Short: "Show what is used and free in each zone",
		Long: `Show the CPUs, memory, huge pages and devices that are used and free in each zone.

Stranded is what is free but of no use to a pod that must fit in one zone. For
one node, the output also says which pod holds which CPUs.`,
		Example:           "  kubectl numa top\n  kubectl numa top --pool worker-cnf --limit 0\n  kubectl numa top worker-3",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeNodes,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.runTop(cmd, o, args) },
	}
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "show only the nodes with these labels")
	cmd.Flags().StringVar(&o.pool, "pool", "", "show only the nodes of this pool")
	cmd.Flags().IntVar(&o.limit, "limit", 10, "list this many nodes of a pool, the most stranded first, or 0 for all; json and yaml have all")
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
	}
	cluster, err := a.cluster(cmd.Context(), snapshot.Options{})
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

func printPool(t *plainText, pool answer.PoolUsage, limit int) {
	t.gap()
	t.linef("%s: %s", poolTitle(pool), strings.Join(append([]string{advisor.Count(len(pool.Nodes), "node")}, policiesOf(pool)...), ", "))
	if stranded := strandedText(pool.Totals); stranded != "" {
		t.linef("Stranded: %s", stranded)
	}
	nodes := slices.DeleteFunc(slices.Clone(pool.Nodes), func(n answer.NodeUsage) bool { return len(n.Zones) == 0 })
	shown := nodes
	if limit > 0 && len(nodes) > limit {
		slices.SortStableFunc(nodes, func(a, b answer.NodeUsage) int { return cmp.Compare(strandedShare(b), strandedShare(a)) })
		shown = nodes[:limit]
	}
	if len(shown) > 0 {
		t.table(zoneRows(t, pool.Totals, shown, len(nodes) > 1))
	}
	if len(shown) < len(nodes) {
		t.linef("... and %s with no more stranded; --limit 0 lists all.", advisor.Count(len(nodes)-len(shown), "node"))
	}
	troubles := troublesOf(pool)
	for _, problem := range slices.Sorted(maps.Keys(troubles)) {
		t.linef("%s: %s", text.Some(troubles[problem], 3), problem)
	}
}

func poolTitle(pool answer.PoolUsage) string {
	if pool.Name == "" {
		return "In no pool"
	}
	return "Pool " + pool.Name
}

func policiesOf(pool answer.PoolUsage) []string {
	policies := map[string]bool{}
	for _, n := range pool.Nodes {
		if n.Policy != "" {
			policies[n.Policy+" per "+n.Scope] = true
		}
	}
	return slices.Sorted(maps.Keys(policies))
}

// troublesOf gives the names of the pool's nodes by what is wrong with their reports.
func troublesOf(pool answer.PoolUsage) map[string][]string {
	nodes := map[string][]string{}
	for _, n := range pool.Nodes {
		problem := n.Problem
		if problem == "" && n.Inexact != "" {
			problem = "the report is inexact: " + n.Inexact
		}
		if problem != "" {
			nodes[problem] = append(nodes[problem], n.Name)
		}
	}
	return nodes
}

// strandedShare is the stranded part of the node's first resource, which is its CPUs if it pins them.
func strandedShare(n answer.NodeUsage) float64 {
	if len(n.Totals) == 0 {
		return 0
	}
	return float64(n.Totals[0].Stranded) / float64(n.Totals[0].Allocatable)
}

func strandedText(totals []answer.Total) string {
	var parts []string
	for _, total := range totals {
		if total.Stranded > 0 {
			stranded, free := brief(total.Resource, total.Stranded), brief(total.Resource, total.Free)
			parts = append(parts, fmt.Sprintf("%s of %s free %s", stranded, free, noun(total.Resource)))
		}
	}
	return strings.Join(parts, ", ")
}

func noun(resource corev1.ResourceName) string {
	if resource == corev1.ResourceCPU {
		return "CPUs"
	}
	return string(resource)
}

func zoneRows(t *plainText, totals []answer.Total, nodes []answer.NodeUsage, withSum bool) [][]string {
	heading, sum := []string{"NODE", "ZONE"}, []string{"(all)", ""}
	for _, total := range totals {
		heading, sum = append(heading, strings.ToUpper(string(total.Resource))), append(sum, t.gauge(total.Amount))
	}
	rows := [][]string{append(heading, "LARGEST POD")}
	for _, n := range nodes {
		name, largest := n.Name, largestText(n)
		for _, zone := range n.Zones {
			row := []string{name, strconv.Itoa(zone.ID)}
			for _, total := range totals {
				row = append(row, t.gauge(amountIn(zone, total.Resource)))
			}
			rows = append(rows, append(row, largest))
			name, largest = "", "" // only a node's first row has them
		}
	}
	if withSum {
		rows = append(rows, sum)
	}
	return rows
}

func amountIn(zone answer.ZoneUsage, resource corev1.ResourceName) answer.Amount {
	for _, amount := range zone.Resources {
		if amount.Resource == resource {
			return amount
		}
	}
	return answer.Amount{Resource: resource}
}

func largestText(n answer.NodeUsage) string {
	switch {
	case n.Cordoned:
		return "cordoned"
	case n.Largest == nil:
		return "none"
	}
	return advisor.Count(int(n.Largest.CPUs), "CPU") + ", " + brief(corev1.ResourceMemory, n.Largest.Memory)
}

// gauge is a bar of what is used, which looks empty or full only when it is, and the amount that is free.
func (t *plainText) gauge(amount answer.Amount) string {
	const width = 8
	if amount.Allocatable == 0 {
		return "-"
	}
	used := int(usedShare(amount)*width + 0.5)
	if amount.Free > 0 && amount.Free < amount.Allocatable {
		used = min(max(used, 1), width-1)
	}
	full, empty := "#", "."
	if t.unicode {
		full, empty = "█", "░"
	}
	return fmt.Sprintf("%s%s %s free", strings.Repeat(full, used), strings.Repeat(empty, width-used), brief(amount.Resource, amount.Free))
}

func usedShare(amount answer.Amount) float64 {
	return min(max(1-float64(amount.Free)/float64(amount.Allocatable), 0), 1)
}

// brief rounds bytes down to two or three figures.
func brief(resource corev1.ResourceName, amount int64) string {
	if !numa.IsMemory(resource) || amount < 1<<10 {
		return strconv.FormatInt(amount, 10)
	}
	size, suffixes := float64(amount)/(1<<10), "KMGTPE"
	for size >= 1<<10 {
		size, suffixes = size/(1<<10), suffixes[1:]
	}
	if size >= 10 {
		return fmt.Sprintf("%d%ci", int(size), suffixes[0])
	}
	return fmt.Sprintf("%g%ci", float64(int(size*10))/10, suffixes[0])
}

func printNode(t *plainText, usage *answer.Usage) {
	pool := usage.Pools[0]
	printPool(t, pool, 0)
	node := pool.Nodes[0]
	holders := node.Holders
	if node.ReservedCPUs != "" {
		holders = append(slices.Clip(holders), answer.Holder{Pod: "(reserved)", CPUs: node.ReservedCPUs})
	}
	printHolders(t, holders)
	t.notes(usage.Header)
}

func printHolders(t *plainText, holders []answer.Holder) {
	if len(holders) == 0 {
		return
	}
	rows := [][]string{{"POD", "CONTAINER", "ZONES", "CPUS", "ALSO HOLDS"}}
	for _, h := range holders {
		var others []string
		for _, name := range slices.Sorted(maps.Keys(h.Resources)) {
			others = append(others, numa.FormatAmount(name, h.Resources[name])+" "+string(name))
		}
		rows = append(rows, []string{
			h.Pod, cmp.Or(h.Container, "-"), cmp.Or(numa.MaskOf(h.Zones...).String(), "-"), cmp.Or(h.CPUs, "-"), cmp.Or(strings.Join(others, ", "), "-"),
		})
	}
	t.table(rows)
}
