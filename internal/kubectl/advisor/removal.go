package advisor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
)

// maxClearings is the most pods of a workload that a removal makes room for.
const maxClearings = 16

// preemption tells a workload to wait for the terminating pods of its nominated nodes, if their room is enough.
func (s *solver) preemption() []answer.Remedy {
	var pods []*corev1.Pod
	for _, name := range slices.Compact(slices.Sorted(slices.Values(s.nominated))) {
		switch n := s.c.Node(name); {
		case n == nil:
		case s.alone():
			pods = s.q.awaited(s.q.Try(n))
		default:
			pods = append(pods, n.Terminating()...)
		}
	}
	if len(pods) == 0 || !s.alone() && !s.fitsWithout(pods) {
		return nil
	}
	remedy := removal(pods)
	remedy.Reason = answer.ReasonPreemption
	return []answer.Remedy{remedy}
}

// removals names the pods to wait for or, failing those, the pod in the way, or a set of which none can be spared.
func (s *solver) removals() []answer.Remedy {
	var pods []*corev1.Pod
	if s.alone() {
		pods = s.clearing(s.q, s.closest)
	} else {
		pods = s.clearingForAll()
	}
	if len(pods) == 0 {
		return nil
	}
	return []answer.Remedy{removal(pods)}
}

func (s *solver) fitsWithout(pods []*corev1.Pod) bool { return s.nodesAfter(change{gone: pods}) != nil }

// clearingForAll makes room for one pod after another.
func (s *solver) clearingForAll() []*corev1.Pod {
	var gone []*corev1.Pod
	for range maxClearings {
		placed := s.place(change{gone: gone})
		if placed.Failed == nil {
			break
		}
		var closest []placement.Trial
		for _, trials := range group(placed.Next(placed.Failed)) {
			if trials[0].Curable() {
				closest = append(closest, trials[:min(len(trials), closestPerGroup)]...)
			}
		}
		more := s.clearing(query{Query: placed.Failed}, closest)
		if more == nil {
			return nil
		}
		gone = append(gone, more...)
	}
	if len(gone) == 0 || !s.fitsWithout(gone) {
		return nil
	}
	return withoutSpares(gone, s.fitsWithout)
}

// clearing returns the pods of one node whose end lets one more pod in.
func (s *solver) clearing(q query, closest []placement.Trial) []*corev1.Pod {
	for _, t := range closest {
		if pods := q.awaited(t); len(pods) > 0 {
			return pods
		}
	}
	var best []*corev1.Pod
	for _, t := range closest {
		if pods := q.inTheWay(t.Node, s.removable(t.Node)); len(pods) > 0 && (best == nil || len(pods) < len(best)) {
			best = pods
		}
		if len(best) == 1 {
			break
		}
	}
	return best
}

// removable leaves out the workload's own pods, and those that are only planned.
func (s *solver) removable(n *placement.Node) []*corev1.Pod {
	return slices.DeleteFunc(n.Evictable(), func(pod *corev1.Pod) bool {
		planned := pod.Spec.NodeName == "" || pod.UID == ""
		return planned || s.own != nil && s.own(pod)
	})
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

func (q query) inTheWay(n *placement.Node, pods []*corev1.Pod) []*corev1.Pod {
	for _, pod := range pods {
		if q.FitsWithout(n, pod) {
			return []*corev1.Pod{pod}
		}
	}
	if !q.FitsWithout(n, pods...) {
		return nil
	}
	return withoutSpares(pods, func(rest []*corev1.Pod) bool { return q.FitsWithout(n, rest...) })
}

func removal(pods []*corev1.Pod) answer.Remedy {
	remedy := answer.Remedy{Type: answer.RemedyRemove}
	var nodes, staying, leaving []string
	for _, pod := range pods {
		remedy.Pods, nodes = append(remedy.Pods, refOf(pod)), append(nodes, pod.Spec.NodeName)
		if pod.DeletionTimestamp == nil {
			staying = append(staying, refOf(pod).String())
		} else {
			leaving = append(leaving, refOf(pod).String())
		}
	}
	end, wait := "end or move "+text.Some(staying, 4), "wait for the deletion of "+text.Some(leaving, 4)+" to finish"
	const hint = "; `kubectl numa defrag` looks for safe moves"
	switch {
	case len(staying) == 0:
		remedy.Message = wait
	case len(leaving) == 0:
		remedy.Message = end + hint
	default:
		remedy.Message = end + ", and " + wait + hint
	}
	slices.Sort(nodes)
	return onNodes(slices.Compact(nodes), remedy)
}
