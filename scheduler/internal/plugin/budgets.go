package plugin

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// budgets are disruption budgets with their selectors parsed. The stock check takes an empty selector to match no pod.
type budgets []parsedBudget

type parsedBudget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
	// allowed is how many more pods may be evicted.
	allowed int32
}

// newBudgets charges the budgets for pods that are already chosen for eviction.
func newBudgets(all []*policyv1.PodDisruptionBudget, chosen []*corev1.Pod) (parsed budgets) {
	for _, object := range all {
		if selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector); err == nil {
			b := parsedBudget{object, selector, object.Status.DisruptionsAllowed}
			b.allowed -= b.cost(chosen)
			parsed = append(parsed, b)
		}
	}
	return parsed
}

// cost leaves out the pods that the budget's status has counted already.
func (b *parsedBudget) cost(pods []*corev1.Pod) (count int32) {
	for _, pod := range pods {
		_, counted := b.Status.DisruptedPods[pod.Name]
		if !counted && pod.Namespace == b.Namespace && b.selector.Matches(labels.Set(pod.Labels)) {
			count++
		}
	}
	return count
}

// protected returns the victims whose eviction would break a budget, if the least important go first.
func (all budgets) protected(set Victims) (protected Victims) {
	spent := make([]int32, len(all))
	for i := len(set) - 1; i >= 0 && len(all) > 0; i-- {
		breaks := false
		for j := range all {
			cost := all[j].cost(set[i].pods)
			spent[j] += cost
			breaks = breaks || cost > 0 && spent[j] > all[j].allowed
		}
		if breaks {
			protected = append(Victims{set[i]}, protected...)
		}
	}
	return protected
}
