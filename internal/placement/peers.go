package placement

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
	cluster                *Cluster
	pod                    *corev1.Pod
	affinity, antiAffinity []term
	spreads                []*spread

	// matching counts the pods that match all of the affinity terms, and conflicting those with anti-affinity to or from the pod.
	matching, conflicting domains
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
	d[key][value] += delta
	if d[key][value] == 0 {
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

func (c *Cluster) newPeers(q *Query) *peers {
	p := &peers{cluster: c, pod: q.Pod, matching: domains{}, conflicting: domains{}}
	if q.Pod.Spec.NodeName != "" {
		return p // only a scheduler looks at other pods
	}
	affinity, antiAffinity := podinfo.RequiredTerms(q.Pod.Spec.Affinity)
	p.affinity, p.antiAffinity, p.spreads = newTerms(q.Pod, affinity), newTerms(q.Pod, antiAffinity), c.newSpreads(q)
	if !p.needsOthers() && len(p.antiAffinity) == 0 {
		for _, other := range c.withAntiAffinity {
			p.count(other.node, 1, other.pod)
		}
		return p
	}
	for _, n := range c.Nodes {
		p.count(n.Object, 1, n.Pods...)
	}
	return p
}

// DependsOnFirstReplicas reports whether the number of replicas that fit can depend on where the first ones go.
func (q *Query) DependsOnFirstReplicas() bool {
	return len(q.peers.affinity) > 0 || len(q.peers.spreads) > 1
}

// needsOthers reports whether another pod's coming can open a node to the pod.
func (p *peers) needsOthers() bool { return len(p.affinity)+len(p.spreads) > 0 }

// closesOtherNodes reports whether the other pod's coming to a node can close a different node to the pod.
func (p *peers) closesOtherNodes(other *corev1.Pod) bool {
	spansNodes := func(terms []term, pod *corev1.Pod) bool {
		return slices.ContainsFunc(terms, func(t term) bool {
			return t.matches(p.cluster, pod) && p.spansNodes(t)
		})
	}
	_, theirs := podinfo.RequiredTerms(other.Spec.Affinity)
	return p.awaitsFirst(other) || spansNodes(p.antiAffinity, other) || spansNodes(newTerms(other, theirs), p.pod) ||
		slices.ContainsFunc(p.spreads, func(s *spread) bool { return s.matches(other) })
}

// spansNodes reports whether a domain of the term can have several nodes.
func (p *peers) spansNodes(t term) bool {
	return t.key != corev1.LabelHostname || !p.cluster.uniqueHostnames
}

// awaitsFirst reports whether the other pod would be the first of those that the pod must be near.
func (p *peers) awaitsFirst(other *corev1.Pod) bool {
	return len(p.affinity) > 0 && len(p.matching) == 0 && p.matchesAffinity(other)
}

// count notes that pods have come to a node, or with a delta of -1 have left it.
func (p *peers) count(node *corev1.Node, delta int, others ...*corev1.Pod) {
	for _, other := range others {
		if p.matchesAffinity(other) {
			for _, t := range p.affinity {
				p.matching.add(t.key, node, delta)
			}
		}
		_, theirs := podinfo.RequiredTerms(other.Spec.Affinity)
		p.countConflicts(p.antiAffinity, other, node, delta)
		p.countConflicts(newTerms(other, theirs), p.pod, node, delta)
		for _, s := range p.spreads {
			s.count(node, other, delta)
		}
	}
}

func (p *peers) matchesAffinity(other *corev1.Pod) bool {
	return !slices.ContainsFunc(p.affinity, func(t term) bool { return !t.matches(p.cluster, other) })
}

func (p *peers) countConflicts(terms []term, pod *corev1.Pod, node *corev1.Node, delta int) {
	for _, t := range terms {
		if t.matches(p.cluster, pod) {
			p.conflicting.add(t.key, node, delta)
		}
	}
}

func (p *peers) allow(node *corev1.Node) bool {
	cause, _ := p.check(node)
	return cause == Fits
}

func (p *peers) check(node *corev1.Node) (Cause, string) {
	for _, s := range p.spreads {
		if !s.allows(node) {
			return CauseSpread, s.key
		}
	}
	for _, t := range p.affinity {
		// The first of a group of pods with affinity to each other may go anywhere.
		_, labelled := node.Labels[t.key]
		if !p.matching.has(t.key, node) && (!labelled || len(p.matching) > 0 || !p.matchesAffinity(p.pod)) {
			return CauseAffinity, t.key
		}
	}
	if key := p.conflict(node); key != "" {
		return CauseAntiAffinity, key
	}
	return Fits, ""
}

// conflict gives the key of an anti-affinity that closes the node to the pod, if there is one.
func (p *peers) conflict(node *corev1.Node) string {
	first := ""
	for key := range p.conflicting {
		if p.conflicting.has(key, node) && (first == "" || key < first) {
			first = key
		}
	}
	return first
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
		pods := selectorOf(t.LabelSelector)
		// The API server has merged a bound pod's keys into its selector, with the labels that it had when it was created.
		if owner.Spec.NodeName == "" {
			pods = narrow(narrow(pods, owner, t.MatchLabelKeys, selection.In), owner, t.MismatchLabelKeys, selection.NotIn)
		}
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
