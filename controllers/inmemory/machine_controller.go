package inmemory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
	"github.com/nearside-operator/nearside/internal/module/inmemory/server"
)

// InMemoryMachineReconciler starts the parts of each InMemoryMachine as their timers end, and applies its faults.
type InMemoryMachineReconciler struct {
	client.Client
	CloudManager cloud.Manager
	APIServerMux *server.WorkloadClustersMux

	// WatchFilterValue, if set, is the watch-filter label of the objects whose events count.
	WatchFilterValue string
}

const byCluster = "cluster"

// SetupWithManager registers the controller.
func (r *InMemoryMachineReconciler) SetupWithManager(ctx context.Context, mgr ctrl.Manager, options controller.Options) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &infrav1.InMemoryMachine{}, byCluster, func(obj client.Object) []string {
		return []string{obj.GetLabels()[clusterv1.ClusterNameLabel]}
	}); err != nil {
		return err
	}
	infrastructureOf := func(_ context.Context, machine client.Object) []ctrl.Request {
		return requestFor(machine.GetNamespace(), machine.(*clusterv1.Machine).Spec.InfrastructureRef, inMemoryMachineKind)
	}
	machinesOfCluster := func(ctx context.Context, cluster client.Object) []ctrl.Request {
		return r.requests(ctx, cluster.GetNamespace(), cluster.GetName())
	}
	return ctrl.NewControllerManagedBy(mgr).For(&infrav1.InMemoryMachine{}).
		Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(infrastructureOf)).
		Watches(&infrav1.InMemoryCluster{}, handler.EnqueueRequestsFromMapFunc(r.InMemoryClusterToInMemoryMachines)).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(machinesOfCluster), builder.WithPredicates(clusterChanged)).
		WithEventFilter(watchFilter(r.WatchFilterValue)).WithOptions(options).Complete(r)
}

// InMemoryClusterToInMemoryMachines returns a request for each machine of the Cluster that owns an InMemoryCluster.
func (r *InMemoryMachineReconciler) InMemoryClusterToInMemoryMachines(ctx context.Context, o client.Object) []ctrl.Request {
	var requests []ctrl.Request
	for _, ref := range ownerRefs(o, clusterv1.ClusterKind) {
		requests = append(requests, r.requests(ctx, o.GetNamespace(), ref.Name)...)
	}
	return requests
}

func (r *InMemoryMachineReconciler) requests(ctx context.Context, namespace, cluster string) []ctrl.Request {
	machines, err := machinesOf(ctx, r, namespace, cluster)
	if err != nil && ctx.Err() == nil {
		ctrl.LoggerFrom(ctx).Error(err, "Could not list a cluster's machines", "Cluster", cluster)
	}
	requests := make([]ctrl.Request, len(machines))
	for i := range machines {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&machines[i])
	}
	return requests
}

// machinesOf returns the cache's own objects, by name.
func machinesOf(ctx context.Context, c client.Reader, namespace, cluster string) ([]infrav1.InMemoryMachine, error) {
	var list infrav1.InMemoryMachineList
	err := c.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{byCluster: cluster}, client.UnsafeDisableDeepCopy)
	slices.SortFunc(list.Items, func(a, b infrav1.InMemoryMachine) int { return strings.Compare(a.Name, b.Name) })
	return list.Items, err
}

// Reconcile takes one InMemoryMachine as far as its timers allow, or takes it down.
func (r *InMemoryMachineReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	obj := &infrav1.InMemoryMachine{}
	if err := r.Get(ctx, req.NamespacedName, obj); err != nil {
		if apierrors.IsNotFound(err) {
			r.CloudManager.StopMachine(req.NamespacedName)
		}
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	before := obj.DeepCopy()
	wait, outcome := r.converge(ctx, obj)
	if outcome != nil {
		markFailed(obj, infrav1.ConditionReady, outcome)
	}
	return conclude(ctx, r, before, obj, func(to, from *infrav1.InMemoryMachine) { to.Status = from.Status }, wait, outcome)
}

func (r *InMemoryMachineReconciler) converge(ctx context.Context, obj *infrav1.InMemoryMachine) (time.Duration, error) {
	owner, err := machineOf(ctx, r, obj)
	if err != nil {
		return 0, err
	}
	if owner != nil { // a restart finds a cluster's machines by this label
		metav1.SetMetaDataLabel(&obj.ObjectMeta, clusterv1.ClusterNameLabel, owner.Spec.ClusterName)
	}
	cluster, err := find[clusterv1.Cluster](ctx, r, obj.Namespace, obj.Labels[clusterv1.ClusterNameLabel])
	if err != nil {
		return 0, err
	}
	if obj.DeletionTimestamp == nil {
		controllerutil.AddFinalizer(obj, infrav1.MachineFinalizer)
	}
	switch {
	case markPaused(obj, cluster):
	case obj.DeletionTimestamp != nil:
		r.CloudManager.StopMachine(client.ObjectKeyFromObject(obj))
		controllerutil.RemoveFinalizer(obj, infrav1.MachineFinalizer)
		mark(obj, infrav1.ConditionReady, false, infrav1.ReasonDeleting, "")
	case owner == nil:
		markOwnerless(obj, machineKind)
	case cluster == nil:
		mark(obj, infrav1.ConditionReady, false, infrav1.ReasonWaitingForOwner,
			fmt.Sprintf("Machine %s is of Cluster %s, which does not exist; create that", owner.Name, owner.Spec.ClusterName))
	case obj.Status.StartedAt != nil || hasVM(obj) || passesGates(obj, owner, cluster):
		return r.provision(ctx, obj, owner, cluster)
	}
	return 0, nil
}

// passesGates reports whether the VM may start, and marks why not.
func passesGates(obj *infrav1.InMemoryMachine, owner *clusterv1.Machine, cluster *clusterv1.Cluster) bool {
	var reason, message string
	switch initialization := cluster.Status.Initialization; {
	case !ptr.Deref(initialization.InfrastructureProvisioned, false):
		reason, message = infrav1.ReasonWaitingForClusterInfrastructure, fmt.Sprintf("the infrastructure of Cluster %s is not provisioned", cluster.Name)
	case owner.Spec.Bootstrap.DataSecretName != nil:
		return true
	case !metav1.HasLabel(owner.ObjectMeta, clusterv1.MachineControlPlaneLabel) && !ptr.Deref(initialization.ControlPlaneInitialized, false):
		reason, message = infrav1.ReasonWaitingControlPlaneInitialized, fmt.Sprintf("the control plane of Cluster %s is not initialized", cluster.Name)
	default:
		reason, message = infrav1.ReasonWaitingForBootstrapData, fmt.Sprintf("Machine %s has no bootstrap data", owner.Name)
	}
	mark(obj, infrav1.ConditionVMProvisioned, false, reason, message)
	mark(obj, infrav1.ConditionReady, false, reason, message)
	return false
}

func (r *InMemoryMachineReconciler) provision(ctx context.Context, obj *infrav1.InMemoryMachine,
	owner *clusterv1.Machine, cluster *clusterv1.Cluster) (time.Duration, error) {
	infrastructure, err := r.infrastructureOf(ctx, cluster)
	if err != nil {
		return 0, err
	}
	// A machine that has begun to start is never held back, so an edit or a new rule takes no Node away.
	_, unfit := hardwareOf(obj.Spec.Shape, owner.Spec.Version)
	if err := cmp.Or(unfit, checkFailureDomain(owner, infrastructure)); err != nil && obj.Status.StartedAt == nil && !hasVM(obj) {
		markFailed(obj, infrav1.ConditionReady, err)
		return 0, nil
	}
	served := r.CloudManager.Cluster(client.ObjectKeyFromObject(infrastructure))
	if served == nil {
		// After a restart the cluster is about to be restored, so a started machine keeps its conditions.
		if obj.Status.StartedAt == nil {
			mark(obj, infrav1.ConditionReady, false, infrav1.ReasonWaitingForClusterInfrastructure,
				fmt.Sprintf("InMemoryCluster %s is not being served; see its conditions", infrastructure.Name))
		}
		return shortWait, nil
	}
	p, err := r.run(ctx, obj, owner, served)
	if err != nil {
		return 0, err
	}
	p.unfit = unfit
	report(obj, p)
	return p.wait, nil
}

func (r *InMemoryMachineReconciler) run(ctx context.Context, obj *infrav1.InMemoryMachine, owner *clusterv1.Machine, served *cloud.Cluster) (progress, error) {
	now := time.Now().Truncate(time.Microsecond)
	if obj.Status.StartedAt == nil {
		obj.Status.StartedAt = new(metav1.NewMicroTime(now))
	}
	p := progressOf(obj, owner, now)
	// Each new API server reads the authorities afresh, so a rollout takes up new ones.
	isNew := !meta.IsStatusConditionTrue(obj.Status.Conditions, infrav1.ConditionAPIServerProvisioned)
	if p.machine.APIServer && (isNew || !r.APIServerMux.Trusts(served.Key)) {
		if err := trust(ctx, r, r.APIServerMux, served.Key, owner.Spec.ClusterName); err != nil {
			return p, err
		}
	}
	return p, r.CloudManager.RunMachine(served, p.machine)
}

// infrastructureOf returns the InMemoryCluster that a Cluster names and owns.
func (r *InMemoryMachineReconciler) infrastructureOf(ctx context.Context, cluster *clusterv1.Cluster) (*infrav1.InMemoryCluster, error) {
	named := requestFor(cluster.Namespace, cluster.Spec.InfrastructureRef, inMemoryClusterKind)
	if len(named) == 0 {
		return nil, fmt.Errorf("the infrastructure of Cluster %s is not an InMemoryCluster; use that provider's machines", cluster.Name)
	}
	infrastructure, err := find[infrav1.InMemoryCluster](ctx, r, cluster.Namespace, named[0].Name)
	if err != nil {
		return nil, err
	}
	if infrastructure == nil || !slices.ContainsFunc(infrastructure.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == cluster.UID }) {
		return nil, blocked(infrav1.ReasonWaitingForClusterInfrastructure,
			"Cluster %s owns no InMemoryCluster %s; create one for it alone, and name that in its spec.infrastructureRef", cluster.Name, named[0].Name)
	}
	return infrastructure, nil
}

// checkFailureDomain takes any domain where the cluster lists none.
func checkFailureDomain(owner *clusterv1.Machine, infrastructure *infrav1.InMemoryCluster) error {
	wanted, domains := owner.Spec.FailureDomain, infrastructure.Spec.FailureDomains
	if wanted == "" || len(domains) == 0 || slices.ContainsFunc(domains, func(d infrav1.FailureDomain) bool { return d.Name == wanted }) {
		return nil
	}
	return blocked(infrav1.ReasonUnknownFailureDomain,
		"Machine %s asks for the failure domain %q; add it to spec.failureDomains of InMemoryCluster %s, or ask for another", owner.Name, wanted, infrastructure.Name)
}

func report(obj *infrav1.InMemoryMachine, p progress) {
	var started []string
	for _, s := range p.stages {
		mark(obj, s.condition(), s.started, s.reason, s.message)
		if s.started {
			started = append(started, string(s.part))
		}
	}
	// A failure says more than a timer that still runs.
	i := slices.IndexFunc(p.stages, func(s stage) bool { return s.reason == infrav1.ReasonProvisioningFailed })
	if i < 0 {
		i = slices.IndexFunc(p.stages, func(s stage) bool { return !s.started })
	}
	switch {
	case p.unfit != nil:
		markFailed(obj, infrav1.ConditionReady, p.unfit)
	case i < 0:
		mark(obj, infrav1.ConditionReady, true, infrav1.ReasonReady, "")
	default:
		mark(obj, infrav1.ConditionReady, false, p.stages[i].reason, p.stages[i].message)
	}
	if vm := p.stages[0]; vm.started {
		metav1.SetMetaDataAnnotation(&obj.ObjectMeta, infrav1.StartedAnnotation, strings.Join(started, ","))
		obj.Status.FailureDomain = cmp.Or(obj.Status.FailureDomain, p.machine.FailureDomain)
		obj.Spec.ProviderID = infrav1.ProviderIDPrefix + obj.Name
		obj.Status.Initialization.Provisioned = true
		obj.Status.Addresses = []infrav1.MachineAddress{
			{Type: string(corev1.NodeInternalIP), Address: cloud.Address(obj.Namespace, obj.Name)}, {Type: string(corev1.NodeHostName), Address: obj.Name},
		}
	}
}
