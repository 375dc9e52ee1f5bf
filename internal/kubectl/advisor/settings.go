package advisor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
)

// setting is a change to a kubelet's configuration.
type setting struct {
	answer.Setting
	// drawback is what is given up.
	drawback string
	// apply reports whether the change makes sense for the node.
	apply func(*numa.Report) bool
}

// settings lists the changes to try, the mildest of each field first.
func settings() []setting {
	return []setting{
		scopeSetting(numa.ScopeContainer, "a pod's containers may then be in different zones"),
		scopeSetting(numa.ScopePod, "every pod must then fit as a whole"),
		policySetting(numa.PolicyRestricted, "large pods may then span zones", numa.PolicySingleNUMANode),
		policySetting(numa.PolicyBestEffort, "alignment is then no longer assured", numa.PolicySingleNUMANode, numa.PolicyRestricted),
		cpuOptionSetting(numa.OptionFullCores, "pods may then share a core"),
	}
}

// failureSettings are tried only where the pod would crash the kubelet, or keep it busy.
func failureSettings() []setting {
	return []setting{
		cpuOptionSetting("distribute-cpus-across-numa", "CPUs are then packed"),
		{answer.Setting{Name: "topologyManagerPolicyOptions." + optionClosest, Value: "false"}, "the distances between zones then do not count",
			func(r *numa.Report) bool { return dropOption(&r.Config.TopologyOptions, optionClosest) }},
		policySetting(numa.PolicySingleNUMANode, "pods that need several zones are then refused", numa.PolicyRestricted, numa.PolicyBestEffort),
		{answer.Setting{Name: "memoryManagerPolicy", Value: numa.MemoryPolicyNone}, "memory is then not aligned", func(r *numa.Report) bool {
			was := r.Config.MemoryPolicy
			r.Config.MemoryPolicy = numa.MemoryPolicyNone
			return was == numa.MemoryPolicyStatic
		}},
		policySetting(numa.PolicyNone, "nothing is then aligned", numa.PolicySingleNUMANode, numa.PolicyRestricted, numa.PolicyBestEffort),
	}
}

const optionClosest = "prefer-closest-numa-nodes"

func scopeSetting(to numa.Scope, drawback string) setting {
	return setting{answer.Setting{Name: "topologyManagerScope", Value: string(to)}, drawback, func(r *numa.Report) bool {
		from := cmp.Or(r.Config.TopologyScope, numa.ScopeContainer)
		r.Config.TopologyScope = to
		return from != to && (to == numa.ScopeContainer || !hasSplitPod(r))
	}}
}

func policySetting(to numa.Policy, drawback string, from ...numa.Policy) setting {
	return setting{answer.Setting{Name: "topologyManagerPolicy", Value: string(to)}, drawback, func(r *numa.Report) bool {
		was := r.Config.TopologyPolicy
		r.Config.TopologyPolicy = to
		return slices.Contains(from, was) && (to != numa.PolicySingleNUMANode || !hasWidePod(r))
	}}
}

func cpuOptionSetting(option, drawback string) setting {
	return setting{answer.Setting{Name: "cpuManagerPolicyOptions." + option, Value: "false"}, drawback,
		func(r *numa.Report) bool { return dropOption(&r.Config.CPUOptions, option) }}
}

// dropOption replaces the options with a copy that lacks one, and reports whether it was there.
func dropOption(options *map[string]string, name string) bool {
	_, was := (*options)[name]
	*options = maps.Clone(*options)
	delete(*options, name)
	return was
}

// hasWidePod reports whether a kubelet that restarted with single-numa-node could fail one of its running pods.
func hasWidePod(r *numa.Report) bool {
	return r.Config.TopologyScope == numa.ScopePod && hasSplitPod(r) || slices.ContainsFunc(r.Pods, func(h numa.Holding) bool {
		return slices.ContainsFunc(h.Containers, func(c numa.ContainerHolding) bool { return r.ZonesOf(&c).Width() > 1 })
	})
}

// hasSplitPod reports whether a kubelet that restarted with scope pod could fail one of its running pods.
func hasSplitPod(r *numa.Report) bool {
	return slices.ContainsFunc(r.Pods, func(h numa.Holding) bool {
		var zones []numa.Mask
		for i := range h.Containers {
			if mask := r.ZonesOf(&h.Containers[i]); mask != 0 {
				zones = append(zones, mask)
			}
		}
		return len(slices.Compact(zones)) > 1
	})
}

// reconfigurations offers each field of the kubelet's configuration once, with the mildest value that works.
func (s *solver) reconfigurations() []answer.Remedy {
	failing := slices.DeleteFunc(slices.Clone(s.closest), func(t placement.Trial) bool {
		return t.Verdict.Cause != numa.CauseCrash && t.Verdict.Cause != numa.CauseStall
	})
	found := map[string]bool{}
	return slices.Concat(s.trySettings(settings(), s.closest, found), s.trySettings(failureSettings(), failing, found))
}

// trySettings passes over the fields in found, and adds those for which it has a remedy.
func (s *solver) trySettings(settings []setting, trials []placement.Trial, found map[string]bool) []answer.Remedy {
	var remedies []answer.Remedy
	for _, set := range settings {
		if found[set.Name] {
			continue
		}
		if n := s.nodeHelpedBy(set, trials); n != nil {
			found[set.Name] = true
			remedies = append(remedies, answer.Remedy{Type: answer.RemedyKubelet, Node: n.Name, Setting: &set.Setting,
				Message: fmt.Sprintf("set the kubelet's %s to %s%s; %s", set.Name, set.Value, inPool(n), set.drawback)})
		}
	}
	return remedies
}

// nodeHelpedBy returns a node that takes the pod with the setting. For a workload, the node's whole pool gets the setting.
func (s *solver) nodeHelpedBy(set setting, trials []placement.Trial) *placement.Node {
	tried := map[string]bool{}
	for _, t := range trials {
		n := s.c.Node(t.Node.Name)
		if t.Stage != placement.StageZones || tried[n.Pool] {
			continue
		}
		if changed := s.c.withSetting(n, set); changed == nil || !s.q.Check(changed).Fits() {
			continue
		}
		if s.alone() {
			return n
		}
		tried[n.Pool] = true
		pool := s.changedNodes(func(other *placement.Node) *placement.Node {
			if other.Pool != n.Pool {
				return nil
			}
			return s.c.withSetting(other, set)
		})
		if s.nodesAfter(change{nodes: pool}) != nil {
			return n
		}
	}
	return nil
}

// withSetting returns nil if the setting makes no sense for the node.
func (c *Cluster) withSetting(n *placement.Node, set setting) *placement.Node {
	if n.Report == nil || n.Standing != ledger.Usable {
		return nil
	}
	report := *n.Report
	if !set.apply(&report) {
		return nil
	}
	return c.WithReport(n, ledger.NewReport(&report))
}

func inPool(n *placement.Node) string {
	if n.Pool == "" {
		return ""
	}
	return " in pool " + n.Pool
}
