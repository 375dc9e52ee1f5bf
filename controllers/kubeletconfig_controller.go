package controllers

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/manifests"
)

// KubeletConfigReconciler writes each pool's ConfigMap: the kubelet settings that its KubeletConfig
// asks for, and the pods to exclude.
type KubeletConfigReconciler struct {
	client.Client
	Scheme    *runtime.Scheme
	Recorder  record.EventRecorder
	Namespace string

	// Platform says where KubeletConfigs are found. The default is OpenShift.
	Platform platform.Platform

	helper *deployer.Helper
}

// Reconcile derives every ConfigMap from the current state, whichever object the request names.
func (r *KubeletConfigReconciler) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	r.setDefaults(r.Client)
	nro := &v1.NUMAResourcesOperator{}
	if found, err := getLiving(ctx, r, v1.OperatorObjectName, nro); !found {
		return ctrl.Result{}, err
	}
	if left, err := yieldToRival(ctx, r, r.Namespace); err != nil {
		return ctrl.Result{RequeueAfter: left}, errors.Join(condition.Faults(err)...)
	}
	l, err := observeLayout(ctx, r.Client, r.Platform, nro)
	if err != nil {
		return ctrl.Result{}, err
	}
	for _, p := range l.pools {
		err = errors.Join(err, r.write(ctx, nro, p))
	}
	return ctrl.Result{}, errors.Join(err, r.prune(ctx, l))
}

// setDefaults takes the reader that sees past the cache, which is the client itself without a manager.
func (r *KubeletConfigReconciler) setDefaults(server client.Reader) {
	r.Platform = cmp.Or(r.Platform, platform.OpenShift)
	if r.helper == nil {
		r.helper = deployer.NewHelper(r.Client, server, r.Scheme)
	}
}

func (r *KubeletConfigReconciler) write(ctx context.Context, nro *v1.NUMAResourcesOperator, p *pool) error {
	config, old := p.configMap(r.Namespace, nro.Spec.PodExcludes), &corev1.ConfigMap{}
	if err := r.Get(ctx, client.ObjectKeyFromObject(config), old); client.IgnoreNotFound(err) != nil {
		return err
	}
	if err := r.helper.Apply(ctx, nro, config); err != nil {
		return err
	}
	if r.Recorder != nil && old.Data != nil && !maps.Equal(old.Data, config.Data) {
		r.Recorder.Eventf(nro, corev1.EventTypeNormal, "ExporterConfigChanged",
			"ConfigMap %s changed; the exporters of pool %s take it up", config.Name, p.name)
	}
	return nil
}

// prune keeps a ConfigMap for as long as a DaemonSet mounts it.
func (r *KubeletConfigReconciler) prune(ctx context.Context, l *layout) error {
	return r.helper.Prune(ctx, &corev1.ConfigMapList{}, func(config client.Object) bool {
		return !slices.ContainsFunc(l.pools, func(p *pool) bool { return manifests.PoolObjectName(p.name) == config.GetName() }) &&
			apierrors.IsNotFound(r.Get(ctx, client.ObjectKeyFromObject(config), &appsv1.DaemonSet{}))
	}, client.InNamespace(r.Namespace), client.MatchingLabels{manifests.PoolConfigLabel: v1.OperatorObjectName})
}

// SetupWithManager registers the controller.
func (r *KubeletConfigReconciler) SetupWithManager(mgr ctrl.Manager) error {
	r.setDefaults(mgr.GetAPIReader())
	wake := wakeFor(v1.OperatorObjectName, 0)
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	b := ctrl.NewControllerManagedBy(mgr).Named("kubeletconfig").
		Watches(&v1.NUMAResourcesOperator{}, wake, specChanged).
		Watches(&appsv1.DaemonSet{}, wake, specChanged).
		Watches(&corev1.ConfigMap{}, wake).
		Watches(rivalKind(), wake)
	if r.Platform.IsOpenShiftFamily() {
		b = b.Watches(&corev1.Node{}, wakeFor(v1.OperatorObjectName, settle), builder.WithPredicates(predicate.LabelChangedPredicate{}))
	}
	if r.Platform == platform.OpenShift {
		b = b.Watches(&mcov1.KubeletConfig{}, wake).Watches(&mcov1.MachineConfigPool{}, wake)
	}
	return b.Complete(r)
}
