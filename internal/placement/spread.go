package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/utils/ptr"
)

// spread is a topology spread constraint that must hold, with the pods that it counts.
type spread struct {
	key, namespace string
	selector       labels.Selector
	minDomains     int
	// slack is how many more pods than the emptiest one a domain may have, and still take the pod.
	slack    int
	eligible map[string]bool

	counts map[string]int
	// levels has the number of domains at each count, so that least is kept without a search.
	levels map[int]int
	least  int
}

func (c *Cluster) newSpreads(q *Query) []*spread {
	constraints := slices.DeleteFunc(slices.Clone(q.Pod.Spec.TopologySpreadConstraints), func(t corev1.TopologySpreadConstraint) bool {
		return t.WhenUnsatisfiable != corev1.DoNotSchedule
	})
	var spreads []*spread
	for _, t := range constraints {
		s := &spread{
			key: t.TopologyKey, namespace: q.Pod.Namespace, selector: narrow(selectorOf(t.LabelSelector), q.Pod, t.MatchLabelKeys, selection.In),
			minDomains: int(ptr.Deref(t.MinDomains, 1)), slack: int(t.MaxSkew), eligible: map[string]bool{}, counts: map[string]int{},
		}
		if s.selector.Matches(labels.Set(q.Pod.Labels)) {
			s.slack--
		}
		for _, n := range c.Nodes {
			if q.spreadsOver(n.Object, &t, constraints) {
				s.eligible[n.Name], s.counts[n.Object.Labels[s.key]] = true, 0
			}
		}
		s.levels = map[int]int{0: len(s.counts)}
		spreads = append(spreads, s)
	}
	return spreads
}

func (q *Query) spreadsOver(node *corev1.Node, t *corev1.TopologySpreadConstraint, all []corev1.TopologySpreadConstraint) bool {
	const honor, ignore = corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore
	unlabelled := func(t corev1.TopologySpreadConstraint) bool { return !labels.Set(node.Labels).Has(t.TopologyKey) }
	return !slices.ContainsFunc(all, unlabelled) &&
		(ptr.Deref(t.NodeAffinityPolicy, honor) == ignore || q.Selects(node)) &&
		(ptr.Deref(t.NodeTaintsPolicy, ignore) == ignore || q.Untolerated(node.Spec.Taints...) == nil)
}

// matches follows the scheduler, for which an empty selector counts no pod.
func (s *spread) matches(pod *corev1.Pod) bool {
	return pod.Namespace == s.namespace && pod.DeletionTimestamp == nil && !s.selector.Empty() && s.selector.Matches(labels.Set(pod.Labels))
}

// count takes a delta of 1 or -1.
func (s *spread) count(node *corev1.Node, pod *corev1.Pod, delta int) {
	if !s.eligible[node.Name] || !s.matches(pod) {
		return
	}
	domain := node.Labels[s.key]
	s.levels[s.counts[domain]]--
	s.counts[domain] += delta
	s.levels[s.counts[domain]]++
	if s.levels[s.least] == 0 || s.counts[domain] < s.least {
		s.least = s.counts[domain]
	}
}

func (s *spread) allows(node *corev1.Node) bool {
	least := s.least
	if len(s.counts) < s.minDomains {
		least = 0
	}
	domain, labelled := node.Labels[s.key]
	return labelled && s.counts[domain]-least <= s.slack
}
