package advisor

import (
	"errors"
	"fmt"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nearside-operator/nearside/internal/operator/machinepool"
)

// NodesOfPool returns the nodes that the MachineConfigPool of that name manages. Without one, they are those of the NodePool or of Nearside's own pool.
func (c *Cluster) NodesOfPool(name string) []string {
	var managed, others []string
	index := machinepool.NewIndex(c.Snapshot.Pools)
	for _, n := range c.Nodes {
		if pool := index.Of(n.Object.Labels); pool != nil && pool.Name == name {
			managed = append(managed, n.Name)
		}
		if n.Pool == name || n.Object.Labels[machinepool.NodePoolLabel] == name {
			others = append(others, n.Name)
		}
	}
	if len(managed) > 0 {
		return managed
	}
	return others
}

// MaxUnavailable is how many of the nodes their MachineConfigPools can have down at once. It is 0 if none manages them.
func (c *Cluster) MaxUnavailable(nodes []string) (total int, err error) {
	if c.Snapshot.Lacks("machineconfigpools") {
		return 0, errors.New("the pool's maxUnavailable is not known, as you may not list machineconfigpools; give --max-unavailable")
	}
	index, sizes := machinepool.NewIndex(c.Snapshot.Pools), map[*mcov1.MachineConfigPool]int{}
	for _, n := range c.Nodes {
		sizes[index.Of(n.Object.Labels)]++
	}
	counted := map[*mcov1.MachineConfigPool]bool{nil: true}
	for _, name := range nodes {
		pool := index.Of(c.Node(name).Object.Labels)
		if counted[pool] {
			continue
		}
		limit, err := AtOnce(pool.Spec.MaxUnavailable, sizes[pool])
		if err != nil {
			return 0, fmt.Errorf("MachineConfigPool %s: maxUnavailable: %w; correct it, or give --max-unavailable", pool.Name, err)
		}
		total, counted[pool] = total+limit, true
	}
	return total, nil
}

// AtOnce reads a maxUnavailable as a MachineConfigPool does: a percentage is rounded down, and it is never less than 1.
func AtOnce(maxUnavailable *intstr.IntOrString, nodes int) (int, error) {
	limit, err := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(maxUnavailable, intstr.FromInt32(1)), nodes, false)
	return max(limit, 1), err
}
