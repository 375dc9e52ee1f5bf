package controllers

import (
	"context"
	"errors"
	"slices"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/condition"
	"github.com/nearside-operator/nearside/internal/platform"
	"github.com/nearside-operator/nearside/manifests"
)

// rollout is how far one pool has come.
type rollout struct {
	*pool
	// daemonSet is nil until it has been applied.
	daemonSet *appsv1.DaemonSet
	// foreignPolicy says that the pool's MachineConfig is not the one of this release.
	foreignPolicy bool
	// machinesErr and exporterErr say what keeps the machines and the DaemonSet from being done.
	machinesErr, exporterErr error
}

// rollOut takes one pool as far as it can go, whatever the state of the others.
func (r *NUMAResourcesOperatorReconciler) rollOut(ctx context.Context, nro *v1.NUMAResourcesOperator, f *fleet, p *pool) rollout {
	result := rollout{pool: p}
	key := client.ObjectKey{Namespace: r.Namespace, Name: manifests.PoolObjectName(p.name)}
	running := &appsv1.DaemonSet{}
	if err := r.Get(ctx, key, running); apierrors.IsNotFound(err) {
		running = nil
	} else if err != nil {
		result.exporterErr = err
		return result
	}

	hasPolicy := p.hasPolicy(nro.Name, running)
	result.foreignPolicy, result.machinesErr = r.ensureMachineConfig(ctx, nro, p)
	if result.machinesErr == nil {
		result.machinesErr = p.awaitPool(nro.Name, hasPolicy)
	}
	if result.machinesErr != nil && p.wantsPolicy() && running == nil {
		return result
	}
	result.daemonSet, result.exporterErr = r.applyExporter(ctx, nro, f, p, hasPolicy)
	return result
}

func (r *NUMAResourcesOperatorReconciler) applyExporter(ctx context.Context, nro *v1.NUMAResourcesOperator, f *fleet, p *pool, hasPolicy bool) (*appsv1.DaemonSet, error) {
	terms, err := p.nodeTerms()
	if err != nil {
		return nil, err
	}
	// The exporter reads its ConfigMap again at each scan, so it may start before the new one is written.
	config := p.configMap(r.Namespace, nro.Spec.PodExcludes)
	ds := r.RTEManifests.DaemonSet(f.options, manifests.Pool{
		Name: p.name, Group: p.group, NodeSelector: p.selector.MatchLabels, NodeTerms: terms, CustomPolicy: hasPolicy, Config: config,
	})
	if err := r.Helper.Apply(ctx, nro, ds); err != nil {
		return nil, err
	}
	return ds, awaitDaemonSet(ds)
}

func awaitDaemonSet(ds *appsv1.DaemonSet) error {
	s := &ds.Status
	if s.ObservedGeneration >= ds.Generation && s.UpdatedNumberScheduled >= s.DesiredNumberScheduled && s.NumberReady >= s.DesiredNumberScheduled {
		return nil
	}
	if s.ObservedGeneration < ds.Generation {
		return condition.Waiting(v1.ReasonDaemonSetUpdating, "%s/%s is updating", ds.Namespace, ds.Name)
	}
	return condition.Waiting(v1.ReasonDaemonSetUpdating, "%s/%s is updating: of %d pods, %d are current and %d are ready",
		ds.Namespace, ds.Name, s.DesiredNumberScheduled, s.UpdatedNumberScheduled, s.NumberReady)
}

// rolloutOutcome puts machines before exporters, since they are the longer wait.
func rolloutOutcome(f *fleet, rollouts []rollout) error {
	var machines, exporters []error
	for _, r := range rollouts {
		machines, exporters = append(machines, r.machinesErr), append(exporters, r.exporterErr)
	}
	var refusal error
	// The namespace may be exempt from its level, so that counts only while pods are missing.
	if f.podSecurityBlocks() && errors.Join(exporters...) != nil {
		refusal = condition.Blocked(v1.ReasonPodSecurity, "%s", f.podSecurityAdvice())
	}
	return errors.Join(refusal, errors.Join(machines...), errors.Join(exporters...))
}

// prune deletes the DaemonSets and MachineConfigs that we own and no longer want. While a group
// is invalid, only those of deleted MachineConfigPools go: a mistyped label must not reboot a pool.
func (r *NUMAResourcesOperatorReconciler) prune(ctx context.Context, nro *v1.NUMAResourcesOperator, l *layout) error {
	anyMCP := func(has func(mcov1.MachineConfigPool) bool) bool { return slices.ContainsFunc(l.mcps, has) }
	err := r.Helper.Prune(ctx, &appsv1.DaemonSetList{}, func(ds client.Object) bool {
		of := func(pool string) bool { return manifests.PoolObjectName(pool) == ds.GetName() }
		inDoubt := l.invalid != nil && (r.Platform != platform.OpenShift || anyMCP(func(mcp mcov1.MachineConfigPool) bool { return of(mcp.Name) }))
		return metav1.IsControlledBy(ds, nro) && !inDoubt && l.find(func(p *pool) bool { return of(p.name) }) == nil
	}, client.InNamespace(r.Namespace), client.UnsafeDisableDeepCopy)
	if r.Platform != platform.OpenShift {
		return err
	}
	return errors.Join(err, r.Helper.Prune(ctx, &mcov1.MachineConfigList{}, func(mc client.Object) bool {
		of := func(pool string) bool { return manifests.MachineConfigName(nro.Name, pool) == mc.GetName() }
		p := l.find(func(p *pool) bool { return of(p.name) })
		frozen := anyMCP(func(mcp mcov1.MachineConfigPool) bool {
			return of(mcp.Name) && (mcp.Spec.Paused || (p == nil && l.invalid != nil))
		})
		return metav1.IsControlledBy(mc, nro) && !frozen && (p == nil || !p.wantsPolicy())
	}))
}
