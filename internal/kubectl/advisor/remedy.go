package advisor

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// closestPerGroup bounds the nodes on which the costly remedies are tried.
const closestPerGroup = 32

// remedies returns changes that were each seen to make the pod fit, the least drastic first.
func (c *Cluster) remedies(q query, groups [][]placement.Trial) []answer.Remedy {
	var curable, closest []placement.Trial
	for _, group := range groups {
		if group[0].Curable() {
			curable = append(curable, group...)
			closest = append(closest, group[:min(len(group), closestPerGroup)]...)
		}
	}
	return slices.Concat(
		q.reshapes(closest), q.pageRemovals(closest), q.shrinks(curable, closest), q.removals(closest),
		q.nodeGroupRemedies(groups), c.openings(q, groups), c.reconfigurations(q, closest))
}

// awaitedRoom tells a nominated pod to wait for the node's terminating pods, if their room is enough.
func (c *Cluster) awaitedRoom(s Subject, q query) []answer.Remedy {
	if s.state() != answer.StateWaiting {
		return nil
	}
	n := c.Node(s.live.Status.NominatedNodeName)
	if n == nil {
		return nil
	}
	if pods := q.awaited(q.Try(n)); len(pods) > 0 {
		remedy := removal(n, pods)
		remedy.Reason = answer.ReasonPreemption
		return []answer.Remedy{remedy}
	}
	return nil
}

// nodeGroupRemedies offers a node that is in no node group, if only that keeps the pod off it. Its zones are not known yet.
func (q query) nodeGroupRemedies(groups [][]placement.Trial) []answer.Remedy {
	byTotals := *q.Query
	byTotals.TotalsOnly = true
	for _, group := range groups {
		for _, t := range group {
			if t.Stage == placement.StageReport && !t.Node.Ours && byTotals.Check(t.Node).Fits() {
				return []answer.Remedy{{Type: answer.RemedyNodeGroup, Node: t.Node.Name,
					Message: "add the node to a node group of the NUMAResourcesOperator; its totals have room, and its first report will tell of its zones"}}
			}
		}
	}
	return nil
}

func (c *Cluster) reroute(pod *corev1.Pod, n *placement.Node) answer.Remedy {
	name := c.Snapshot.SchedulerName()
	remedy := answer.Remedy{Type: answer.RemedyScheduler, Node: n.Name, SchedulerName: name, Message: "set schedulerName: " + name}
	if c.routable(pod) && schedulerOf(pod) == corev1.DefaultSchedulerName {
		remedy.Message += fmt.Sprintf(", or label the namespace %s=enabled", nropv1.RoutingLabel)
	}
	return remedy
}

// removals names the pods to wait for or, failing those, the pod in the way, or a set of which none can be spared.
func (q query) removals(closest []placement.Trial) []answer.Remedy {
	for _, t := range closest {
		if pods := q.awaited(t); len(pods) > 0 {
			return []answer.Remedy{removal(t.Node, pods)}
		}
	}
	var best []*corev1.Pod
	var where *placement.Node
	for _, t := range closest {
		if pods := q.inTheWay(t.Node); len(pods) > 0 && (best == nil || len(pods) < len(best)) {
			best, where = pods, t.Node
		}
		if len(best) == 1 {
			break
		}
	}
	if best == nil {
		return nil
	}
	return []answer.Remedy{removal(where, best)}
}

func removal(n *placement.Node, pods []*corev1.Pod) answer.Remedy {
	remedy := answer.Remedy{Type: answer.RemedyRemove, Node: n.Name}
	var names []string
	for _, pod := range pods {
		remedy.Pods, names = append(remedy.Pods, refOf(pod)), append(names, refOf(pod).String())
	}
	remedy.Message = "end or move " + text.Some(names, 4) + "; `kubectl numa defrag` looks for safe moves"
	if !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil }) {
		remedy.Message = "wait for the deletion of " + text.Some(names, 4) + " to finish"
	}
	return remedy
}

// awaited returns terminating pods whose end lets the pod in: those that the verdict names if they are enough, and else all.
func (q query) awaited(t placement.Trial) []*corev1.Pod {
	all := t.Node.Terminating()
	named := slices.DeleteFunc(slices.Clone(all), func(pod *corev1.Pod) bool { return !slices.Contains(t.Verdict.Doubt.Pods, pod.UID) })
	for _, pods := range [][]*corev1.Pod{named, all} {
		if len(pods) > 0 && q.FitsWithout(t.Node, pods...) {
			return pods
		}
	}
	return nil
}

func (q query) inTheWay(n *placement.Node) []*corev1.Pod {
	pods := slices.DeleteFunc(n.Evictable(), q.own)
	for _, pod := range pods {
		if q.FitsWithout(n, pod) {
			return []*corev1.Pod{pod}
		}
	}
	if !q.FitsWithout(n, pods...) {
		return nil
	}
	for i := 0; i < len(pods); {
		if rest := slices.Delete(slices.Clone(pods), i, i+1); q.FitsWithout(n, rest...) {
			pods = rest
		} else {
			i++
		}
	}
	return pods
}

// openings are the remedies that open a node which has room but is closed to the pod. There is one of each type at most.
func (c *Cluster) openings(q query, groups [][]placement.Trial) []answer.Remedy {
	var remedies []answer.Remedy
	found := map[placement.Cause]bool{}
	for _, group := range groups {
		first := group[0]
		if first.Stage != placement.StageNode || found[first.Cause] {
			continue
		}
		remedy, opens := c.opening(q, first)
		if opens == nil {
			continue
		}
		if i := slices.IndexFunc(group, func(t placement.Trial) bool { return opens(t.Node) }); i >= 0 {
			remedy.Node, found[first.Cause] = group[i].Node.Name, true
			if remedy.Type == answer.RemedySelector {
				remedy.Message += c.beyondSelector(q, group[i].Node)
			}
			remedies = append(remedies, remedy)
		}
	}
	return remedies
}

// opening returns the remedy for a closed node, and a test of whether it works on a node. The test is nil if there is none.
func (c *Cluster) opening(q query, t placement.Trial) (answer.Remedy, func(*placement.Node) bool) {
	pod := q.Pod.DeepCopy()
	var remedy answer.Remedy
	switch t.Cause {
	case placement.CauseCordoned:
		return answer.Remedy{Type: answer.RemedyUncordon, Message: "uncordon the node"},
			func(n *placement.Node) bool { return q.Check(uncordoned(n)).Fits() }
	case placement.CauseTaint:
		taint := q.Untolerated(t.Node.Object.Spec.Taints...)
		// Kubernetes' own taints mark a node that is unwell or part of the control plane.
		if strings.HasPrefix(taint.Key, "node.kubernetes.io/") || wellknown.ReservesForControlPlane(*taint) {
			return remedy, nil
		}
		toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
		remedy = answer.Remedy{Type: answer.RemedyTolerate, Toleration: &toleration, Message: "tolerate taint " + t.About}
	case placement.CauseSelector:
		pod.Spec.NodeSelector = nil
		if pod.Spec.Affinity != nil {
			pod.Spec.Affinity.NodeAffinity = nil
		}
		remedy = answer.Remedy{Type: answer.RemedySelector, Message: "widen the node selector or affinity"}
	default:
		return remedy, nil
	}
	changed := c.newQuery(pod)
	return remedy, func(n *placement.Node) bool { return changed.Check(n).Fits() }
}

// beyondSelector names the node's pool, or the node itself if the pod already selects some of that pool.
func (c *Cluster) beyondSelector(q query, n *placement.Node) string {
	if n.Pool == "" || slices.ContainsFunc(c.Nodes, func(other *placement.Node) bool { return other.Pool == n.Pool && q.Selects(other.Object) }) {
		return " to node " + n.Name
	}
	return " to pool " + n.Pool
}

func uncordoned(n *placement.Node) *placement.Node {
	after, object := *n, *n.Object
	object.Spec.Unschedulable = false
	object.Spec.Taints = slices.DeleteFunc(slices.Clone(object.Spec.Taints), func(t corev1.Taint) bool { return t.MatchTaint(&placement.Cordon) })
	after.Object = &object
	return &after
}
