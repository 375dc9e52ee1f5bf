package controllers

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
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

// Kubernetes' own matcher must put on each selected node the exporter of the first pool that selects it,
// and no other, although the terms were made before any node existed.
func TestEachNodeGetsOneExporter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var pools []*pool
		for i := range rapid.IntRange(1, 4).Draw(t, "pools") {
			pools = append(pools, &pool{name: fmt.Sprint(i), selector: someSelector(t)})
		}
		assignNodes(pools, nil)
		for _, set := range rapid.SliceOfN(rapid.MapOf(someKey, someValue), 1, 8).Draw(t, "nodes") {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels.Merge(set, onLinux)}}
			taken := false
			for _, p := range pools {
				selector, _ := metav1.LabelSelectorAsSelector(p.selector)
				runs, want := runsOn(p, node), !taken && selector.Matches(labels.Set(node.Labels))
				if runs != want {
					t.Fatalf("pool %s on node %v: runs is %t, want %t", p.name, node.Labels, runs, want)
				}
				taken = taken || runs
			}
			if selected, _ := corehelpers.MatchNodeSelectorTerms(node, selectedNodes(pools)); selected != taken {
				t.Fatalf("node %v: selected is %t, want %t", node.Labels, selected, taken)
			}
		}
	})
}

// runsOn is false for a pool whose terms are refused, since that gets no DaemonSet.
func runsOn(p *pool, node *corev1.Node) bool {
	terms, err := p.nodeTerms()
	var affinity *corev1.Affinity
	if len(terms) > 0 {
		affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms}}}
	}
	runs, _ := nodeaffinity.NewRequiredNodeAffinity(p.selector.MatchLabels, affinity).Match(node)
	return runs && err == nil
}

var _ = DescribeTable("the terms of the last of many groups",
	func(labelsOf func(i int) map[string]string, terms int) {
		var pools []*pool
		for i := range 20 {
			pools = append(pools, &pool{name: fmt.Sprint(i), selector: &metav1.LabelSelector{MatchLabels: labelsOf(i)}})
		}
		assignNodes(pools, nil)
		Expect(pools[19].nodeTerms()).To(HaveLen(terms))
	},
	Entry("are none where one label tells the groups apart",
		func(i int) map[string]string { return map[string]string{"pool": fmt.Sprint(i), "site": "a"} }, 0),
	Entry("are one where each has a role of its own",
		func(i int) map[string]string { return map[string]string{fmt.Sprint("role-", i): "", "site": "a"} }, 1),
	Entry("avoid only the groups that share a node, where all would be too many",
		func(i int) map[string]string {
			return map[string]string{fmt.Sprint("a", i): "", fmt.Sprint("b", i): ""}
		}, 0),
)
