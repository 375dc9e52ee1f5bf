package advisor

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/numa"
)

// Explain says where a pod is, or where it fits, or why it does not and what would help.
func (c *Cluster) Explain(s Subject) *answer.Explanation {
	e := &answer.Explanation{Header: c.Header("Explanation"), Subject: s.ref, State: s.state()}
	if s.live != nil {
		e.Node = s.live.Spec.NodeName
	}
	if e.State == answer.StatePlaced {
		c.explainPlaced(e, s.live)
		return e
	}
	q := c.newQuery(s.pod)
	groups := q.group(c.Nodes)
	for _, group := range groups {
		e.Groups = append(e.Groups, q.summarize(group))
	}
	e.Blockers = c.blockersOfOne(s)
	room := len(groups) > 0 && groups[0][0].fits()
	e.Fits = room && len(e.Blockers) == 0 && e.State != answer.StateRefused
	e.TotalsFit = len(groups) > 0 && groups[0][0].stage == stageZones
	e.Notes = append(e.Notes, c.caveats(s, q)...)

	switch {
	case len(e.Blockers) > 0:
	case !room:
		e.Remedies = c.awaitedRoom(s, q)
		if e.Remedies == nil {
			e.Remedies = c.remedies(q, groups)
		}
	case c.misrouted(s):
		e.Remedies = []answer.Remedy{c.reroute(s.pod, groups[0][0].node)}
	}
	if e.State == answer.StateRefused {
		e.Refusal = c.explainRefusal(s.live, q)
	}
	if e.Fits && s.replicas > 1 {
		if count := c.roomFor(s); count < s.replicas {
			e.Notes = append(e.Notes, fmt.Sprintf("there is room for only %d of its %d replicas; see `kubectl numa capacity`", count, s.replicas))
		}
	}
	return e
}

// blockersOfOne adds the quota, which only a pod that is yet to be created has to pass.
func (c *Cluster) blockersOfOne(s Subject) []string {
	blockers := c.blockers(s)
	if room, why := c.quotaRoom(s.pod); room == 0 && s.state() != answer.StateWaiting {
		blockers = append(blockers, why)
	}
	return blockers
}

func (q *query) summarize(group []trial) answer.Group {
	names := make([]string, len(group))
	for i := range group {
		names[i] = group[i].node.Name
	}
	return answer.Group{Pool: group[0].node.Pool, Nodes: names, Verdict: q.describe(group[0])}
}

// explainRefusal asks only what the kubelet would, as the pod had got past the scheduler.
func (c *Cluster) explainRefusal(pod *corev1.Pod, q *query) *answer.Refusal {
	refusal := &answer.Refusal{Reason: pod.Status.Reason, Message: pod.Status.Message}
	n := c.byName[pod.Spec.NodeName]
	if n == nil {
		return refusal
	}
	t := q.try(n)
	if zones := q.checkZones(n); zones.stage == stageZones {
		t = trial{node: n, result: zones, verdict: n.state.Judge(q.shape)}
	}
	now := q.describe(t)
	refusal.Now = &now
	return refusal
}

func (c *Cluster) explainPlaced(e *answer.Explanation, pod *corev1.Pod) {
	e.Fits = true
	n := c.byName[pod.Spec.NodeName]
	if n == nil {
		e.Notes = append(e.Notes, "its node no longer exists")
		return
	}
	if n.Standing != Usable {
		e.Notes = append(e.Notes, n.Problem())
	}
	if n.Report == nil {
		return
	}
	at := slices.IndexFunc(n.Report.Pods, func(h numa.Holding) bool { return h.UID == pod.UID })
	switch {
	case n.Report.Foreign:
		e.Notes = append(e.Notes, "another exporter wrote the node's report, which does not say what each pod holds")
	case at >= 0:
		e.Holders = n.holders(&n.Report.Pods[at])
	case n.Report.Holds(numa.NewPod(pod)):
		e.Notes = append(e.Notes, "the node's report does not list the pod yet")
	default:
		e.Notes = append(e.Notes, "the pod holds nothing in any zone: "+whyUnpinned(pod, n.Report))
	}
}

func whyUnpinned(pod *corev1.Pod, report *numa.Report) string {
	switch {
	case report.Config.CPUPolicy != numa.CPUPolicyStatic:
		return "its kubelet does not have cpuManagerPolicy: static"
	case pod.Status.QOSClass != corev1.PodQOSGuaranteed:
		return "for CPUs of its own, every container needs CPU and memory limits equal to its requests"
	case pod.Spec.Resources != nil:
		return "its kubelet does not pin a pod that sets spec.resources"
	}
	return "only a container that asks for a whole number of CPUs gets its own"
}
