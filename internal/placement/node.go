package placement

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Node is one node, as the scheduler sees it. Changes are made on copies.
type Node struct {
	Object *corev1.Node
	// Pool is that of the node's exporter, or empty if it has none.
	Name, Pool string
	// Pods take up room. Ended ones do not.
	Pods, Ended []*corev1.Pod
	// Free is the node's totals, less its pods' requests. For what DRA may serve, ask [Node.Available].
	Free Amounts

	// Ours is false for a node that is in no node group, and has neither a report nor an exporter.
	Ours     bool
	Standing ledger.Standing
	// Report is nil if the node has none that can be read, whatever its standing.
	Report *numa.Report
	// View has no State unless Standing is Usable.
	View ledger.View

	// Where there are too many possible states, example is one of them, and doubt names the pods that cause it.
	example *numa.Node
	doubt   numa.Doubt
	// devices is nil if the input has no DRA.
	devices *nodeDevices
	// hold is nil unless the node is held for a waiting pod.
	hold *Hold
	// index is the node's position in the cluster.
	index int
}

// WithReport returns one of the cluster's nodes as it would be with that report, which may be nil.
func (c *Cluster) WithReport(n *Node, report *ledger.Report) *Node {
	after, in := *n, &c.input
	after.Report, after.example = nil, nil
	if report != nil && report.Err == nil {
		adjusted := *report
		adjusted.State = report.State.Release(uidsOf(n.Ended)...)
		if in.SomePodsHidden {
			// The ledger doubts a listed pod that it has not seen, which is right only if all pods are in view.
			adjusted.Pods = slices.DeleteFunc(slices.Clone(report.Pods), func(uid types.UID) bool { return FindPod(n.Pods, uid) == nil })
			adjusted.NeedsExporter = false
		}
		report, after.Report = &adjusted, report.Source
	}
	l := ledger.FromList(report, n.Pods)
	for _, pod := range n.Pods {
		if ledger.IsExporter(pod, in.ExporterNamespace) {
			l.TrackExporter(pod, in.ExporterNamespace)
			after.Pool = pod.Labels[wellknown.PoolLabel]
		}
	}
	after.setView(l.View(), in)
	if after.Standing == ledger.Usable && after.View.State == nil {
		after.example, after.doubt = l.Example(), l.Doubt()
	}
	return &after
}

func (n *Node) setView(view *ledger.View, in *Input) {
	n.View, n.Standing, n.Ours = *view, view.Standing(in.Now), in.Selection.Ours(n.Object, view.Known())
	if n.Standing != ledger.Usable {
		n.View.State = nil
	}
}

// Problem says why the node's zones cannot be counted on. It is empty if they can.
func (n *Node) Problem() string {
	switch {
	case !n.Ours:
		return "the node is in no node group, so no exporter runs on it"
	case n.Standing == ledger.Usable && n.View.State == nil:
		return numa.Verdict{Fit: numa.Fit{Cause: numa.CauseUncertain}, Doubt: n.doubt}.Describe(n.NameOf)
	}
	return n.Standing.Problem()
}

// NameOf gives the namespace and name of one of the node's pods, or else the UID.
func (n *Node) NameOf(uid types.UID) string {
	if pod := FindPod(n.Pods, uid); pod != nil {
		return pod.Namespace + "/" + pod.Name
	}
	return string(uid)
}

// Sampled returns the node in one of its possible states if these are not known one by one, and else the node itself.
func (n *Node) Sampled() *Node {
	after := *n
	switch state := n.View.State; {
	case state == nil && n.example != nil:
		after.View.State = n.example
	case state != nil && state.Estimated():
		after.View.State = state.Example()
	default:
		return n
	}
	return &after
}

// with returns the node after it has admitted the query's pod.
func (n *Node) with(q *Query, uid types.UID) *Node {
	after, shape := n.withDevices(q, uid)
	after.Pods = append(slices.Clip(n.Pods), q.Pod)
	after.Free = maps.Clone(n.Free)
	after.Free.add(q.Requests, -1)
	if n.View.State != nil && !q.TotalsOnly {
		after.View.State = after.View.State.Admit(uid, shape)
	}
	return &after
}

// Key is equal for copies of a node whose zones and DRA devices treat all further pods alike. It is not always known.
func (n *Node) Key() (key string, known bool) {
	if n.View.State == nil {
		return n.devices.key(), true
	}
	key, known = n.View.State.Key()
	return key + n.devices.key(), known
}

// Without returns the node after the pods have left it.
func (n *Node) Without(pods ...*corev1.Pod) *Node {
	if len(pods) == 0 {
		return n
	}
	after := *n
	after.Pods = slices.DeleteFunc(slices.Clone(n.Pods), func(pod *corev1.Pod) bool { return slices.Contains(pods, pod) })
	after.Free = maps.Clone(n.Free)
	for _, pod := range pods {
		after.Free.add(RequestsOf(pod), 1)
	}
	uids := uidsOf(pods)
	after.devices = n.devices.without(uids)
	if n.View.State != nil {
		after.View.State = n.View.State.Release(uids...)
	}
	return &after
}

// Terminating lists the pods that are being deleted.
func (n *Node) Terminating() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(n.Pods), func(pod *corev1.Pod) bool { return !ledger.ProgressOf(pod).Terminating })
}

// FindPod returns nil if no pod has that UID.
func FindPod(pods []*corev1.Pod, uid types.UID) *corev1.Pod {
	for _, pod := range pods {
		if pod.UID == uid {
			return pod
		}
	}
	return nil
}

func uidsOf(pods []*corev1.Pod) []types.UID {
	uids := make([]types.UID, len(pods))
	for i, pod := range pods {
		uids[i] = pod.UID
	}
	return uids
}
