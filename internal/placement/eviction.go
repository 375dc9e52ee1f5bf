package placement

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nearside-operator/nearside/internal/podinfo"
)

// DrainEvicts reports whether `kubectl drain --ignore-daemonsets` evicts a pod that has not ended.
// It does evict the pods of other projects' DaemonSets, which then come back.
func DrainEvicts(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	ofDaemonSet := owner != nil && owner.Kind == "DaemonSet" && owner.APIVersion == "apps/v1"
	return !ofDaemonSet && !podinfo.IsMirror(pod)
}

// ToleratesCordon reports whether a scheduler may put the pod on a cordoned node.
func ToleratesCordon(pod *corev1.Pod) bool { return tolerates(pod, &Cordon) }

// WithCordon returns the node once it has been cordoned or uncordoned, and its taint has followed.
func (n *Node) WithCordon(cordoned bool) *Node {
	after, object := *n, *n.Object
	object.Spec.Unschedulable = cordoned
	object.Spec.Taints = slices.DeleteFunc(slices.Clone(object.Spec.Taints), func(t corev1.Taint) bool { return t.MatchTaint(&Cordon) })
	if cordoned {
		object.Spec.Taints = append(object.Spec.Taints, Cordon)
	}
	after.Object = &object
	return &after
}

// WithCordons is [Node.WithCordon] for those of the named nodes that exist.
func (c *Cluster) WithCordons(cordoned bool, names ...string) *Cluster {
	var changed []*Node
	for _, name := range names {
		if n := c.Node(name); n != nil {
			changed = append(changed, n.WithCordon(cordoned))
		}
	}
	return c.WithNodes(changed...)
}

// disruptionBudgets are by namespace, with their selectors parsed.
type disruptionBudgets map[string][]disruptionBudget

type disruptionBudget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
}

func indexDisruptionBudgets(budgets []policyv1.PodDisruptionBudget) disruptionBudgets {
	all := disruptionBudgets{}
	for i := range budgets {
		b := &budgets[i]
		all[b.Namespace] = append(all[b.Namespace], disruptionBudget{b, selectorOf(b.Spec.Selector)})
	}
	return all
}

// of lists the budgets that select the pod. The API server evicts no pod that has more than one.
func (all disruptionBudgets) of(pod *corev1.Pod) (budgets []*policyv1.PodDisruptionBudget) {
	for _, b := range all[pod.Namespace] {
		if b.selector.Matches(labels.Set(pod.Labels)) {
			budgets = append(budgets, b.PodDisruptionBudget)
		}
	}
	return budgets
}

// whyForbids is empty if the API server would let one more of the budget's healthy pods be evicted.
func whyForbids(b *policyv1.PodDisruptionBudget) string {
	switch {
	case b.Status.ObservedGeneration < b.Generation:
		return fmt.Sprintf("disruption budget %s has changed, and allows no eviction until its status follows", b.Name)
	case b.Status.DisruptionsAllowed < 1:
		return fmt.Sprintf("disruption budget %s allows no eviction: it needs %d healthy, and has %d", b.Name, b.Status.DesiredHealthy, b.Status.CurrentHealthy)
	}
	return ""
}

// ignoresBudgets reports whether the API server evicts the pod without looking for a budget.
func ignoresBudgets(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodPending || pod.DeletionTimestamp != nil
}

// evictsUnhealthy reports whether the budget lets the pod go without counting it, because it is not ready.
func evictsUnhealthy(b *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	always := b.Spec.UnhealthyPodEvictionPolicy != nil && *b.Spec.UnhealthyPodEvictionPolicy == policyv1.AlwaysAllow
	met := b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy
	return !podinfo.IsReady(pod) && (always || met)
}
