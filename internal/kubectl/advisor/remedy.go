package advisor

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// remedies returns changes that were each seen to make the whole workload fit, the least drastic first.
// The groups have the nodes' answers to the pod that found none, after the workload's other pods.
func (c *Cluster) remedies(p problem, groups [][]placement.Trial) []answer.Remedy {
	s := c.newSolver(p, groups)
	if wait := s.preemption(); wait != nil {
		return wait
	}
	return slices.Concat(s.resizes(), s.removals(), s.nodeGroupRemedies(), s.openings(), s.reconfigurations())
}

func (c *Cluster) reroute(pod *corev1.Pod, n *placement.Node) answer.Remedy {
	return answer.Remedy{Type: answer.RemedyScheduler, Node: n.Name, SchedulerName: c.Snapshot.SchedulerName(), Message: c.howToRoute(pod)}
}

func (c *Cluster) howToRoute(pod *corev1.Pod) string {
	message := "set schedulerName: " + c.Snapshot.SchedulerName()
	if c.routable(pod) && schedulerOf(pod) == corev1.DefaultSchedulerName {
		message += fmt.Sprintf(", or label the namespace %s=%s", nropv1.RoutingLabel, c.routingValueFor(pod))
	}
	return message
}

// nodeGroupRemedies offers nodes that are in no node group, if only that keeps the pods off them. Their zones are not known yet.
func (s *solver) nodeGroupRemedies() []answer.Remedy {
	byTotals := *s.q.Query
	byTotals.TotalsOnly = true
	outside := func(n *placement.Node) bool { return !n.Ours }
	for _, t := range slices.Concat(s.groups...) {
		if t.Stage != placement.StageReport || t.Node.Ours || !byTotals.Check(t.Node).Fits() {
			continue
		}
		names := []string{t.Node.Name}
		if !s.alone() {
			names = s.only(outside, s.nodesAfter(change{nodes: s.changedNodes(s.withoutZones)}))
		}
		if len(names) == 0 {
			return nil
		}
		return []answer.Remedy{onNodes(names, answer.Remedy{Type: answer.RemedyNodeGroup,
			Message: "add " + theNodes(names) + " to a node group of the NUMAResourcesOperator; the totals have room, and the first report will tell of the zones"})}
	}
	return nil
}

// withoutZones gives a node that is not ours the report of a kubelet that aligns nothing, so that only its totals count.
func (s *solver) withoutZones(n *placement.Node) *placement.Node {
	if n.Ours {
		return nil
	}
	report := &numa.Report{Node: n.Name, Zones: []numa.Zone{{}}}
	for name := range n.Object.Status.Allocatable {
		if numa.IsExtended(name) {
			report.Unmanaged = append(report.Unmanaged, name)
		}
	}
	return s.c.WithReport(n, ledger.NewReport(report))
}

// only keeps the names of the nodes that match.
func (s *solver) only(match func(*placement.Node) bool, names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !match(s.c.Node(name)) })
}

func onNodes(names []string, remedy answer.Remedy) answer.Remedy {
	remedy.Node = names[0]
	if len(names) > 1 {
		remedy.Nodes = names
	}
	return remedy
}

func theNodes(names []string) string {
	if len(names) == 1 {
		return "the node"
	}
	return "nodes " + text.Some(names, 4)
}

// openings are the remedies that open nodes which have room but are closed to the pod. There is one of each type at most.
func (s *solver) openings() []answer.Remedy {
	var remedies []answer.Remedy
	found, tried := map[placement.Cause]bool{}, map[placement.Result]bool{}
	for _, group := range s.groups {
		first := group[0]
		if first.Stage != placement.StageNode || found[first.Cause] || tried[first.Result] {
			continue
		}
		// A whole workload is tried on all nodes at once, so another group would add nothing.
		tried[first.Result] = !s.alone()
		if remedy, works := s.opening(group); works {
			found[first.Cause] = true
			remedies = append(remedies, remedy)
		}
	}
	return remedies
}

func (s *solver) opening(group []placement.Trial) (remedy answer.Remedy, works bool) {
	switch group[0].Cause {
	case placement.CauseCordoned:
		return s.uncordoning(group)
	case placement.CauseTaint:
		return s.tolerating(group)
	case placement.CauseSelector:
		return s.widening(group)
	}
	return remedy, false
}

func (s *solver) uncordoning(group []placement.Trial) (answer.Remedy, bool) {
	var names []string
	if s.alone() {
		names = firstThat(group, func(n *placement.Node) bool { return s.q.Check(n.WithCordon(false)).Fits() })
	} else {
		names = s.fewestUncordoned()
	}
	if len(names) == 0 {
		return answer.Remedy{}, false
	}
	return onNodes(names, answer.Remedy{Type: answer.RemedyUncordon, Message: "uncordon " + theNodes(names)}), true
}

// fewestUncordoned names cordoned nodes with which the whole workload fits, and of which it can spare none.
func (s *solver) fewestUncordoned() []string {
	enough := func(nodes []*placement.Node) bool { return s.nodesAfter(change{nodes: nodes}) != nil }
	nodes := s.changedNodes(func(n *placement.Node) *placement.Node {
		if !n.Object.Spec.Unschedulable {
			return nil
		}
		return n.WithCordon(false)
	})
	used := s.nodesAfter(change{nodes: nodes})
	nodes = slices.DeleteFunc(nodes, func(n *placement.Node) bool { return !slices.Contains(used, n.Name) })
	if len(nodes) == 0 || !enough(nodes) {
		return nil
	}
	var names []string
	for _, n := range withoutSpares(nodes, enough) {
		names = append(names, n.Name)
	}
	return names
}

// withoutSpares drops one item after another, as long as the rest are enough.
func withoutSpares[T any](items []T, enough func([]T) bool) []T {
	for i := 0; i < len(items) && len(items) > 1; {
		if rest := slices.Delete(slices.Clone(items), i, i+1); enough(rest) {
			items = rest
		} else {
			i++
		}
	}
	return items
}

func (s *solver) tolerating(group []placement.Trial) (answer.Remedy, bool) {
	taint := s.q.Untolerated(group[0].Node.Object.Spec.Taints...)
	// Kubernetes' own taints mark a node that is unwell or part of the control plane.
	if strings.HasPrefix(taint.Key, "node.kubernetes.io/") || wellknown.ReservesForControlPlane(*taint) {
		return answer.Remedy{}, false
	}
	toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
	names := s.openedBy(group, func(pod *corev1.Pod) { pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration) })
	names = s.only(func(n *placement.Node) bool { return s.q.Untolerated(n.Object.Spec.Taints...) != nil }, names)
	if len(names) == 0 {
		return answer.Remedy{}, false
	}
	remedy := answer.Remedy{Type: answer.RemedyTolerate, Node: names[0], Toleration: &toleration, Message: "tolerate taint " + group[0].About}
	return inAllTemplates(remedy, len(s.whole.Pods) > 1), true
}

func (s *solver) widening(group []placement.Trial) (answer.Remedy, bool) {
	names := s.openedBy(group, func(pod *corev1.Pod) {
		// The other templates may be meant for other nodes.
		if s.selectsAlike(pod) {
			pod.Spec.NodeSelector = nil
			if pod.Spec.Affinity != nil {
				pod.Spec.Affinity.NodeAffinity = nil
			}
		}
	})
	names = s.only(func(n *placement.Node) bool { return !s.q.Selects(n.Object) }, names)
	if len(names) == 0 {
		return answer.Remedy{}, false
	}
	remedy := onNodes(names, answer.Remedy{Type: answer.RemedySelector, Message: "widen the node selector or affinity to " + s.beyondSelector(names)})
	return inAllTemplates(remedy, len(s.whole.Pods) > 1), true
}

func (s *solver) selectsAlike(pod *corev1.Pod) bool {
	other := s.c.newQuery(pod)
	return !slices.ContainsFunc(s.c.Nodes, func(n *placement.Node) bool { return other.Selects(n.Object) != s.q.Selects(n.Object) })
}

// openedBy names the nodes that the workload takes once its templates are edited. A single pod takes one of the group.
func (s *solver) openedBy(group []placement.Trial, edit func(*corev1.Pod)) []string {
	templates := s.editedTemplates(edit)
	if s.alone() {
		return firstThat(group, func(n *placement.Node) bool { return templates[s.q.Query].Check(n).Fits() })
	}
	return s.nodesAfter(change{templates: templates})
}

func firstThat(group []placement.Trial, match func(*placement.Node) bool) []string {
	for _, t := range group {
		if match(t.Node) {
			return []string{t.Node.Name}
		}
	}
	return nil
}

func inAllTemplates(remedy answer.Remedy, all bool) answer.Remedy {
	if all {
		remedy.AllTemplates = true
		remedy.Message += ", in each template that is alike"
	}
	return remedy
}

// beyondSelector names each node's pool, or the node itself if the pod already selects some of that pool.
func (s *solver) beyondSelector(names []string) string {
	selected := map[string]bool{"": true}
	for _, n := range s.c.Nodes {
		selected[n.Pool] = selected[n.Pool] || s.q.Selects(n.Object)
	}
	var places []string
	for _, name := range names {
		place := "node " + name
		if pool := s.c.Node(name).Pool; !selected[pool] {
			place = "pool " + pool
		}
		if !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	return text.Some(places, 4)
}
