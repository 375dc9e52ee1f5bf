package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/manifests"
)

// fleet is all that one reconcile knows about the nodes and their exporters.
type fleet struct {
	*layout
	// exporters and reports are keyed by the node's name.
	exporters map[string][]*corev1.Pod
	reports   map[string]report
	// daemonSets are those of the operator's namespace, by name, as they were before this reconcile.
	daemonSets map[string]*appsv1.DaemonSet
	// policies are keyed by the pool's name.
	policies map[string]*policyConfig
	// podSecurity is the level that the operator's namespace enforces, if it says.
	podSecurity string
	options     manifests.RTEOptions
	graces      graces
}

func (r *NUMAResourcesOperatorReconciler) observe(ctx context.Context, nro *v1.NUMAResourcesOperator) (*fleet, error) {
	l, err := observeLayout(ctx, r, r.Platform, nro)
	if err != nil {
		return nil, err
	}
	f, err := r.observeExporters(ctx, l)
	if err != nil {
		return nil, err
	}
	if r.Platform == platform.OpenShift {
		if f.policies, err = r.observePolicies(ctx, nro, f); err != nil {
			return nil, err
		}
	}
	var namespace corev1.Namespace
	if err := r.Get(ctx, client.ObjectKey{Name: r.Namespace}, &namespace); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading namespace %s: %w", r.Namespace, err)
	}
	f.podSecurity = namespace.Labels[podSecurityLabel]
	f.options, err = r.exporterOptions(ctx, nro, l)
	return f, err
}

func (r *NUMAResourcesOperatorReconciler) observeExporters(ctx context.Context, l *layout) (*fleet, error) {
	f := &fleet{layout: l, exporters: map[string][]*corev1.Pod{}, daemonSets: map[string]*appsv1.DaemonSet{}, graces: graces{now: time.Now()}}
	var daemonSets appsv1.DaemonSetList
	if err := r.List(ctx, &daemonSets, client.InNamespace(r.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing DaemonSets: %w", err)
	}
	for i := range daemonSets.Items {
		f.daemonSets[daemonSets.Items[i].Name] = &daemonSets.Items[i]
	}

	var pods corev1.PodList
	err := r.List(ctx, &pods, client.InNamespace(r.Namespace), client.MatchingLabels(manifests.ExporterLabels), client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("listing exporter pods: %w", err)
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		f.exporters[pod.Spec.NodeName] = append(f.exporters[pod.Spec.NodeName], pod)
	}
	f.reports, err = listReports(ctx, r)
	return f, err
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
		o.KubeletCA = authority.Data[manifests.KubeletCAKey]
	}
	ports, err := apiServerPorts(ctx, r, r.Cluster)
	if len(ports) > 0 {
		o.EgressPorts = append(ports, kubeletPorts(l.pools)...)
	}
	return o, err
}

func kubeletPorts(pools []*pool) []int32 {
	ports := []int32{10250}
	for _, p := range pools {
		for _, node := range p.nodes {
			if port := node.Status.DaemonEndpoints.KubeletEndpoint.Port; port != 0 && !slices.Contains(ports, port) {
				ports = append(ports, port)
			}
		}
	}
	return ports
}
