package controllers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	ignition "github.com/coreos/ignition/v2/config/v3_2/types"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
	"github.com/nearside-operator/nearside/internal/operator/machinepool"
	"github.com/nearside-operator/nearside/manifests"
)

// policyConfig is the MachineConfig that installs the custom SELinux policy for one pool.
type policyConfig struct {
	// live is nil unless it exists, and desired unless a group asks for it.
	live, desired *mcov1.MachineConfig
	// obstacle says why the group cannot have the policy on all its nodes.
	obstacle error
	action   machineConfigAction
}

// observePolicies plans, by pool, the MachineConfigs that exist or that a group asks for.
func (r *NUMAResourcesOperatorReconciler) observePolicies(ctx context.Context, nro *v1.NUMAResourcesOperator, seen *observation) (map[string]*policyConfig, error) {
	var list mcov1.MachineConfigList
	if err := r.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing MachineConfigs: %w", err)
	}
	policies := map[string]*policyConfig{}
	for i := range list.Items {
		if pool, ok := strings.CutPrefix(list.Items[i].Name, manifests.MachineConfigName(nro.Name, "")); ok {
			policies[pool] = &policyConfig{live: &list.Items[i]}
		}
	}
	for _, p := range seen.pools {
		if !p.wantsPolicy() {
			continue
		}
		if policies[p.name] == nil {
			policies[p.name] = &policyConfig{}
		}
		policies[p.name].desire(nro.Name, seen.layout, p)
	}
	for pool, policy := range policies {
		policy.action = decideMachineConfig(policy.facts(nro, seen, pool))
	}
	return policies, nil
}

func (c *policyConfig) desire(instance string, l *layout, p *pool) {
	desired, err := manifests.MachineConfig(instance, p.mcp)
	if err != nil {
		c.obstacle = condition.Blocked(v1.ReasonInvalidNodeGroups, "%v; correct it, or drop the group's custom SELinux policy", err)
		return
	}
	c.desired = desired
	for _, m := range p.machinePools {
		if m.mcp != nil && machinepool.Takes(m.mcp, desired.Labels) {
			continue
		}
		where, remedy := "no MachineConfigPool, or in two custom ones", "correct their roles"
		if m.mcp != nil {
			where, remedy = "MachineConfigPool "+m.name, "add a group with poolName "+m.name
		}
		c.obstacle = errors.Join(c.obstacle, condition.Blocked(v1.ReasonInvalidNodeGroups,
			"%s: pool %s selects these nodes, but they are in %s, which does not get MachineConfig %s; %s, or drop the group's custom SELinux policy",
			condition.Names(l.nodesIn(p, m)), p.name, where, desired.Name, remedy))
	}
}

func (c *policyConfig) facts(nro *v1.NUMAResourcesOperator, seen *observation, name string) machineConfigFacts {
	p, mcp, exporters := seen.poolNamed(name), seen.mcpNamed(name), seen.daemonSets[manifests.PoolObjectName(name)]
	return machineConfigFacts{
		exists:          c.live != nil,
		ours:            c.live != nil && metav1.IsControlledBy(c.live, nro) && deployer.Managed.AsSelector().Matches(labels.Set(c.live.Labels)),
		wanted:          p != nil && p.wantsPolicy(),
		reachesAllNodes: c.obstacle == nil,
		paused:          mcp != nil && mcp.Spec.Paused,
		mayBeMeant:      p == nil && mcp != nil && seen.invalid != nil,
		inUse:           exporters != nil && manifests.UsesCustomPolicy(exporters),
	}
}

// applyPolicies carries out the plan of observePolicies.
func (r *NUMAResourcesOperatorReconciler) applyPolicies(ctx context.Context, nro *v1.NUMAResourcesOperator, seen *observation) error {
	var errs []error
	for _, pool := range slices.Sorted(maps.Keys(seen.policies)) {
		policy := seen.policies[pool]
		errs = append(errs, policy.obstacle)
		switch policy.action {
		case createMachineConfig:
			errs = append(errs, r.createPolicy(ctx, nro, seen.layout, policy.desired))
		case deleteMachineConfig:
			errs = append(errs, r.Helper.Delete(ctx, policy.live))
		case leaveMachineConfig, reportMachineConfig:
		}
	}
	return errors.Join(errs...)
}

func (r *NUMAResourcesOperatorReconciler) createPolicy(ctx context.Context, nro *v1.NUMAResourcesOperator, l *layout, config *mcov1.MachineConfig) error {
	config.Labels = labels.Merge(config.Labels, deployer.Managed)
	if err := controllerutil.SetControllerReference(nro, config, r.Scheme); err != nil {
		return err
	}
	err := r.Create(ctx, config, client.FieldOwner(deployer.FieldOwner))
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("creating MachineConfig %s: %w", config.Name, err)
	}
	if err == nil && r.Recorder != nil {
		r.Recorder.Eventf(nro, corev1.EventTypeNormal, "MachineConfigCreated", "MachineConfig %s reboots %s", config.Name, l.rebootedBy(config))
	}
	return nil
}

// rebootedBy names the pools that take a MachineConfig. For one of worker, those are the custom pools too.
func (l *layout) rebootedBy(config *mcov1.MachineConfig) string {
	var names []string
	for i := range l.mcps {
		if machinepool.Takes(&l.mcps[i], config.Labels) {
			names = append(names, "pool "+l.mcps[i].Name)
		}
	}
	if len(names) == 0 {
		return "no pool"
	}
	return condition.Names(names)
}

// reportPolicies names the MachineConfigs that only a person may change, because that reboots.
func reportPolicies(conditions *condition.Set, seen *observation) {
	var kept []string
	for _, pool := range slices.Sorted(maps.Keys(seen.policies)) {
		switch policy := seen.policies[pool]; {
		case policy.action == reportMachineConfig:
			kept = append(kept, fmt.Sprintf("MachineConfig %s is not Nearside's and is kept, though no group needs it; deleting it reboots %s",
				policy.live.Name, seen.rebootedBy(policy.live)))
		case policy.live != nil && policy.desired != nil && !sameIgnition(policy.live, policy.desired):
			kept = append(kept, fmt.Sprintf("MachineConfig %s differs from this release's and is kept; delete it to get the current policy, which reboots %s",
				policy.live.Name, seen.rebootedBy(policy.desired)))
		}
	}
	if len(kept) > 0 {
		conditions.Warn(v1.ConditionSELinuxPolicyCurrent, v1.ReasonPolicyKept, condition.Sentences(kept))
	} else if slices.ContainsFunc(seen.pools, (*pool).wantsPolicy) {
		conditions.Mark(v1.ConditionSELinuxPolicyCurrent, true, "")
	}
}

func sameIgnition(a, b *mcov1.MachineConfig) bool {
	var x, y ignition.Config
	return json.Unmarshal(a.Spec.Config.Raw, &x) == nil && json.Unmarshal(b.Spec.Config.Raw, &y) == nil && reflect.DeepEqual(x, y)
}
