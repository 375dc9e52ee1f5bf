package plugin

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/scheduler/internal/cache"
)

// The reasons of the events about a bound pod's alignment.
const (
	reasonNothingToAlign    = "NothingToAlign"
	reasonDevicesNotAligned = "DevicesNotAligned"
	reasonAlignmentMissed   = "AlignmentMissed"
)

// alignmentChange requeues a pod whose annotation has been set, corrected or removed, or that the tokens module has released.
var alignmentChange = fwk.ClusterEventWithHint{
	Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.Update},
	QueueingHintFn: func(_ klog.Logger, _ *corev1.Pod, oldPod, newPod any) (fwk.QueueingHint, error) {
		before, after, err := schedutil.As[*corev1.Pod](oldPod, newPod)
		if err != nil {
			return fwk.Queue, err
		}
		was, had := before.Annotations[wellknown.AlignmentAnnotation]
		if is, has := after.Annotations[wellknown.AlignmentAnnotation]; was == is && had == has && tokens.Steered(before) == tokens.Steered(after) {
			return fwk.QueueSkip, nil
		}
		return fwk.Queue, nil
	},
}

var _ fwk.PostBindPlugin = (*Plugin)(nil)

// PostBind tells a pod if it goes without alignment, and has the node's report of it compared with what it was promised.
func (p *Plugin) PostBind(_ context.Context, state fwk.CycleState, pod *corev1.Pod, node string) {
	c, s := cycleOf(state), claimingOf(state)
	if c == nil {
		if _, annotated := pod.Annotations[wellknown.AlignmentAnnotation]; annotated {
			p.warn(pod, reasonNothingToAlign, "The pod has the annotation "+wellknown.AlignmentAnnotation+", but nothing that a kubelet aligns; "+
				"to have CPUs pinned, give every container equal requests and limits for memory and for whole CPUs")
		}
		return
	}
	var claimed *nodeDevices
	if s != nil && s.pinned && s.chosen != nil {
		claimed = s.chosen
	}
	if claimed != nil && s.fallback {
		p.warnOfFallback(s, c.requestOn(claimed.node).Shape)
	}
	if claimed == nil && c.Shape.Alignment() == "" {
		return
	}
	check := &missCheck{plugin: p, pod: pod, node: node, shape: c.Shape}
	if claimed != nil && claimed.Zones != nil {
		check.devices, check.claims, check.fellBack = claimed.Zones.Node, claimed.Claims, s.fallback
	}
	p.cache.AfterReport(node, pod.UID, check.run)
}

// warnOfFallback says nothing if the devices that the pod got without looking at zones are aligned all the same.
func (p *Plugin) warnOfFallback(s *claiming, shape *numa.Pod) {
	inventory, err := s.inventory()
	if err != nil {
		return
	}
	s.chosen.confine(inventory, shape)
	if s.chosen.alignedInEveryState(shape) {
		return
	}
	detail := "it is not certain in which zones its CPUs will be"
	for _, span := range s.chosen.Spans() {
		if !span.Aligned {
			detail = span.String()
		}
	}
	p.warn(s.pod, reasonDevicesNotAligned, "No node had free DRA devices in the NUMA zones of the pod's CPUs, so it runs without that alignment: "+
		detail+". To make such a pod wait, annotate it "+wellknown.AlignmentAnnotation+": "+string(numa.AlignmentRequired))
}

func (p *Plugin) warn(pod *corev1.Pod, reason, message string) {
	p.handle.EventRecorder().Eventf(pod, nil, corev1.EventTypeWarning, reason, "Scheduling", "%s", message)
}

// missCheck is what a bound pod should be like in its node's report. The kubelet refuses no miss, so only that shows one.
type missCheck struct {
	plugin *Plugin
	pod    *corev1.Pod
	node   string
	shape  *numa.Pod
	// devices is nil unless the pod has both pinned CPUs and claims.
	devices *dra.Node
	claims  []dra.Claim
	// fellBack is set if the pod was given devices in any zone, and has been told so.
	fellBack bool
}

// run returns the kind of miss that the report shows, if any.
func (m *missCheck) run(reported *numa.Node) cache.Miss {
	if zones := reported.Missed(m.pod.UID, m.shape); zones != 0 {
		m.tell("its kubelet has spread it over " + zones.Named())
		return cache.MissSplit
	}
	pinning := reported.PinningOf(m.pod.UID)
	if m.devices == nil || len(pinning) == 0 {
		return cache.NoMiss
	}
	switch misses := m.devices.Misses(m.pod, pinning, m.claims); {
	case len(misses) == 0:
		return cache.NoMiss
	case m.fellBack:
		return cache.MissDevicesUnavailable
	default:
		m.tell(misses[0].String())
		return cache.MissDevices
	}
}

func (m *missCheck) tell(detail string) {
	m.plugin.warn(m.pod, reasonAlignmentMissed, "Node "+m.node+" changed between the pod's last check and its admission, and "+detail+
		". Delete the pod to have it placed again")
}
