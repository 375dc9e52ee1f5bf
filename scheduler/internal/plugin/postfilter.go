package plugin

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/scheduler/internal/cache"
)

// maxDetail bounds the text that a report can put in an event, of which the API takes 1,024 bytes.
const maxDetail = 400

// PostFilter explains why the pod waits, preempts if that helps, and arranges for the pod to be woken.
func (p *Plugin) PostFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	c := cycleOf(state)
	if c == nil {
		p.fleet.StopWaiting(pod.UID)
		return p.preemption.PostFilter(ctx, state, pod, statuses)
	}
	nodes, err := p.handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return nil, fwk.AsStatus(err)
	}
	s := p.survey(c, pod, nodes, statuses)
	result, status := p.preempt(ctx, state, pod, statuses, s.preemptible)

	waiter := &cache.Waiter{
		Pod: pod, Shape: c.shape, AsksForAlignment: c.asksForAlignment,
		MayPreempt: p.evicts && len(s.preemptible) > 0, Nominated: pod.Status.NominatedNodeName,
	}
	if result != nil && result.Mode() == fwk.ModeOverride {
		waiter.Nominated = result.NominatedNodeName
	}
	if waiter.Nominated != "" {
		s.refusals = append(s.refusals, cache.Refusal{Node: waiter.Nominated})
	}
	if len(s.refusals) > 0 || waiter.MayPreempt {
		p.fleet.Wait(waiter, s.refusals, c.clock)
	} else {
		p.fleet.StopWaiting(pod.UID)
	}

	if s.closest.label != "" {
		verdicts.WithLabelValues(s.closest.label).Inc()
	}
	if detail := s.closest.String(); detail != "" && !status.IsError() {
		status = fwk.NewStatus(status.Code(), strings.TrimSpace(detail+" "+status.Message()))
	}
	return result, status
}

// survey is what the nodes' answers to one pod add up to.
type survey struct {
	refusals []cache.Refusal
	closest  nearMiss
	// preemptible are the nodes that have pods of lower priority, and might take the pod without them.
	preemptible []fwk.NodeInfo
}

// nearMiss is one node's refusal in detail.
type nearMiss struct {
	node, label string
	// distance is the verdict's shortfall. Nodes that could not be judged come after all others.
	distance float64
	standing cache.Standing
	verdict  numa.Verdict
	// pods are the node's, some of which the verdict may name.
	pods  []fwk.PodInfo
	scope numa.Scope
	err   error
}

func (m nearMiss) String() string {
	switch {
	case m.err != nil:
		return "Cannot read the " + text.Cut(m.err.Error(), maxDetail) + "."
	case m.verdict.Cause != numa.Fits:
		// Users' scripts look for "cannot align pod" or "cannot align container", by the node's scope.
		return fmt.Sprintf("Closest is %s: %s. Its kubelet cannot align %s resources.",
			m.node, text.Cut(m.verdict.Describe(m.nameOf), maxDetail), cmp.Or(m.scope, numa.ScopeContainer))
	}
	return ""
}

func (m nearMiss) nameOf(uid types.UID) string {
	for _, info := range m.pods {
		if pod := info.GetPod(); pod.UID == uid {
			return pod.Namespace + "/" + pod.Name
		}
	}
	return string(uid)
}

func (p *Plugin) survey(c *cycle, pod *corev1.Pod, nodes []fwk.NodeInfo, statuses fwk.NodeToStatusReader) survey {
	s := survey{closest: nearMiss{distance: math.Inf(1)}}
	for _, node := range nodes {
		name := node.Node().Name
		status := statuses.Get(name)
		refused := status != nil && status.Plugin() == Name
		preemptible := status.Code() == fwk.Unschedulable && outranksAny(pod, node)
		if preemptible {
			s.preemptible = append(s.preemptible, node)
		}
		if !refused && !preemptible {
			continue
		}
		miss, judged := p.examine(c, node)
		if refused || !judged {
			// The fleet judges a waiter by its whole shape, so it cannot tell when a pod with DRA devices fits.
			provisional := !judged || c.withoutDRA != nil
			s.refusals = append(s.refusals, cache.Refusal{Node: name, Provisional: provisional, Standing: miss.standing})
		}
		if refused && (miss.distance < s.closest.distance || (miss.distance == s.closest.distance && name < s.closest.node)) {
			s.closest = miss
		}
	}
	return s
}

// examine also reports whether the node's report was enough to judge the pod by.
func (p *Plugin) examine(c *cycle, node fwk.NodeInfo) (miss nearMiss, judged bool) {
	miss = nearMiss{node: node.Node().Name, pods: node.GetPods(), distance: 3}
	view, shape := p.fleet.View(miss.node), c.shapeOn(node)
	states := view.StateFor(shape)
	miss.standing, miss.scope = view.Standing(c.now), view.Scope
	switch {
	case !c.selection.Ours(node.Node(), view.Known()):
		miss.label, judged = notOurs.label, !c.asksForAlignment
	case miss.standing == cache.Unreadable:
		miss.label, miss.err, miss.distance = miss.standing.String(), view.Err, 2
	case miss.standing != cache.Usable:
		miss.label = miss.standing.String()
	case states == nil:
		miss.verdict = numa.Verdict{Fit: numa.Fit{Cause: numa.CauseUncertain}, Doubt: p.fleet.Doubt(miss.node)}
		miss.label, miss.distance = numa.CauseUncertain.Label(), 2
	case c.awaitsDevices(states, node):
		miss.label = deviceUnreported.label
	default:
		miss.verdict = states.Judge(shape)
		miss.label, miss.distance, judged = miss.verdict.Cause.Label(), miss.verdict.Shortfall(), true
		if miss.verdict.Cause == numa.Fits { // as it stands; so the room is another pod's
			miss.label, miss.distance = roomPromised.label, 1
		}
	}
	return miss, judged
}

func outranksAny(pod *corev1.Pod, node fwk.NodeInfo) bool {
	if policy := pod.Spec.PreemptionPolicy; policy != nil && *policy == corev1.PreemptNever {
		return false
	}
	return slices.ContainsFunc(node.GetPods(), func(other fwk.PodInfo) bool { return outranks(pod, other.GetPod()) })
}

func outranks(pod, other *corev1.Pod) bool {
	return corehelpers.PodPriority(other) < corehelpers.PodPriority(pod)
}
