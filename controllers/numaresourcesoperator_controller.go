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
	if found, err := getResource(ctx, r, req.Name, nro); !found {
		if err == nil && req.Name == v1.OperatorObjectName {
			err = r.withdrawAllReports(ctx)
		}
		return ctrl.Result{}, err
	}
	return reconciliation{
		client: r.Client, recorder: r.Recorder, namespace: r.Namespace, cluster: r.Cluster, deadline: r.Deadline,
		resource: nro, conditions: &nro.Status.Conditions, refusal: r.refusal(nro),
		informing: []string{
			v1.ConditionMachineConfigPoolPaused, v1.ConditionKubeletAligned, v1.ConditionPredictionExact,
			v1.ConditionNodesCovered, v1.ConditionVersionSupported,
		},
		converge: func(ctx context.Context, conditions *condition.Set) (time.Duration, error) {
			return r.converge(ctx, nro, conditions)
		},
	}.run(ctx)
}

// setDefaults lets the reconciler work with only the fields that it shares with numaresources-operator's.
func (r *NUMAResourcesOperatorReconciler) setDefaults() {
	r.Cluster.Platform = r.Platform
	if r.Helper == nil {
		r.Helper = deployer.NewHelper(r.Client, r.Client, r.Scheme)
	}
}

func (r *NUMAResourcesOperatorReconciler) refusal(nro *v1.NUMAResourcesOperator) error {
	if nro.Name != v1.OperatorObjectName {
		return condition.Blocked(v1.ReasonWrongOperatorName, "%s is ignored; create it again with the name %s", nro.Name, v1.OperatorObjectName)
	}
	if nro.Spec.ExporterImage != "" && !r.AllowCustomImage {
		return condition.Blocked(v1.ReasonCustomUserImage,
			"spec.imageSpec is refused, because the exporter runs as root on every node; clear it, or set EXPORTER_IMAGE_RESTRICTION=false on the manager")
	}
	return nil
}

func (r *NUMAResourcesOperatorReconciler) converge(ctx context.Context, nro *v1.NUMAResourcesOperator, conditions *condition.Set) (time.Duration, error) {
	if err := r.ensureReportAPI(ctx, nro); err != nil {
		return 0, err
	}
	seen, err := r.observe(ctx, nro)
	if err != nil {
		return 0, err
	}
	sharedErr := r.Helper.Apply(ctx, nro, r.RTEManifests.Shared(seen.options)...)
	policiesErr := r.applyPolicies(ctx, nro, seen)
	rollouts := make([]rollout, len(seen.pools))
	for i, p := range seen.pools {
		rollouts[i] = r.rollOut(ctx, nro, seen, p)
	}
	retireErr := r.retireDaemonSets(ctx, nro, seen)
	withdrawErr := r.withdrawReports(ctx, seen)
	crashErr := reportCrashes(ctx, r, r.Namespace, manifests.ExporterLabels)

	r.describePools(nro, seen, rollouts, conditions)
	reportKubelets(conditions, seen)
	reportExactness(conditions, seen)
	reportCoverage(conditions, seen)
	outcome := errors.Join(sharedErr, retireErr, withdrawErr, seen.invalid, policiesErr, crashErr, rolloutOutcome(seen, rollouts), policyOutcome(seen))
	return seen.graces.firstEnd, cmp.Or(outcome, seen.tolerated)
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
