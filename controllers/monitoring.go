package controllers

import (
	"context"

	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/manifests"
)

// +kubebuilder:rbac:namespace=nearside,groups=monitoring.coreos.com,resources=servicemonitors;prometheusrules,verbs=get;list;watch;create;patch;delete

// What the manager must hold to grant it to OpenShift's Prometheus.
// +kubebuilder:rbac:namespace=nearside,groups="",resources=endpoints,verbs=list;watch
// +kubebuilder:rbac:namespace=nearside,groups=discovery.k8s.io,resources=endpointslices,verbs=list;watch

// monitoringReconciler keeps the ServiceMonitors, the alert rules and the dashboard, where the Prometheus operator's API exists.
type monitoringReconciler struct {
	client    client.Client
	helper    *deployer.Helper
	namespace string
	platform  platform.Platform
	labels    labels.Set
}

func (r *monitoringReconciler) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	owner, err := r.owner(ctx)
	if owner == nil || v1.PauseReconciliation.On(owner.GetAnnotations()) {
		return ctrl.Result{}, err
	}
	objects := manifests.Monitoring(r.namespace, r.platform.IsOpenShiftFamily())
	for _, object := range objects {
		object.SetLabels(labels.Merge(r.labels, object.GetLabels()))
	}
	return ctrl.Result{}, r.helper.Apply(ctx, owner, objects...)
}

// owner is the resource with which the objects go away: the operator's, or the scheduler's if that runs alone.
func (r *monitoringReconciler) owner(ctx context.Context) (client.Object, error) {
	operator, scheduler := &v1.NUMAResourcesOperator{}, &v1.NUMAResourcesScheduler{}
	if found, err := getLiving(ctx, r.client, v1.OperatorObjectName, operator); found {
		return operator, nil
	} else if err != nil {
		return nil, err
	}
	if found, err := getLiving(ctx, r.client, v1.SchedulerObjectName, scheduler); !found {
		return nil, err
	}
	return scheduler, nil
}

func (r *monitoringReconciler) SetupWithManager(mgr ctrl.Manager) error {
	b := ctrl.NewControllerManagedBy(mgr).Named("monitoring")
	for _, kind := range []client.Object{
		&v1.NUMAResourcesOperator{}, &v1.NUMAResourcesScheduler{},
		&monitoringv1.ServiceMonitor{}, &monitoringv1.PrometheusRule{}, &rbacv1.Role{}, &rbacv1.RoleBinding{}, &corev1.ConfigMap{},
	} {
		b = b.Watches(kind, wakeFor(v1.OperatorObjectName, settle))
	}
	return b.Complete(r)
}
