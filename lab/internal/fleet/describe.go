package fleet

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// Describe writes a table with a line for each group.
func (f Fleet) Describe(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "GROUP\tNODES\tPOOL\tZONES\tEACH ZONE\tPOLICY\tSCOPE")
	for i := range f {
		g := &f[i]
		fmt.Fprintf(table, "%s\t%d\t%s\t%d\t%s\t%s\t%s\n", g.Name, g.Count, g.PoolName(), g.Zones, g.describeZone(),
			cmp.Or(g.Kubelet.TopologyManagerPolicy, "none"), cmp.Or(g.Kubelet.TopologyManagerScope, "container"))
	}
	return table.Flush()
}

func (g *Group) describeZone() string {
	parts := []string{fmt.Sprintf("%d CPUs", g.CoresPerZone*max(g.ThreadsPerCore, 1)), g.MemoryPerZone.String()}
	for _, name := range slices.Sorted(maps.Keys(g.HugepagesPerZone)) {
		amount := g.HugepagesPerZone[name]
		parts = append(parts, fmt.Sprintf("%s %s", &amount, name))
	}
	for _, name := range slices.Sorted(maps.Keys(g.DevicesPerZone)) {
		parts = append(parts, fmt.Sprintf("%d %s", g.DevicesPerZone[name], name))
	}
	return strings.Join(parts, ", ")
}
