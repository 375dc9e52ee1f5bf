// Package kueue is the module that answers Kueue's admission checks: a Workload passes only if its pods fit by NUMA zones.
package kueue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/kueue"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	"github.com/nearside-operator/nearside/internal/numa"
)

// The rights of ClusterRole nearside-module-kueue.
// +kubebuilder:rbac:groups=kueue.x-k8s.io,resources=admissionchecks;resourceflavors;workloads,verbs=list;watch
// +kubebuilder:rbac:groups=kueue.x-k8s.io,resources=admissionchecks/status;workloads/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=limitranges;namespaces;nodes;pods,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims;persistentvolumes,verbs=get
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=node.k8s.io,resources=runtimeclasses,verbs=list;watch
// +kubebuilder:rbac:groups=resource.k8s.io,resources=deviceclasses;devicetaintrules;resourceclaims;resourceclaimtemplates;resourceslices,verbs=list;watch
// +kubebuilder:rbac:groups=topology.node.k8s.io,resources=noderesourcetopologies,verbs=list;watch

// Module plugs the module into the manager.
var Module = host.Definition{
	Module:      module.Module{Name: "kueue"},
	AddToScheme: func(s *runtime.Scheme) error { return errors.Join(api.AddToScheme(s), numa.AddToScheme(s)) },
	Kinds:       []client.Object{&api.AdmissionCheck{}},
	Translate:   activeCondition,
	Configure:   configure,
	Setup:       setup,
}

func configure(_ host.Env, options *ctrl.Options) {
	options.Cache.DefaultTransform, options.Cache.DefaultUnsafeDisableDeepCopy = strip, new(true)
}

// activeCondition tells Kueue whether our checks are answered. While they are not, it reserves no quota in their queues, and says why.
func activeCondition(check *unstructured.Unstructured, notice metav1.Condition) *metav1.Condition {
	if name, _, _ := unstructured.NestedString(check.Object, "spec", "controllerName"); name != kueue.ControllerName {
		return nil
	}
	notice.Type = api.ConditionActive
	if notice.Reason == "" {
		notice.Status, notice.Reason, notice.Message = metav1.ConditionTrue, "ModuleRunning", "a workload passes if its pods fit by NUMA zones"
	} else {
		notice.Message += ". Until then, the ClusterQueues with this check admit nothing; to do without it, take it out of their admissionChecksStrategy"
	}
	return &notice
}

func setup(ctx context.Context, mgr ctrl.Manager, env host.Env) error {
	err := mgr.GetFieldIndexer().IndexField(ctx, &api.Workload{}, holdsQuota, indexByQuota)
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("the cluster does not serve %s; install a Kueue that does", api.GroupVersion)
	} else if err != nil {
		return err
	}
	objects, err := newObserver(ctx, mgr, env)
	if err != nil {
		return err
	}
	r := &reconciler{
		client: mgr.GetClient(), objects: objects, replaced: map[client.ObjectKey]string{},
		recorder: mgr.GetEventRecorderFor(kueue.ControllerName), //nolint:staticcheck // the newer recorder merges events whose messages differ
	}
	// Workloads compete for the same room, so there is one request for all of them.
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request { return []ctrl.Request{{}} })
	return ctrl.NewControllerManagedBy(mgr).Named("kueue").
		Watches(&api.Workload{}, all, builder.WithPredicates(predicate.NewPredicateFuncs(isUndecided))).
		Watches(&api.AdmissionCheck{}, all).Complete(r)
}

func isUndecided(object client.Object) bool {
	w := object.(*api.Workload)
	return kueue.HoldsQuota(w) && slices.ContainsFunc(w.Status.AdmissionChecks, func(check api.Check) bool { return check.State != api.Ready })
}
