// Package advisor answers questions about a snapshot: what is in use, why a pod
// waits, how many fit, and what to move. It has no client or clock.
//
// Package placement says where pods go. This package adds what only a
// person needs: the pod that a manifest makes, quotas, remedies and the wording.
package advisor

import (
	"cmp"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Cluster is a snapshot, arranged by node. It does not change.
type Cluster struct {
	*placement.Cluster
	Snapshot *snapshot.Snapshot
	// withTokens caches [Cluster.WithTokens]. Only [New] sets it.
	withTokens func() *Cluster
}

// New arranges a snapshot, which must not be changed afterwards.
func New(s *snapshot.Snapshot) *Cluster {
	reports := make(map[string]*ledger.Report, len(s.Topologies))
	for i := range s.Topologies {
		reports[s.Topologies[i].Name] = ledger.ReadReport(&numa.Topology{NodeResourceTopology: s.Topologies[i]})
	}
	for name, fault := range s.Malformed {
		reports[name] = &ledger.Report{Err: errors.New(fault)}
	}
	arranged := placement.New(placement.Input{
		Now: s.Taken.Time, Nodes: s.Nodes, Pods: s.Pods, SomePodsHidden: s.Lacks(snapshot.ResourcePods),
		Reports: reports, Selection: selectionOf(s), ExporterNamespace: s.Namespace,
		Namespaces: s.Namespaces, Claims: s.Claims, Volumes: s.Volumes, DRA: draOf(s),
	})
	c := &Cluster{Snapshot: s, Cluster: tokens.Foresee(arranged, s.Quotas)}
	c.withTokens = sync.OnceValue(c.WithTokens)
	return c
}

// selectionOf takes every node for selected where the snapshot cannot tell.
func selectionOf(s *snapshot.Snapshot) ledger.Selection {
	if s.Lacks(snapshot.ResourceOperators) {
		return ledger.EveryNode()
	}
	for i := range s.Operators {
		if s.Operators[i].Name == nropv1.OperatorObjectName {
			return ledger.NewSelection(s.Operators[i].Status.SelectedNodes)
		}
	}
	return ledger.Selection{}
}

// query is a pod for which verdicts and remedies are worked out.
type query struct{ *placement.Query }

func (c *Cluster) newQuery(pod *corev1.Pod) query {
	return query{c.NewQuery(c.asRouted(c.withoutTokens(pod)))}
}

// Header returns the header of an answer, with a note for each gap in the snapshot.
func (c *Cluster) Header(kind string) answer.Header {
	return answer.NewHeader(kind, c.Snapshot.Notes()...)
}

// routed reports whether new pods like this one go to Nearside's scheduler.
func (c *Cluster) routed(pod *corev1.Pod) bool {
	name := schedulerOf(pod)
	return name == c.Snapshot.SchedulerName() || name == corev1.DefaultSchedulerName && c.namespaceAsksFor(pod) && c.routable(pod)
}

// namespaceAsksFor reports whether the label of the pod's namespace covers it.
func (c *Cluster) namespaceAsksFor(pod *corev1.Pod) bool {
	label := c.NamespaceLabels(pod.Namespace)[nropv1.RoutingLabel]
	return label == nropv1.RoutingAll || label == c.routingValueFor(pod)
}

// routingValueFor returns the narrowest value of the namespace's label that covers the pod.
func (c *Cluster) routingValueFor(pod *corev1.Pod) string {
	if dra.MayUse(pod, c.Snapshot.DeviceClasses) {
		return nropv1.RoutingAll
	}
	return nropv1.RoutingEnabled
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
	// Another image's scheduler allocates no DRA devices.
	own := c.foreignScheduler() == nil
	return !placement.BelongsToNode(pod) && pod.Namespace != c.Snapshot.Namespace && gang.Routable(pod, own) &&
		(own || !dra.MayUse(pod, c.Snapshot.DeviceClasses))
}

func schedulerOf(pod *corev1.Pod) string {
	return cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName)
}

func refOf(pod *corev1.Pod) answer.Ref {
	return answer.Ref{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
}
