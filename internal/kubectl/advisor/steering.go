package advisor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// WithTokens returns the cluster as it would be with the tokens module on.
func (c *Cluster) WithTokens() *Cluster {
	return &Cluster{Snapshot: c.Snapshot, Cluster: tokens.Assume(c.Cluster, c.Snapshot.Quotas)}
}

// withoutTokens returns the pod as its author wrote it. Where DRA devices are not known, its tokens stay and stand for them.
func (c *Cluster) withoutTokens(pod *corev1.Pod) *corev1.Pod {
	if c.DRA() == nil || tokens.Carried(pod) == nil {
		return pod
	}
	return tokens.Without(pod)
}

// mayGainFromTokens reports whether the module is off, and would steer some of the pods.
func (c *Cluster) mayGainFromTokens(demands []*demand) bool {
	return !c.Steers() && slices.ContainsFunc(demands, func(d *demand) bool { return followsCPUs(d.Query) })
}

func followsCPUs(q *placement.Query) bool {
	return q.UsesDRA() && q.ClaimFault() == "" && q.Shape.WantsExclusiveCPUs()
}

// steeringNote is empty unless more pods would be aligned with tokens.
func steeringNote(aligned, withTokens int) []string {
	if withTokens <= aligned {
		return nil
	}
	return []string{fmt.Sprintf("with the tokens module, %s would be aligned instead of %d; %s", text.Count(withTokens, "pod"), aligned, tryTokens)}
}

const tryTokens = "--tokens assumes it, and `kubectl numa enable tokens` turns it on"

// suggestTokens tells each subject whose pods are short of aligned devices if the module would help.
func (s *sharing) suggestTokens(subjects []Subject, explanations []*answer.Explanation) {
	var steered *sharing
	for i, f := range s.fittings {
		if !s.c.mayGainFromTokens(f.demands) || f.short == nil && f.newlyMisaligned() == 0 {
			continue
		}
		if steered == nil {
			steered = s.c.withTokens().share(subjects, s.sharingOptions)
		}
		now, then := f.counts(), steered.fittings[i].counts()
		explanations[i].Notes = append(explanations[i].Notes, steeringNote(now.Placed-now.Misaligned, then.Placed-then.Misaligned)...)
	}
}

// suggestTokensForMore is suggestTokens for the pods that there is room for.
func (s *sharing) suggestTokensForMore(subjects []Subject, capacities []*answer.Capacity) {
	var steered []*answer.Capacity
	aligned := func(c *answer.Capacity) int { return c.Replicas - c.MisalignedReplicas }
	for i, now := range capacities {
		if !s.c.mayGainFromTokens(s.fittings[i].demands) || aligned(now) >= now.ByTotals {
			continue
		}
		if steered == nil {
			steered = s.c.withTokens().CapacityAll(subjects, s.progress)
		}
		now.Notes = append(now.Notes, steeringNote(aligned(now), aligned(steered[i]))...)
	}
}

func (f *fitting) newlyMisaligned() (count int) {
	for _, d := range f.demands {
		count += d.misaligned
	}
	return count
}

// misalignedNotes say what follows for pods that find no aligned DRA devices.
func misalignedNotes(count int) []string {
	if count == 0 {
		return nil
	}
	return []string{fmt.Sprintf("a pod that finds no DRA devices beside its CPUs takes others; with the annotation %s: %s it waits instead",
		wellknown.AlignmentAnnotation, numa.AlignmentRequired)}
}

// tokenNotes say what the module does to the query's pod.
func tokenNotes(q *placement.Query) []string {
	pod := q.WithTokens()
	if pod == nil {
		return nil
	}
	var given []string
	carried := tokens.Carried(pod)
	for _, name := range slices.Sorted(maps.Keys(carried)) {
		given = append(given, fmt.Sprint(carried[name], " ", name))
	}
	var n notes
	n.add(len(given) > 0, "the tokens module gives the pod %s", strings.Join(given, " and "))
	reason := pod.Annotations[tokens.ReasonAnnotation]
	n.add(reason != "", "the tokens module gives the pod no tokens: %s", reason)
	return n
}

// deviceBlockers are what keeps the demand's pods from their DRA devices on every node.
func (c *Cluster) deviceBlockers(d *demand) []string {
	var n notes
	n.add(d.Query.ClaimFault() != "", "%s", d.Query.ClaimFault())
	stuck := c.DRA() != nil && !c.Steers() && slices.ContainsFunc(d.waiting, func(pod *corev1.Pod) bool { return tokens.Carried(pod) != nil })
	n.add(stuck, "the pod has tokens that no node offers; run `kubectl numa enable tokens`, or delete the pod so that it is made without them")
	return n
}
