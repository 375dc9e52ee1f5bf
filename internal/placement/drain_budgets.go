package placement

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
)

// checkBudgets counts on kubectl to try an eviction again until the budget allows it.
func (d *drain) checkBudgets(unreplaced []*corev1.Pod, lost map[*policyv1.PodDisruptionBudget]int) {
	index := indexDisruptionBudgets(d.options.DisruptionBudgets)
	var budgets []*policyv1.PodDisruptionBudget
	guarded := map[*policyv1.PodDisruptionBudget][]*corev1.Pod{}
	for _, pod := range d.Evicted {
		switch own := index.of(pod); {
		case len(own) == 0, ignoresBudgets(pod):
		case len(own) > 1:
			d.refuse(DrainBudget, fmt.Sprintf("disruption budgets %s and %s overlap, and the API server evicts no pod that has two", own[0].Name, own[1].Name), pod)
		case !evictsUnhealthy(own[0], pod):
			if guarded[own[0]] == nil {
				budgets = append(budgets, own[0])
			}
			guarded[own[0]] = append(guarded[own[0]], pod)
		}
	}
	for _, b := range budgets {
		pods, allowed := guarded[b], int(b.Status.DisruptionsAllowed)
		atOnce := len(pods) <= allowed-lost[b]
		for _, pod := range pods {
			if slices.Contains(unreplaced, pod) {
				lost[b]++
			}
		}
		switch why := whyForbids(b); {
		case why != "":
			d.refuse(DrainBudget, why, pods...)
		case atOnce:
		case lost[b] >= allowed:
			d.refuse(DrainBudget, fmt.Sprintf("disruption budget %s would be used up by pods that nothing replaces", b.Name), pods...)
		default:
			d.Pacing, d.paced = append(d.Pacing, b), append(d.paced, pods...)
		}
	}
}

// checkPacing looks for a replacement whose affinity or spread is held up by pods that a budget keeps on the drained nodes.
// The budget lets those go only once the replacement is ready, so both would wait for ever.
func (d *drain) checkPacing(before *Cluster) {
	isPaced := func(pod *corev1.Pod) bool { return slices.Contains(d.paced, pod) }
	for _, k := range d.kinds {
		first := slices.IndexFunc(k.pods, isPaced)
		if first < 0 {
			continue
		}
		early := slices.DeleteFunc(slices.Clone(d.Evicted), func(pod *corev1.Pod) bool { return pod != k.pods[first] && isPaced(pod) && k.Query.Watches(pod) })
		if len(early) == len(d.Evicted) {
			continue
		}
		step, _ := before.newDrain(d.Nodes, early, d.options)
		step.checkRoom()
		if len(step.Problems) > 0 {
			d.refuse(DrainBudget, "a disruption budget keeps some pods in place until an earlier replacement is ready, "+
				"and its pod affinity or spread could leave that one no node until they have gone", k.pods...)
		}
	}
}
