package makeroom

import (
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	appslisters "k8s.io/client-go/listers/apps/v1"
	batchlisters "k8s.io/client-go/listers/batch/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	policylisters "k8s.io/client-go/listers/policy/v1"
	resourcelisters "k8s.io/client-go/listers/resource/v1"
	jobutil "k8s.io/kubernetes/pkg/controller/job/util"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/room"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/scheduler/internal/plugin"
)

// sources are the caches from which a cluster is read. Reading them locks nothing that the scheduling loop needs for long.
type sources struct {
	sched   *scheduler.Scheduler
	profile framework.Framework
	replica *plugin.Replica

	// These are the scheduler's own.
	pods         corelisters.PodLister
	nodes        corelisters.NodeLister
	namespaces   corelisters.NamespaceLister
	claims       corelisters.PersistentVolumeClaimLister
	volumes      corelisters.PersistentVolumeLister
	budgets      policylisters.PodDisruptionBudgetLister
	replicaSets  appslisters.ReplicaSetLister
	statefulSets appslisters.StatefulSetLister

	// These are nil unless moves are planned.
	quotas    corelisters.ResourceQuotaLister
	jobs      batchlisters.JobLister
	templates resourcelisters.ResourceClaimTemplateLister
}

func newSources(sched *scheduler.Scheduler, profile framework.Framework, replica *plugin.Replica) *sources {
	factory := profile.SharedInformerFactory()
	core, apps := factory.Core().V1(), factory.Apps().V1()
	return &sources{
		sched: sched, profile: profile, replica: replica,
		pods: core.Pods().Lister(), nodes: core.Nodes().Lister(), namespaces: core.Namespaces().Lister(),
		claims: core.PersistentVolumeClaims().Lister(), volumes: core.PersistentVolumes().Lister(),
		budgets:     factory.Policy().V1().PodDisruptionBudgets().Lister(),
		replicaSets: apps.ReplicaSets().Lister(), statefulSets: apps.StatefulSets().Lister(),
	}
}

// watchOwners adds what tells whether a pod would be replaced, and returns false if ctx ends before that is known.
// The informers have a factory of their own, so that scheduling does not depend on the right to list their kinds.
func (s *sources) watchOwners(ctx context.Context) bool {
	factory := informers.NewSharedInformerFactoryWithOptions(s.profile.ClientSet(), 0, informers.WithTransform(strip))
	s.quotas, s.jobs = factory.Core().V1().ResourceQuotas().Lister(), factory.Batch().V1().Jobs().Lister()
	if s.profile.SharedDRAManager() != nil {
		s.templates = factory.Resource().V1().ResourceClaimTemplates().Lister()
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return ctx.Err() == nil
}

func strip(object any) (any, error) {
	switch o := object.(type) {
	case *batchv1.Job:
		meta := metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name, UID: o.UID, ResourceVersion: o.ResourceVersion, DeletionTimestamp: o.DeletionTimestamp}
		meta.Generation = o.Generation
		spec, status := batchv1.JobSpec{PodFailurePolicy: o.Spec.PodFailurePolicy}, batchv1.JobStatus{Conditions: o.Status.Conditions}
		return &batchv1.Job{ObjectMeta: meta, Spec: spec, Status: status}, nil
	case metav1.Object:
		o.SetManagedFields(nil)
		o.SetAnnotations(nil)
	}
	return object, nil
}

// all lists a cache, which cannot fail.
func all[T any](list func(labels.Selector) ([]*T, error)) []*T {
	objects, _ := list(labels.Everything())
	return objects
}

// values makes shallow copies.
func values[T any](objects []*T) []T {
	copies := make([]T, len(objects))
	for i, object := range objects {
		copies[i] = *object
	}
	return copies
}

// current returns the pod as the informer has it, or nil if it has ended or gone.
func (s *sources) current(pod *corev1.Pod) *corev1.Pod {
	now, err := s.pods.Pods(pod.Namespace).Get(pod.Name)
	if err != nil || now.UID != pod.UID {
		return nil
	}
	return now
}

// leaves reports whether the pod is terminating, or has ended or gone.
func (s *sources) leaves(pod *corev1.Pod) bool {
	now := s.current(pod)
	return now == nil || now.DeletionTimestamp != nil
}

// ownerVersion changes when the pod's controller is edited or deleted, or when its Job ends. It is empty for a kind that is not watched.
func (s *sources) ownerVersion(pod *corev1.Pod) string {
	var object metav1.Object
	var err error
	switch owner := metav1.GetControllerOfNoCopy(pod); owner.APIVersion + "/" + owner.Kind {
	case "apps/v1/ReplicaSet":
		object, err = s.replicaSets.ReplicaSets(pod.Namespace).Get(owner.Name)
	case "apps/v1/StatefulSet":
		object, err = s.statefulSets.StatefulSets(pod.Namespace).Get(owner.Name)
	case "batch/v1/Job":
		object, err = s.jobs.Jobs(pod.Namespace).Get(owner.Name)
	default:
		return ""
	}
	if job, isJob := object.(*batchv1.Job); err != nil || object.GetDeletionTimestamp() != nil || isJob && jobutil.IsJobFinished(job) {
		return "ended"
	}
	return fmt.Sprint(object.GetUID(), " ", object.GetGeneration())
}

// read returns the cluster with the pods that are being bound on their nodes, and with the ledgers' own views.
func (s *sources) read(ctx context.Context) room.Input {
	cache := s.replica.Cache()
	in := placement.Input{
		Now: time.Now(), Nodes: values(all(s.nodes.List)), Shared: all(s.pods.List), Selection: *cache.Selection(),
		Namespaces: values(all(s.namespaces.List)), Claims: values(all(s.claims.List)), Volumes: values(all(s.volumes.List)), DRA: s.readDRA(),
	}
	for i, pod := range in.Shared {
		if pod.Spec.NodeName != "" {
			continue
		}
		if assumed, err := s.sched.Cache.GetPod(pod); err == nil {
			in.Shared[i] = assumed
		}
	}
	in.Views, in.Reports = make(map[string]*ledger.View, len(in.Nodes)), make(map[string]*ledger.Report, len(in.Nodes))
	for i := range in.Nodes {
		name := in.Nodes[i].Name
		view := cache.ViewOutsideTrial(name)
		in.Views[name], in.Reports[name] = view, view.Report
	}
	cluster := placement.New(in)
	result := room.Input{Now: in.Now, Cluster: cluster}
	if len(in.Claims) > 0 {
		result.VolumesFit = volumeFiltersOf(s.profile).cached(ctx)
	}
	if s.quotas != nil {
		result.Ours = func(pod *corev1.Pod) bool { return s.getsReplacement(cluster, pod) }
		result.Budgets, result.Quotas = values(all(s.budgets.List)), values(all(s.quotas.List))
		result.ReplicaSets, result.StatefulSets, result.Jobs = all(s.replicaSets.List), all(s.statefulSets.List), all(s.jobs.List)
	}
	return result
}

// readDRA returns nil while DRA is off, and in a cluster without DRA devices.
func (s *sources) readDRA() *placement.DRA {
	manager := s.profile.SharedDRAManager()
	if manager == nil {
		return nil
	}
	// These are caches too.
	classes, _ := manager.DeviceClasses().List()
	if len(classes) == 0 {
		return nil
	}
	published, _ := manager.ResourceSlices().ListWithDeviceTaintRules()
	claims, _ := manager.ResourceClaims().List()
	objects := &placement.DRA{Slices: values(published), Classes: values(classes), Claims: values(claims)}
	if s.templates != nil {
		objects.Templates = values(all(s.templates.List))
	}
	return objects
}

// getsReplacement reports whether this profile gets the pod's replacement. A namespace may have stopped routing its pods.
func (s *sources) getsReplacement(cluster *placement.Cluster, pod *corev1.Pod) bool {
	if _, routed := pod.Annotations[wellknown.RoutedAnnotation]; !routed || pod.Spec.SchedulerName != s.profile.ProfileName() {
		return pod.Spec.SchedulerName == s.profile.ProfileName()
	}
	var classes []resourcev1.DeviceClass
	if devices := cluster.DRA(); devices != nil {
		classes = devices.Classes
	}
	routing := cluster.NamespaceLabels(pod.Namespace)[v1.RoutingLabel]
	return routing == v1.RoutingAll || routing == v1.RoutingEnabled && !dra.MayUse(pod, classes)
}
