package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	securityv1 "github.com/openshift/api/security/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/manifests"
)

// NUMAResourcesOperatorReconciler installs the NodeResourceTopology API and runs an exporter on
// each pool of a NUMAResourcesOperator.
type NUMAResourcesOperatorReconciler struct {
	client.Client
	Scheme       *runtime.Scheme
	Platform     platform.Platform
	APIManifests manifests.API
	RTEManifests manifests.RTE
	// Helper applies and prunes. The default reads through Client.
	Helper    *deployer.Helper
	Namespace string
	// ImageSpec and ImagePullPolicy are the exporter's.
	ImageSpec       string
	ImagePullPolicy corev1.PullPolicy

	Recorder record.EventRecorder
	// Cluster has the server's version, APIs and TLS profile. Platform outranks the one in it.
	Cluster platform.Cluster
	// AllowCustomImage lets spec.imageSpec replace ImageSpec.
	AllowCustomImage bool
	// ForwardPoolConditions copies the conditions of MachineConfigPools into status.
	ForwardPoolConditions bool
	// Deadline bounds the work of one reconcile. The default is two minutes.
	Deadline time.Duration

	// watchReports starts the watch on NodeResourceTopologies, which must wait for their CRD.
	watchReports func() error
	reports      client.Reader
}

// Reconcile brings the exporters in line with the resource, and writes its status once.
func (r *NUMAResourcesOperatorReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	r.setDefaults()
	nro := &v1.NUMAResourcesOperator{}
	found, err := getLiving(ctx, r, req.Name, nro)
	if req.Name == v1.OperatorObjectName {
		defer func() { condition.Export("NUMAResourcesOperator", conditionsIf(found, nro.Status.Conditions)) }()
		if !found && err == nil {
			return ctrl.Result{}, r.withdrawAllReports(ctx)
		}
	}
	if !found || v1.PauseReconciliation.On(nro.Annotations) {
		return ctrl.Result{}, err
	}

	before := nro.DeepCopy()
	conditions := condition.NewSet(before.Status.Conditions, nro.Generation, v1.ConditionMachineConfigPoolPaused,
		v1.ConditionKubeletAligned, v1.ConditionPredictionExact, v1.ConditionNodesCovered, v1.ConditionVersionSupported)
	reportVersion(conditions, r.Cluster.Minor)
	working, cancel := context.WithTimeout(ctx, cmp.Or(r.Deadline, reconcileDeadline))
	defer cancel()
	retry, outcome := r.admit(working, nro)
	if outcome == nil {
		retry, outcome = r.converge(working, nro, conditions)
	}
	nro.Status.Conditions = conclude(conditions, outcome)
	if alreadyYielded(before.Status.Conditions, nro.Status.Conditions) {
		return ctrl.Result{RequeueAfter: retry}, nil
	}
	if err := writeStatus(ctx, r.Client, r.Recorder, before, nro, conditions, outcome); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: retry}, nil
}

func (r *NUMAResourcesOperatorReconciler) setDefaults() {
	r.Cluster.Platform = r.Platform
	if r.Helper == nil {
		r.Helper = deployer.NewHelper(r.Client, r.Client)
	}
}

// admit returns the reason, if there is one, to leave the cluster as it is.
func (r *NUMAResourcesOperatorReconciler) admit(ctx context.Context, nro *v1.NUMAResourcesOperator) (time.Duration, error) {
	if nro.Name != v1.OperatorObjectName {
		return 0, condition.Blocked(v1.ReasonWrongOperatorName, "%s is ignored; create it again with the name %s", nro.Name, v1.OperatorObjectName)
	}
	if nro.Spec.ExporterImage != "" && !r.AllowCustomImage {
		return 0, condition.Blocked(v1.ReasonCustomUserImage,
			"spec.imageSpec is refused, because the exporter runs as root on every node; clear it, or set EXPORTER_IMAGE_RESTRICTION=false on the manager")
	}
	return yieldToRival(ctx, r, r.Namespace)
}

// converge also returns when to look again, if the outcome can change with no event.
func (r *NUMAResourcesOperatorReconciler) converge(ctx context.Context, nro *v1.NUMAResourcesOperator, conditions *condition.Set) (time.Duration, error) {
	if err := r.ensureReportAPI(ctx, nro); err != nil {
		return 0, err
	}
	f, err := r.observe(ctx, nro)
	if err != nil {
		return 0, err
	}
	sharedErr := r.Helper.Apply(ctx, nro, r.RTEManifests.Shared(f.options)...)
	policiesErr := r.applyPolicies(ctx, nro, f)
	rollouts := make([]rollout, len(f.pools))
	for i, p := range f.pools {
		rollouts[i] = r.rollOut(ctx, nro, f, p)
	}
	retireErr := r.retireDaemonSets(ctx, nro, f)
	withdrawErr := r.withdrawReports(ctx, f)
	crashErr := reportCrashes(ctx, r, r.Namespace, manifests.ExporterLabels)

	r.describePools(nro, f, rollouts, conditions)
	reportKubelets(conditions, f)
	reportExactness(conditions, f)
	reportCoverage(conditions, f)
	outcome := errors.Join(sharedErr, retireErr, withdrawErr, f.invalid, policiesErr, crashErr, rolloutOutcome(f, rollouts), policyOutcome(f))
	return f.graces.firstEnd, cmp.Or(outcome, f.tolerated)
}

// SetupWithManager registers the controller. Every kind that it reads wakes it; nothing is polled.
func (r *NUMAResourcesOperatorReconciler) SetupWithManager(mgr ctrl.Manager) error {
	r.setDefaults()
	kinds := append(workloadKinds(), &appsv1.DaemonSet{}, &corev1.Namespace{}, &apiextensionsv1.CustomResourceDefinition{})
	if r.Cluster.ValidatingPolicies {
		kinds = append(kinds, &admissionv1.ValidatingAdmissionPolicy{}, &admissionv1.ValidatingAdmissionPolicyBinding{})
	}
	if r.Platform.IsOpenShiftFamily() {
		kinds = append(kinds, &securityv1.SecurityContextConstraints{})
	}
	if r.Platform == platform.OpenShift {
		kinds = append(kinds, &mcov1.MachineConfigPool{}, &mcov1.MachineConfig{}, &mcov1.KubeletConfig{})
	}
	wake := wakeFor(v1.OperatorObjectName, settle)
	b := ctrl.NewControllerManagedBy(mgr).For(&v1.NUMAResourcesOperator{}).
		Watches(&corev1.Node{}, wake, builder.WithPredicates(summaryChanged)).
		Watches(&corev1.Pod{}, wake, builder.WithPredicates(summaryChanged))
	for _, kind := range kinds {
		b = b.Watches(kind, wake)
	}
	c, err := b.Build(r)
	if err != nil {
		return fmt.Errorf("building the NUMAResourcesOperator controller: %w", err)
	}
	return r.setUpReports(mgr, c, wake)
}
