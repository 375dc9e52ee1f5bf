package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/manifests"
)

// fleet is all that one reconcile knows about the nodes and their exporters.
type fleet struct {
	*layout
	nodes []corev1.Node
	// exporters and reports are keyed by the node's name.
	exporters map[string][]*corev1.Pod
	reports   map[string]report
	// podSecurity is the level that the operator's namespace enforces, if it says.
	podSecurity string
	options     manifests.RTEOptions
}

func (r *NUMAResourcesOperatorReconciler) observe(ctx context.Context, nro *v1.NUMAResourcesOperator) (*fleet, error) {
	l, err := observeLayout(ctx, r, r.Platform, nro)
	if err != nil {
		return nil, err
	}
	f, err := r.observeNodes(ctx, l)
	if err != nil {
		return nil, err
	}
	var namespace corev1.Namespace
	if err := r.Get(ctx, client.ObjectKey{Name: r.Namespace}, &namespace); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading namespace %s: %w", r.Namespace, err)
	}
	f.podSecurity = namespace.Labels[podSecurityLabel]
	f.options, err = r.exporterOptions(ctx, nro, l)
	return f, err
}

func (r *NUMAResourcesOperatorReconciler) observeNodes(ctx context.Context, l *layout) (*fleet, error) {
	var nodes corev1.NodeList
	if err := r.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	slices.SortFunc(nodes.Items, func(a, b corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	assignNodes(l.pools, nodes.Items)

	var pods corev1.PodList
	err := r.List(ctx, &pods, client.InNamespace(r.Namespace), client.MatchingLabels(manifests.ExporterLabels), client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("listing exporter pods: %w", err)
	}
	f := &fleet{layout: l, nodes: nodes.Items, exporters: map[string][]*corev1.Pod{}}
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
