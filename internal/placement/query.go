package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// Query is a pod that is being tried on the nodes of one cluster. It is not safe for concurrent use.
type Query struct {
	Pod *corev1.Pod
	ledger.Request
	// Requests include the devices that the pod's claims need at least, by [dra.ClassResource].
	Requests Amounts
	// Unchecked names the volumes whose place is not known.
	Unchecked []string
	// TotalsOnly makes the answers those of a scheduler that does not see zones.
	TotalsOnly bool

	cluster *Cluster
	// requested has the keys of Requests, in order.
	requested []corev1.ResourceName
	selector  nodeaffinity.RequiredNodeAffinity
	ports     []corev1.ContainerPort
	volumes   []*nodeaffinity.LazyErrorNodeSelector
	peers     *peers
	// claims is nil unless the pod uses DRA, and the cluster's devices are known.
	claims *claims
}

// NewQuery reads a pod that has no node yet, or that names the only node that it can have.
func (c *Cluster) NewQuery(pod *corev1.Pod) *Query {
	q := (&Query{cluster: c, selector: nodeaffinity.GetRequiredNodeAffinity(pod), ports: hostPorts(pod)}).Resized(pod)
	for _, volume := range pod.Spec.Volumes {
		claim := pod.Name + "-" + volume.Name
		if volume.PersistentVolumeClaim != nil {
			claim = volume.PersistentVolumeClaim.ClaimName
		} else if volume.Ephemeral == nil {
			continue
		}
		switch bound := c.volumes[types.NamespacedName{Namespace: pod.Namespace, Name: claim}]; {
		case bound == nil:
			q.Unchecked = append(q.Unchecked, "volume "+volume.Name)
		case bound.Spec.NodeAffinity != nil && bound.Spec.NodeAffinity.Required != nil:
			q.volumes = append(q.volumes, nodeaffinity.NewLazyErrorNodeSelector(bound.Spec.NodeAffinity.Required))
		}
	}
	q.peers = c.newPeers(q)
	return q
}

// Resized returns the query for a pod that differs only in its resources.
func (q *Query) Resized(pod *corev1.Pod) *Query {
	next := *q
	next.Pod, next.Request, next.Requests = pod, ledger.NewRequest(pod), RequestsOf(pod)
	next.readClaims()
	next.requested = slices.Sorted(maps.Keys(next.Requests))
	return &next
}

// Likeness is equal for pods that every node treats alike, pod affinity and spread apart.
func (q *Query) Likeness() string {
	spec := &q.Pod.Spec
	tied := corev1.PodSpec{NodeName: spec.NodeName, NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations, Priority: spec.Priority}
	if spec.Affinity != nil {
		tied.Affinity = &corev1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
	}
	encoded, _ := tied.Marshal() // an API type can always be encoded
	likeness := fmt.Sprint(q.Shape.Signature(), q.AsksForAlignment, q.TotalsOnly, q.Requests, q.ports, q.Unchecked, q.ClaimSignature(), string(encoded))
	if len(q.volumes) > 0 {
		likeness += q.Pod.Namespace + "/" + q.Pod.Name
	}
	return likeness
}

// Check runs the scheduler's filters. Of several causes, it gives the one that the pod's owner can do least about.
func (q *Query) Check(n *Node) Result { return q.check(n, q.peers) }

// check leaves out pod affinity and spread if peers is nil.
func (q *Query) check(n *Node, peers *peers) Result {
	result := q.checkUnheld(n, peers)
	if result.Fits() && n.hold.keepsOut(q.Pod) {
		return Result{Stage: StageNode, Cause: CauseHeld, About: n.hold.For}
	}
	return result
}

func (q *Query) checkUnheld(n *Node, peers *peers) Result {
	if cause, about := q.checkNode(n.Object); cause != Fits {
		return Result{Stage: StageNode, Cause: cause, About: about}
	}
	cause, about := q.checkPods(n, peers)
	if cause == Fits && q.claims != nil {
		return q.allot(n).Result
	}
	if cause == Fits || n.Standing != ledger.Usable {
		if result := q.CheckZones(n); cause == Fits || !result.Fits() {
			return result
		}
	}
	return Result{Stage: StagePods, Cause: cause, About: about}
}

// CheckZones runs only the filter by which Nearside's scheduler foresees the kubelet.
func (q *Query) CheckZones(n *Node) Result {
	if q.TotalsOnly || q.Shape.Indifferent() {
		return Result{Stage: StageFits, Cause: Fits}
	}
	in := &q.cluster.input
	j := n.View.Judge(q.requestOn(n), n.Object, &in.Selection, in.Now)
	result := Result{Stage: StageReport, Cause: Cause(j.Label())}
	switch j.Obstacle {
	case ledger.NoObstacle:
		result.Stage = StageFits
	case ledger.KubeletRefuses:
		result.Stage = StageZones
	case ledger.DeviceUnreported:
		result.About = string(q.UnreportedDevice(n.View.Report.State, n.Object))
	}
	return result
}

// FitsWithout reports whether the pod would fit if the others left the node.
func (q *Query) FitsWithout(n *Node, others ...*corev1.Pod) bool {
	q.peers.count(n.Object, -1, others...)
	defer q.peers.count(n.Object, 1, others...)
	return q.Check(n.Without(others...)).Fits()
}

// Cordon is the taint of a node that is cordoned.
var Cordon = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

func (q *Query) checkNode(node *corev1.Node) (Cause, string) {
	if name := q.Pod.Spec.NodeName; name != "" && name != node.Name {
		return CauseNodeName, name
	}
	if !q.Selects(node) {
		return CauseSelector, ""
	}
	if node.Spec.Unschedulable && q.Untolerated(Cordon) != nil {
		return CauseCordoned, ""
	}
	if taint := q.Untolerated(node.Spec.Taints...); taint != nil {
		return CauseTaint, taint.ToString()
	}
	for _, volume := range q.volumes {
		if reaches, _ := volume.Match(node); !reaches {
			return CauseVolume, ""
		}
	}
	return Fits, ""
}

// Selects matches the pod's node selector and affinity. A malformed term matches nothing, as in the scheduler.
func (q *Query) Selects(node *corev1.Node) bool {
	matches, _ := q.selector.Match(node)
	return matches
}

// Untolerated returns the first of the taints that keeps the pod off, or nil.
func (q *Query) Untolerated(taints ...corev1.Taint) *corev1.Taint {
	for i := range taints {
		// A pod that names its node meets only the kubelet, which knows only NoExecute.
		bars := taints[i].Effect == corev1.TaintEffectNoExecute || taints[i].Effect == corev1.TaintEffectNoSchedule && q.Pod.Spec.NodeName == ""
		if bars && !tolerates(q.Pod, &taints[i]) {
			return &taints[i]
		}
	}
	return nil
}

func tolerates(pod *corev1.Pod, taint *corev1.Taint) bool {
	return schedulinghelper.TolerationsTolerateTaint(klog.Logger{}, pod.Spec.Tolerations, taint, true)
}

func (q *Query) checkPods(n *Node, peers *peers) (Cause, string) {
	for _, name := range q.requested {
		if q.Lacks(n, name) > 0 {
			return CauseTotals, string(name)
		}
	}
	if len(q.ports) > 0 && slices.ContainsFunc(n.Pods, q.sharesPort) {
		return CausePort, ""
	}
	if peers == nil {
		return Fits, ""
	}
	return peers.check(n.Object)
}

// Lacks is how much the node's total of a resource falls short.
func (q *Query) Lacks(n *Node, name corev1.ResourceName) int64 {
	if q.Requests[name] == 0 {
		return 0
	}
	return max(q.Requests[name]-n.Available(name), 0)
}

const anyAddress = "0.0.0.0"

func hostPorts(pod *corev1.Pod) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	for c := range podinfo.Containers(&pod.Spec) {
		for _, port := range c.Ports {
			if port.HostPort > 0 && !IsPlainInit(pod, c) {
				port.Protocol, port.HostIP = cmp.Or(port.Protocol, corev1.ProtocolTCP), cmp.Or(port.HostIP, anyAddress)
				ports = append(ports, port)
			}
		}
	}
	return ports
}

func (q *Query) sharesPort(other *corev1.Pod) bool {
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

// IsPlainInit reports whether the container ends before the pod's others start.
func IsPlainInit(pod *corev1.Pod, c *corev1.Container) bool {
	return !podinfo.IsSidecar(c) && slices.ContainsFunc(pod.Spec.InitContainers, func(init corev1.Container) bool { return init.Name == c.Name })
}
