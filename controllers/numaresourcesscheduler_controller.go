package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/manifests"
)

// NUMAResourcesSchedulerReconciler runs the scheduler of a NUMAResourcesScheduler.
type NUMAResourcesSchedulerReconciler struct {
	client.Client
	Scheme             *runtime.Scheme
	SchedulerManifests manifests.Scheduler
	Namespace          string

	Recorder record.EventRecorder
	Cluster  platform.Cluster
	// Image holds Nearside's own scheduler.
	Image manifests.Image
	// AllowedDigests, unless empty, are the only images that spec.imageSpec may name.
	AllowedDigests []string

	helper *deployer.Helper
}

// Reconcile brings the scheduler in line with the resource, and writes its status once.
func (r *NUMAResourcesSchedulerReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	nrs := &v1.NUMAResourcesScheduler{}
	if found, err := getResource(ctx, r, req.Name, nrs); !found {
		return ctrl.Result{}, err
	}
	if r.helper == nil {
		r.helper = deployer.NewHelper(r.Client, r.Client, r.Scheme)
	}
	return reconciliation{
		client: r.Client, recorder: r.Recorder, namespace: r.Namespace, cluster: r.Cluster,
		resource: nrs, conditions: &nrs.Status.Conditions, refusal: r.refusal(nrs),
		informing: []string{
			v1.ConditionDedicatedInformerActive, v1.ConditionPredictionExact, v1.ConditionRoutingAvailable,
			v1.ConditionVersionSupported, v1.ConditionReportsAvailable,
		},
		converge: func(ctx context.Context, conditions *condition.Set) (time.Duration, error) {
			return 0, r.converge(ctx, nrs, conditions)
		},
	}.run(ctx)
}

func (r *NUMAResourcesSchedulerReconciler) refusal(nrs *v1.NUMAResourcesScheduler) error {
	image := nrs.Spec.SchedulerImage
	_, digest, _ := strings.Cut(image, "@")
	switch {
	case nrs.Name != v1.SchedulerObjectName:
		return condition.Blocked(v1.ReasonWrongSchedulerName, "%s is ignored; create it again with the name %s", nrs.Name, v1.SchedulerObjectName)
	case image != "" && len(r.AllowedDigests) > 0 && !slices.Contains(r.AllowedDigests, digest):
		return condition.Blocked(v1.ReasonInvalidSchedulerImage,
			"spec.imageSpec %q has no digest from the manager's SCHEDULER_IMAGE_DIGESTS; use one of them, or clear the field", image)
	case image != "" && nrs.Spec.ScoringStrategy != nil && nrs.Spec.ScoringStrategy.Type == v1.LeastStranded:
		return condition.Blocked(v1.ReasonInvalidSchedulerImage,
			"only Nearside's own scheduler scores by LeastStranded; clear spec.imageSpec, or choose another strategy")
	}
	return nil
}

func (r *NUMAResourcesSchedulerReconciler) converge(ctx context.Context, nrs *v1.NUMAResourcesScheduler, conditions *condition.Set) error {
	nodes, err := listNodes(ctx, r)
	if err != nil {
		return err
	}
	ports, err := apiServerPorts(ctx, r, r.Cluster)
	if err != nil {
		return err
	}
	replicas, replicasErr := r.replicas(nrs.Spec.Replicas, nodes)
	o := manifests.SchedulerOptions{
		Namespace: r.Namespace, Cluster: r.Cluster, Image: r.Image, Spec: nrs.Spec,
		Replicas: replicas, Guaranteed: v1.GuaranteedScheduler.On(nrs.Annotations), EgressPorts: ports,
		SingleNode: len(nodes) == 1 && countLabelled(nodes, wellknown.ControlPlaneRole) == 1,
	}
	deployment := r.SchedulerManifests.Deployment(o)
	// The new pods must not start without their rights, and the old ones lose the right to evict at once.
	if err := errors.Join(r.revoke(ctx, o), r.helper.Apply(ctx, nrs, r.SchedulerManifests.Shared(o)...)); err != nil {
		return err
	}
	if err := r.helper.Apply(ctx, nrs, deployment); err != nil {
		return err
	}
	describeScheduler(nrs, o, deployment, conditions)
	sourcesErr := r.describeSources(ctx, conditions)
	routingErr := r.route(ctx, nrs, o, conditions)
	crashErr := reportCrashes(ctx, r, r.Namespace, deployment.Spec.Selector.MatchLabels)
	return errors.Join(replicasErr, sourcesErr, routingErr, crashErr, awaitDeployment(deployment))
}

// revoke deletes what gave the scheduler the rights of another mode of making room.
func (r *NUMAResourcesSchedulerReconciler) revoke(ctx context.Context, o manifests.SchedulerOptions) error {
	var errs []error
	for _, obj := range r.SchedulerManifests.Revoked(o) {
		err := r.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		if err == nil {
			err = r.helper.Delete(ctx, obj)
		}
		errs = append(errs, client.IgnoreNotFound(err))
	}
	return errors.Join(errs...)
}

// replicas returns the count to run, even with an error. A count above that of the nodes is
// fine, as when one is being replaced: the scheduler only prefers those nodes, and can share one.
func (r *NUMAResourcesSchedulerReconciler) replicas(asked *int32, nodes []corev1.Node) (int32, error) {
	switch {
	case asked == nil:
		return r.automaticReplicas(nodes), nil
	case *asked < 0 || *asked > v1.MaxSchedulerReplicas: // stored before admission checked it
		return r.automaticReplicas(nodes), condition.Blocked(v1.ReasonInvalidReplicas,
			"spec.replicas is %d, so the automatic count runs; use 0 to %d, or leave it out", *asked, v1.MaxSchedulerReplicas)
	default:
		return *asked, nil
	}
}

// automaticReplicas sizes the scheduler by the nodes that it prefers. Only one replica works at a time.
func (r *NUMAResourcesSchedulerReconciler) automaticReplicas(nodes []corev1.Node) int32 {
	role := wellknown.ControlPlaneRole
	if r.Cluster.Platform == platform.HyperShift {
		role = "node-role.kubernetes.io/worker"
	}
	switch count := countLabelled(nodes, role); {
	case count == 0: // a managed control plane
		return 2
	case count < 3:
		return 1
	default:
		return 3
	}
}

func countLabelled(nodes []corev1.Node, key string) (count int) {
	for i := range nodes {
		if metav1.HasLabel(nodes[i].ObjectMeta, key) {
			count++
		}
	}
	return count
}

// describeSources says what is missing for nodes to have reports. The scheduler runs without them.
func (r *NUMAResourcesSchedulerReconciler) describeSources(ctx context.Context, conditions *condition.Set) error {
	hasOperator, err := getLiving(ctx, r, v1.OperatorObjectName, &v1.NUMAResourcesOperator{})
	if err != nil {
		return fmt.Errorf("reading the NUMAResourcesOperator: %w", err)
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	hasCRD, err := getLiving(ctx, r, manifests.NRTDefinitionName, crd)
	if err != nil {
		return fmt.Errorf("reading CRD %s: %w", manifests.NRTDefinitionName, err)
	}
	served := hasCRD && apihelpers.HasServedCRDVersion(crd, "v1alpha2")
	switch {
	case !hasOperator:
		conditions.Warn(v1.ConditionReportsAvailable, v1.ReasonNoOperator, fmt.Sprintf(
			"there is no NUMAResourcesOperator, so Nearside reports on no node, and only pods that ask for no alignment run; create one named %s",
			v1.OperatorObjectName))
	case !served:
		conditions.Warn(v1.ConditionReportsAvailable, v1.ReasonNoNRTAPI, fmt.Sprintf(
			"CRD %s does not serve v1alpha2, so no node has a report; see the conditions of the NUMAResourcesOperator", manifests.NRTDefinitionName))
	default:
		conditions.Mark(v1.ConditionReportsAvailable, true, "")
	}
	if !served {
		conditions.Put(v1.ConditionPredictionExact, metav1.ConditionUnknown, v1.ReasonNoReports, "no node has a report")
	}
	return nil
}

func (r *NUMAResourcesSchedulerReconciler) route(ctx context.Context, nrs *v1.NUMAResourcesScheduler, o manifests.SchedulerOptions, conditions *condition.Set) error {
	if !r.Cluster.MutatingPolicies {
		conditions.Put(v1.ConditionRoutingAvailable, metav1.ConditionFalse, v1.ReasonAdmissionAPIIsOff, fmt.Sprintf(
			"the namespace label %s needs Kubernetes 1.36 or later; set spec.schedulerName to %s in each pod", v1.RoutingLabel, o.SchedulerName()))
		return nil
	}
	var classes resourcev1.DeviceClassList
	if err := r.List(ctx, &classes); err != nil {
		return fmt.Errorf("listing DeviceClasses: %w", err)
	}
	for _, class := range classes.Items {
		if name := class.Spec.ExtendedResourceName; name != nil {
			o.ClassResources = append(o.ClassResources, *name)
		}
	}
	if err := r.helper.Apply(ctx, nrs, r.SchedulerManifests.Routing(o)...); err != nil {
		return err
	}
	conditions.Mark(v1.ConditionRoutingAvailable, true, "label a namespace "+v1.RoutingLabel+"=enabled to send its pods to this scheduler")
	return nil
}

func describeScheduler(nrs *v1.NUMAResourcesScheduler, o manifests.SchedulerOptions, deployment *appsv1.Deployment, conditions *condition.Set) {
	nrs.Status = v1.NUMAResourcesSchedulerStatus{
		Deployment:        v1.NamespacedName{Namespace: deployment.Namespace, Name: deployment.Name},
		SchedulerName:     o.SchedulerName(),
		CacheResyncPeriod: &metav1.Duration{Duration: o.CacheResyncPeriod()},
		RelatedObjects: []v1.RelatedObject{
			{Resource: "namespaces", Name: deployment.Namespace},
			{Group: appsv1.GroupName, Resource: "deployments", Namespace: deployment.Namespace, Name: deployment.Name},
		},
	}
	conditions.Mark(v1.ConditionDedicatedInformerActive, o.Informer() == v1.SchedulerInformerDedicated, "")
	if nrs.Spec.SchedulerImage == "" {
		conditions.Mark(v1.ConditionPredictionExact, true, "")
	} else {
		conditions.Warn(v1.ConditionPredictionExact, v1.ReasonCustomImage,
			"spec.imageSpec runs another scheduler; clear it for exact prediction, NUMA-aware preemption and spec.makeRoom")
	}
}

func awaitDeployment(d *appsv1.Deployment) error {
	s, available := &d.Status, false
	if s.ObservedGeneration < d.Generation {
		return condition.Waiting(v1.ConditionProgressing, "%s/%s is updating", d.Namespace, d.Name)
	}
	for _, c := range s.Conditions {
		holds := c.Status == corev1.ConditionTrue
		if (c.Type == appsv1.DeploymentReplicaFailure && holds) || (c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse) {
			return condition.Blocked(v1.ReasonRolloutFailed, "%s/%s: %s; see its pods' events and logs", d.Namespace, d.Name, cmp.Or(c.Message, c.Reason))
		}
		available = available || (c.Type == appsv1.DeploymentAvailable && holds)
	}
	if available && s.UpdatedReplicas == *d.Spec.Replicas && s.Replicas == s.UpdatedReplicas {
		return nil
	}
	return condition.Waiting(v1.ConditionProgressing, "%s/%s is updating: of %d pods, %d are current and %d are available",
		d.Namespace, d.Name, *d.Spec.Replicas, s.UpdatedReplicas, s.AvailableReplicas)
}

// SetupWithManager registers the controller.
func (r *NUMAResourcesSchedulerReconciler) SetupWithManager(mgr ctrl.Manager) error {
	r.helper = deployer.NewHelper(r.Client, mgr.GetAPIReader(), r.Scheme)
	kinds := append(workloadKinds(), &appsv1.Deployment{}, &apiextensionsv1.CustomResourceDefinition{}, &v1.NUMAResourcesOperator{})
	if r.Cluster.MutatingPolicies {
		kinds = append(kinds, &admissionv1.MutatingAdmissionPolicy{}, &admissionv1.MutatingAdmissionPolicyBinding{}, &resourcev1.DeviceClass{})
	}
	wake := wakeFor(v1.SchedulerObjectName, settle)
	b := ctrl.NewControllerManagedBy(mgr).For(&v1.NUMAResourcesScheduler{}).
		Watches(&corev1.Node{}, wake, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&corev1.Pod{}, wake, builder.WithPredicates(summaryChanged))
	for _, kind := range kinds {
		b = b.Watches(kind, wake)
	}
	return b.Complete(r)
}
