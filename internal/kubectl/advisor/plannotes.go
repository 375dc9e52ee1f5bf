package advisor

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/sizing"
	"github.com/nearside-operator/nearside/internal/text"
)

// blockersOf says why no plan can be made for the subject.
func (p *planning) blockersOf(s Subject) []string {
	blockers := notes(slices.Clone(s.Blockers()))
	for _, part := range s.Parts() {
		name := p.namedNode(part.Pod)
		blockers.add(name != "", "its pod names node %s, and a plan does not tell a group's nodes apart; select a label of the group", name)
		blockers.addAll(p.claimBlockers(&part)...)
		if _, err := numa.AlignmentOf(part.Pod); err != nil {
			blockers.addAll(err.Error())
		}
	}
	return blockers
}

// namedNode gives a node of the plan that the pod asks for or avoids by its name, if there is one.
func (p *planning) namedNode(pod *corev1.Pod) string {
	if pod.Spec.NodeName != "" {
		return pod.Spec.NodeName
	}
	names := []string{pod.Spec.NodeSelector[corev1.LabelHostname]}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil && affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			for _, requirement := range slices.Concat(term.MatchExpressions, term.MatchFields) {
				if requirement.Key == corev1.LabelHostname || requirement.Key == metav1.ObjectNameField {
					names = append(names, requirement.Values...)
				}
			}
		}
	}
	for _, name := range names {
		index, err := strconv.Atoi(name[strings.LastIndex(name, "-")+1:])
		if err == nil && slices.ContainsFunc(p.Fleet, func(g machine.Group) bool { return g.NodeName(index) == name }) {
			return name
		}
	}
	return ""
}

// notes are what a plan counts on, and what it does not cover.
func (p *planning) notes(subjects []Subject, plan *sizing.Plan) []string {
	n, controlPlane := p.routingNotes(), controlPlaneNode()
	about := func(subjects []Subject, applies func(*placement.Query) bool, format string) {
		names := p.namesOf(subjects, applies)
		n.add(names != "", format, names)
	}
	about(p.workloads, func(q *placement.Query) bool { return q.SpreadsOver(&controlPlane) != "" },
		"the spread of %s counts the control plane's nodes, which stay empty and so limit the others; a node selector or nodeTaintsPolicy: Honor would end that")
	about(p.workloads, func(q *placement.Query) bool { return p.spreadsOverEmptyGroup(q, plan) },
		"the spread of %s counts only the domains that the plan has nodes in; set minDomains to ask for more")
	about(subjects, func(q *placement.Query) bool {
		return q.Pod.Spec.RuntimeClassName != nil && p.runtimeClassOf(q.Pod) == nil
	},
		"not counted: any overhead or node selector of the RuntimeClass of %s; give the class with the workloads")
	about(subjects, func(q *placement.Query) bool { return len(q.Unchecked) > 0 }, "not checked: from which nodes the volumes of %s can be reached")
	n.add(len(plan.Steps) > 1 && slices.Max(plan.Spare) > 0,
		"the scheduler uses spare nodes too, so the pods of a lost node can find the free room broken up; --any-order plans for that")
	for _, s := range subjects {
		for _, note := range s.Notes() {
			n.add(true, "%s: %s", titleOf(s), note)
		}
	}
	return n
}

// routingNotes say how to give Nearside's scheduler the workloads that go to another.
func (p *planning) routingNotes() (n notes) {
	names := map[string][]string{}
	for _, s := range p.workloads {
		for _, part := range s.Parts() {
			if !p.routed(part.Pod) {
				remedy := p.howToRoute(part.Pod)
				names[remedy] = append(names[remedy], titleOf(s))
			}
		}
	}
	for _, remedy := range slices.Sorted(maps.Keys(names)) {
		n.add(true, "the plan needs Nearside's scheduler for %s: %s", text.Some(slices.Compact(names[remedy]), 3), remedy)
	}
	return n
}

func titleOf(s Subject) string { return s.Ref().Kind + " " + s.Ref().String() }

// namesOf names some of the subjects that have such a pod.
func (p *planning) namesOf(subjects []Subject, applies func(*placement.Query) bool) string {
	var names []string
	for _, s := range subjects {
		if slices.ContainsFunc(s.Parts(), func(part Part) bool { return applies(p.newQuery(part.Pod).Query) }) {
			names = append(names, titleOf(s))
		}
	}
	return text.Some(names, 3)
}

// spreadsOverEmptyGroup reports whether a group without nodes would be one more domain for the pod.
func (p *planning) spreadsOverEmptyGroup(q *placement.Query, plan *sizing.Plan) bool {
	for _, constraint := range q.Pod.Spec.TopologySpreadConstraints {
		if constraint.TopologyKey == corev1.LabelHostname || constraint.MinDomains != nil {
			continue
		}
		nodesIn := map[string]int{}
		for i := range p.Fleet {
			node := p.Node(p.Fleet[i].NodeName(0)).Object
			if value, labelled := node.Labels[constraint.TopologyKey]; labelled && q.Selects(node) {
				nodesIn[value] += plan.Nodes[i]
			}
		}
		for _, nodes := range nodesIn {
			if nodes == 0 {
				return true
			}
		}
	}
	return false
}
