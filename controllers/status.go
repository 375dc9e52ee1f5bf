package controllers

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/condition"
	"github.com/nearside-operator/nearside/internal/platform"
	"github.com/nearside-operator/nearside/manifests"
)

const podSecurityLabel = "pod-security.kubernetes.io/enforce"

// describePools fills in the lists of the status, and the conditions about machines.
func (r *NUMAResourcesOperatorReconciler) describePools(nro *v1.NUMAResourcesOperator, rollouts []rollout, conditions *condition.Set) {
	status := v1.NUMAResourcesOperatorStatus{RelatedObjects: []v1.RelatedObject{{Resource: "namespaces", Name: r.Namespace}}}
	if r.Platform == platform.OpenShift {
		status.RelatedObjects = append(status.RelatedObjects,
			v1.RelatedObject{Group: "machineconfiguration.openshift.io", Resource: "kubeletconfigs"},
			v1.RelatedObject{Group: "machineconfiguration.openshift.io", Resource: "machineconfigs"})
		reportPausedPools(conditions, rollouts)
		reportPolicies(conditions, nro.Name, rollouts)
	}
	status.RelatedObjects = append(status.RelatedObjects, v1.RelatedObject{Group: "topology.node.k8s.io", Resource: "noderesourcetopologies"})
	for _, rollout := range rollouts {
		if rollout.mcp != nil {
			status.MachineConfigPools = append(status.MachineConfigPools, r.describeMCP(rollout.pool))
		}
		if ds := rollout.daemonSet; ds != nil && rollout.exporterErr == nil {
			name := v1.NamespacedName{Namespace: ds.Namespace, Name: ds.Name}
			status.DaemonSets = append(status.DaemonSets, name)
			status.NodeGroups = append(status.NodeGroups, v1.NodeGroupStatus{DaemonSet: name, Config: rollout.group.EffectiveConfig(), PoolName: rollout.name})
			status.RelatedObjects = append(status.RelatedObjects, v1.RelatedObject{Group: appsv1.GroupName, Resource: "daemonsets", Namespace: ds.Namespace, Name: ds.Name})
		}
	}
	nro.Status = status
}

func (r *NUMAResourcesOperatorReconciler) describeMCP(p *pool) v1.MachineConfigPoolStatus {
	status := v1.MachineConfigPoolStatus{Name: p.name, Config: new(p.group.EffectiveConfig())}
	if r.ForwardPoolConditions {
		for _, c := range p.mcp.Status.Conditions {
			status.Conditions = append(status.Conditions, v1.MachineConfigPoolCondition{
				Type: string(c.Type), Status: c.Status, LastTransitionTime: c.LastTransitionTime, Reason: c.Reason, Message: c.Message,
			})
		}
	}
	return status
}

func reportPausedPools(conditions *condition.Set, rollouts []rollout) {
	var paused []string
	for _, r := range rollouts {
		if r.mcp != nil && r.mcp.Spec.Paused {
			paused = append(paused, r.name)
		}
	}
	var message string
	if len(paused) > 0 {
		slices.Sort(paused)
		message = "detected paused MCPs: " + strings.Join(paused, ", ")
	}
	conditions.Mark(v1.ConditionMachineConfigPoolPaused, len(paused) > 0, message)
}

func reportPolicies(conditions *condition.Set, instance string, rollouts []rollout) {
	var kept []string
	for _, r := range rollouts {
		if r.foreignPolicy {
			kept = append(kept, manifests.MachineConfigName(instance, r.name))
		}
	}
	if len(kept) > 0 {
		conditions.Warn(v1.ConditionSELinuxPolicyCurrent, v1.ReasonPolicyKept, fmt.Sprintf(
			"MachineConfig %s differs from this release's and is kept; delete it to get the current policy, which reboots the pool", condition.Names(kept)))
	} else if slices.ContainsFunc(rollouts, rollout.wantsPolicy) {
		conditions.Mark(v1.ConditionSELinuxPolicyCurrent, true, "")
	}
}

func (f *fleet) podSecurityBlocks() bool { return f.podSecurity != "" && f.podSecurity != "privileged" }

func (f *fleet) podSecurityAdvice() string {
	return fmt.Sprintf("namespace %s enforces Pod Security level %s, which forbids the exporter's host paths; label it %s=privileged",
		f.options.Namespace, f.podSecurity, podSecurityLabel)
}

// reportCoverage names the selected nodes that have no exporter pod. A DaemonSet is "ready" without them.
func reportCoverage(conditions *condition.Set, f *fleet, rollouts []rollout) {
	var tainted findings
	var missing []string
	selected := 0
	for _, r := range rollouts {
		selected += len(r.nodes)
		tolerations := r.group.EffectiveConfig().Tolerations
		for _, node := range r.nodes {
			if len(f.exporters[node.Name]) > 0 {
				continue
			}
			missing = append(missing, node.Name)
			if taint, found := corehelpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, tolerations, repelsDaemons, true); found {
				tainted.add(node.Name, fmt.Sprintf("no exporter, because of taint %s; tolerate it in config.tolerations of pool %s", taint.ToString(), r.name))
			}
		}
	}
	switch {
	case f.podSecurityBlocks():
		conditions.Warn(v1.ConditionNodesCovered, v1.ReasonPodSecurity, f.podSecurityAdvice())
	case len(tainted.order) > 0:
		conditions.Warn(v1.ConditionNodesCovered, v1.ReasonUntoleratedTaint, tainted.String())
	case selected == 0:
		conditions.Warn(v1.ConditionNodesCovered, v1.ReasonNoMatchingNodes, "no node is in a group; check spec.nodeGroups against the nodes' labels")
	case len(missing) > 0: // normal during a rollout, so no event
		conditions.Put(v1.ConditionNodesCovered, "False", v1.ReasonExporterMissing, fmt.Sprintf(
			"%s: no exporter pod yet; if this lasts, see the events of the DaemonSets in namespace %s", condition.Names(missing), f.options.Namespace))
	default:
		conditions.Mark(v1.ConditionNodesCovered, true, "")
	}
}

// repelsDaemons leaves out the taints that the DaemonSet controller tolerates by itself.
func repelsDaemons(taint *corev1.Taint) bool {
	automatic := []string{
		corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable,
		corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure,
	}
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.Contains(automatic, taint.Key)
}

// findings groups nodes by what is wrong with them.
type findings struct {
	order []string
	nodes map[string][]string
}

func (f *findings) add(node, finding string) {
	if f.nodes == nil {
		f.nodes = map[string][]string{}
	}
	if f.nodes[finding] == nil {
		f.order = append(f.order, finding)
	}
	f.nodes[finding] = append(f.nodes[finding], node)
}

func (f *findings) String() string {
	sentences := make([]string, len(f.order))
	for i, finding := range f.order {
		sentences[i] = condition.Names(f.nodes[finding]) + ": " + finding
	}
	return condition.Sentences(sentences)
}
