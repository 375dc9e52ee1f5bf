package advisor

import (
	"slices"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// staleAfter is how long the scheduler lets a bound pod go unreported.
const staleAfter = time.Minute

// Standing says whether a node's report can be used. The values are those of the scheduler's metrics.
type Standing string

// The standings. All but Usable keep out every pod that a kubelet could refuse.
const (
	Usable       Standing = "usable"
	NoExporter   Standing = "no_exporter"
	Paused       Standing = "paused"
	Pending      Standing = "pending"
	ExporterDown Standing = "exporter_down"
	Unreadable   Standing = "unreadable"
	Stale        Standing = "stale"
)

// Problem describes a standing. It is empty for Usable.
func (s Standing) Problem() string {
	return map[Standing]string{
		NoExporter:   "no exporter runs on the node",
		Paused:       "the node group's reports are paused",
		Pending:      "the exporter has not reported yet",
		ExporterDown: "the exporter is not ready, so its report may be out of date",
		Unreadable:   "the node's report cannot be read",
		Stale:        "the report is stale: it lacks a pod that was bound over a minute ago",
	}[s]
}

func (c *Cluster) readReports() {
	s := c.Snapshot
	topologies := make(map[string]*v1alpha2.NodeResourceTopology, len(s.Topologies))
	for i := range s.Topologies {
		topologies[s.Topologies[i].Name] = &s.Topologies[i]
	}
	selection := c.selection()
	for _, n := range c.Nodes {
		n.Standing = c.readReport(n, topologies[n.Name])
		n.Ours = selection.Ours(n.Object, n.Standing != NoExporter)
		if n.Standing != Usable {
			n.state, n.example = nil, nil
		}
	}
}

// selection takes every node for selected where the snapshot cannot tell.
func (c *Cluster) selection() ledger.Selection {
	s := c.Snapshot
	if s.Lacks(snapshot.ResourceOperators) {
		return ledger.EveryNode()
	}
	for i := range s.Operators {
		if s.Operators[i].Name == nropv1.OperatorObjectName {
			return ledger.NewSelection(&s.Operators[i])
		}
	}
	return ledger.NewSelection(nil)
}

func (c *Cluster) readReport(n *Node, topology *v1alpha2.NodeResourceTopology) Standing {
	exporter := n.exporterStanding()
	switch n.Unreadable = c.Snapshot.Malformed[n.Name]; {
	case n.Unreadable != "":
		return Unreadable
	case topology == nil && (exporter == NoExporter || exporter == Paused):
		return exporter
	case topology == nil:
		return Pending
	}
	report, err := numa.Decode(topology)
	var l *ledger.Ledger
	if err == nil {
		l, err = c.ledgerOf(n, report)
	}
	if err != nil {
		n.Unreadable = err.Error()
		return Unreadable
	}
	n.Report, n.state = report, l.State()
	if n.state == nil {
		n.example, n.doubt = l.Example(), l.Doubt()
	}
	_, oldest := l.Unreported()
	watched := topology.Labels[wellknown.ManagedByLabel] == wellknown.ManagedBy && !c.Snapshot.Lacks(snapshot.ResourcePods)
	switch {
	case watched && exporter == NoExporter:
		return ExporterDown
	case watched && exporter != Usable:
		return exporter
	case !oldest.IsZero() && c.Snapshot.Taken.Sub(oldest) > staleAfter:
		return Stale
	}
	return Usable
}

// exporterStanding takes the best of the node's exporters, as a rollout can leave it two.
func (n *Node) exporterStanding() Standing {
	paused := func(pod *corev1.Pod) bool { return pod.Labels[wellknown.PausedLabel] == "true" }
	switch {
	case len(n.exporters) == 0:
		return NoExporter
	case slices.ContainsFunc(n.exporters, func(pod *corev1.Pod) bool { return !paused(pod) && alive(pod) }):
		return Usable
	case slices.ContainsFunc(n.exporters, paused):
		return Paused
	}
	return ExporterDown
}

// alive reads the readiness gates as well as Ready, which a dead kubelet cannot update.
func alive(pod *corev1.Pod) bool {
	unmet := func(gate corev1.PodReadinessGate) bool {
		return podinfo.Condition(pod, gate.ConditionType).Status != corev1.ConditionTrue
	}
	return pod.DeletionTimestamp == nil && !unmet(corev1.PodReadinessGate{ConditionType: corev1.PodReady}) &&
		!slices.ContainsFunc(pod.Spec.ReadinessGates, unmet)
}

// ledgerOf enters the report and the node's pods, as the scheduler would after a start.
func (c *Cluster) ledgerOf(n *Node, report *numa.Report) (*ledger.Ledger, error) {
	state, err := numa.NewNode(report)
	if err != nil {
		return nil, err
	}
	known := &ledger.Report{
		State:   state.Release(uidsOf(n.Ended)...),
		Foreign: report.Foreign, Fingerprint: report.Fingerprint, FingerprintMethod: report.FingerprintMethod,
	}
	// The ledger doubts a listed pod that it has not seen, which is right only if all pods are in view.
	partial := c.Snapshot.Lacks(snapshot.ResourcePods)
	for i := range report.Pods {
		if uid := report.Pods[i].UID; !report.Foreign && (!partial || findPod(n.Pods, uid) != nil) {
			known.Pods = append(known.Pods, uid)
		}
	}
	var l ledger.Ledger
	observe(&l, n.Pods, known)
	l.SetReport(known)
	return &l, nil
}

// observe enters the pods in the order of their bindings. The API gives those to
// the second, so unlike pods that share a second can have come in any order.
func observe(l *ledger.Ledger, pods []*corev1.Pod, report *ledger.Report) {
	type sighted struct {
		ledger.Pod
		ledger.Sighting
		listed bool
	}
	var all []sighted
	for _, pod := range pods {
		s := sighted{Pod: ledger.Pod{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name}, listed: slices.Contains(report.Pods, pod.UID)}
		if shape := numa.NewPod(pod); !shape.Indifferent() {
			s.Shape = shape
		} else if !report.Foreign {
			continue
		}
		s.At, s.InOrder = boundAt(pod), !podinfo.IsMirror(pod)
		s.Started = pod.Status.StartTime != nil || pod.Status.Phase == corev1.PodRunning
		s.Terminating = pod.DeletionTimestamp != nil && !podinfo.IsMirror(pod)
		all = append(all, s)
	}
	slices.SortStableFunc(all, func(a, b sighted) int { return a.At.Compare(b.At) })
	for _, s := range all {
		rival := func(other sighted) bool {
			return !other.listed && other.UID != s.UID && other.Shape != nil && other.At.Equal(s.At) &&
				(s.listed || other.Shape.Signature() != s.Shape.Signature())
		}
		s.InOrder = s.InOrder && s.Shape != nil && !slices.ContainsFunc(all, rival)
		l.Observe(s.Pod, s.Sighting)
	}
}

func boundAt(pod *corev1.Pod) time.Time {
	if at := podinfo.Condition(pod, corev1.PodScheduled).LastTransitionTime; !at.IsZero() {
		return at.Time
	}
	return pod.CreationTimestamp.Time
}

func findPod(pods []*corev1.Pod, uid types.UID) *corev1.Pod {
	for _, pod := range pods {
		if pod.UID == uid {
			return pod
		}
	}
	return nil
}
