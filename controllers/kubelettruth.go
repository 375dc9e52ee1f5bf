package controllers

import (
	"cmp"
	"fmt"
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/condition"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/platform"
)

const noReportsYet = "no selected node has a report yet"

// reported yields the report of each node whose pool publishes.
func (f *fleet) reported() iter.Seq2[*pool, report] {
	return func(yield func(*pool, report) bool) {
		for _, p := range f.pools {
			if p.paused() {
				continue
			}
			for _, node := range p.nodes {
				if r, ok := f.reports[node.Name]; ok && !yield(p, r) {
					return
				}
			}
		}
	}
}

// reportKubelets compares what the kubelets run with what was asked of them, and with what alignment needs.
func reportKubelets(conditions *condition.Set, f *fleet) {
	var mismatched, off, unread findings
	for _, p := range f.pools {
		if p.kubelet != nil && p.kubelet.unreadable != nil {
			mismatched.add("pool "+p.name, fmt.Sprintf("%s cannot be read (%v); correct it", p.kubelet.origin(), p.kubelet.unreadable))
		}
	}
	checked := 0
	for p, r := range f.reported() {
		node := r.object.Name
		switch {
		case r.Opaque:
		case r.Config.Source != "configz" && r.Config.Source != "file":
			unread.add(node, "the exporter can read neither the kubelet's /configz nor its file; see its log, and set kubelet.insecureSkipTLSVerify on the group if the kubelet's certificate is self-signed")
		default:
			checked++
			if finding := p.mismatch(r.Config); finding != "" {
				mismatched.add(node, finding)
			} else if finding := p.alignmentOff(r.Config); finding != "" {
				off.add(node, finding)
			}
		}
	}
	switch {
	case len(mismatched.order) > 0:
		conditions.Warn(v1.ConditionKubeletAligned, v1.ReasonKubeletMismatch, mismatched.String())
	case len(off.order) > 0:
		conditions.Warn(v1.ConditionKubeletAligned, v1.ReasonAlignmentOff, off.String())
	case len(unread.order) > 0:
		conditions.Warn(v1.ConditionKubeletAligned, v1.ReasonKubeletUnread, unread.String())
	case checked == 0:
		conditions.Put(v1.ConditionKubeletAligned, metav1.ConditionUnknown, v1.ReasonNoReports, noReportsYet)
	default:
		conditions.Mark(v1.ConditionKubeletAligned, true, "")
	}
}

func (p *pool) mismatch(running numa.Config) string {
	if p.kubelet == nil || p.kubelet.unreadable != nil {
		return ""
	}
	asked := p.kubelet.settings
	for _, s := range []struct{ field, asked, running, fallback string }{
		{"topologyManagerPolicy", asked.TopologyPolicy, string(running.TopologyPolicy), string(numa.PolicyNone)},
		{"topologyManagerScope", asked.TopologyScope, string(running.TopologyScope), string(numa.ScopeContainer)},
		{"cpuManagerPolicy", asked.CPUPolicy, running.CPUPolicy, numa.CPUPolicyNone},
		{"memoryManagerPolicy", asked.MemoryPolicy, running.MemoryPolicy, numa.MemoryPolicyNone},
	} {
		if asked, running := cmp.Or(s.asked, s.fallback), cmp.Or(s.running, s.fallback); asked != running {
			return fmt.Sprintf("%s is %s, but %s asks for %s; let pool %s finish its update, or look for another configuration that overrides it",
				s.field, running, p.kubelet.origin(), asked, p.name)
		}
	}
	return ""
}

func (p *pool) alignmentOff(running numa.Config) string {
	where := "the kubelet's configuration"
	switch {
	case p.kubelet != nil:
		where = p.kubelet.origin()
	case p.mcp != nil:
		where = "a KubeletConfig for pool " + p.name
	}
	generated := p.kubelet != nil && p.kubelet.profile != ""
	switch {
	case cmp.Or(running.TopologyPolicy, numa.PolicyNone) == numa.PolicyNone:
		setting := "topologyManagerPolicy"
		if generated {
			setting = "spec.numa.topologyPolicy"
		}
		return fmt.Sprintf("topologyManagerPolicy is none, so nothing is aligned; set %s to single-numa-node or restricted in %s", setting, where)
	case running.CPUPolicy != numa.CPUPolicyStatic:
		setting := "cpuManagerPolicy to static"
		if generated {
			setting = "spec.cpu.isolated and spec.cpu.reserved"
		}
		return fmt.Sprintf("the CPU manager is off, so no CPU is aligned; set %s in %s", setting, where)
	default:
		return ""
	}
}

// reportExactness names the nodes on which the scheduler has to be cautious.
func reportExactness(conditions *condition.Set, f *fleet, on platform.Platform) {
	var inexact findings
	checked := 0
	for p, r := range f.reported() {
		checked++
		if r.Inexact != "" {
			inexact.add(r.object.Name, r.Inexact+"; "+p.exactnessRemedy(r, on))
		}
	}
	switch {
	case len(inexact.order) > 0:
		conditions.Warn(v1.ConditionPredictionExact, v1.ReasonInexactReports, inexact.String())
	case checked == 0:
		conditions.Put(v1.ConditionPredictionExact, metav1.ConditionUnknown, v1.ReasonNoReports, noReportsYet)
	default:
		conditions.Mark(v1.ConditionPredictionExact, true, "")
	}
}

func (p *pool) exactnessRemedy(r report, on platform.Platform) string {
	switch {
	case r.Opaque:
		return "this release's exporter replaces the report once it runs there"
	case p.group.EffectiveKubelet().StateFiles == v1.Disabled:
		return "set kubelet.stateFiles to Enabled for pool " + p.name
	case p.mcp != nil && !p.wantsPolicy():
		return fmt.Sprintf("if SELinux denies the state files, annotate the group of pool %s with %s=%s, which reboots it",
			p.name, v1.CustomSELinuxPolicy.Key, v1.CustomSELinuxPolicy.Value)
	case on == platform.Kubernetes:
		return fmt.Sprintf("check kubelet.rootDir of pool %s, and the log of container kubelet-state", p.name)
	default:
		return "see the log of container kubelet-state"
	}
}
