package controllers

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// requirements match the nodes that meet all of them.
type requirements = []corev1.NodeSelectorRequirement

func requirementsOf(equal map[string]string, expressions []metav1.LabelSelectorRequirement) requirements {
	var all requirements
	for _, key := range slices.Sorted(maps.Keys(equal)) {
		all = append(all, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{equal[key]}})
	}
	for _, e := range expressions {
		all = append(all, corev1.NodeSelectorRequirement{Key: e.Key, Operator: corev1.NodeSelectorOperator(e.Operator), Values: e.Values})
	}
	return all
}

var opposite = map[corev1.NodeSelectorOperator]corev1.NodeSelectorOperator{
	corev1.NodeSelectorOpIn:           corev1.NodeSelectorOpNotIn,
	corev1.NodeSelectorOpNotIn:        corev1.NodeSelectorOpIn,
	corev1.NodeSelectorOpExists:       corev1.NodeSelectorOpDoesNotExist,
	corev1.NodeSelectorOpDoesNotExist: corev1.NodeSelectorOpExists,
}

// subtract returns terms for the nodes that match one of terms and do not match other. It is told
// only about nodes that meet given. A term that no node can share with other stays as it is.
func subtract(terms []requirements, other, given requirements) []requirements {
	var left []requirements
	for _, term := range terms {
		disjoint := slices.ContainsFunc(other, func(r corev1.NodeSelectorRequirement) bool { return !satisfiable(r.Key, given, term, other) })
		if disjoint {
			left = append(left, term)
			continue
		}
		for _, miss := range other {
			miss.Operator = opposite[miss.Operator]
			narrower := append(slices.Clip(term), miss)
			if satisfiable(miss.Key, given, narrower) {
				left = append(left, narrower)
			}
		}
	}
	return left
}

// satisfiable reports whether some value of a label, or its absence, meets all that the lists require of it.
func satisfiable(key string, lists ...requirements) bool {
	var present, absent bool
	var allowed sets.Set[string] // nil while any value is
	var forbidden []string
	for _, list := range lists {
		for i := range list {
			switch r := &list[i]; {
			case r.Key != key:
			case r.Operator == corev1.NodeSelectorOpIn && allowed == nil:
				present, allowed = true, sets.New(r.Values...)
			case r.Operator == corev1.NodeSelectorOpIn:
				allowed = allowed.Intersection(sets.New(r.Values...))
			case r.Operator == corev1.NodeSelectorOpNotIn:
				forbidden = append(forbidden, r.Values...)
			case r.Operator == corev1.NodeSelectorOpExists:
				present = true
			default:
				absent = true
			}
		}
	}
	if !present {
		return true
	}
	return !absent && (allowed == nil || allowed.Delete(forbidden...).Len() > 0)
}
