package advisor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/utils/ptr"
)

// spread is a topology spread constraint that must hold, with the pods that it counts.
type spread struct {
	key        string
	selector   labels.Selector
	minDomains int
	// slack is how far above the emptiest domain the pod's own may be before it comes.
	slack    int
	eligible map[string]bool

	counts map[string]int
	// levels has the number of domains at each count, so that least is kept without a search.
	levels map[int]int
	least  int
}

func (c *Cluster) newSpreads(q *query) []*spread {
	constraints := slices.DeleteFunc(slices.Clone(q.pod.Spec.TopologySpreadConstraints), func(t corev1.TopologySpreadConstraint) bool {
		return t.WhenUnsatisfiable != corev1.DoNotSchedule
	})
	var spreads []*spread
	for _, t := range constraints {
		s := &spread{
			key: t.TopologyKey, selector: narrow(selectorOf(t.LabelSelector), q.pod, t.MatchLabelKeys, selection.In),
			minDomains: int(ptr.Deref(t.MinDomains, 1)), slack: int(t.MaxSkew), eligible: map[string]bool{}, counts: map[string]int{},
		}
		if s.selector.Matches(labels.Set(q.pod.Labels)) {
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

func (q *query) spreadsOver(node *corev1.Node, t *corev1.TopologySpreadConstraint, all []corev1.TopologySpreadConstraint) bool {
	const honor, ignore = corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore
	unlabelled := func(t corev1.TopologySpreadConstraint) bool { return !labels.Set(node.Labels).Has(t.TopologyKey) }
	return !slices.ContainsFunc(all, unlabelled) &&
		(ptr.Deref(t.NodeAffinityPolicy, honor) == ignore || q.selects(node)) &&
		(ptr.Deref(t.NodeTaintsPolicy, ignore) == ignore || q.untolerated(node.Spec.Taints) == nil)
}

// count takes a delta of 1 or -1.
func (s *spread) count(node *corev1.Node, pod *corev1.Pod, delta int) {
	if !s.eligible[node.Name] || s.selector.Empty() || !s.selector.Matches(labels.Set(pod.Labels)) {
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
