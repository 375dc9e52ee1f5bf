package controllers

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// reportKubelets compares what the kubelets run with what was asked of them, and with what alignment needs.
func reportKubelets(conditions *condition.Set, seen *observation) {
	degraded, mismatched := machinePoolFindings(seen.pools)
	var off, unread condition.Findings
	checked := 0
	for _, r := range seen.reported() {
		m := seen.machinePoolOf[r.node.Name]
		switch {
		case r.Opaque:
		case r.Config.Source != "configz" && r.Config.Source != "file":
			unread.Add(r.node.Name, "the exporter can read neither the kubelet's /configz nor its file; PredictionExact gives the cause and the remedy")
		default:
			checked++
			wantsAlignment := !r.pool.group.Untuned && !slices.ContainsFunc(r.node.Spec.Taints, wellknown.ReservesForControlPlane)
			if finding := m.mismatch(r.Config); finding != "" {
				mismatched.Add(r.node.Name, finding)
			} else if finding := m.alignmentOff(r.Config); finding != "" && wantsAlignment {
				off.Add(r.node.Name, fmt.Sprintf("%s, or set untuned on the group of pool %s", finding, r.pool.name))
			}
		}
	}
	switch {
	case degraded.Any():
		conditions.Warn(v1.ConditionKubeletAligned, v1.ReasonPoolDegraded, degraded.String())
	case mismatched.Any():
		conditions.Warn(v1.ConditionKubeletAligned, v1.ReasonKubeletMismatch, mismatched.String())
	case off.Any():
		conditions.Warn(v1.ConditionKubeletAligned, v1.ReasonAlignmentOff, off.String())
	case unread.Any():
		conditions.Warn(v1.ConditionKubeletAligned, v1.ReasonKubeletUnread, unread.String())
	case checked == 0:
		conditions.Put(v1.ConditionKubeletAligned, metav1.ConditionUnknown, v1.ReasonNoReports, noReportsYet)
	default:
		conditions.Mark(v1.ConditionKubeletAligned, true, "")
	}
}

// machinePoolFindings says what keeps whole machine pools from getting their KubeletConfig.
func machinePoolFindings(pools []*pool) (degraded, unusable condition.Findings) {
	seen := map[*machinePool]bool{}
	for _, p := range pools {
		for _, m := range p.machinePools {
			if seen[m] {
				continue
			}
			seen[m] = true
			if m.mcp != nil && isDegraded(m.mcp) {
				degraded.Add("pool "+m.name, describeDegraded(m.mcp))
			}
			if fault := m.kubelet.fault(); fault != "" {
				unusable.Add("pool "+m.name, fault)
			}
		}
	}
	return degraded, unusable
}

func describeDegraded(mcp *mcov1.MachineConfigPool) string {
	cause := cmp.Or(
		mcpCondition(mcp, mcov1.MachineConfigPoolNodeDegraded).Message,
		mcpCondition(mcp, mcov1.MachineConfigPoolRenderDegraded).Message,
		"no cause is given")
	return fmt.Sprintf("it is degraded with %d of %d machines updated (%.500s), so its kubelets may not get their configuration; see `oc describe mcp %s`",
		mcp.Status.UpdatedMachineCount, mcp.Status.MachineCount, cause, mcp.Name)
}

// fault says why a KubeletConfig cannot take effect. It is empty if there is none, or nothing is wrong.
func (k *kubeletRequest) fault() string {
	if k == nil {
		return ""
	}
	if k.unreadable != nil {
		return fmt.Sprintf("%s cannot be read (%v); correct it", k.origin(), k.unreadable)
	}
	// The Machine Config Operator appends a condition for each outcome.
	if outcomes := k.source.Status.Conditions; len(outcomes) > 0 && outcomes[len(outcomes)-1].Type == mcov1.KubeletConfigFailure {
		return fmt.Sprintf("the Machine Config Operator refuses %s (%.500s); correct it", k.origin(), outcomes[len(outcomes)-1].Message)
	}
	return ""
}

// setting is one field of a kubelet's configuration, spelt so that equal values compare equal.
type setting struct{ field, asked, running string }

func (m *machinePool) mismatch(running numa.Config) string {
	asked := m.settings()
	if asked == nil {
		return ""
	}
	for _, s := range compareSettings(*asked, running) {
		if s.asked != s.running {
			return fmt.Sprintf("%s is %.200s, but %s asks for %.200s; let pool %s finish its update, or look for another configuration that overrides it",
				s.field, cmp.Or(s.running, "not set"), m.kubelet.origin(), cmp.Or(s.asked, "it not to be set"), m.name)
		}
	}
	return ""
}

// compareSettings pairs every setting that bears on a verdict.
func compareSettings(asked, running numa.Config) []setting {
	settings := []setting{
		{"topologyManagerPolicy", string(asked.TopologyPolicy), string(cmp.Or(running.TopologyPolicy, numa.PolicyNone))},
		{"topologyManagerScope", string(cmp.Or(asked.TopologyScope, numa.ScopeContainer)), string(cmp.Or(running.TopologyScope, numa.ScopeContainer))},
		{"cpuManagerPolicy", asked.CPUPolicy, cmp.Or(running.CPUPolicy, numa.CPUPolicyNone)},
		{"memoryManagerPolicy", asked.MemoryPolicy, cmp.Or(running.MemoryPolicy, numa.MemoryPolicyNone)},
		{"reservedSystemCPUs", canonicalCPUs(asked.ReservedSystemCPUs), canonicalCPUs(running.ReservedSystemCPUs)},
	}
	// A stored report may say only that there is a reservation.
	if running.ReservedMemory != "" || !running.HasReservedMemory {
		settings = append(settings, setting{"reservedMemory", asked.ReservedMemory, running.ReservedMemory})
	}
	settings = append(settings, compareOptions("topologyManagerPolicyOptions", asked.TopologyOptions, running.TopologyOptions)...)
	settings = append(settings, compareOptions("cpuManagerPolicyOptions", asked.CPUOptions, running.CPUOptions)...)
	// The cluster sets the gates, so only those that the KubeletConfig names can differ from it.
	for _, gate := range slices.Sorted(maps.Keys(asked.Gates)) {
		s := setting{field: "featureGates." + gate, asked: strconv.FormatBool(asked.Gates[gate])}
		if on, set := running.Gates[gate]; set {
			s.running = strconv.FormatBool(on)
		}
		settings = append(settings, s)
	}
	return settings
}

func compareOptions(field string, asked, running map[string]string) []setting {
	var settings []setting
	for _, name := range sets.List(sets.KeySet(asked).Union(sets.KeySet(running))) {
		settings = append(settings, setting{field + "." + name, asked[name], running[name]})
	}
	return settings
}

// canonicalCPUs spells "0,1,2" and "0-2" alike.
func canonicalCPUs(list string) string {
	cpus, err := numa.ParseCPUSet(list)
	if err != nil {
		return list
	}
	return cpus.String()
}

func (m *machinePool) alignmentOff(running numa.Config) string {
	where := "the kubelet's configuration"
	switch {
	case m.kubelet != nil:
		where = m.kubelet.origin()
	case m.name != "":
		where = "a KubeletConfig for pool " + m.name
	}
	generated := m.kubelet != nil && m.kubelet.profile != ""
	switch {
	case cmp.Or(running.TopologyPolicy, numa.PolicyNone) == numa.PolicyNone:
		field := "topologyManagerPolicy"
		if generated {
			field = "spec.numa.topologyPolicy"
		}
		return fmt.Sprintf("topologyManagerPolicy is none, so nothing is aligned; set %s to single-numa-node or restricted in %s", field, where)
	case running.CPUPolicy != numa.CPUPolicyStatic:
		field := "cpuManagerPolicy to static"
		if generated {
			field = "spec.cpu.isolated and spec.cpu.reserved"
		}
		return fmt.Sprintf("the CPU manager is off, so no CPU is aligned; set %s in %s", field, where)
	default:
		return ""
	}
}
