package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/manifests"
)

// rollout is how far one pool has come.
type rollout struct {
	*pool
	// daemonSet is nil until it has been applied.
	daemonSet *appsv1.DaemonSet
	// machinesErr and exporterErr say what keeps the machines and the DaemonSet from being done.
	machinesErr, exporterErr error
}

// rollOut takes one pool as far as it can go, whatever the state of the others.
func (r *NUMAResourcesOperatorReconciler) rollOut(ctx context.Context, nro *v1.NUMAResourcesOperator, seen *observation, p *pool) rollout {
	running := seen.daemonSets[manifests.PoolObjectName(p.name)]
	hasPolicy := p.hasPolicy(nro.Name, running)
	result := rollout{pool: p, machinesErr: p.awaitMachines(nro.Name, seen.policies[p.name], hasPolicy)}
	if result.machinesErr != nil && p.wantsPolicy() && running == nil {
		return result
	}
	result.daemonSet, result.exporterErr = r.applyExporter(ctx, nro, seen, p, hasPolicy)
	if result.exporterErr == nil {
		result.exporterErr = seen.awaitExporters(p, result.daemonSet, wasReady(nro, p))
	}
	return result
}

func (r *NUMAResourcesOperatorReconciler) applyExporter(ctx context.Context, nro *v1.NUMAResourcesOperator, seen *observation, p *pool, hasPolicy bool) (*appsv1.DaemonSet, error) {
	terms, err := p.nodeTerms()
	if err != nil {
		return nil, err
	}
	// A change of this ConfigMap restarts the exporters, so it leaves out what depends on the nodes that
	// exist now. They read the real one again at each scan.
	config := manifests.PoolConfig(r.Namespace, p.name, p.named.settings(), nro.Spec.PodExcludes)
	ds := r.RTEManifests.DaemonSet(seen.options, manifests.Pool{
		Name: p.name, Group: p.group, NodeSelector: p.selector.MatchLabels, NodeTerms: terms, CustomPolicy: hasPolicy, Config: config,
		Running: seen.daemonSets[manifests.PoolObjectName(p.name)],
	})
	if p.group.NodeSelector != nil {
		metav1.SetMetaDataAnnotation(&ds.ObjectMeta, nodeSelectorAnnotation, metav1.FormatLabelSelector(p.selector))
	}
	switch err := r.Helper.Apply(ctx, nro, ds); {
	case apierrors.IsInvalid(err):
		return nil, condition.Blocked(v1.ReasonInvalidNodeGroups, "%v; correct the group of pool %s, whose running exporters stay as they are", err, p.name)
	case err != nil:
		return nil, err
	default:
		return ds, nil
	}
}

func (r *NUMAResourcesOperatorReconciler) exporterOptions(ctx context.Context, nro *v1.NUMAResourcesOperator, l *layout) (manifests.RTEOptions, error) {
	o := manifests.RTEOptions{
		Namespace: r.Namespace, Cluster: r.Cluster, LogLevel: nro.Spec.LogLevel,
		Image: manifests.Image{Name: cmp.Or(nro.Spec.ExporterImage, r.ImageSpec), PullPolicy: r.ImagePullPolicy},
	}
	if r.Platform.IsOpenShiftFamily() {
		var authority corev1.ConfigMap
		if err := r.Get(ctx, client.ObjectKey{Namespace: managedConfigNamespace, Name: kubeletCAName}, &authority); client.IgnoreNotFound(err) != nil {
			return o, fmt.Errorf("reading the kubelets' certificate authority: %w", err)
		}
		o.KubeletCA = authority.Data[wellknown.KubeletCAKey]
	}
	ports, err := apiServerPorts(ctx, r, r.Cluster)
	if len(ports) > 0 {
		o.EgressPorts = append(ports, kubeletPorts(l.pools)...)
	}
	return o, err
}

// rolloutOutcome puts machines before exporters, since they are the longer wait.
func rolloutOutcome(seen *observation, rollouts []rollout) error {
	var machines, exporters []error
	for _, r := range rollouts {
		machines, exporters = append(machines, r.machinesErr), append(exporters, r.exporterErr)
	}
	var refusal error
	// The namespace may be exempt from its level, so that counts only while pods are missing.
	if seen.podSecurityBlocks() && errors.Join(exporters...) != nil {
		refusal = condition.Blocked(v1.ReasonPodSecurity, "%s", seen.podSecurityAdvice())
	}
	return errors.Join(refusal, errors.Join(machines...), errors.Join(exporters...))
}
