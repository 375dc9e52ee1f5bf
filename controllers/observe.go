package controllers

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/manifests"
)

// observation is all that one reconcile knows about the nodes and their exporters.
type observation struct {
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

func (r *NUMAResourcesOperatorReconciler) observe(ctx context.Context, nro *v1.NUMAResourcesOperator) (*observation, error) {
	l, err := observeLayout(ctx, r.Client, r.Platform, nro)
	if err != nil {
		return nil, err
	}
	seen, err := r.observeExporters(ctx, l)
	if err != nil {
		return nil, err
	}
	if r.Platform == platform.OpenShift {
		if seen.policies, err = r.observePolicies(ctx, nro, seen); err != nil {
			return nil, err
		}
	}
	var namespace corev1.Namespace
	if err := r.Get(ctx, client.ObjectKey{Name: r.Namespace}, &namespace); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading namespace %s: %w", r.Namespace, err)
	}
	seen.podSecurity = namespace.Labels[podSecurityLabel]
	seen.options, err = r.exporterOptions(ctx, nro, l)
	return seen, err
}

func (r *NUMAResourcesOperatorReconciler) observeExporters(ctx context.Context, l *layout) (*observation, error) {
	seen := &observation{layout: l, exporters: map[string][]*corev1.Pod{}, daemonSets: map[string]*appsv1.DaemonSet{}, graces: graces{now: time.Now()}}
	var daemonSets appsv1.DaemonSetList
	if err := r.List(ctx, &daemonSets, client.InNamespace(r.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing DaemonSets: %w", err)
	}
	for i := range daemonSets.Items {
		seen.daemonSets[daemonSets.Items[i].Name] = &daemonSets.Items[i]
	}

	var pods corev1.PodList
	err := r.List(ctx, &pods, client.InNamespace(r.Namespace), client.MatchingLabels(manifests.ExporterLabels), client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("listing exporter pods: %w", err)
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		seen.exporters[pod.Spec.NodeName] = append(seen.exporters[pod.Spec.NodeName], pod)
	}
	seen.reports, err = listReports(ctx, r)
	return seen, err
}
