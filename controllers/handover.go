package controllers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/manifests"
)

// nodeSelectorAnnotation is on the DaemonSet of a nodeSelector group, and repeats the selector.
const nodeSelectorAnnotation = "nearside.dev/node-selector"

// retireDaemonSets removes those that we own and no pool has. Editing an unnamed group's selector,
// or renaming a group, makes a new DaemonSet for the same nodes. Deleting the old one would leave them
// all without an exporter at once, so it gives up its nodes as a rolling update would, and goes last.
func (r *NUMAResourcesOperatorReconciler) retireDaemonSets(ctx context.Context, nro *v1.NUMAResourcesOperator, seen *observation) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(seen.daemonSets)) {
		ds := seen.daemonSets[name]
		if ds.DeletionTimestamp != nil || !metav1.IsControlledBy(ds, nro) || seen.mayNeed(r.Platform, ds) {
			continue
		}
		switch hosts := seen.hostsToKeep(ds); {
		case len(hosts) == 0:
			errs = append(errs, r.Helper.Delete(ctx, ds))
		case !hosts.Equal(confinedTo(ds)):
			errs = append(errs, r.confine(ctx, ds, hosts))
		}
	}
	return errors.Join(errs...)
}

// mayNeed reports whether a DaemonSet is a pool's, or could be that of an invalid group: a typo must stop no exporter.
func (l *layout) mayNeed(on platform.Platform, ds *appsv1.DaemonSet) bool {
	isOf := func(pool string) bool { return manifests.PoolObjectName(pool) == ds.Name }
	switch {
	case slices.ContainsFunc(l.pools, func(p *pool) bool { return isOf(p.name) }):
		return true
	case l.invalid == nil:
		return false
	case on != platform.OpenShift:
		return true
	}
	// Of the exporters on OpenShift, only those of a deleted MachineConfigPool are sure to be unwanted.
	return metav1.HasAnnotation(ds.ObjectMeta, nodeSelectorAnnotation) ||
		slices.ContainsFunc(l.mcps, func(mcp mcov1.MachineConfigPool) bool { return isOf(mcp.Name) })
}

// hostsToKeep are the nodes, by host name, on which a retiring DaemonSet's exporters go on running
// for now. Of the nodes of each pool that succeeds it, at most a quarter lack a ready exporter.
func (seen *observation) hostsToKeep(old *appsv1.DaemonSet) sets.Set[string] {
	allowed, keep := confinedTo(old), sets.New[string]()
	isAllowed := func(host string) bool { return allowed == nil || allowed.Has(host) }
	isOld := func(pod *corev1.Pod) bool { return metav1.IsControlledBy(pod, old) }
	for _, p := range seen.pools {
		if seen.daemonSets[manifests.PoolObjectName(p.name)] == nil {
			// The group's tolerations may be the reason that it has no DaemonSet, so they do not count yet.
			for _, node := range p.nodes {
				if host := node.Labels[corev1.LabelHostname]; isAllowed(host) && slices.ContainsFunc(seen.exporters[node.Name], isOld) {
					keep.Insert(host)
				}
			}
			continue
		}
		nodes := slices.DeleteFunc(p.toleratedNodes(), isDown)
		var held []string
		unavailable := 0
		for _, node := range nodes {
			host, exporters := node.Labels[corev1.LabelHostname], seen.exporters[node.Name]
			switch ready := slices.IndexFunc(exporters, isReady); {
			case ready < 0:
				unavailable++
			case !isOld(exporters[ready]):
			case isAllowed(host):
				held = append(held, host)
			default: // given up, and about to stop
				unavailable++
			}
		}
		release := max(0, (len(nodes)+3)/4-unavailable)
		keep.Insert(held[min(release, len(held)):]...)
	}
	return keep
}

// confinedTo returns the host names that confine last left a DaemonSet, or nil if it has not been confined.
func confinedTo(ds *appsv1.DaemonSet) sets.Set[string] {
	affinity := ds.Spec.Template.Spec.Affinity
	if ds.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType || affinity == nil || affinity.NodeAffinity == nil {
		return nil
	}
	hosts := sets.New[string]()
	if required := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		for _, term := range required.NodeSelectorTerms {
			for _, requirement := range term.MatchExpressions {
				hosts.Insert(requirement.Values...)
			}
		}
	}
	return hosts
}

// confine has a DaemonSet stop its pods on all other hosts. Under OnDelete, it leaves the rest as they are.
func (r *NUMAResourcesOperatorReconciler) confine(ctx context.Context, ds *appsv1.DaemonSet, hosts sets.Set[string]) error {
	confined := ds.DeepCopy()
	confined.Spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType
	confined.Spec.Template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: requirements{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: sets.List(hosts)}},
		}}},
	}}
	if old := ds.Spec.Template.Spec.Affinity; old != nil {
		confined.Spec.Template.Spec.Affinity.PodAntiAffinity = old.PodAntiAffinity
	}
	if err := r.Helper.Amend(ctx, ds, confined); err != nil {
		return fmt.Errorf("handing over the nodes of DaemonSet %s: %w", ds.Name, err)
	}
	return nil
}
