package autoscaling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// maxTerms bounds a node affinity, whose terms multiply with those of each volume.
const maxTerms = 64

// requiredTerms are alternatives. They are nil if the pod has no required node affinity.
func requiredTerms(pod *corev1.Pod) []corev1.NodeSelectorTerm {
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	return affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

// withTerms returns a copy of the pod with that node affinity, and with no preferred one.
func withTerms(pod *corev1.Pod, terms []corev1.NodeSelectorTerm) *corev1.Pod {
	next, affinity := *pod, ptr.Deref(pod.Spec.Affinity, corev1.Affinity{})
	affinity.NodeAffinity, next.Spec.Affinity = nil, &affinity
	if terms != nil {
		affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms}}
	}
	return &next
}

// both returns the terms that a node meets if it meets one of a and one of b. Nil is met by every node, and an empty term by none.
func both(a, b []corev1.NodeSelectorTerm) []corev1.NodeSelectorTerm {
	switch {
	case a == nil:
		return b
	case b == nil, equality.Semantic.DeepEqual(a, b):
		return a
	}
	var terms []corev1.NodeSelectorTerm
	for _, x := range a {
		for _, y := range b {
			var term corev1.NodeSelectorTerm
			if !isEmpty(x) && !isEmpty(y) {
				term.MatchExpressions, term.MatchFields = slices.Concat(x.MatchExpressions, y.MatchExpressions), slices.Concat(x.MatchFields, y.MatchFields)
			}
			terms = append(terms, term)
		}
	}
	return terms
}

func isEmpty(term corev1.NodeSelectorTerm) bool {
	return len(term.MatchExpressions)+len(term.MatchFields) == 0
}

// allOf returns the one term that has all of the requirements, or nil if there are none.
func allOf(requirements ...corev1.NodeSelectorRequirement) []corev1.NodeSelectorTerm {
	if len(requirements) == 0 {
		return nil
	}
	return []corev1.NodeSelectorTerm{{MatchExpressions: requirements}}
}

// forNewNodes rewrites terms for nodes whose names are not known yet, since Karpenter ignores a pod that names any node.
// Possible is false if only existing nodes can meet them.
func forNewNodes(terms []corev1.NodeSelectorTerm) (rewritten []corev1.NodeSelectorTerm, possible bool) {
	namesNodes := func(r corev1.NodeSelectorRequirement) bool { return r.Key == corev1.LabelHostname }
	failsNewNodes := func(r corev1.NodeSelectorRequirement) bool {
		return r.Operator != corev1.NodeSelectorOpNotIn && r.Operator != corev1.NodeSelectorOpExists
	}
	for _, term := range terms {
		names := slices.DeleteFunc(slices.Clone(term.MatchExpressions), func(r corev1.NodeSelectorRequirement) bool { return !namesNodes(r) })
		rest := slices.DeleteFunc(slices.Clone(term.MatchExpressions), namesNodes)
		switch {
		case isEmpty(term), slices.ContainsFunc(slices.Concat(names, term.MatchFields), failsNewNodes):
		case len(rest) == 0:
			return nil, true
		default:
			rewritten = append(rewritten, corev1.NodeSelectorTerm{MatchExpressions: rest})
		}
	}
	return rewritten, terms == nil || rewritten != nil
}

// allowsType looks only at what the pod says of instance types, since a declared type lacks a node's other labels.
func allowsType(pod *corev1.Pod, instanceType string) bool {
	if wanted, set := pod.Spec.NodeSelector[corev1.LabelInstanceTypeStable]; set && wanted != instanceType {
		return false
	}
	rejects := func(r corev1.NodeSelectorRequirement) bool {
		listed := slices.Contains(r.Values, instanceType)
		return r.Key == corev1.LabelInstanceTypeStable && (r.Operator == corev1.NodeSelectorOpIn && !listed || r.Operator == corev1.NodeSelectorOpNotIn && listed)
	}
	terms := requiredTerms(pod)
	return terms == nil || slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool { return !slices.ContainsFunc(term.MatchExpressions, rejects) })
}

// volumeReach gives the node affinity of each bound claim's volume, if that has one.
type volumeReach map[types.NamespacedName][]corev1.NodeSelectorTerm

func indexVolumes(volumes []corev1.PersistentVolume) volumeReach {
	reach := volumeReach{}
	for i := range volumes {
		spec := &volumes[i].Spec
		if volumes[i].Status.Phase == corev1.VolumeBound && spec.ClaimRef != nil && spec.NodeAffinity != nil && spec.NodeAffinity.Required != nil {
			reach[types.NamespacedName{Namespace: spec.ClaimRef.Namespace, Name: spec.ClaimRef.Name}] = spec.NodeAffinity.Required.NodeSelectorTerms
		}
	}
	return reach
}

// fold returns the pod with no volumes, and with a node affinity that keeps it where they can be reached. With too many terms, it matches no node.
func (v volumeReach) fold(pod *corev1.Pod) *corev1.Pod {
	terms := requiredTerms(pod)
	var folded [][]corev1.NodeSelectorTerm
	for _, volume := range pod.Spec.Volumes {
		claim := pod.Name + "-" + volume.Name
		if volume.PersistentVolumeClaim != nil {
			claim = volume.PersistentVolumeClaim.ClaimName
		}
		reach := v[types.NamespacedName{Namespace: pod.Namespace, Name: claim}]
		switch {
		case reach == nil, slices.ContainsFunc(folded, func(other []corev1.NodeSelectorTerm) bool { return equality.Semantic.DeepEqual(other, reach) }):
		case len(terms)*len(reach) > maxTerms:
			terms = make([]corev1.NodeSelectorTerm, 1)
		default:
			terms, folded = both(terms, reach), append(folded, reach)
		}
	}
	next := withTerms(pod, terms)
	next.Spec.Volumes = nil
	return next
}
