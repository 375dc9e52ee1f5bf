package workload

import (
	"crypto/sha1"
	"encoding/hex"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// maxExclusive is the most groups that get a template each.
const maxExclusive = 64

// keepsApart reports whether each of so many groups is to be given a domain of the topology for itself.
func (s *source) keepsApart(topology string, groups int) bool {
	if topology != "" && groups > maxExclusive {
		s.note("not checked, as there are more than %d groups: that each has a %.100s to itself", maxExclusive, topology)
	}
	return topology != "" && groups > 0 && groups <= maxExclusive
}

// exclusive gives the template the affinity by which JobSet and LeaderWorkerSet keep one
// group's pods together, and other groups' away. It returns the label that names the group.
func (s *source) exclusive(t *Template, topology, label, group string) map[string]string {
	sum := sha1.Sum([]byte(s.Namespace + "/" + group))
	key := []string{hex.EncodeToString(sum[:])}
	term := func(requirements ...metav1.LabelSelectorRequirement) corev1.PodAffinityTerm {
		return corev1.PodAffinityTerm{TopologyKey: topology, LabelSelector: &metav1.LabelSelector{MatchExpressions: requirements}}
	}
	t.Pod, t.exclusive = t.Pod.DeepCopy(), true
	affinity := ptr.Deref(t.Pod.Spec.Affinity, corev1.Affinity{})
	together, apart := ptr.Deref(affinity.PodAffinity, corev1.PodAffinity{}), ptr.Deref(affinity.PodAntiAffinity, corev1.PodAntiAffinity{})
	together.RequiredDuringSchedulingIgnoredDuringExecution = append(together.RequiredDuringSchedulingIgnoredDuringExecution,
		term(metav1.LabelSelectorRequirement{Key: label, Operator: metav1.LabelSelectorOpIn, Values: key}))
	apart.RequiredDuringSchedulingIgnoredDuringExecution = append(apart.RequiredDuringSchedulingIgnoredDuringExecution, term(
		metav1.LabelSelectorRequirement{Key: label, Operator: metav1.LabelSelectorOpExists},
		metav1.LabelSelectorRequirement{Key: label, Operator: metav1.LabelSelectorOpNotIn, Values: key}))
	affinity.PodAffinity, affinity.PodAntiAffinity = &together, &apart
	t.Pod.Spec.Affinity = &affinity
	return map[string]string{label: key[0]}
}
