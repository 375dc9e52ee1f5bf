package advisor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/placement"
)

// remedies returns changes that make all of a subject fit beside the others. To those for any pod it adds those in the workload's own fields.
func (s *sharing) remedies(f *fitting, groups [][]placement.Trial) []answer.Remedy {
	if f.short == nil {
		i := slices.IndexFunc(f.demands, func(d *demand) bool { return len(d.placed) > 0 && s.c.misrouted(d.Part) })
		if i < 0 || f.crowded != nil {
			return nil
		}
		return []answer.Remedy{s.c.reroute(f.demands[i].Pod, s.c.Node(f.demands[i].placed[0]))}
	}
	c, next := f.short.cluster, f.short.next
	p := problem{q: query{next.Query}, whole: f.short.question, confirm: f.confirm, running: next.Running, part: next.Part, own: s.own}
	for _, d := range f.demands {
		p.nominated = append(p.nominated, d.nominated()...)
	}
	if next.template != nil && next.template.IsMachine() {
		p.rewrite = func(resizes []answer.Resize) (*corev1.Pod, answer.Remedy) { return c.rewrite(next.Part, resizes) }
	}
	remedies := c.remedies(p, groups)
	if len(remedies) > 0 && remedies[0].Reason == answer.ReasonPreemption {
		return remedies
	}
	solver := c.newSolver(p, groups)
	return slices.Concat(solver.variants(next.Part), remedies, f.fewerReplicas(solver))
}

// rewrite puts new requests for a launcher pod in the fields of its virtual machine.
func (c *Cluster) rewrite(part *Part, resizes []answer.Resize) (*corev1.Pod, answer.Remedy) {
	amounts := corev1.ResourceList{}
	for _, r := range resizes {
		to, err := resource.ParseQuantity(cmp.Or(r.To, "0"))
		if err != nil || r.Container != workload.LauncherContainer {
			return nil, answer.Remedy{}
		}
		amounts[r.Resource] = to
	}
	variant := part.template.Resized(amounts)
	if variant == nil {
		return nil, answer.Remedy{}
	}
	return c.admitted(variant.Pod, part.Ref.Namespace), answer.Remedy{Message: variant.Message, Edits: variant.Edits}
}

// variants offers those of the template's own edits that are enough.
func (s *solver) variants(part *Part) []answer.Remedy {
	if part.template == nil {
		return nil
	}
	var remedies []answer.Remedy
	for _, variant := range part.template.Variants() {
		changed := s.c.newQuery(s.c.admitted(variant.Pod, part.Ref.Namespace))
		nodes := s.nodesAfter(change{templates: map[*placement.Query]*placement.Query{s.q.Query: changed.Query}, replaces: true})
		if nodes != nil && s.withinQuota(changed.Pod) {
			remedies = append(remedies, answer.Remedy{Type: answer.RemedyEdit, Message: variant.Message, Node: nodes[0], Edits: variant.Edits})
		}
	}
	return remedies
}

// fewerReplicas offers the number of pods that found room, if only one template is short and one field gives its number.
func (f *fitting) fewerReplicas(s *solver) []answer.Remedy {
	d := f.demandOf(f.short.next.Part)
	kept := len(d.Running) + len(d.placed)
	if d.template == nil || d.template.ReplicasField == "" || kept == 0 || kept >= d.template.Replicas || f.gang.waits() {
		return nil
	}
	s.whole.Pods = slices.Clone(s.whole.Pods)
	s.whole.Pods[slices.IndexFunc(s.whole.Pods, func(r placement.Replicas) bool { return r.Query == s.q.Query })].Count = len(d.placed)
	s.whole.Pods = slices.DeleteFunc(s.whole.Pods, func(r placement.Replicas) bool { return r.Count == 0 })
	nodes := s.nodesAfter(change{})
	if len(s.whole.Pods) == 0 {
		nodes = []string{d.Running[0].Spec.NodeName}
	}
	if nodes == nil {
		return nil
	}
	edit := answer.Edit{Field: d.template.ReplicasField, From: strconv.Itoa(d.template.Replicas), To: strconv.Itoa(kept)}
	return []answer.Remedy{{
		Type: answer.RemedyReplicas, Node: nodes[0], Edits: []answer.Edit{edit}, Message: fmt.Sprintf("set %s to %s instead of %s", edit.Field, edit.To, edit.From),
	}}
}
