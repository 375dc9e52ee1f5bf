package advisor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/answer"
	"github.com/nearside-operator/nearside/internal/numa"
)

// closestPerGroup bounds the nodes on which the costly remedies are tried.
const closestPerGroup = 32

// remedies returns changes that were each seen to make the pod fit, the least drastic first.
func (c *Cluster) remedies(q *query, groups [][]trial) []answer.Remedy {
	var curable, closest []trial
	for _, group := range groups {
		if group[0].curable() {
			curable = append(curable, group...)
			closest = append(closest, group[:min(len(group), closestPerGroup)]...)
		}
	}
	return slices.Concat(
		q.reshapes(closest), q.shrinks(curable, closest), q.removals(closest),
		c.openings(q, groups), c.reconfigurations(q, closest))
}

func (c *Cluster) reroute(pod *corev1.Pod, n *Node) answer.Remedy {
	name := c.Snapshot.SchedulerName()
	remedy := answer.Remedy{Type: answer.RemedyScheduler, Node: n.Name, SchedulerName: name, Message: "set schedulerName: " + name}
	if c.routable(pod) && schedulerOf(pod) == corev1.DefaultSchedulerName {
		remedy.Message += fmt.Sprintf(", or label the namespace %s=enabled", nropv1.RoutingLabel)
	}
	return remedy
}

// removals names the pod in the way or, failing one, a set of which none can be spared.
func (q *query) removals(closest []trial) []answer.Remedy {
	var best []*corev1.Pod
	var where *Node
	for _, t := range closest {
		if pods := q.inTheWay(t.node); len(pods) > 0 && (best == nil || len(pods) < len(best)) {
			best, where = pods, t.node
		}
		if len(best) == 1 {
			break
		}
	}
	if best == nil {
		return nil
	}
	remedy := answer.Remedy{Type: answer.RemedyRemove, Node: where.Name}
	var names []string
	for _, pod := range best {
		remedy.Pods, names = append(remedy.Pods, refOf(pod)), append(names, refOf(pod).String())
	}
	remedy.Message = "end or move " + Some(names, 4) + "; `kubectl numa defrag` looks for safe moves"
	if !slices.ContainsFunc(best, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil }) {
		remedy.Message = "wait for the deletion of " + Some(names, 4) + " to finish"
	}
	return []answer.Remedy{remedy}
}

func (q *query) inTheWay(n *Node) []*corev1.Pod {
	if leaving := n.terminating(); len(leaving) > 0 && q.fitsWithout(n, leaving...) {
		return leaving
	}
	pods := smallestFirst(slices.DeleteFunc(slices.Clone(n.Pods), belongsToNode))
	for _, pod := range pods {
		if q.fitsWithout(n, pod) {
			return []*corev1.Pod{pod}
		}
	}
	if !q.fitsWithout(n, pods...) {
		return nil
	}
	for i := 0; i < len(pods); {
		if rest := slices.Delete(slices.Clone(pods), i, i+1); q.fitsWithout(n, rest...) {
			pods = rest
		} else {
			i++
		}
	}
	return pods
}

// belongsToNode reports whether the pod would come straight back.
func belongsToNode(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return IsMirror(pod) || owner != nil && owner.Kind == "DaemonSet"
}

func smallestFirst(pods []*corev1.Pod) []*corev1.Pod {
	cpus := make(map[*corev1.Pod]int64, len(pods))
	for _, pod := range pods {
		cpus[pod] = requestsOf(pod)[corev1.ResourceCPU]
	}
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(cpus[a], cpus[b]) })
	return pods
}

// openings are the remedies that open a node which has room but is closed to the pod. There is one of each type at most.
func (c *Cluster) openings(q *query, groups [][]trial) []answer.Remedy {
	var remedies []answer.Remedy
	found := map[cause]bool{}
	for _, group := range groups {
		first := group[0]
		if first.stage != stageNode || found[first.cause] {
			continue
		}
		remedy, opens := c.opening(q, first)
		if opens == nil {
			continue
		}
		if i := slices.IndexFunc(group, func(t trial) bool { return opens(t.node) }); i >= 0 {
			remedy.Node, found[first.cause] = group[i].node.Name, true
			remedies = append(remedies, remedy)
		}
	}
	return remedies
}

// opening returns the remedy for a closed node, and a test of whether it works on a node. The test is nil if there is none.
func (c *Cluster) opening(q *query, t trial) (answer.Remedy, func(*Node) bool) {
	pod := q.pod.DeepCopy()
	var remedy answer.Remedy
	switch t.cause {
	case causeCordoned:
		return answer.Remedy{Type: answer.RemedyUncordon, Message: "uncordon the node"},
			func(n *Node) bool { return q.check(n.uncordoned()).fits() }
	case causeTaint:
		taint := q.untolerated(t.node.Object.Spec.Taints)
		// Kubernetes' own taints mark a node that is unwell or part of the control plane.
		if strings.HasPrefix(taint.Key, "node.kubernetes.io/") || taint.Key == "node-role.kubernetes.io/control-plane" || taint.Key == "node-role.kubernetes.io/master" {
			return remedy, nil
		}
		toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
		remedy = answer.Remedy{Type: answer.RemedyTolerate, Toleration: &toleration, Message: "tolerate taint " + t.about}
	case causeSelector:
		if pod.Spec.NodeSelector = nil; pod.Spec.Affinity != nil {
			pod.Spec.Affinity.NodeAffinity = nil
		}
		remedy = answer.Remedy{Type: answer.RemedySelector, Message: "widen the node selector or affinity" + t.node.inPool(" to pool ")}
	default:
		return remedy, nil
	}
	changed := c.newQuery(pod)
	return remedy, func(n *Node) bool { return changed.check(n).fits() }
}

func (n *Node) inPool(preposition string) string {
	if n.Pool == "" {
		return ""
	}
	return preposition + n.Pool
}

func (n *Node) uncordoned() *Node {
	after, object := *n, *n.Object
	object.Spec.Unschedulable = false
	object.Spec.Taints = slices.DeleteFunc(slices.Clone(object.Spec.Taints), func(t corev1.Taint) bool { return t.MatchTaint(&cordon) })
	after.Object = &object
	return &after
}

// setting is a change to a kubelet's configuration.
type setting struct {
	answer.Setting
	// price is what is given up.
	price string
	// apply reports whether the change makes sense for the node.
	apply func(*numa.Report) bool
}

func settings() []setting {
	scope := func(to numa.Scope, price string) setting {
		return setting{answer.Setting{Name: "topologyManagerScope", Value: string(to)}, price, func(r *numa.Report) bool {
			from := cmp.Or(r.Config.TopologyScope, numa.ScopeContainer)
			r.Config.TopologyScope = to
			return from != to && (to == numa.ScopeContainer || !hasSplitPod(r))
		}}
	}
	policy := func(to numa.Policy, price string, from ...numa.Policy) setting {
		return setting{answer.Setting{Name: "topologyManagerPolicy", Value: string(to)}, price, func(r *numa.Report) bool {
			was := r.Config.TopologyPolicy
			r.Config.TopologyPolicy = to
			return slices.Contains(from, was)
		}}
	}
	return []setting{
		scope(numa.ScopeContainer, "a pod's containers may then be in different zones"),
		scope(numa.ScopePod, "every pod must then fit as a whole"),
		policy(numa.PolicyRestricted, "large pods may then span zones", numa.PolicySingleNUMANode),
		policy(numa.PolicyBestEffort, "alignment is then no longer assured", numa.PolicySingleNUMANode, numa.PolicyRestricted),
		{answer.Setting{Name: "cpuManagerPolicyOptions." + numa.OptionFullCores, Value: "false"}, "pods may then share a core", func(r *numa.Report) bool {
			_, was := r.Config.CPUOptions[numa.OptionFullCores]
			r.Config.CPUOptions = maps.Clone(r.Config.CPUOptions)
			delete(r.Config.CPUOptions, numa.OptionFullCores)
			return was
		}},
	}
}

// hasSplitPod reports whether a kubelet that restarted with scope pod could fail one of its running pods.
func hasSplitPod(r *numa.Report) bool {
	return slices.ContainsFunc(r.Pods, func(h numa.Holding) bool {
		var zones []numa.Mask
		for i := range h.Containers {
			if mask := r.ZonesOf(&h.Containers[i]); mask != 0 {
				zones = append(zones, mask)
			}
		}
		return len(slices.Compact(zones)) > 1
	})
}

// reconfigurations offers each field of the kubelet's configuration once, with the mildest value that works.
func (c *Cluster) reconfigurations(q *query, closest []trial) []answer.Remedy {
	var remedies []answer.Remedy
	found := map[string]bool{}
	for _, s := range settings() {
		for _, t := range closest {
			if found[s.Name] || t.stage != stageZones || !c.fitsWith(q, t.node, s) {
				continue
			}
			found[s.Name] = true
			remedies = append(remedies, answer.Remedy{Type: answer.RemedyKubelet, Node: t.node.Name, Setting: &s.Setting,
				Message: fmt.Sprintf("set the kubelet's %s to %s%s; %s", s.Name, s.Value, t.node.inPool(" in pool "), s.price)})
		}
	}
	return remedies
}

func (c *Cluster) fitsWith(q *query, n *Node, s setting) bool {
	report, changed := *n.Report, *n
	if !s.apply(&report) {
		return false
	}
	var err error
	changed.state, _, err = c.replay(n, &report)
	return err == nil && q.check(&changed).fits()
}
