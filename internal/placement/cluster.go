// Package placement says where pods go on nodes: one pod on one node ([Query.Try]), a set of pods together
// ([Cluster.InOrder], [Cluster.InSomeOrder], [Cluster.InAnyOrder]), after moving others ([Cluster.PlanMoves]),
// and when their nodes are drained ([Cluster.Drain]).
//
// Package ledger judges alignment, as it does in the scheduler. This package adds the
// stock scheduler's filters, so that an answer is what would really happen.
// It has no client, prints nothing, and uses the clock only to stop the DRA allocator.
package placement

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// Input is the objects of a cluster, real or planned, at one moment. Only Nodes is required.
type Input struct {
	Now   time.Time
	Nodes []corev1.Node
	Pods  []corev1.Pod
	// Shared are more pods, which a caller with a cache of them need not copy.
	Shared []*corev1.Pod
	// Background saves a caller with very many pods from listing those that pass [TakesOnlyTotals].
	Background Background
	// SomePodsHidden is set if Pods may lack some of the nodes' pods. A report then stands without its exporter.
	SomePodsHidden bool
	// Reports are by node name.
	Reports map[string]*ledger.Report
	// Views are by node name, from a caller that keeps the ledgers itself. A node that has one is not judged by its report and pods.
	Views map[string]*ledger.View
	// Selection has the nodes of the node groups, whose exporters run in ExporterNamespace.
	Selection         ledger.Selection
	ExporterNamespace string

	Namespaces []corev1.Namespace
	Claims     []corev1.PersistentVolumeClaim
	Volumes    []corev1.PersistentVolume
	// DRA is nil if the cluster's devices are not known. Pods' resource claims are then left out.
	DRA *DRA
}

// allPods yields those of Pods and of Shared.
func (in *Input) allPods(yield func(*corev1.Pod) bool) {
	for i := range in.Pods {
		if !yield(&in.Pods[i]) {
			return
		}
	}
	slices.Values(in.Shared)(yield)
}

// Cluster is an [Input], arranged by node. It does not change.
type Cluster struct {
	// Nodes are sorted by name.
	Nodes []*Node
	// Waiting are the pods that have no node, but for placeholder pods.
	Waiting []*corev1.Pod

	input      Input
	byName     map[string]*Node
	namespaces map[string]labels.Set
	// placed counts the pods of earlier answers, whose made-up UIDs a search must not use again.
	placed int
	// withAntiAffinity has the bound pods with required anti-affinity.
	withAntiAffinity []podOnNode
	// uniqueHostnames is set if no two nodes have the same hostname label.
	uniqueHostnames bool
	// volumes gives the bound volume of each claim.
	volumes map[types.NamespacedName]*corev1.PersistentVolume
	// oneNodeClaims has the result of mountsOnOneNode for each claim.
	oneNodeClaims map[types.NamespacedName]bool
	// devices is nil if the input has no DRA, and steering if pods get no tokens.
	devices  *deviceIndex
	steering *Steering
}

// New arranges the objects, which must not be changed afterwards.
func New(in Input) *Cluster {
	c := &Cluster{input: in, byName: make(map[string]*Node, len(in.Nodes)), namespaces: map[string]labels.Set{}}
	for i := range in.Namespaces {
		c.namespaces[in.Namespaces[i].Name] = in.Namespaces[i].Labels
	}
	hostnames := make(map[string]bool, len(in.Nodes))
	for i := range in.Nodes {
		object := &in.Nodes[i]
		n := &Node{Object: object, Name: object.Name, Free: amountsOf(object.Status.Allocatable)}
		n.Free.add(in.Background[n.Name], -1)
		c.Nodes, c.byName[n.Name] = append(c.Nodes, n), n
		hostnames[object.Labels[corev1.LabelHostname]] = true
	}
	c.uniqueHostnames = len(hostnames) == len(c.Nodes)
	for pod := range in.allPods {
		c.addPod(pod)
	}
	slices.SortFunc(c.Nodes, func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
	for i, n := range c.Nodes {
		n.index = i
		if view := in.Views[n.Name]; view != nil {
			n.setView(view, &c.input)
			continue
		}
		c.Nodes[i] = c.WithReport(n, in.Reports[n.Name])
		c.byName[n.Name] = c.Nodes[i]
	}
	c.indexVolumes()
	c.indexDevices()
	return c
}

// Node returns nil if there is none of that name.
func (c *Cluster) Node(name string) *Node { return c.byName[name] }

// NamespaceLabels returns nil for a namespace that is not known.
func (c *Cluster) NamespaceLabels(name string) labels.Set { return c.namespaces[name] }

func (c *Cluster) addPod(pod *corev1.Pod) {
	n := c.byName[pod.Spec.NodeName]
	switch {
	case pod.Spec.NodeName == "":
		if !podinfo.Ended(pod) && pod.DeletionTimestamp == nil && !podinfo.IsPlaceholder(pod) {
			c.Waiting = append(c.Waiting, pod)
		}
	case n == nil:
	case podinfo.Ended(pod):
		n.Ended = append(n.Ended, pod)
	default:
		n.Pods = append(n.Pods, pod)
		n.Free.add(RequestsOf(pod), -1)
		c.indexAntiAffinity(pod, n)
	}
}

// podOnNode is needed because a pod that is only planned has no node name.
type podOnNode struct {
	pod  *corev1.Pod
	node *corev1.Node
}

func (c *Cluster) indexAntiAffinity(pod *corev1.Pod, n *Node) {
	if _, antiAffinity := podinfo.RequiredTerms(pod.Spec.Affinity); len(antiAffinity) > 0 {
		c.withAntiAffinity = append(c.withAntiAffinity, podOnNode{pod, n.Object})
	}
}

func (c *Cluster) indexVolumes() {
	byName := map[string]*corev1.PersistentVolume{}
	for i := range c.input.Volumes {
		byName[c.input.Volumes[i].Name] = &c.input.Volumes[i]
	}
	c.volumes, c.oneNodeClaims = map[types.NamespacedName]*corev1.PersistentVolume{}, map[types.NamespacedName]bool{}
	for i := range c.input.Claims {
		claim := &c.input.Claims[i]
		name := types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
		c.volumes[name], c.oneNodeClaims[name] = byName[claim.Spec.VolumeName], mountsOnOneNode(claim)
	}
}
