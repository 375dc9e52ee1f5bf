package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/text"
)

func printPool(t *plainText, pool answer.PoolUsage, limit int) {
	t.gap()
	t.linef("%s: %s", poolTitle(pool), strings.Join(append([]string{text.Count(len(pool.Nodes), "node")}, policiesOf(pool)...), ", "))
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
		t.linef("... and %s with no more stranded; --limit 0 lists all.", text.Count(len(nodes)-len(shown), "node"))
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

// strandedShare is the largest part of any of the node's resources that is stranded.
func strandedShare(n answer.NodeUsage) float64 {
	share := 0.0
	for _, total := range n.Totals {
		share = max(share, float64(total.Stranded)/float64(total.Allocatable))
	}
	return share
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
	return label(resource)
}

func zoneRows(t *plainText, totals []answer.Total, nodes []answer.NodeUsage, withSum bool) [][]string {
	heading, sum := []string{"NODE", "ZONE"}, []string{"(all)", ""}
	for _, total := range totals {
		heading, sum = append(heading, strings.ToUpper(label(total.Resource))), append(sum, t.gauge(total.Amount))
	}
	rows := [][]string{append(heading, "LARGEST POD", "LIMITED BY")}
	for _, n := range nodes {
		rows = append(rows, nodeRows(t, totals, n)...)
	}
	if withSum {
		rows = append(rows, sum)
	}
	return rows
}

// nodeRows has a row for each zone. The first has the node's name, and the first two its largest pods.
func nodeRows(t *plainText, totals []answer.Total, n answer.NodeUsage) [][]string {
	var rows [][]string
	for _, zone := range stockedZones(n) {
		row := []string{"", zoneName(zone.ID)}
		for _, total := range totals {
			amount := amountIn(zone, total.Resource)
			row = append(row, t.gauge(amount.Amount)+attachment(amount))
		}
		rows = append(rows, row)
	}
	rows[0][0] = n.Name
	for i, pod := range largestPods(n) {
		if i == len(rows) {
			rows = append(rows, make([]string, 2+len(totals)))
		}
		rows[i] = append(rows[i], pod.Size, pod.Limit)
	}
	return rows
}

// stockedZones leaves out the zones that have nothing of their own, unless all are such. The devices without a zone come last.
func stockedZones(n answer.NodeUsage) []answer.ZoneUsage {
	stocked := slices.DeleteFunc(slices.Clone(n.Zones), func(zone answer.ZoneUsage) bool { return len(zone.Resources) == 0 })
	if len(n.WithoutZone) > 0 {
		stocked = append(stocked, answer.ZoneUsage{ID: dra.NoZone, Resources: n.WithoutZone})
	}
	if len(stocked) == 0 {
		return n.Zones
	}
	return stocked
}

func amountIn(zone answer.ZoneUsage, resource corev1.ResourceName) answer.ZoneAmount {
	for _, amount := range zone.Resources {
		if amount.Resource == resource {
			return amount
		}
	}
	return answer.ZoneAmount{}
}

func attachment(amount answer.ZoneAmount) string {
	if amount.AttachedTo == nil {
		return ""
	}
	return " (zones " + numa.MaskOf(amount.AttachedTo...).String() + ")"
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
	printLimits(t, node)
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
			others = append(others, numa.FormatAmount(name, h.Resources[name])+" "+label(name))
		}
		rows = append(rows, []string{
			h.Pod, cmp.Or(h.Container, "-"), cmp.Or(numa.MaskOf(h.Zones...).String(), "-"), cmp.Or(h.CPUs, "-"), cmp.Or(strings.Join(others, ", "), "-"),
		})
	}
	t.table(rows)
}
