package controllers

import (
	"errors"
	"fmt"
	"slices"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/operator/machinepool"
	"github.com/nearside-operator/nearside/manifests"
)

// IsMachineConfigPoolUpdated reports whether the pool's nodes have the MachineConfig of the
// NUMAResourcesOperator called instanceName, and the pool is not in the middle of an update.
func IsMachineConfigPoolUpdated(instanceName string, mcp *mcov1.MachineConfigPool) bool {
	return isUpdatedWith(mcp, manifests.MachineConfigName(instanceName, mcp.Name))
}

func isUpdatedWith(mcp *mcov1.MachineConfigPool, machineConfig string) bool {
	return machinepool.Lists(mcp.Status.Configuration, machineConfig) && mcpCondition(mcp, mcov1.MachineConfigPoolUpdated).Status != corev1.ConditionFalse
}

func (p *pool) wantsPolicy() bool {
	return p.mcp != nil && v1.CustomSELinuxPolicy.On(p.group.Annotations)
}

// hasPolicy reports whether the pool's exporters can run under the custom policy. A container cannot
// start with a type that its node lacks, so they change to it only when all their machine pools have it.
// They then keep it while any has, so that neither another's rollout nor one new node restarts them all.
// Running is the pool's DaemonSet, or nil.
func (p *pool) hasPolicy(instance string, running *appsv1.DaemonSet) bool {
	if !p.wantsPolicy() {
		return false
	}
	name := manifests.MachineConfigName(instance, p.name)
	if running != nil && manifests.UsesCustomPolicy(running) {
		return slices.ContainsFunc(p.machinePools, func(m *machinePool) bool { return m.mcp != nil && machinepool.Lists(m.mcp.Status.Configuration, name) })
	}
	lacksIt := func(m *machinePool) bool { return m.mcp == nil || !isUpdatedWith(m.mcp, name) }
	return IsMachineConfigPoolUpdated(instance, p.mcp) && !slices.ContainsFunc(p.machinePools, lacksIt)
}

// awaitMachines names the machine pools in which our MachineConfig is on its way in or out.
// Policy is nil if that MachineConfig neither exists nor is asked for.
func (p *pool) awaitMachines(instance string, policy *policyConfig, hasPolicy bool) error {
	unchanging := policy != nil && (policy.obstacle != nil || policy.action == reportMachineConfig)
	if p.mcp == nil || p.mcp.Spec.Paused || hasPolicy || unchanging {
		return nil
	}
	affected := p.machinePools
	if !slices.Contains(affected, p.named) {
		affected = append([]*machinePool{p.named}, affected...)
	}
	name := manifests.MachineConfigName(instance, p.name)
	var errs []error
	for _, m := range affected {
		switch {
		case m.mcp == nil || m.mcp.Spec.Paused:
		case p.wantsPolicy() && !isUpdatedWith(m.mcp, name):
			errs = append(errs, awaitMCP(m.mcp, "install", name))
		case !p.wantsPolicy() && machinepool.Lists(m.mcp.Status.Configuration, name):
			errs = append(errs, awaitMCP(m.mcp, "remove", name))
		}
	}
	return errors.Join(errs...)
}

func awaitMCP(mcp *mcov1.MachineConfigPool, change, machineConfig string) error {
	status := &mcp.Status
	progress := fmt.Sprintf("to %s MachineConfig %s: %d of %d machines updated", change, machineConfig, status.UpdatedMachineCount, status.MachineCount)
	if isDegraded(mcp) {
		return condition.Blocked(v1.ReasonPoolDegraded, "%s is degraded and unable %s, %d degraded; see `oc describe mcp %[1]s`",
			mcp.Name, progress, status.DegradedMachineCount)
	}
	return condition.Waiting(v1.ReasonPoolUpdating, "%s is updating %s", mcp.Name, progress)
}
