package ledger

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Request is what a pod that has no node yet asks of one.
type Request struct {
	Shape *numa.Pod
	// Devices are the extended resources of Shape.
	Devices []corev1.ResourceName
	// AsksForAlignment keeps the pod off the nodes that are not ours. Any other pod goes there as under the stock scheduler.
	AsksForAlignment bool
}

// NewRequest reads a pod, as if it did not ask for the resources in fromDRA. The kubelet's device manager skips those.
func NewRequest(pod *corev1.Pod, fromDRA ...corev1.ResourceName) Request {
	if len(fromDRA) > 0 {
		pod = pod.DeepCopy()
		for c := range podinfo.Containers(&pod.Spec) {
			for _, name := range fromDRA {
				delete(c.Resources.Requests, name)
				delete(c.Resources.Limits, name)
			}
		}
	}
	shape := numa.NewPod(pod)
	_, demanded := pod.Annotations[wellknown.AlignmentAnnotation]
	_, routed := pod.Annotations[wellknown.RoutedAnnotation]
	return Request{Shape: shape, Devices: shape.Extended(), AsksForAlignment: demanded || (!routed && shape.WantsExclusiveCPUs())}
}

// UnreportedDevice names a device of the pod's that the Node offers and that the states do not know, if there is one.
func (r *Request) UnreportedDevice(states *numa.Node, node *corev1.Node) corev1.ResourceName {
	for _, name := range r.Devices {
		if states.Knows(name) {
			continue
		}
		if offered := node.Status.Allocatable[name]; !offered.IsZero() {
			return name
		}
	}
	return ""
}

// Pod identifies a pod that has a node, and what it asks for.
type Pod struct {
	UID             types.UID
	Namespace, Name string
	// Shape is nil for a pod that holds nothing anywhere, which only fingerprints count.
	Shape *numa.Pod
	// InGang makes a reserved pod keep its place while the states are too many to judge it.
	InGang bool
}

// NewPod reads a bound pod. Its kubelet admits it whatever its annotation asks.
func NewPod(pod *corev1.Pod) Pod {
	var fromDRA []corev1.ResourceName
	if claim := pod.Status.ExtendedResourceClaimStatus; claim != nil {
		for _, mapping := range claim.RequestMappings {
			fromDRA = append(fromDRA, corev1.ResourceName(mapping.ResourceName))
		}
	}
	p := Pod{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name}
	if shape := NewRequest(pod, fromDRA...).Shape.Unconstrained(); !shape.Indifferent() {
		p.Shape = shape
	}
	return p
}

// Progress is how far a bound pod has come. It only ever advances.
type Progress struct {
	// Started is set once the kubelet has written the pod's status.
	Started bool
	// Terminating is set once the pod's deletion has begun. Deleting a mirror pod ends nothing.
	Terminating bool
}

// ProgressOf reads a bound pod.
func ProgressOf(pod *corev1.Pod) Progress {
	return Progress{
		Started:     pod.Status.StartTime != nil || pod.Status.Phase == corev1.PodRunning,
		Terminating: pod.DeletionTimestamp != nil && !podinfo.IsMirror(pod),
	}
}

// Observation says how a pod was first seen on its node.
type Observation struct {
	Progress
	At time.Time
	// InOrder is set when what was seen is the binding itself. Otherwise the
	// pod may have been admitted before pods that were seen earlier.
	InOrder bool
}

// FromList returns the ledger of a node whose pods come from a list, and not from a watch. The report may be nil.
// The API gives the time of a binding to the second, so unlike pods that share a second can have come in any order.
func FromList(report *Report, pods []*corev1.Pod) *Ledger {
	l := &Ledger{}
	if report == nil {
		return l
	}
	type observed struct {
		Pod
		Observation
		listed bool
	}
	var all []observed
	for _, pod := range pods {
		o := observed{NewPod(pod), Observation{ProgressOf(pod), boundAt(pod), !podinfo.IsMirror(pod)}, slices.Contains(report.Pods, pod.UID)}
		if o.Shape != nil || report.Foreign {
			all = append(all, o)
		}
	}
	slices.SortStableFunc(all, func(a, b observed) int { return a.At.Compare(b.At) })
	for _, o := range all {
		tied := func(other observed) bool {
			return !other.listed && other.UID != o.UID && other.Shape != nil && other.At.Equal(o.At) &&
				(o.listed || other.Shape.Signature() != o.Shape.Signature())
		}
		o.InOrder = o.InOrder && o.Shape != nil && !slices.ContainsFunc(all, tied)
		l.Observe(o.Pod, o.Observation)
	}
	l.SetReport(report)
	return l
}

func boundAt(pod *corev1.Pod) time.Time {
	if at := podinfo.Condition(pod, corev1.PodScheduled).LastTransitionTime; !at.IsZero() {
		return at.Time
	}
	return pod.CreationTimestamp.Time
}

// outOfResource stands for the kubelet's reasons OutOfcpu, OutOfmemory and so on.
const outOfResource = "OutOfResource"

// RefusalReasons are the values of [RefusalReason].
var RefusalReasons = []string{numa.ReasonTopology, numa.ReasonSMT, numa.ReasonUnexpected, numa.ReasonSharedPool, outOfResource}

// RefusalReason is empty unless a kubelet failed the pod at admission, for alignment or for lack of room.
func RefusalReason(pod *corev1.Pod) string {
	reason := pod.Status.Reason
	if strings.HasPrefix(reason, "OutOf") {
		reason = outOfResource
	}
	if pod.Status.Phase != corev1.PodFailed || !slices.Contains(RefusalReasons, reason) {
		return ""
	}
	return reason
}
