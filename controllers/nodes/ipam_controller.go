package nodes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
)

// AWSIPAMReconciler copies to a Node's pod CIDRs the prefixes that EC2 has delegated to its instance.
type AWSIPAMReconciler struct{ ipam *ipam }

// NewAWSIPAMReconciler returns a reconciler that takes prefixes from the primary interface. An
// instance attaches its prefixes as it boots, so one that another interface has first proves nothing.
func NewAWSIPAMReconciler(mgr ctrl.Manager, identifier Identifier, options Options) (*AWSIPAMReconciler, error) {
	ipam, err := newIPAM(mgr, identifier, options, "assign it a prefix", func([]Interface, []corev1.IPFamily) int { return 0 })
	return &AWSIPAMReconciler{ipam}, err
}

// Reconcile gives a Node its pod CIDRs, unless it has some.
func (r *AWSIPAMReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	return r.ipam.reconcileNode(ctx, req, r.ipam)
}

// SetupWithManager registers the reconciler.
func (r *AWSIPAMReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return r.ipam.watch(mgr, "pod-cidrs-aws").Complete(r)
}

// GCEIPAMReconciler copies to a Node's pod CIDRs the ranges of its Compute Engine instance.
type GCEIPAMReconciler struct{ ipam *ipam }

// NewGCEIPAMReconciler returns a reconciler that takes ranges from the first interface that has
// them all. An instance is created with its ranges, so that choice does not depend on timing.
func NewGCEIPAMReconciler(mgr ctrl.Manager, identifier Identifier, options Options) (*GCEIPAMReconciler, error) {
	ipam, err := newIPAM(mgr, identifier, options, "give it an IPv6 stack type, or for IPv4 an alias range", firstWithRanges)
	return &GCEIPAMReconciler{ipam}, err
}

func firstWithRanges(interfaces []Interface, families []corev1.IPFamily) int {
	for _, nic := range interfaces {
		if !slices.ContainsFunc(families, func(family corev1.IPFamily) bool { return len(rangesOf(nic, family)) == 0 }) {
			return nic.Index
		}
	}
	return 0
}

// Reconcile gives a Node its pod CIDRs, unless it has some.
func (r *GCEIPAMReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	return r.ipam.reconcileNode(ctx, req, r.ipam)
}

// SetupWithManager registers the reconciler.
func (r *GCEIPAMReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return r.ipam.watch(mgr, "pod-cidrs-gce").Complete(r)
}
