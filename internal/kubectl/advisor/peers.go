package advisor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/nearside-operator/nearside/internal/podinfo"
)

// peers counts the pods that bear on one pod's affinity and spread, by topology domain.
type peers struct {
	cluster         *Cluster
	pod             *corev1.Pod
	together, apart []term
	spreads         []*spread

	// friends match all of the pod's affinity terms. Foes repel it, or it them.
	friends, foes domains
}

// domains counts pods by the key and value of a node label. It has no zero entries.
type domains map[string]map[string]int

func (d domains) add(key string, node *corev1.Node, delta int) {
	value, labelled := node.Labels[key]
	if !labelled {
		return
	}
	if d[key] == nil {
		d[key] = map[string]int{}
	}
	if d[key][value] += delta; d[key][value] == 0 {
		delete(d[key], value)
	}
	if len(d[key]) == 0 {
		delete(d, key)
	}
}

func (d domains) has(key string, node *corev1.Node) bool {
	value, labelled := node.Labels[key]
	return labelled && d[key][value] > 0
}

func (c *Cluster) newPeers(q *query) *peers {
	p := &peers{cluster: c, pod: q.pod, friends: domains{}, foes: domains{}}
	if q.pod.Spec.NodeName != "" {
		return p // only a scheduler looks at other pods
	}
	together, apart := podinfo.RequiredTerms(q.pod.Spec.Affinity)
	p.together, p.apart, p.spreads = newTerms(q.pod, together), newTerms(q.pod, apart), c.newSpreads(q)
	if !p.chooses() {
		for _, pod := range c.repellers {
			p.count(c.byName[pod.Spec.NodeName].Object, 1, pod)
		}
		return p
	}
	for _, n := range c.Nodes {
		p.count(n.Object, 1, n.Pods...)
	}
	return p
}

// chooses reports whether the pod has rules of its own about other pods.
func (p *peers) chooses() bool { return len(p.together)+len(p.apart)+len(p.spreads) > 0 }

// count notes that pods have come to a node, or with a delta of -1 have left it.
func (p *peers) count(node *corev1.Node, delta int, others ...*corev1.Pod) {
	for _, other := range others {
		if p.befriends(other) {
			for _, t := range p.together {
				p.friends.add(t.key, node, delta)
			}
		}
		_, theirs := podinfo.RequiredTerms(other.Spec.Affinity)
		p.repel(p.apart, other, node, delta)
		p.repel(newTerms(other, theirs), p.pod, node, delta)
		for _, s := range p.spreads {
			if other.Namespace == p.pod.Namespace && other.DeletionTimestamp == nil {
				s.count(node, other, delta)
			}
		}
	}
}

func (p *peers) befriends(other *corev1.Pod) bool {
	return !slices.ContainsFunc(p.together, func(t term) bool { return !t.matches(p.cluster, other) })
}

func (p *peers) repel(terms []term, pod *corev1.Pod, node *corev1.Node, delta int) {
	for _, t := range terms {
		if t.matches(p.cluster, pod) {
			p.foes.add(t.key, node, delta)
		}
	}
}

func (p *peers) check(node *corev1.Node) (cause, string) {
	for _, s := range p.spreads {
		if !s.allows(node) {
			return causeSpread, s.key
		}
	}
	for _, t := range p.together {
		// The first of a group of pods that seek each other may go anywhere.
		_, labelled := node.Labels[t.key]
		if !p.friends.has(t.key, node) && (!labelled || len(p.friends) > 0 || !p.befriends(p.pod)) {
			return causeAffinity, t.key
		}
	}
	first := ""
	for key := range p.foes {
		if p.foes.has(key, node) && (first == "" || key < first) {
			first = key
		}
	}
	if first != "" {
		return causeAntiAffinity, first
	}
	return fits, ""
}

// term is a required term of pod affinity or anti-affinity.
type term struct {
	key                     string
	pods, namespaceSelector labels.Selector
	namespaces              []string
}

func newTerms(owner *corev1.Pod, terms []corev1.PodAffinityTerm) []term {
	var all []term
	for _, t := range terms {
		pods := narrow(selectorOf(t.LabelSelector), owner, t.MatchLabelKeys, selection.In)
		pods = narrow(pods, owner, t.MismatchLabelKeys, selection.NotIn)
		namespaces := t.Namespaces
		if len(namespaces) == 0 && t.NamespaceSelector == nil {
			namespaces = []string{owner.Namespace}
		}
		all = append(all, term{t.TopologyKey, pods, selectorOf(t.NamespaceSelector), namespaces})
	}
	return all
}

func (t term) matches(c *Cluster, pod *corev1.Pod) bool {
	return (slices.Contains(t.namespaces, pod.Namespace) || t.namespaceSelector.Matches(c.namespaces[pod.Namespace])) &&
		t.pods.Matches(labels.Set(pod.Labels))
}

// selectorOf gives a selector that matches nothing for one that is nil or malformed.
func selectorOf(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

// narrow adds the owner's own values of the keys to a selector.
func narrow(selector labels.Selector, owner *corev1.Pod, keys []string, operator selection.Operator) labels.Selector {
	for _, key := range keys {
		value, labelled := owner.Labels[key]
		if requirement, err := labels.NewRequirement(key, operator, []string{value}); labelled && err == nil {
			selector = selector.Add(*requirement)
		}
	}
	return selector
}
