package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/scheduler/internal/cache"
)

// maxDetail bounds the text that a report can put in an event, of which the API takes 1,024 bytes.
const maxDetail = 400

// PostFilter explains why the pod waits, preempts if that helps, and arranges for the pod to be woken.
func (p *Plugin) PostFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod,
	statuses fwk.NodeToStatusReader,
) (*fwk.PostFilterResult, *fwk.Status) {
	if podinfo.IsPlaceholder(pod) {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable) // it neither preempts nor counts as waiting
	}
	c := cycleOf(state)
	if c == nil && state.IsPodGroupSchedulingCycle() {
		return nil, p.awaitBudgets(pod)
	}
	if c == nil {
		p.cache.StopWaiting(pod.UID)
		result, status := p.preemptAmongHolds(state, pod, statuses, func() (*fwk.PostFilterResult, *fwk.Status) {
			return p.preemption.PostFilter(ctx, state, pod, statuses)
		})
		p.countWait(pod, nodeAnswer{}, statuses, result)
		return result, status
	}
	nodes, err := p.handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return nil, fwk.AsStatus(err)
	}
	s := p.summarize(c, pod, nodes, statuses)
	s.addDevices(ctx, state)
	result, status := p.preemptAmongHolds(state, pod, statuses, func() (*fwk.PostFilterResult, *fwk.Status) {
		return p.preempt(ctx, state, pod, statuses, s.preemptible)
	})

	waiter := &cache.Waiter{
		Pod: pod, Request: c.Request, InTrial: state.IsPodGroupSchedulingCycle(),
		MayPreempt: p.evicts && len(s.preemptible) > 0, Nominated: pod.Status.NominatedNodeName,
	}
	if result != nil && result.Mode() == fwk.ModeOverride {
		waiter.Nominated = result.NominatedNodeName
	}
	if waiter.Nominated != "" {
		s.refusals = append(s.refusals, cache.Refusal{Node: waiter.Nominated})
	}
	if len(s.refusals) > 0 || waiter.MayPreempt {
		p.cache.Wait(waiter, s.refusals, c.clock)
	} else {
		p.cache.StopWaiting(pod.UID)
	}

	p.countWait(pod, s.closest, statuses, result)
	if s.closest.label != "" {
		verdicts.WithLabelValues(s.closest.label).Inc()
	}
	if detail := s.closest.String(); detail != "" && !status.IsError() {
		status = fwk.NewStatus(status.Code(), strings.TrimSpace(detail+" "+status.Message()))
	}
	return result, status
}

// summary is what the nodes' answers to one pod add up to.
type summary struct {
	refusals []cache.Refusal
	closest  nodeAnswer
	// preemptible are the nodes that have pods of lower priority, and might take the pod without them.
	preemptible []fwk.NodeInfo
}

// nodeAnswer is one node's refusal in detail.
type nodeAnswer struct {
	node  fwk.NodeInfo
	label string
	// distance is the verdict's shortfall, from 0 to 1, or one of the constants below.
	distance float64
	standing ledger.Standing
	view     *ledger.View
	verdict  numa.Verdict
	// devices says what the node lacks of DRA devices in the zones of the pod's CPUs.
	devices string
}

// A node that could not be judged is further from fitting than any that could.
const distanceExplained, distanceUnexplained = 2, 3

func (a nodeAnswer) closerThan(other nodeAnswer) bool {
	return other.node == nil || cmp.Or(cmp.Compare(a.distance, other.distance), cmp.Compare(a.node.Node().Name, other.node.Node().Name)) < 0
}

func (a nodeAnswer) String() string {
	switch {
	case a.devices != "":
		return fmt.Sprintf("Closest is %s: %s.", a.node.Node().Name, text.Cut(a.devices, maxDetail))
	case a.standing == ledger.Unreadable:
		return "Cannot read the " + text.Cut(a.view.Err.Error(), maxDetail) + "."
	case a.verdict.Cause != numa.Fits:
		// Users' scripts look for "cannot align pod" or "cannot align container", by the node's scope.
		return fmt.Sprintf("Closest is %s: %s. Its kubelet cannot align %s resources.",
			a.node.Node().Name, text.Cut(a.verdict.Describe(a.nameOf), maxDetail), cmp.Or(a.view.Report.Scope, numa.ScopeContainer))
	}
	return ""
}

func (a nodeAnswer) nameOf(uid types.UID) string {
	for _, info := range a.node.GetPods() {
		if pod := info.GetPod(); pod.UID == uid {
			return pod.Namespace + "/" + pod.Name
		}
	}
	return string(uid)
}

func (p *Plugin) summarize(c *cycle, pod *corev1.Pod, nodes []fwk.NodeInfo, statuses fwk.NodeToStatusReader) summary {
	var s summary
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
		answer, judged := p.examine(c, node)
		if refused || !judged {
			// The cache judges a waiter by its whole shape, so it cannot tell when a pod with DRA devices fits.
			provisional := !judged || c.withoutDRA != nil
			s.refusals = append(s.refusals, cache.Refusal{Node: name, Provisional: provisional, Standing: answer.standing})
		}
		if refused && answer.closerThan(s.closest) {
			s.closest = answer
		}
	}
	return s
}

// examine also reports whether enough was known of the node to judge the pod.
func (p *Plugin) examine(c *cycle, node fwk.NodeInfo) (answer nodeAnswer, judged bool) {
	view, request := p.cache.View(node.Node().Name), c.requestOn(node)
	j := view.Judge(request, node.Node(), c.selection, c.now)
	answer = nodeAnswer{node: node, label: j.Label(), distance: distanceUnexplained, standing: j.Standing, view: view}
	switch {
	case j.Standing == ledger.Unreadable:
		answer.distance = distanceExplained
	case j.Obstacle == ledger.TooManyStates:
		answer.verdict, answer.distance = numa.Verdict{Fit: numa.Fit{Cause: j.Cause}, Doubt: p.cache.Doubt(node.Node().Name)}, distanceExplained
	case j.Obstacle == ledger.KubeletRefuses:
		answer.verdict = j.States.Judge(request.Shape)
		answer.distance = answer.verdict.Shortfall()
	case j.Obstacle == ledger.NoObstacle: // the pod fits by itself, so the room is kept for another
		answer.label, answer.distance = "nominated", 1
	}
	return answer, j.Obstacle == ledger.NoObstacle || j.Obstacle == ledger.KubeletRefuses
}

func outranksAny(pod *corev1.Pod, node fwk.NodeInfo) bool {
	return !neverPreempts(pod) && slices.ContainsFunc(node.GetPods(), func(other fwk.PodInfo) bool { return outranks(pod, other.GetPod()) })
}

func outranks(pod, other *corev1.Pod) bool {
	return corehelpers.PodPriority(other) < corehelpers.PodPriority(pod)
}
