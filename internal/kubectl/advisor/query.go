package advisor

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// cause is what keeps a pod off a node: one of these, a [Standing], or the label of a [numa.Cause].
type cause string

const (
	fits              cause = answer.CauseFits
	causeNodeName     cause = "node_name"
	causeSelector     cause = "selector"
	causeCordoned     cause = "cordoned"
	causeTaint        cause = "taint"
	causeVolume       cause = "volume"
	causePort         cause = "host_port"
	causeTotals       cause = "totals"
	causeSpread       cause = "spread"
	causeAffinity     cause = "pod_affinity"
	causeAntiAffinity cause = "pod_anti_affinity"
	causeNewDevice    cause = "device_unreported"
)

// stage is how far a pod got through a node's checks.
type stage int

const (
	// stageNode: the node is closed to the pod, whatever runs there.
	stageNode stage = iota
	// stageReport: nothing is known of the node's zones.
	stageReport
	// stagePods: other pods take its totals or its ports, or repel it.
	stagePods
	stageZones
	stageFits
)

// result is a node's answer, without the details.
type result struct {
	stage stage
	cause cause
	// about is the taint, resource or label at fault.
	about string
}

func (r result) fits() bool { return r.stage == stageFits }

// curable reports whether a smaller pod or an emptier node could change the answer.
func (r result) curable() bool { return r.stage == stagePods || r.stage == stageZones }

// query is a pod that is being tried on nodes.
type query struct {
	pod      *corev1.Pod
	shape    *numa.Pod
	requests amounts
	// requested has the keys of requests, in order.
	requested []corev1.ResourceName
	extended  []corev1.ResourceName
	selector  nodeaffinity.RequiredNodeAffinity
	ports     []corev1.ContainerPort
	volumes   []*nodeaffinity.LazyErrorNodeSelector
	// unchecked names the volumes whose place is not known.
	unchecked []string
	peers     *peers
	// asksForAlignment keeps the pod off the nodes that are not ours.
	asksForAlignment bool
	// totalsOnly makes the answers those of a scheduler that does not see zones.
	totalsOnly bool
}

func (c *Cluster) newQuery(pod *corev1.Pod) *query {
	q := (&query{selector: nodeaffinity.GetRequiredNodeAffinity(pod), ports: hostPorts(pod)}).resized(c.asRouted(pod))
	for _, volume := range pod.Spec.Volumes {
		claim := pod.Name + "-" + volume.Name
		if volume.PersistentVolumeClaim != nil {
			claim = volume.PersistentVolumeClaim.ClaimName
		} else if volume.Ephemeral == nil {
			continue
		}
		switch bound := c.volumes[types.NamespacedName{Namespace: pod.Namespace, Name: claim}]; {
		case bound == nil:
			q.unchecked = append(q.unchecked, "volume "+volume.Name)
		case bound.Spec.NodeAffinity != nil && bound.Spec.NodeAffinity.Required != nil:
			q.volumes = append(q.volumes, nodeaffinity.NewLazyErrorNodeSelector(bound.Spec.NodeAffinity.Required))
		}
	}
	q.peers = c.newPeers(q)
	return q
}

// resized returns the query for a pod that differs only in its resources.
func (q *query) resized(pod *corev1.Pod) *query {
	next := *q
	next.pod, next.shape, next.requests = pod, numa.NewPod(pod), requestsOf(pod)
	next.requested, next.extended = slices.Sorted(maps.Keys(next.requests)), next.shape.Extended()
	next.asksForAlignment = ledger.AsksForAlignment(pod, next.shape)
	return &next
}

// check runs the scheduler's filters, those that the pod's owner can do least about first.
func (q *query) check(n *Node) result {
	if cause, about := q.checkNode(n.Object); cause != fits {
		return result{stageNode, cause, about}
	}
	blind := q.totalsOnly || q.shape.Indifferent() || !n.Ours && !q.asksForAlignment
	if !blind && n.Standing != Usable {
		return result{stageReport, cause(n.Standing), ""}
	}
	if cause, about := q.checkPods(n); cause != fits {
		return result{stagePods, cause, about}
	}
	if blind {
		return result{stageFits, fits, ""}
	}
	return q.checkZones(n)
}

func (q *query) checkNode(node *corev1.Node) (cause, string) {
	if name := q.pod.Spec.NodeName; name != "" && name != node.Name {
		return causeNodeName, name
	}
	if !q.selects(node) {
		return causeSelector, ""
	}
	if node.Spec.Unschedulable && q.untolerated([]corev1.Taint{cordon}) != nil {
		return causeCordoned, ""
	}
	if taint := q.untolerated(node.Spec.Taints); taint != nil {
		return causeTaint, taint.ToString()
	}
	for _, volume := range q.volumes {
		if reaches, _ := volume.Match(node); !reaches {
			return causeVolume, ""
		}
	}
	return fits, ""
}

var cordon = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// selects takes a malformed term for one that does not match, as the scheduler does.
func (q *query) selects(node *corev1.Node) bool {
	matches, _ := q.selector.Match(node)
	return matches
}

func (q *query) untolerated(taints []corev1.Taint) *corev1.Taint {
	for i := range taints {
		// A pod that names its node meets only the kubelet, which knows only NoExecute.
		bars := taints[i].Effect == corev1.TaintEffectNoExecute || taints[i].Effect == corev1.TaintEffectNoSchedule && q.pod.Spec.NodeName == ""
		if bars && !schedulinghelper.TolerationsTolerateTaint(klog.Logger{}, q.pod.Spec.Tolerations, &taints[i], true) {
			return &taints[i]
		}
	}
	return nil
}

func (q *query) checkPods(n *Node) (cause, string) {
	for _, name := range q.requested {
		if q.lacks(n, name) > 0 {
			return causeTotals, string(name)
		}
	}
	if len(q.ports) > 0 && slices.ContainsFunc(n.Pods, q.sharesPort) {
		return causePort, ""
	}
	return q.peers.check(n.Object)
}

// lacks is how much the node's total of a resource falls short.
func (q *query) lacks(n *Node, name corev1.ResourceName) int64 {
	if q.requests[name] == 0 {
		return 0
	}
	return max(q.requests[name]-n.free[name], 0)
}

func (q *query) checkZones(n *Node) result {
	if n.state == nil {
		if n.Standing == Usable && !n.Report.Holds(q.shape) {
			return result{stageFits, fits, ""}
		}
		return result{stageReport, cause(numa.CauseUncertain.Label()), ""}
	}
	for _, name := range q.extended {
		if offered := n.Object.Status.Allocatable[name]; !offered.IsZero() && !n.state.Knows(name) {
			return result{stageReport, causeNewDevice, string(name)}
		}
	}
	if fit := n.state.Check(q.shape); fit.Cause != numa.Fits {
		return result{stageZones, cause(fit.Cause.Label()), ""}
	}
	return result{stageFits, fits, ""}
}

// fitsWithout reports whether the pod would fit if the others left the node.
func (q *query) fitsWithout(n *Node, others ...*corev1.Pod) bool {
	q.peers.count(n.Object, -1, others...)
	defer q.peers.count(n.Object, 1, others...)
	return q.check(n.without(others...)).fits()
}

func hostPorts(pod *corev1.Pod) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	for c := range podinfo.Containers(&pod.Spec) {
		lasting := !isPlainInit(pod, c)
		for _, port := range c.Ports {
			if port.HostPort > 0 && lasting {
				port.Protocol, port.HostIP = cmp.Or(port.Protocol, corev1.ProtocolTCP), cmp.Or(port.HostIP, anyAddress)
				ports = append(ports, port)
			}
		}
	}
	return ports
}

const anyAddress = "0.0.0.0"

func (q *query) sharesPort(other *corev1.Pod) bool {
	for _, theirs := range hostPorts(other) {
		for _, ours := range q.ports {
			sameAddress := ours.HostIP == theirs.HostIP || ours.HostIP == anyAddress || theirs.HostIP == anyAddress
			if ours.HostPort == theirs.HostPort && ours.Protocol == theirs.Protocol && sameAddress {
				return true
			}
		}
	}
	return false
}

// isPlainInit reports whether the container ends before the pod's others start.
func isPlainInit(pod *corev1.Pod, c *corev1.Container) bool {
	return !podinfo.IsSidecar(c) && slices.ContainsFunc(pod.Spec.InitContainers, func(init corev1.Container) bool { return init.Name == c.Name })
}
