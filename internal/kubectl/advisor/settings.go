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
func (c *Cluster) reconfigurations(q query, closest []placement.Trial) []answer.Remedy {
	failing := slices.DeleteFunc(slices.Clone(closest), func(t placement.Trial) bool {
		return t.Verdict.Cause != numa.CauseCrash && t.Verdict.Cause != numa.CauseStall
	})
	found := map[string]bool{}
	return slices.Concat(c.trySettings(q, settings(), closest, found), c.trySettings(q, failureSettings(), failing, found))
}

// trySettings passes over the fields in found, and adds those for which it has a remedy.
func (c *Cluster) trySettings(q query, settings []setting, trials []placement.Trial, found map[string]bool) []answer.Remedy {
	var remedies []answer.Remedy
	for _, s := range settings {
		for _, t := range trials {
			if found[s.Name] || t.Stage != placement.StageZones || !c.fitsWith(q, t.Node, s) {
				continue
			}
			found[s.Name] = true
			remedies = append(remedies, answer.Remedy{Type: answer.RemedyKubelet, Node: t.Node.Name, Setting: &s.Setting,
				Message: fmt.Sprintf("set the kubelet's %s to %s%s; %s", s.Name, s.Value, inPool(t.Node), s.drawback)})
		}
	}
	return remedies
}

func (c *Cluster) fitsWith(q query, n *placement.Node, s setting) bool {
	report := *n.Report
	return s.apply(&report) && q.Check(c.WithReport(n, ledger.NewReport(&report))).Fits()
}

func inPool(n *placement.Node) string {
	if n.Pool == "" {
		return ""
	}
	return " in pool " + n.Pool
}
