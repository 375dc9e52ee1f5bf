package advisor

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// Node is one node, as the scheduler sees it. Trial changes are made on copies.
type Node struct {
	Object *corev1.Node
	// Pool is that of the node's exporter, or empty if it has none.
	Name, Pool string
	// Pods take up room. Ended ones do not.
	Pods, Ended []*corev1.Pod

	// Ours is false for a node that is in no node group, and has neither a report nor an exporter.
	Ours     bool
	Standing Standing
	// Report is nil if the node has none that can be read, and Unreadable then may say why.
	Report     *numa.Report
	Unreadable string

	exporters []*corev1.Pod
	// free is the node's totals, less its pods' requests.
	free amounts
	// state is nil without a usable report, and when there are too many possible states.
	state *numa.Node
	// Where there are too many, example is one of them, and doubt names the pods that cause it.
	example *numa.Node
	doubt   numa.Doubt
}

// Problem says why the node's zones cannot be counted on. It is empty if they can.
func (n *Node) Problem() string {
	switch {
	case !n.Ours:
		return "the node is in no node group, so no exporter runs on it"
	case n.Standing == Usable && n.state == nil:
		return n.describe(numa.Verdict{Fit: numa.Fit{Cause: numa.CauseUncertain}, Doubt: n.doubt})
	}
	return n.Standing.Problem()
}

// describe words a verdict of the node, with its pods' names.
func (n *Node) describe(v numa.Verdict) string { return v.Describe(n.nameOf) }

func (n *Node) nameOf(uid types.UID) string {
	if pod := findPod(n.Pods, uid); pod != nil {
		return refOf(pod).String()
	}
	return string(uid)
}

// sampled returns the node in one of its possible states if these are not known one by one, and else the node itself.
func (n *Node) sampled() *Node {
	after := *n
	switch {
	case n.state == nil && n.example != nil:
		after.state = n.example
	case n.state != nil && n.state.Estimated():
		after.state = n.state.Example()
	default:
		return n
	}
	return &after
}

func newNode(object *corev1.Node) *Node {
	return &Node{Object: object, Name: object.Name, free: amountsOf(object.Status.Allocatable)}
}

// with returns the node after it has admitted the query's pod.
func (n *Node) with(q *query, uid types.UID) *Node {
	after := *n
	after.Pods = append(slices.Clip(n.Pods), q.pod)
	after.free = maps.Clone(n.free)
	after.free.add(q.requests, -1)
	if n.state != nil && !q.totalsOnly {
		after.state = n.state.Admit(uid, q.shape)
	}
	return &after
}

// without returns the node after the pods have left it.
func (n *Node) without(pods ...*corev1.Pod) *Node {
	if len(pods) == 0 {
		return n
	}
	after := *n
	after.Pods = slices.DeleteFunc(slices.Clone(n.Pods), func(pod *corev1.Pod) bool { return slices.Contains(pods, pod) })
	after.free = maps.Clone(n.free)
	for _, pod := range pods {
		after.free.add(requestsOf(pod), 1)
	}
	if n.state != nil {
		after.state = n.state.Release(uidsOf(pods)...)
	}
	return &after
}

func (n *Node) terminating() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, pod := range n.Pods {
		if pod.DeletionTimestamp != nil && !podinfo.IsMirror(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func uidsOf(pods []*corev1.Pod) []types.UID {
	uids := make([]types.UID, len(pods))
	for i, pod := range pods {
		uids[i] = pod.UID
	}
	return uids
}

// amounts are in the scheduler's units: thousandths of a CPU, and whole ones of all else.
type amounts map[corev1.ResourceName]int64

func amountsOf(list corev1.ResourceList) amounts {
	a := make(amounts, len(list)+1)
	for name, quantity := range list {
		a[name] = amountOf(name, quantity)
	}
	return a
}

// maxAmount is more than any node has, and small enough to be added up over a node's pods.
const maxAmount = 1 << 52

func amountOf(name corev1.ResourceName, quantity resource.Quantity) int64 {
	if quantity.AsApproximateFloat64()*float64(unit(name)) >= maxAmount {
		return maxAmount
	}
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

func quantityOf(name corev1.ResourceName, amount int64) *resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	case isBytes(name):
		return resource.NewQuantity(amount, resource.BinarySI)
	}
	return resource.NewQuantity(amount, resource.DecimalSI)
}

// unit is the amount that the model counts as 1.
func unit(name corev1.ResourceName) int64 {
	if name == corev1.ResourceCPU {
		return 1000
	}
	return 1
}

func isBytes(name corev1.ResourceName) bool {
	return numa.IsMemory(name) || name == corev1.ResourceEphemeralStorage
}

func (a amounts) add(other amounts, times int64) {
	for name, amount := range other {
		a[name] += times * amount
	}
}

// requestsOf is what the scheduler charges a node for the pod, its place among the node's pods included.
func requestsOf(pod *corev1.Pod) amounts {
	a := amountsOf(quantitiesOf(pod))
	a[corev1.ResourcePods] = 1
	return a
}

func quantitiesOf(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
}
