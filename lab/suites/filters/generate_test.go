package filters_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

var namespaces = []corev1.Namespace{
	{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"team": "1"}}},
	{ObjectMeta: metav1.ObjectMeta{Name: "b", Labels: map[string]string{"team": "2"}}},
}

// generator draws from few values, so that rules often meet.
type generator struct{ *rand.Rand }

// chance is true once in n times.
func (g generator) chance(n int) bool { return g.IntN(n) == 0 }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// some returns nothing or, once in n times, one or two items.
func some[T any](g generator, n int, next func() T) []T {
	if !g.chance(n) {
		return nil
	}
	return []T{next(), next()}[:1+g.IntN(2)]
}

func (g generator) value() string { return pick(g, "1", "2") }

func (g generator) labels(keys ...string) map[string]string {
	labels := map[string]string{}
	for _, key := range keys {
		if !g.chance(6) {
			labels[key] = g.value()
		}
	}
	return labels
}

func (g generator) cluster() placement.Input {
	in := placement.Input{Namespaces: namespaces}
	for i := range 1 + g.IntN(6) {
		node := g.node(fmt.Sprint("node-", i))
		in.Nodes = append(in.Nodes, node)
		for range g.IntN(4) {
			in.Pods = append(in.Pods, *g.bound(node.Name))
		}
	}
	return in
}

func (g generator) node(name string) corev1.Node {
	node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: g.labels("zone", "rack")}}
	node.Labels[corev1.LabelHostname] = name
	node.Spec.Unschedulable = g.chance(15)
	node.Spec.Taints = some(g, 5, func() corev1.Taint {
		return corev1.Taint{Key: pick(g, "gpu", "dpdk"), Value: g.value(), Effect: pick[corev1.TaintEffect](g, "NoSchedule", "NoExecute", "PreferNoSchedule")}
	})
	node.Status.Allocatable = corev1.ResourceList{"pods": resource.MustParse(pick(g, "3", "110", "110"))}
	for _, r := range resources {
		node.Status.Allocatable[r.name] = resource.MustParse(pick(g, r.offers...))
	}
	return node
}

var resources = []struct {
	name         corev1.ResourceName
	offers, asks []string
}{
	{"cpu", []string{"4", "7500m", "32"}, []string{"0", "500m", "1", "1500u", "2"}},
	{"memory", []string{"4Gi", "64Gi"}, []string{"1Gi", "1500m", "1G"}},
	{"ephemeral-storage", []string{"2Gi", "1Ti"}, []string{"1Gi"}},
	{"hugepages-1Gi", []string{"0", "4Gi", "8Gi"}, []string{"0", "1Gi"}},
	{"example.com/gpu", []string{"0", "2", "8"}, []string{"0", "1"}},
}

// requests names some of the first count resources.
func (g generator) requests(count int) corev1.ResourceList {
	list := corev1.ResourceList{}
	for i, r := range resources[:count] {
		if g.chance(1 + 2*i) {
			list[r.name] = resource.MustParse(pick(g, r.asks...))
		}
	}
	return list
}

// bound returns a pod that may have been relabelled, resized or deleted since it was created.
func (g generator) bound(node string) *corev1.Pod {
	pod := asStored(g.pod())
	pod.Spec.NodeName, pod.Status.Phase = node, pick(g, corev1.PodRunning, corev1.PodRunning, corev1.PodPending, corev1.PodSucceeded)
	if g.chance(4) {
		pod.Labels = g.labels("app", "hash")
	}
	if g.chance(8) {
		pod.DeletionTimestamp = &metav1.Time{}
	}
	if g.chance(4) {
		was := g.requests(2)
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{
			{Name: pod.Spec.Containers[0].Name, AllocatedResources: was, Resources: &corev1.ResourceRequirements{Requests: was}},
		}
	}
	if pod.Spec.Resources != nil && g.chance(2) {
		was := g.requests(2)
		pod.Status.AllocatedResources, pod.Status.Resources = was, &corev1.ResourceRequirements{Requests: was}
	}
	return pod
}

func (g generator) pod() *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pick(g, "a", "a", "b"), Name: "pod", Labels: g.labels("app", "hash")}}
	spec := &pod.Spec
	spec.Containers = append(some(g, 4, g.container), g.container())
	spec.InitContainers = some(g, 4, g.container)
	for i := range spec.InitContainers {
		spec.InitContainers[i].RestartPolicy = pick(g, nil, new(corev1.ContainerRestartPolicyAlways))
	}
	if g.chance(8) {
		spec.Overhead = g.requests(2)
	}
	if g.chance(6) {
		spec.Resources = &corev1.ResourceRequirements{Requests: g.requests(2)}
	}
	if g.chance(8) {
		spec.NodeSelector = g.labels("zone")
	}
	spec.Tolerations, spec.TopologySpreadConstraints = some(g, 2, g.toleration), some(g, 3, g.spread)
	spec.Affinity = &corev1.Affinity{
		PodAffinity:     &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: some(g, 4, g.podTerm)},
		PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: some(g, 5, g.podTerm)},
	}
	if terms := some(g, 6, g.nodeTerm); terms != nil {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms}}
	}
	return pod
}

func (g generator) container() corev1.Container {
	return corev1.Container{
		Name: fmt.Sprint("c", g.Uint32()), Resources: corev1.ResourceRequirements{Requests: g.requests(len(resources))},
		Ports: some(g, 3, func() corev1.ContainerPort {
			return corev1.ContainerPort{
				HostPort: pick[int32](g, 0, 80, 81), Protocol: pick[corev1.Protocol](g, "", "TCP", "UDP"), HostIP: pick(g, "", "0.0.0.0", "10.0.0.1", "10.0.0.2"),
			}
		}),
	}
}

func (g generator) toleration() corev1.Toleration {
	t := corev1.Toleration{
		Key: pick(g, "", "gpu", "dpdk", corev1.TaintNodeUnschedulable), Operator: corev1.TolerationOpExists,
		Effect: pick[corev1.TaintEffect](g, "", "NoSchedule", "NoExecute"),
	}
	if t.Key != "" && g.chance(2) {
		t.Operator, t.Value = pick[corev1.TolerationOperator](g, "", "Equal", "Gt", "Lt"), g.value()
	}
	return t
}

func (g generator) nodeTerm() corev1.NodeSelectorTerm {
	term := corev1.NodeSelectorTerm{MatchExpressions: some(g, 1+g.IntN(2), func() corev1.NodeSelectorRequirement {
		if g.chance(3) {
			return corev1.NodeSelectorRequirement{Key: "rack", Operator: pick[corev1.NodeSelectorOperator](g, "Exists", "DoesNotExist")}
		}
		return corev1.NodeSelectorRequirement{Key: "zone", Operator: pick[corev1.NodeSelectorOperator](g, "In", "NotIn", "Gt", "Lt"), Values: []string{g.value()}}
	})}
	term.MatchFields = some(g, 4, func() corev1.NodeSelectorRequirement {
		operator := pick[corev1.NodeSelectorOperator](g, "In", "NotIn")
		return corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: operator, Values: []string{"node-" + g.value()}}
	})
	return term
}

func (g generator) selector(key string) *metav1.LabelSelector {
	value := g.value()
	equal := &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
	return pick(g, nil, &metav1.LabelSelector{}, equal, equal, equal,
		&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: "NotIn", Values: []string{value}}}},
		&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: "Exists"}}})
}

func (g generator) topologyKey() string { return pick(g, "zone", "rack", corev1.LabelHostname) }

func (g generator) podTerm() corev1.PodAffinityTerm {
	term := corev1.PodAffinityTerm{TopologyKey: g.topologyKey(), LabelSelector: g.selector("app")}
	term.Namespaces = some(g, 5, func() string { return pick(g, "a", "b") })
	if g.chance(4) {
		term.NamespaceSelector = g.selector("team")
	}
	if term.LabelSelector != nil && g.chance(3) {
		*pick(g, &term.MatchLabelKeys, &term.MismatchLabelKeys) = []string{"hash"}
	}
	return term
}

func (g generator) spread() corev1.TopologySpreadConstraint {
	policy := func() *corev1.NodeInclusionPolicy {
		return pick(g, nil, new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore))
	}
	c := corev1.TopologySpreadConstraint{
		TopologyKey: g.topologyKey(), LabelSelector: g.selector("app"), MaxSkew: pick[int32](g, 1, 1, 2),
		WhenUnsatisfiable: pick(g, corev1.DoNotSchedule, corev1.DoNotSchedule, corev1.ScheduleAnyway),
		MinDomains:        pick(g, nil, new(int32(2)), new(int32(3))), NodeAffinityPolicy: policy(), NodeTaintsPolicy: policy(),
	}
	if c.LabelSelector != nil && g.chance(3) {
		c.MatchLabelKeys = []string{"hash"}
	}
	return c
}

// asStored is a stand-in for the API server, which merges the label keys of pod affinity into the selectors when it creates a pod.
func asStored(template *corev1.Pod) *corev1.Pod {
	pod := template.DeepCopy()
	pod.UID = uuid.NewUUID()
	for _, term := range slices.Concat(podinfo.RequiredTerms(pod.Spec.Affinity)) {
		for operator, keys := range map[metav1.LabelSelectorOperator][]string{"In": term.MatchLabelKeys, "NotIn": term.MismatchLabelKeys} {
			for _, key := range keys {
				if value, labelled := pod.Labels[key]; labelled {
					requirement := metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}}
					term.LabelSelector.MatchExpressions = append(term.LabelSelector.MatchExpressions, requirement)
				}
			}
		}
	}
	return pod
}
