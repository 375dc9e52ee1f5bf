package controllers

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

// describePools fills in the lists of the status, and the conditions about machines.
func (r *NUMAResourcesOperatorReconciler) describePools(nro *v1.NUMAResourcesOperator, seen *observation, rollouts []rollout, conditions *condition.Set) {
	status := v1.NUMAResourcesOperatorStatus{
		SelectedNodes:  selectedNodes(seen.pools),
		RelatedObjects: []v1.RelatedObject{{Resource: "namespaces", Name: r.Namespace}},
	}
	if r.Platform == platform.OpenShift {
		status.RelatedObjects = append(status.RelatedObjects,
			v1.RelatedObject{Group: "machineconfiguration.openshift.io", Resource: "kubeletconfigs"},
			v1.RelatedObject{Group: "machineconfiguration.openshift.io", Resource: "machineconfigs"})
		reportPausedPools(conditions, rollouts)
		reportPolicies(conditions, seen)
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
			status.RelatedObjects = append(status.RelatedObjects,
				v1.RelatedObject{Group: appsv1.GroupName, Resource: "daemonsets", Namespace: ds.Namespace, Name: ds.Name})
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
