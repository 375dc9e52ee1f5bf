// Package advisor answers questions about a snapshot: what is in use, why a pod
// waits, how many fit, and what to move. It has no client or clock.
//
// Alignment is for package numa to judge, and unreported pods for package
// ledger to replay, as in the scheduler. This package adds the stock
// scheduler's filters, so that an answer is what would really happen.
package advisor

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Cluster is a snapshot, arranged by node. It does not change.
type Cluster struct {
	Snapshot *snapshot.Snapshot
	// Nodes are sorted by name.
	Nodes []*Node
	// Waiting are the pods that have no node.
	Waiting []*corev1.Pod

	byName     map[string]*Node
	namespaces map[string]labels.Set
	// repellers are the bound pods with required anti-affinity.
	repellers []*corev1.Pod
	// volumes gives the bound volume of each claim.
	volumes map[types.NamespacedName]*corev1.PersistentVolume
}

// New arranges a snapshot, which must not be changed afterwards.
func New(s *snapshot.Snapshot) *Cluster {
	c := &Cluster{Snapshot: s, byName: make(map[string]*Node, len(s.Nodes)), namespaces: map[string]labels.Set{}}
	for i := range s.Namespaces {
		c.namespaces[s.Namespaces[i].Name] = s.Namespaces[i].Labels
	}
	for i := range s.Nodes {
		n := newNode(&s.Nodes[i])
		c.Nodes, c.byName[n.Name] = append(c.Nodes, n), n
	}
	slices.SortFunc(c.Nodes, func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
	for i := range s.Pods {
		c.addPod(&s.Pods[i])
	}
	c.readReports()
	c.indexVolumes()
	return c
}

func (c *Cluster) addPod(pod *corev1.Pod) {
	n := c.byName[pod.Spec.NodeName]
	switch {
	case pod.Spec.NodeName == "":
		if !podinfo.Ended(pod) && pod.DeletionTimestamp == nil {
			c.Waiting = append(c.Waiting, pod)
		}
	case n == nil:
	case podinfo.Ended(pod):
		n.Ended = append(n.Ended, pod)
	default:
		n.Pods = append(n.Pods, pod)
		n.free.add(requestsOf(pod), -1)
		if _, apart := podinfo.RequiredTerms(pod.Spec.Affinity); len(apart) > 0 {
			c.repellers = append(c.repellers, pod)
		}
		if c.Snapshot.IsExporter(pod) {
			n.exporters = append(n.exporters, pod)
			n.Pool = pod.Labels[wellknown.PoolLabel]
		}
	}
}

func (c *Cluster) indexVolumes() {
	byName := map[string]*corev1.PersistentVolume{}
	for i := range c.Snapshot.Volumes {
		byName[c.Snapshot.Volumes[i].Name] = &c.Snapshot.Volumes[i]
	}
	c.volumes = map[types.NamespacedName]*corev1.PersistentVolume{}
	for i := range c.Snapshot.Claims {
		claim := &c.Snapshot.Claims[i]
		c.volumes[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = byName[claim.Spec.VolumeName]
	}
}

// Node returns nil if there is none of that name.
func (c *Cluster) Node(name string) *Node { return c.byName[name] }

// Header returns the header of an answer, with a note for each gap in the snapshot.
func (c *Cluster) Header(kind string) answer.Header {
	return answer.NewHeader(kind, c.Snapshot.Notes()...)
}

// routed reports whether new pods like this one go to Nearside's scheduler.
func (c *Cluster) routed(pod *corev1.Pod) bool {
	name := schedulerOf(pod)
	return name == c.Snapshot.SchedulerName() ||
		name == corev1.DefaultSchedulerName && c.namespaces[pod.Namespace][nropv1.RoutingLabel] == "enabled" && c.routable(pod)
}

// asRouted returns the pod with the mark that routing would give it.
func (c *Cluster) asRouted(pod *corev1.Pod) *corev1.Pod {
	if schedulerOf(pod) != corev1.DefaultSchedulerName || !c.routed(pod) {
		return pod
	}
	marked := pod.DeepCopy()
	metav1.SetMetaDataAnnotation(&marked.ObjectMeta, wellknown.RoutedAnnotation, "true")
	return marked
}

// routable reports whether a namespace's label can send the pod to Nearside's scheduler.
func (c *Cluster) routable(pod *corev1.Pod) bool {
	for i := range c.Snapshot.Schedulers {
		if meta.IsStatusConditionFalse(c.Snapshot.Schedulers[i].Status.Conditions, nropv1.ConditionRoutingAvailable) {
			return false
		}
	}
	return !belongsToNode(pod) && len(pod.Spec.ResourceClaims) == 0 && pod.Namespace != c.Snapshot.Namespace
}

func schedulerOf(pod *corev1.Pod) string {
	return cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName)
}

func refOf(pod *corev1.Pod) answer.Ref {
	return answer.Ref{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
}

// Count writes a number with its noun, as in "1 pod" and "2 pods".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
