package doctor

import (
	"cmp"
	"fmt"
	"time"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/operator/machinepool"
	"github.com/nearside-operator/nearside/internal/placement"
)

func checkKubelets(e *exam) {
	for _, n := range e.nodes {
		if n.Report == nil {
			continue
		}
		config := &n.Report.Config
		read := config.Source == "configz" || config.Source == "file"
		if !read && !n.Report.Foreign {
			severity := answer.Warning
			if config.TopologyPolicy == numa.PolicyUnknown {
				severity = answer.Failure
			}
			e.onNode(n.Name, severity, "config_unread", "the exporter cannot read the kubelet's own configuration",
				"see the exporter's log; for a kubelet that cannot be asked, set kubelet.configFile and kubelet.configDir on the node group")
		}
		e.checkSharedPool(n)
		if !e.groups.wantsAlignment(n.Object) {
			continue
		}
		if config.TopologyPolicy != numa.PolicyUnknown {
			e.checkPolicies(n, e.settingsOf(n))
		}
		if read {
			e.checkReservations(n.Name, config, e.settingsOf(n))
		}
	}
}

// settings names the MachineConfigPool or NodePool in which a kubelet's settings are changed. It is empty outside OpenShift.
type settings string

// settingsOf goes by the node's real pool, which need not be the one that its group names.
func (e *exam) settingsOf(n *placement.Node) settings {
	if inMemory(*n.Object) {
		return shapeSettings
	}
	if mcp := e.machinePools.Of(n.Object.Labels); mcp != nil {
		return settings("MachineConfigPool " + mcp.Name)
	}
	if name := n.Object.Labels[machinepool.NodePoolLabel]; name != "" {
		return settings("NodePool " + name)
	}
	return ""
}

func (s settings) String() string {
	switch s {
	case "":
		return "the kubelet's configuration"
	case shapeSettings:
		return "the shape of a new InMemoryMachineTemplate"
	}
	return "the KubeletConfig or PerformanceProfile of " + string(s)
}

// changePolicy is the remedy for a manager that does not start with the state file of another policy.
func (s settings) changePolicy(stateFile, setting string) string {
	switch s {
	case shapeSettings:
		return fmt.Sprintf("set %s in %s, and roll the machines over to it", setting, s)
	case "":
		return fmt.Sprintf("drain the node, delete the kubelet's %s file, and restart it with %s", stateFile, setting)
	}
	return fmt.Sprintf("set %s in %s, which restarts its nodes", setting, s)
}

func (e *exam) checkReservations(node string, config *numa.Config, where settings) {
	const shortest, longest = time.Second, 10 * time.Second
	period, err := time.ParseDuration(cmp.Or(config.CPUReconcilePeriod, longest.String()))
	// The kubelet takes a period of zero for its default.
	if err != nil || period != 0 && (period < shortest || period > longest) {
		e.onNode(node, answer.Warning, "reconcile_period", "cpuManagerReconcilePeriod is "+config.CPUReconcilePeriod,
			fmt.Sprintf("set it between 1s and 10s in %s, so that other containers soon leave a new pod's CPUs", where))
	}
	if config.ReservedSystemCPUs == "" {
		e.onNode(node, answer.Warning, "reserved_cpus", "reservedSystemCPUs is not set, so the kubelet chooses the system's CPUs",
			fmt.Sprintf("list them, as whole cores, in reservedSystemCPUs of %s", where))
	}
	if config.MemoryPolicy == numa.MemoryPolicyStatic && !config.HasReservedMemory {
		e.onNode(node, answer.Warning, "reserved_memory", "reservedMemory is not set",
			fmt.Sprintf("share the sum of kubeReserved, systemReserved and the eviction threshold among the zones in reservedMemory of %s", where))
	}
}
