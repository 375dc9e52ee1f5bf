package advisor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
)

// Explain is [Cluster.ExplainAll] for one subject.
func (c *Cluster) Explain(s Subject) *answer.Explanation { return c.ExplainAll([]Subject{s}, nil)[0] }

// ExplainAll says of each subject where it is, or where it fits beside the others, or why it does
// not and what would help. Progress, if not nil, is told how many have been explained.
func (c *Cluster) ExplainAll(subjects []Subject, progress func(done int)) []*answer.Explanation {
	shared := c.WithHolds(subjects...).share(subjects, sharingOptions{})
	explanations := make([]*answer.Explanation, len(subjects))
	for i, f := range shared.fittings {
		if progress != nil {
			progress(i)
		}
		explanations[i] = shared.explain(f)
	}
	shared.suggestTokens(subjects, explanations)
	return explanations
}

func (s *sharing) explain(f *fitting) *answer.Explanation {
	e := &answer.Explanation{Header: s.c.Header("Explanation"), Subject: f.ref, State: f.state(), Counts: f.counts(), Gang: f.gang.describe()}
	if f.live != nil {
		e.Node = f.live.Spec.NodeName
	}
	if f.live != nil && e.State == answer.StatePlaced {
		e.Notes = append(e.Notes, f.notes...)
		s.c.explainPlaced(e, f.live)
		return e
	}
	e.Fits, e.Blockers = f.fits() && e.State != answer.StateRefused, f.allBlockers()
	e.Notes = append(e.Notes, s.notes(f)...)
	d, trials := s.decisive(f)
	if d == nil {
		return e
	}
	groups := group(trials)
	for _, trials := range groups {
		e.Groups = append(e.Groups, summarize(trials))
	}
	e.Subject.Template, e.Role = d.Ref.Template, d.Name
	e.TotalsFit = f.short != nil && len(groups) > 0 && groups[0][0].Stage == placement.StageZones
	if e.TotalsFit {
		e.Autoscaler = s.c.autoscalerLine(d.Pod, len(d.nominated()) > 0)
	}
	e.Notes = append(e.Notes, unpinnedNotes(d.Pod)...)
	if len(e.Blockers) == 0 {
		e.Remedies = s.remedies(f, groups)
	}
	if e.State == answer.StateRefused {
		e.Refusal = s.c.explainRefusal(f.live, s.c.newQuery(d.Pod))
	}
	return e
}

// decisive returns the demand whose pod finds no node or else the hardest, with each node's answer to it.
// It returns nil for a subject whose pods all have nodes.
func (s *sharing) decisive(f *fitting) (*demand, []placement.Trial) {
	switch relevant := f.relevant(); {
	case f.short != nil:
		return f.short.next, f.short.next.open(f.short.answer)
	case f.crowded != nil:
		return f.crowded.next, f.crowded.next.open(f.crowded.answer)
	case len(relevant) > 0:
		d := slices.MinFunc(relevant, func(a, b *demand) int { return placement.HardestFirst(a.Replicas, b.Replicas) })
		return d, d.open(s.before)
	}
	return nil, nil
}

// open tries one more of the pods after an answer. For a DaemonSet it leaves out the nodes that have theirs.
func (d *demand) open(after *placement.Answer) []placement.Trial {
	return slices.DeleteFunc(after.Next(d.Query), func(t placement.Trial) bool {
		return d.PerNode && (d.Closed[t.Node.Name] || slices.Contains(t.Node.Pods, d.Query.Pod))
	})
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
	c.explainDevices(e, pod, n)
	if n.Report == nil {
		return
	}
	at := slices.IndexFunc(n.Report.Pods, func(h numa.Holding) bool { return h.UID == pod.UID })
	switch {
	case n.Report.Foreign:
		e.Notes = append(e.Notes, "another exporter wrote the node's report, which does not say what each pod holds")
	case at >= 0:
		e.Holders = holders(n, &n.Report.Pods[at])
		e.Notes = slices.Concat(e.Notes, unpinnedNotes(pod), apartNotes(pod, e.Holders, n.Report))
	case n.Report.Holds(numa.NewPod(pod)):
		e.Notes = append(e.Notes, "the node's report does not list the pod yet")
	default:
		e.Notes = append(e.Notes, "the pod holds nothing in any zone: "+whyUnpinned(pod, n.Report))
	}
}
