package inmemory

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
)

// templateReconciler keeps the status of each InMemoryMachineTemplate, from which an autoscaler scales a group up from zero.
type templateReconciler struct{ client.Client }

func setUpTemplates(mgr ctrl.Manager, watchFilterValue string) error {
	return ctrl.NewControllerManagedBy(mgr).For(&infrav1.InMemoryMachineTemplate{}).WithEventFilter(watchFilter(watchFilterValue)).
		Complete(reconcile.AsReconciler(mgr.GetClient(), &templateReconciler{mgr.GetClient()}))
}

// Reconcile describes the nodes of one template.
func (r *templateReconciler) Reconcile(ctx context.Context, obj *infrav1.InMemoryMachineTemplate) (ctrl.Result, error) {
	before := obj.DeepCopy()
	obj.Status = infrav1.InMemoryMachineTemplateStatus{Conditions: obj.Status.Conditions}
	if hardware, err := hardwareOf(obj.Spec.Template.Spec.Shape, ""); err != nil {
		markFailed(obj, infrav1.ConditionReady, err)
	} else {
		node := hardware.Node(obj.Name).Status
		obj.Status.Capacity = node.Capacity
		obj.Status.NodeInfo = infrav1.NodeInfo{Architecture: node.NodeInfo.Architecture, OperatingSystem: node.NodeInfo.OperatingSystem}
		mark(obj, infrav1.ConditionReady, true, infrav1.ReasonReady, "")
	}
	return conclude(ctx, r, before, obj, func(to, from *infrav1.InMemoryMachineTemplate) { to.Status = from.Status }, 0, nil)
}

func hardwareOf(shape *infrav1.Shape, version string) (*cloud.Hardware, error) {
	hardware, err := cloud.HardwareOf(shape, version)
	if err != nil {
		return nil, blocked(infrav1.ReasonInvalidShape, "shape: %v; a shape cannot be changed, so roll the machines over to a corrected template", err)
	}
	return hardware, nil
}
