package controllers

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

const podSecurityLabel = "pod-security.kubernetes.io/enforce"

func (seen *observation) podSecurityBlocks() bool {
	return seen.podSecurity != "" && seen.podSecurity != "privileged"
}

func (seen *observation) podSecurityAdvice() string {
	return fmt.Sprintf("namespace %s enforces Pod Security level %s, which forbids the exporter's host paths; label it %s=privileged",
		seen.options.Namespace, seen.podSecurity, podSecurityLabel)
}

// reportCoverage names the selected nodes that have no exporter pod. A DaemonSet is "ready" without them.
func reportCoverage(conditions *condition.Set, seen *observation) {
	var tainted condition.Findings
	var missing []string
	selected := 0
	for _, p := range seen.pools {
		selected += len(p.nodes)
		for _, node := range p.nodes {
			if len(seen.exporters[node.Name]) > 0 {
				continue
			}
			missing = append(missing, node.Name)
			if taint, found := p.untoleratedTaint(node); found {
				tainted.Add(node.Name, fmt.Sprintf("no exporter, because of taint %s; tolerate it in config.tolerations of pool %s", taint.ToString(), p.name))
			}
		}
	}
	switch {
	case seen.podSecurityBlocks():
		conditions.Warn(v1.ConditionNodesCovered, v1.ReasonPodSecurity, seen.podSecurityAdvice())
	case tainted.Any():
		conditions.Warn(v1.ConditionNodesCovered, v1.ReasonUntoleratedTaint, tainted.String())
	case selected == 0:
		conditions.Warn(v1.ConditionNodesCovered, v1.ReasonNoMatchingNodes, "no node is in a group; check spec.nodeGroups against the nodes' labels")
	case len(missing) > 0: // normal during a rollout, so no event
		conditions.Put(v1.ConditionNodesCovered, "False", v1.ReasonExporterMissing, fmt.Sprintf(
			"%s: no exporter pod yet; if this lasts, see the events of the DaemonSets in namespace %s", condition.Names(missing), seen.options.Namespace))
	default:
		conditions.Mark(v1.ConditionNodesCovered, true, "")
	}
}

func (p *pool) untoleratedTaint(node *corev1.Node) (taint corev1.Taint, found bool) {
	var tolerations []corev1.Toleration
	if p.group.Config != nil {
		tolerations = p.group.Config.Tolerations
	}
	return corehelpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, tolerations, podinfo.RepelsDaemons, true)
}

// toleratedNodes are those of the pool's nodes on which its DaemonSet makes a pod.
func (p *pool) toleratedNodes() []*corev1.Node {
	return slices.DeleteFunc(slices.Clone(p.nodes), func(node *corev1.Node) bool {
		_, repels := p.untoleratedTaint(node)
		return repels
	})
}
