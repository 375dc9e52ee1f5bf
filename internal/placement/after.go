package placement

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// WithNodes returns the cluster with changed copies in place of some of its nodes. Queries made before do not
// know of pods that the copies have gained or lost, so their affinity and spread hold only if there are none.
func (c *Cluster) WithNodes(changed ...*Node) *Cluster {
	after := *c
	after.Nodes, after.byName, after.withAntiAffinity = slices.Clone(c.Nodes), make(map[string]*Node, len(c.Nodes)), nil
	for _, n := range changed {
		after.Nodes[n.index] = n
	}
	for _, n := range after.Nodes {
		after.byName[n.Name] = n
		for _, pod := range n.Pods {
			after.indexAntiAffinity(pod, n)
		}
	}
	return &after
}

// After returns the cluster without the pods that were to go, and with copies of those of Placed.
// These have no node name, and are dated in their order, so that [Cluster.WithReport] can replay them.
func (a *Answer) After() *Cluster {
	nodes := slices.Clone(a.nodes)
	for i, placed := range a.Placed {
		at := a.cluster.Node(placed.Node).index
		n, pod := *nodes[at], *placed.Query.Pod
		pod.UID, pod.CreationTimestamp = a.uidOf(i), metav1.NewTime(a.cluster.input.Now.Add(time.Duration(a.cluster.placed+i+1)*time.Second))
		n.Pods = slices.Clone(n.Pods)
		n.Pods[slices.Index(n.Pods, placed.Query.Pod)] = &pod
		nodes[at] = &n
	}
	after := a.cluster.WithNodes(nodes...)
	after.placed += len(a.Placed)
	return after
}

// uidOf is the UID under which the nodes know the i-th pod of Placed.
func (a *Answer) uidOf(i int) types.UID {
	return types.UID("placed-" + strconv.Itoa(a.cluster.placed+i))
}

// Then places as many of the question's pods as fit after those of Placed, the hardest first. It ignores
// the question's Gone and Budget. The new answer's Placed begins with this one's, and its Fits is about the new pods.
func (a *Answer) Then(question Question) *Answer {
	s := &search{budget: unlimited(), gradual: question.Gradual, Answer: Answer{
		Sampled: a.Sampled, Placed: slices.Clip(a.Placed), cluster: a.cluster, gone: a.gone, nodes: slices.Clone(a.nodes),
	}}
	for _, r := range slices.SortedStableFunc(slices.Values(question.Pods), HardestFirst) {
		s.add(r)
	}
	// A template that must be near a later one is tried again after it.
	for before := 0; s.left() > 0 && s.left() != before; {
		before = s.left()
		for _, r := range s.pods {
			s.fill(r, s.everyNode(), question.Progress)
		}
	}
	var failed *Query
	for _, r := range s.pods {
		if r.Count > 0 {
			failed = cmp.Or(failed, r.Query)
		}
	}
	return s.finish(failed)
}
