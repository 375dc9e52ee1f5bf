package controllers

import (
	"slices"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/operator/machinepool"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

// machinePool is the MachineConfigPool or NodePool that configures a node. It need not be the one
// that the node's group names: `worker` also selects schedulable masters and the nodes of custom pools.
type machinePool struct {
	// name is empty for the nodes that no pool configures, as on plain Kubernetes.
	name string
	// mcp is nil unless the pool is a MachineConfigPool.
	mcp *mcov1.MachineConfigPool
	// kubelet is nil unless a KubeletConfig applies.
	kubelet *kubeletRequest
}

// findMachinePools fills in the machine pools of each pool and of its nodes.
func (l *layout) findMachinePools(on platform.Platform, configs []mcov1.KubeletConfig) {
	known := map[string]*machinePool{"": {}}
	for i := range l.mcps {
		mcp := &l.mcps[i]
		known[mcp.Name] = &machinePool{name: mcp.Name, mcp: mcp, kubelet: parseKubeletConfig(machinepool.KubeletConfigOf(mcp, l.mcps, configs))}
	}
	named := func(name string) *machinePool {
		if known[name] == nil {
			known[name] = &machinePool{name: name, kubelet: kubeletRequestOfNodePool(name, configs)}
		}
		return known[name]
	}

	index := machinepool.NewIndex(l.mcps)
	l.machinePoolOf = map[string]*machinePool{}
	for _, p := range l.pools {
		p.named = named("")
		if p.group.NodeSelector == nil {
			p.named = named(p.name)
		}
		for _, node := range p.nodes {
			m := named(machinePoolName(on, index, node))
			l.machinePoolOf[node.Name] = m
			if !slices.Contains(p.machinePools, m) {
				p.machinePools = append(p.machinePools, m)
			}
		}
		if len(p.nodes) == 0 {
			p.machinePools = []*machinePool{p.named}
		}
	}
}

func machinePoolName(on platform.Platform, index machinepool.Index, node *corev1.Node) string {
	if on == platform.HyperShift {
		return node.Labels[machinepool.NodePoolLabel]
	}
	if mcp := index.Of(node.Labels); mcp != nil {
		return mcp.Name
	}
	return ""
}

// nodesIn names the nodes of a pool that one machine pool configures.
func (l *layout) nodesIn(p *pool, m *machinePool) []string {
	var names []string
	for _, node := range p.nodes {
		if l.machinePoolOf[node.Name] == m {
			names = append(names, node.Name)
		}
	}
	return names
}

func mcpCondition(mcp *mcov1.MachineConfigPool, conditionType mcov1.MachineConfigPoolConditionType) mcov1.MachineConfigPoolCondition {
	for _, c := range mcp.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return mcov1.MachineConfigPoolCondition{}
}

func isDegraded(mcp *mcov1.MachineConfigPool) bool {
	return mcpCondition(mcp, mcov1.MachineConfigPoolDegraded).Status == corev1.ConditionTrue
}
