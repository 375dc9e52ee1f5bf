package fleet

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/nearside-operator/nearside/internal/numa"
)

// Describe writes a table with a line for each group, and a further line for each other kind of zone that it has.
func Describe(w io.Writer, groups Fleet) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "GROUP\tNODES\tPOOL\tZONES\tEACH ZONE\tPOLICY\tSCOPE")
	for i := range groups {
		g := &groups[i]
		lines := describeZones(g)
		fmt.Fprintf(table, "%s\t%d\t%s\t%d\t%s\t%s\t%s\n", g.Name, g.Count, g.PoolName(), g.Zones, lines[0],
			cmp.Or(g.Kubelet.TopologyManagerPolicy, "none"), cmp.Or(g.Kubelet.TopologyManagerScope, "container"))
		for _, line := range lines[1:] {
			fmt.Fprintf(table, "\t\t\t\t%s\t\t\n", line)
		}
	}
	return table.Flush()
}

// describeZones names the zones only where they differ.
func describeZones(g *Group) []string {
	var lines []string
	alike := map[string]numa.Mask{}
	for _, zone := range g.Machine().Zones {
		line := describeZone(g, zone.ID, len(zone.CPUs()))
		if alike[line] == 0 {
			lines = append(lines, line)
		}
		alike[line] |= numa.MaskOf(zone.ID)
	}
	if len(lines) > 1 {
		for i, line := range lines {
			lines[i] = fmt.Sprintf("zone %s: %s", alike[line], line)
		}
	}
	var unzoned []string
	for _, name := range slices.Sorted(maps.Keys(g.DevicesWithoutZone)) {
		unzoned = appendCount(unzoned, g.DevicesWithoutZone[name], name)
	}
	for _, kind := range g.DRADevices {
		unzoned = appendCount(unzoned, kind.WithoutZone, kind.Driver+" (DRA)")
	}
	if len(unzoned) > 0 {
		lines = append(lines, "no zone: "+strings.Join(unzoned, ", "))
	}
	return lines
}

func describeZone(g *Group, zone, cpus int) string {
	memory := g.MemoryPerZone.In(zone)
	parts := []string{fmt.Sprintf("%d CPUs", cpus), memory.String()}
	if memory.IsZero() {
		parts[1] = "no memory"
	}
	for _, name := range slices.Sorted(maps.Keys(g.HugepagesPerZone)) {
		if amount := g.HugepagesPerZone[name].In(zone); !amount.IsZero() {
			parts = append(parts, fmt.Sprintf("%s %s", &amount, name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(g.DevicesPerZone)) {
		parts = appendCount(parts, g.DevicesPerZone[name].In(zone), name)
	}
	for _, kind := range g.DRADevices {
		parts = appendCount(parts, kind.PerZone.In(zone), kind.Driver+" (DRA)")
	}
	return strings.Join(parts, ", ")
}

func appendCount(parts []string, count int, name string) []string {
	if count == 0 {
		return parts
	}
	return append(parts, fmt.Sprintf("%d %s", count, name))
}
