package controllers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	ignition "github.com/coreos/ignition/v2/config/v3_2/types"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/condition"
	"github.com/nearside-operator/nearside/internal/deployer"
	"github.com/nearside-operator/nearside/manifests"
)

// IsMachineConfigPoolUpdated reports whether the pool's nodes have the MachineConfig of the
// NUMAResourcesOperator called instanceName, and the pool is not in the middle of an update.
func IsMachineConfigPoolUpdated(instanceName string, mcp *mcov1.MachineConfigPool) bool {
	return hasMachineConfig(instanceName, mcp) && mcpCondition(mcp, mcov1.MachineConfigPoolUpdated).Status != corev1.ConditionFalse
}

func hasMachineConfig(instanceName string, mcp *mcov1.MachineConfigPool) bool {
	name := manifests.MachineConfigName(instanceName, mcp.Name)
	return slices.ContainsFunc(mcp.Status.Configuration.Source, func(source corev1.ObjectReference) bool { return source.Name == name })
}

func mcpCondition(mcp *mcov1.MachineConfigPool, conditionType mcov1.MachineConfigPoolConditionType) mcov1.MachineConfigPoolCondition {
	for _, c := range mcp.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return mcov1.MachineConfigPoolCondition{}
}

func (p *pool) wantsPolicy() bool {
	return p.mcp != nil && v1.CustomSELinuxPolicy.On(p.group.Annotations)
}

// hasPolicy reports whether the pool's exporter can run under the custom policy. Once it does,
// a busy pool is someone else's rollout. Running is the pool's DaemonSet, or nil.
func (p *pool) hasPolicy(instance string, running *appsv1.DaemonSet) bool {
	if !p.wantsPolicy() {
		return false
	}
	return IsMachineConfigPoolUpdated(instance, p.mcp) ||
		(hasMachineConfig(instance, p.mcp) && running != nil && manifests.UsesCustomPolicy(running))
}

// awaitPool says what a pool is waited for, or nil if our MachineConfig is not on its way in or out.
func (p *pool) awaitPool(instance string, hasPolicy bool) error {
	if p.mcp == nil || p.mcp.Spec.Paused {
		return nil
	}
	var change string
	switch {
	case p.wantsPolicy() && !hasPolicy:
		change = "install"
	case !p.wantsPolicy() && hasMachineConfig(instance, p.mcp):
		change = "remove"
	default:
		return nil
	}
	status := &p.mcp.Status
	progress := fmt.Sprintf("to %s MachineConfig %s: %d of %d machines updated",
		change, manifests.MachineConfigName(instance, p.name), status.UpdatedMachineCount, status.MachineCount)
	if mcpCondition(p.mcp, mcov1.MachineConfigPoolDegraded).Status == corev1.ConditionTrue {
		return condition.Blocked(v1.ReasonPoolDegraded, "%s is degraded and unable %s, %d degraded; see `oc describe mcp %[1]s`",
			p.name, progress, status.DegradedMachineCount)
	}
	return condition.Waiting(v1.ReasonPoolUpdating, "%s is updating %s", p.name, progress)
}

// ensureMachineConfig creates the pool's MachineConfig if it needs one. One that exists is never
// rewritten, since that reboots the pool; differs says that it is not what we would create.
func (r *NUMAResourcesOperatorReconciler) ensureMachineConfig(ctx context.Context, nro *v1.NUMAResourcesOperator, p *pool) (differs bool, err error) {
	if !p.wantsPolicy() {
		return false, nil
	}
	desired, err := manifests.MachineConfig(nro.Name, p.mcp)
	if err != nil {
		return false, condition.Blocked(v1.ReasonInvalidNodeGroups, "%v; correct it, or drop the group's custom SELinux policy", err)
	}
	var live mcov1.MachineConfig
	switch err := r.Get(ctx, client.ObjectKeyFromObject(desired), &live); {
	case err == nil:
		return !sameIgnition(&live, desired), nil
	case !apierrors.IsNotFound(err):
		return false, err
	case p.mcp.Spec.Paused:
		return false, nil
	}
	desired.Labels = labels.Merge(desired.Labels, deployer.Managed)
	if err := controllerutil.SetControllerReference(nro, desired, r.Scheme); err != nil {
		return false, err
	}
	if err := r.Create(ctx, desired, client.FieldOwner(deployer.FieldOwner)); client.IgnoreAlreadyExists(err) != nil {
		return false, fmt.Errorf("creating MachineConfig %s: %w", desired.Name, err)
	}
	return false, nil
}

func sameIgnition(a, b *mcov1.MachineConfig) bool {
	var x, y ignition.Config
	return errors.Join(json.Unmarshal(a.Spec.Config.Raw, &x), json.Unmarshal(b.Spec.Config.Raw, &y)) == nil && reflect.DeepEqual(x, y)
}
