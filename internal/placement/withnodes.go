package placement

import (
	"maps"
	"slices"
)

// WithNodes returns the cluster with changed copies of some of its nodes, which have the same pods. Queries hold for both.
func (c *Cluster) WithNodes(changed ...*Node) *Cluster {
	if len(changed) == 0 {
		return c
	}
	after := *c
	after.Nodes, after.byName = slices.Clone(c.Nodes), maps.Clone(c.byName)
	for _, n := range changed {
		after.Nodes[n.index], after.byName[n.Name] = n, n
	}
	return &after
}
