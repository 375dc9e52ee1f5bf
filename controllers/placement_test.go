package controllers

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"pgregory.net/rapid"
)

var (
	someKey   = rapid.SampledFrom([]string{"a", "b", "c"})
	someValue = rapid.SampledFrom([]string{"x", "y"})
)

func someSelector(t *rapid.T) *metav1.LabelSelector {
	selector := &metav1.LabelSelector{MatchLabels: rapid.MapOfN(someKey, someValue, 0, 2).Draw(t, "labels")}
	if rapid.Bool().Draw(t, "expression") || len(selector.MatchLabels) == 0 {
		e := metav1.LabelSelectorRequirement{
			Key:      someKey.Draw(t, "key"),
			Operator: rapid.SampledFrom([]metav1.LabelSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist"}).Draw(t, "operator"),
		}
		if strings.HasSuffix(string(e.Operator), "In") {
			e.Values = []string{someValue.Draw(t, "value")}
		}
		selector.MatchExpressions = append(selector.MatchExpressions, e)
	}
	return selector
}

// Kubernetes' own matcher must put on each selected node the exporter of the first pool that selects it, and no other.
func TestEachNodeGetsOneExporter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var nodes []corev1.Node
		for _, set := range rapid.SliceOfN(rapid.MapOf(someKey, someValue), 1, 8).Draw(t, "nodes") {
			nodes = append(nodes, corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: set}})
		}
		var pools []*pool
		for i := range rapid.IntRange(1, 4).Draw(t, "pools") {
			pools = append(pools, &pool{name: fmt.Sprint(i), selector: someSelector(t)})
		}
		assignNodes(pools, nodes)

		for _, node := range nodes {
			taken := false
			for _, p := range pools {
				terms, err := p.nodeTerms()
				if err != nil {
					t.Fatal(err)
				}
				var affinity *corev1.Affinity
				if len(terms) > 0 {
					affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms}}}
				}
				runs, _ := nodeaffinity.NewRequiredNodeAffinity(p.selector.MatchLabels, affinity).Match(&node)
				selector, _ := metav1.LabelSelectorAsSelector(p.selector)
				if want := !taken && selector.Matches(labels.Set(node.Labels)); runs != want {
					t.Fatalf("pool %s on node %v: runs is %t, want %t", p.name, node.Labels, runs, want)
				}
				taken = taken || runs
			}
		}
	})
}
