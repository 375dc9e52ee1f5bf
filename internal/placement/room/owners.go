package room

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/podquota"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// owners knows whether a pod's controller would replace it with a like one. Its keys are the controllers' UIDs.
type owners struct {
	replicaSets  map[types.UID]*appsv1.ReplicaSet
	statefulSets map[types.UID]*appsv1.StatefulSet
	jobs         map[types.UID]*batchv1.Job
	// revisions counts the ReplicaSets of each Deployment that have or want pods.
	revisions map[types.UID]int
	// ready counts the pods that are, and unready has the controllers with any other.
	ready   map[types.UID]int32
	unready sets.Set[types.UID]
	// quotas is by namespace.
	quotas map[string]podquota.Quotas
}

func byUID[T metav1.Object](objects []T) map[types.UID]T {
	index := make(map[types.UID]T, len(objects))
	for _, object := range objects {
		index[object.GetUID()] = object
	}
	return index
}

func (p *Planner) indexOwners() *owners {
	o := &owners{
		replicaSets: byUID(p.ReplicaSets), statefulSets: byUID(p.StatefulSets), jobs: byUID(p.Jobs),
		revisions: map[types.UID]int{}, ready: map[types.UID]int32{}, unready: sets.New[types.UID](), quotas: map[string]podquota.Quotas{},
	}
	for _, set := range p.ReplicaSets {
		if ptr.Deref(set.Spec.Replicas, 1) > 0 || set.Status.Replicas > 0 {
			o.revisions[controllerOf(set)]++
		}
	}
	for _, n := range p.Cluster.Nodes {
		o.count(n.Pods)
	}
	o.count(p.Cluster.Waiting)
	for _, quota := range p.Quotas {
		o.quotas[quota.Namespace] = append(o.quotas[quota.Namespace], quota)
	}
	return o
}

func (o *owners) count(pods []*corev1.Pod) {
	for _, pod := range pods {
		switch {
		case pod.DeletionTimestamp != nil:
		case podinfo.IsReady(pod):
			o.ready[controllerOf(pod)]++
		default:
			o.unready.Insert(controllerOf(pod))
		}
	}
}

const (
	updating = "its owner is being updated"
	degraded = "not all of its owner's pods are ready"
)

// whyNotReplaced takes the word of the pod's author for a controller that may make no replacement, or whose pod may lose its work.
func (o *owners) whyNotReplaced(pod *corev1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return "no controller"
	}
	switch kind := owner.APIVersion + "/" + owner.Kind; {
	case o.unready.Has(owner.UID):
		return degraded
	case kind == "apps/v1/ReplicaSet":
		return o.ofReplicaSet(pod, o.replicaSets[owner.UID])
	case kind == "apps/v1/StatefulSet":
		return o.ofStatefulSet(pod, o.statefulSets[owner.UID])
	case !isVouchedFor(pod):
		return "its owner is no ReplicaSet or StatefulSet, and it has no " + wellknown.MovableAnnotation
	case kind == "batch/v1/Job" && !ignoresEvictions(o.jobs[owner.UID]):
		return "a Job would count it as failed"
	}
	return ""
}

func (o *owners) ofReplicaSet(pod *corev1.Pod, set *appsv1.ReplicaSet) string {
	switch {
	case set == nil || set.DeletionTimestamp != nil:
		return "its owner is gone"
	case set.Status.ObservedGeneration < set.Generation:
		return updating
	case controllerOf(set) != "" && o.revisions[controllerOf(set)] > 1:
		return updating
	case controllerOf(set) == "" && !madeFrom(pod, &set.Spec.Template): // a Deployment never changes the template
		return updating
	}
	return o.ofReplicas(pod, set.Spec.Replicas, &set.Spec.Template)
}

func (o *owners) ofStatefulSet(pod *corev1.Pod, set *appsv1.StatefulSet) string {
	switch {
	case set == nil || set.DeletionTimestamp != nil:
		return "its owner is gone"
	case set.Status.ObservedGeneration < set.Generation:
		return updating
	case set.Status.UpdatedReplicas < set.Status.Replicas: // also after a rollback, when the two revisions are equal
		return updating
	}
	return o.ofReplicas(pod, set.Spec.Replicas, &set.Spec.Template)
}

func (o *owners) ofReplicas(pod *corev1.Pod, replicas *int32, template *corev1.PodTemplateSpec) string {
	switch {
	case o.ready[controllerOf(pod)] != ptr.Deref(replicas, 1):
		return degraded
	case template.Spec.NodeName != "":
		return "its template names the node"
	}
	return placement.WhyUnlike(pod, &template.Spec)
}

// madeFrom reports whether the pod has all that the template says about where it can go. Admission may have added more.
func madeFrom(pod *corev1.Pod, template *corev1.PodTemplateSpec) bool {
	wanted, actual := template.Spec.DeepCopy(), pod.Spec.DeepCopy()
	podinfo.StripSpec(wanted)
	podinfo.StripSpec(actual)
	if _, routed := pod.Annotations[wellknown.RoutedAnnotation]; routed {
		actual.SchedulerName = corev1.DefaultSchedulerName
	}
	return equality.Semantic.DeepDerivative(wanted, actual) &&
		template.Annotations[wellknown.AlignmentAnnotation] == pod.Annotations[wellknown.AlignmentAnnotation]
}

// killed are the exit codes of a container that SIGKILL or SIGTERM has ended.
var killed = []int32{137, 143}

// ignoresEvictions reports whether the Job, which may be nil, does not count an evicted pod as failed. The first rule that matches decides.
func ignoresEvictions(job *batchv1.Job) bool {
	if job == nil || job.DeletionTimestamp != nil || job.Spec.PodFailurePolicy == nil {
		return false
	}
	for _, rule := range job.Spec.PodFailurePolicy.Rules {
		ignores := rule.Action == batchv1.PodFailurePolicyActionIgnore
		if slices.Contains(rule.OnPodConditions, batchv1.PodFailurePolicyOnPodConditionsPattern{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}) {
			return ignores
		}
		codes := rule.OnExitCodes
		matches := func(code int32) bool {
			return slices.Contains(codes.Values, code) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn)
		}
		if !ignores && codes != nil && slices.ContainsFunc(killed, matches) {
			return false
		}
	}
	return false
}
