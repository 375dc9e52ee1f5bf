package openshift

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (s *StandIn) reconcilePools(ctx context.Context) error {
	var (
		pools    mcov1.MachineConfigPoolList
		configs  mcov1.MachineConfigList
		kubelets mcov1.KubeletConfigList
		nodes    corev1.NodeList
	)
	for _, list := range []client.ObjectList{&pools, &configs, &kubelets, &nodes} {
		if err := s.Client.List(ctx, list); err != nil {
			return err
		}
	}
	members := map[string][]*corev1.Node{}
	for i := range nodes.Items {
		pool := poolOf(&nodes.Items[i], pools.Items)
		members[pool] = append(members[pool], &nodes.Items[i])
	}
	var errs []error
	for i := range kubelets.Items {
		errs = append(errs, s.reportKubeletConfig(ctx, &kubelets.Items[i], pools.Items))
	}
	for i := range pools.Items {
		pool := &pools.Items[i]
		target, err := render(pool, pools.Items, configs.Items, kubelets.Items)
		if err == nil {
			err = s.reconcilePool(ctx, pool, target, members[pool.Name])
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// progress counts a pool's nodes.
type progress struct {
	total, updated, updating int32
	// faults has a sentence for each degraded node.
	faults []string
	// waiting nodes have an older configuration, and are not being updated.
	waiting []*machine
}

func (s *StandIn) reconcilePool(ctx context.Context, pool *mcov1.MachineConfigPool, target rendering, nodes []*corev1.Node) error {
	if pool.Spec.Configuration.Name != target.Name {
		before := pool.DeepCopy()
		pool.Spec.Configuration = target.MachineConfigPoolStatusConfiguration
		if err := s.Client.Patch(ctx, pool, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
	}
	p := s.survey(nodes, target)
	// The pool says that it is updating before any node goes down.
	if err := s.reportPool(ctx, pool, target, p); err != nil || pool.Spec.Paused {
		return err
	}
	limit, err := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(pool.Spec.MaxUnavailable, intstr.FromInt32(1)), int(p.total), false)
	if err != nil {
		return fmt.Errorf("MachineConfigPool %s: maxUnavailable: %w", pool.Name, err)
	}
	room := max(limit, 1) - int(p.updating) - len(p.faults)
	for _, m := range p.waiting[:max(0, min(room, len(p.waiting)))] {
		s.startUpdate(ctx, m, target)
	}
	return nil
}

func (s *StandIn) reportPool(ctx context.Context, pool *mcov1.MachineConfigPool, target rendering, p progress) error {
	before, status := pool.Status.DeepCopy(), &pool.Status
	done, degraded := p.updated == p.total, len(p.faults) > 0
	status.ObservedGeneration = pool.Generation
	status.MachineCount, status.UpdatedMachineCount, status.ReadyMachineCount = p.total, p.updated, p.updated
	status.DegradedMachineCount = int32(len(p.faults))
	status.UnavailableMachineCount = p.updating + status.DegradedMachineCount
	if done {
		status.Configuration = target.MachineConfigPoolStatusConfiguration
	}
	setCondition(status, mcov1.MachineConfigPoolUpdated, done, "All nodes are updated with "+target.Name)
	setCondition(status, mcov1.MachineConfigPoolUpdating, !done && !pool.Spec.Paused, "All nodes are updating to "+target.Name)
	setCondition(status, mcov1.MachineConfigPoolNodeDegraded, degraded, strings.Join(p.faults, "; "))
	setCondition(status, mcov1.MachineConfigPoolDegraded, degraded, strings.Join(p.faults, "; "))
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	return s.Client.Status().Update(ctx, pool)
}

// setCondition gives the message only for a condition that holds.
func setCondition(status *mcov1.MachineConfigPoolStatus, kind mcov1.MachineConfigPoolConditionType, holds bool, message string) {
	condition := mcov1.MachineConfigPoolCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if holds {
		condition.Status, condition.Message = corev1.ConditionTrue, message
	}
	i := slices.IndexFunc(status.Conditions, func(c mcov1.MachineConfigPoolCondition) bool { return c.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
		return
	}
	if status.Conditions[i].Status == condition.Status {
		condition.LastTransitionTime = status.Conditions[i].LastTransitionTime
	}
	status.Conditions[i] = condition
}

func (s *StandIn) reportKubeletConfig(ctx context.Context, config *mcov1.KubeletConfig, pools []mcov1.MachineConfigPool) error {
	fault := checkPayload(config)
	if !slices.ContainsFunc(pools, func(pool mcov1.MachineConfigPool) bool {
		return selects(config.Spec.MachineConfigPoolSelector, pool.Labels)
	}) {
		fault = errors.New("spec.machineConfigPoolSelector matches no MachineConfigPool; label the pool")
	}
	condition := mcov1.KubeletConfigCondition{
		Type: mcov1.KubeletConfigSuccess, Status: corev1.ConditionTrue, Message: "Success", LastTransitionTime: metav1.Now(),
	}
	if fault != nil {
		condition.Type, condition.Message = mcov1.KubeletConfigFailure, fault.Error()
	}
	if old := config.Status; old.ObservedGeneration == config.Generation && len(old.Conditions) == 1 && old.Conditions[0].Message == condition.Message {
		return nil
	}
	config.Status = mcov1.KubeletConfigStatus{ObservedGeneration: config.Generation, Conditions: []mcov1.KubeletConfigCondition{condition}}
	return s.Client.Status().Update(ctx, config)
}
