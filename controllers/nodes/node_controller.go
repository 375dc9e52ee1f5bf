package nodes

import (
	"context"
	"errors"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/nearside-operator/nearside/internal/module/nodes/kops"
)

var errNoIdentifier = errors.New("an Identifier is required")

// NodeReconciler gives each Node the labels that its cloud has for the instance.
type NodeReconciler struct{ labels *labeller }

// NewNodeReconciler returns a reconciler that takes labels from the identifier.
func NewNodeReconciler(mgr ctrl.Manager, identifier Identifier, options Options) (*NodeReconciler, error) {
	if identifier == nil {
		return nil, errNoIdentifier
	}
	return &NodeReconciler{newLabeller(mgr, labelSource{identifier: identifier}, options)}, nil
}

// Reconcile brings one Node's labels up to date.
func (r *NodeReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	return r.labels.reconcileNode(ctx, req, r.labels)
}

// SetupWithManager registers the reconciler.
func (r *NodeReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return watchNodes(mgr, "node-labels", labelsDiffer).Complete(r)
}

// LegacyNodeReconciler gives each Node the labels that a kOps state store has for its instance
// group. Only the cloud says which group that is. It runs in place of a NodeReconciler.
type LegacyNodeReconciler struct{ labels *labeller }

// NewLegacyNodeReconciler returns a reconciler that reads the Cluster and InstanceGroups from files.
func NewLegacyNodeReconciler(mgr ctrl.Manager, files Files, identifier Identifier, options Options) (*LegacyNodeReconciler, error) {
	if identifier == nil || files == nil {
		return nil, errors.New("a state store and an Identifier are required")
	}
	return &LegacyNodeReconciler{newLabeller(mgr, labelSource{identifier, kops.NewState(files, options.ClusterName)}, options)}, nil
}

// Reconcile brings one Node's labels up to date.
func (r *LegacyNodeReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	return r.labels.reconcileNode(ctx, req, r.labels)
}

// SetupWithManager registers the reconciler.
func (r *LegacyNodeReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return watchNodes(mgr, "node-labels-legacy", labelsDiffer).Complete(r)
}
