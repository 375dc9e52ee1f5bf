package placement

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// BelongsToNode reports whether the pod would come straight back if it were evicted.
func BelongsToNode(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return podinfo.IsMirror(pod) || owner != nil && owner.Kind == "DaemonSet"
}

// Evictable lists the pods that do not belong to the node, those with the least CPU first.
func (n *Node) Evictable() []*corev1.Pod {
	pods := slices.DeleteFunc(slices.Clone(n.Pods), BelongsToNode)
	sortByCPU(pods, func(pod *corev1.Pod) *corev1.Pod { return pod })
	return pods
}

// sortByCPU adds up each pod's requests at most once, since that is most of the time of a search.
func sortByCPU[T comparable](items []T, podOf func(T) *corev1.Pod) {
	if len(items) < 2 {
		return
	}
	cpus := make(map[T]int64, len(items))
	for _, item := range items {
		cpus[item] = RequestsOf(podOf(item))[corev1.ResourceCPU]
	}
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(cpus[a], cpus[b]) })
}

// movable is a pod that a plan may evict.
type movable struct {
	pod, replacement *corev1.Pod
	// budget is nil if none covers the pod.
	budget *policyv1.PodDisruptionBudget
	// replicas is the replacement. It is set when first needed.
	replicas Replicas
}

// newMovable says why not, if the pod must stay.
func (c *Cluster) newMovable(pod *corev1.Pod, options MoveOptions, budgets disruptionBudgets) (m *movable, whyNot string) {
	replacement, whyNot := options.Replace(pod)
	whyNot = cmp.Or(c.whyFixed(pod, options.Jobs), whyNot)
	if whyNot != "" {
		return nil, whyNot
	}
	m = &movable{pod: pod, replacement: replacement}
	for _, b := range budgets.of(pod) {
		if m.budget != nil || whyForbids(b) != "" {
			return nil, "disruption budget"
		}
		m.budget = b
	}
	return m, ""
}

func (c *Cluster) whyFixed(pod *corev1.Pod, jobs bool) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	switch {
	case owner == nil:
		return "no controller"
	case owner.Kind == "Job" && !jobs:
		return "a Job would count it as failed"
	case asksToStay(pod, c.input.Now):
		return "annotated against eviction"
	case pod.Labels[wellknown.KueueManagedLabel] == "true":
		return "Kueue would queue its replacement"
	case !c.claimsFollow(pod), slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return !c.canFollow(pod, &v) }):
		return "claims that cannot be checked"
	case len(c.volumeSharers(pod)) > 0:
		return "shares a ReadWriteOnce volume"
	case ToleratesCordon(pod):
		return "tolerates a cordon"
	}
	return ""
}

// WhyUnlike is empty if the template's next pod would come to a scheduler at once, with this pod's size.
func WhyUnlike(pod *corev1.Pod, template *corev1.PodSpec) string {
	if len(template.SchedulingGates) > 0 {
		return "its template has scheduling gates"
	}
	sizes := map[string]corev1.ResourceRequirements{}
	for c := range podinfo.Containers(&pod.Spec) {
		sizes[c.Name] = c.Resources
	}
	// Admission may have added containers and resources, and will do so again.
	same := equality.Semantic.DeepDerivative(template.Resources, pod.Spec.Resources)
	for c := range podinfo.Containers(template) {
		same = same && equality.Semantic.DeepDerivative(c.Resources, sizes[c.Name])
	}
	if !same {
		return "its size is not that of its template"
	}
	return ""
}

// The annotations by which a pod asks other projects not to evict it.
const (
	SafeToEvictAnnotation      = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	DoNotDisruptAnnotation     = "karpenter.sh/do-not-disrupt"
	PreferNoEvictionAnnotation = "descheduler.alpha.kubernetes.io/prefer-no-eviction"
)

// asksToStay counts a duration in Karpenter's annotation from the pod's start.
func asksToStay(pod *corev1.Pod, now time.Time) bool {
	doNotDisrupt := pod.Annotations[DoNotDisruptAnnotation]
	period, err := time.ParseDuration(doNotDisrupt)
	tooYoung := err == nil && (pod.Status.StartTime == nil || now.Before(pod.Status.StartTime.Add(period)))
	_, prefers := pod.Annotations[PreferNoEvictionAnnotation]
	movable, annotated := pod.Annotations[wellknown.MovableAnnotation]
	return annotated && movable != "true" || prefers || tooYoung || doNotDisrupt == "true" || pod.Annotations[SafeToEvictAnnotation] == "false"
}

// KeepsLocalData is false for shared memory and huge pages, which hold nothing that would outlive a restart of the node.
func KeepsLocalData(volume corev1.Volume) bool {
	return volume.HostPath != nil || volume.EmptyDir != nil && volume.EmptyDir.Medium == corev1.StorageMediumDefault
}

// canFollow reports whether it is known from which nodes the pod's replacement can reach the volume.
func (c *Cluster) canFollow(pod *corev1.Pod, volume *corev1.Volume) bool {
	if claim := volume.PersistentVolumeClaim; claim != nil {
		return c.volumes[types.NamespacedName{Namespace: pod.Namespace, Name: claim.ClaimName}] != nil
	}
	return volume.Ephemeral == nil
}

// withinDisruptionBudgets reports whether all of the pods may be down at once.
func withinDisruptionBudgets(set []*movable) bool {
	evicted := map[*policyv1.PodDisruptionBudget]int32{}
	for _, m := range set {
		evicted[m.budget]++
		if m.budget != nil && evicted[m.budget] > m.budget.Status.DisruptionsAllowed {
			return false
		}
	}
	return true
}

func podsOf(set []*movable) []*corev1.Pod {
	pods := make([]*corev1.Pod, len(set))
	for i, m := range set {
		pods[i] = m.pod
	}
	return pods
}
