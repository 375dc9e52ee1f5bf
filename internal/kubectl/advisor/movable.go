package advisor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/numa"
)

// movable is a pod that may be evicted.
type movable struct {
	pod *corev1.Pod
	// budget is nil if none covers the pod.
	budget *policyv1.PodDisruptionBudget
	// query is that of the pod's replacement. It is made when first needed.
	query *query
	// havens are some of the other nodes that have room for it now, and all of them if there are few.
	havens []*Node
}

// budgets are a namespace's disruption budgets, with their selectors parsed.
type budgets map[string][]budget

type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
}

func (c *Cluster) budgets() budgets {
	all := budgets{}
	for i := range c.Snapshot.Budgets {
		b := &c.Snapshot.Budgets[i]
		all[b.Namespace] = append(all[b.Namespace], budget{b, selectorOf(b.Spec.Selector)})
	}
	return all
}

// newMovable says why not, if the pod must stay.
func (c *Cluster) newMovable(pod *corev1.Pod, budgets budgets) (m *movable, whyNot string) {
	if whyNot = c.whyFixed(pod); whyNot != "" {
		return nil, whyNot
	}
	m = &movable{pod: pod}
	for _, b := range budgets[pod.Namespace] {
		if !b.selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		// The API server evicts no pod that has two budgets, or one whose status is out of date.
		if m.budget != nil || b.Status.DisruptionsAllowed < 1 || b.Status.ObservedGeneration < b.Generation {
			return nil, "disruption budget"
		}
		m.budget = b.PodDisruptionBudget
	}
	return m, ""
}

func (c *Cluster) whyFixed(pod *corev1.Pod) string {
	owner := metav1.GetControllerOf(pod)
	switch {
	case belongsToNode(pod):
		return "part of its node"
	case owner == nil:
		return "no controller"
	case owner.Kind == "Job":
		return "a Job would count it as failed"
	case pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false", pod.Annotations["karpenter.sh/do-not-disrupt"] == "true":
		return "annotated against eviction"
	case len(pod.Spec.ResourceClaims) > 0, slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return !c.canFollow(pod, &v) }):
		return "claims that cannot be checked"
	case !c.routed(pod) && (schedulerOf(pod) != corev1.DefaultSchedulerName || !numa.NewPod(pod).Indifferent()):
		return "another scheduler"
	case c.Snapshot.Lacks(snapshot.ResourceBudgets):
		return "disruption budgets cannot be read"
	}
	return ""
}

// canFollow reports whether it is known from which nodes the pod's replacement can reach the volume.
func (c *Cluster) canFollow(pod *corev1.Pod, volume *corev1.Volume) bool {
	if claim := volume.PersistentVolumeClaim; claim != nil {
		return c.volumes[types.NamespacedName{Namespace: pod.Namespace, Name: claim.ClaimName}] != nil
	}
	return volume.Ephemeral == nil
}

// withinBudgets reports whether all of the pods may be down at once.
func withinBudgets(set []*movable) bool {
	evicted := map[*policyv1.PodDisruptionBudget]int32{}
	for _, m := range set {
		if evicted[m.budget]++; m.budget != nil && evicted[m.budget] > m.budget.Status.DisruptionsAllowed {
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
