package advisor

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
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
	groups := group(q.TryAll(c.Nodes))
	for _, trials := range groups {
		e.Groups = append(e.Groups, summarize(trials))
	}
	e.Blockers = c.blockersOfOne(s)
	room := len(groups) > 0 && groups[0][0].Fits()
	e.Fits = room && len(e.Blockers) == 0 && e.State != answer.StateRefused
	e.TotalsFit = len(groups) > 0 && groups[0][0].Stage == placement.StageZones
	e.Notes = append(e.Notes, c.caveats(s, q)...)
	e.Notes = append(e.Notes, unpinnedNotes(s.pod)...)

	switch {
	case len(e.Blockers) > 0:
	case !room:
		e.Remedies = c.remedies(problemOfPod(q, s.live), groups)
	case c.misrouted(s):
		e.Remedies = []answer.Remedy{c.reroute(s.pod, groups[0][0].Node)}
	}
	if e.State == answer.StateRefused {
		e.Refusal = c.explainRefusal(s.live, q)
	}
	if e.Fits && s.replicas > 1 {
		if count := c.roomFor(s, q); count < s.replicas {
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

func summarize(group []placement.Trial) answer.Group {
	names := make([]string, len(group))
	for i := range group {
		names[i] = group[i].Node.Name
	}
	return answer.Group{Pool: group[0].Node.Pool, Nodes: names, Verdict: describe(group[0])}
}

// explainRefusal asks only what the kubelet would, as the pod had got past the scheduler.
func (c *Cluster) explainRefusal(pod *corev1.Pod, q query) *answer.Refusal {
	refusal := &answer.Refusal{Reason: pod.Status.Reason, Message: pod.Status.Message}
	n := c.Node(pod.Spec.NodeName)
	if n == nil {
		return refusal
	}
	t := q.Try(n)
	if zones := q.CheckZones(n); zones.Stage == placement.StageZones {
		t.Result, t.Verdict = zones, q.Verdict(n)
	}
	now := describe(t)
	refusal.Now = &now
	return refusal
}

func (c *Cluster) explainPlaced(e *answer.Explanation, pod *corev1.Pod) {
	e.Fits = true
	n := c.Node(pod.Spec.NodeName)
	if n == nil {
		e.Notes = append(e.Notes, "its node no longer exists")
		return
	}
	if n.Standing != ledger.Usable {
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
		e.Holders = holders(n, &n.Report.Pods[at])
		e.Notes = append(e.Notes, unpinnedNotes(pod)...)
	case n.Report.Holds(numa.NewPod(pod)):
		e.Notes = append(e.Notes, "the node's report does not list the pod yet")
	default:
		e.Notes = append(e.Notes, "the pod holds nothing in any zone: "+whyUnpinned(pod, n.Report))
	}
}
