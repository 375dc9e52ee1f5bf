package advisor

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/text"
)

// record adds what one drain has shown. Draining and rebooted are empty unless it is a step of a rolling reboot.
func (d *draining) record(drain *placement.Drain, draining, rebooted []string) {
	for _, b := range drain.Pacing {
		d.notes.add(true, "disruption budget %s/%s allows %s at a time, so the drain waits for replacements to be ready",
			b.Namespace, b.Name, text.Count(int(b.Status.DisruptionsAllowed), "eviction"))
	}
	if len(drain.Misaligned) > 0 {
		d.notes.addAll("some replacements would run misaligned: " + misalignedNotes(len(drain.Misaligned))[0])
	}
	first := len(d.check.Problems)
	for _, found := range drain.Problems {
		problem := d.describeProblem(found)
		problem.Draining, problem.Rebooted = draining, rebooted
		toldBefore := slices.ContainsFunc(d.check.Problems[:first], func(p answer.DrainProblem) bool {
			return p.Code == problem.Code && slices.Contains(p.Pods, problem.Pods[0])
		})
		alike := slices.IndexFunc(d.check.Problems[first:], func(p answer.DrainProblem) bool { return found.Why != "" && p.Message == problem.Message })
		switch {
		case toldBefore:
		case alike >= 0:
			p := &d.check.Problems[first+alike]
			p.Pods, p.Count = append(p.Pods, problem.Pods...), p.Count+problem.Count
		default:
			d.check.Problems = append(d.check.Problems, problem)
		}
	}
}

func (d *draining) describeProblem(found placement.DrainProblem) answer.DrainProblem {
	problem := answer.DrainProblem{Code: string(found.Cause), Message: found.Why, Count: found.Count}
	for _, pod := range found.Pods {
		problem.Pods = append(problem.Pods, refOf(pod))
	}
	if found.Why != "" {
		return problem
	}
	lacks := "there is no other node"
	if t := found.Trial; t != nil {
		problem.Node, problem.Verdict = t.Node.Name, new(describe(*t))
		lacks = fmt.Sprintf("on the closest, %s, %s", t.Node.Name, t.Message())
	}
	which := "the replacement"
	if len(found.Pods) > 1 {
		which = fmt.Sprintf("%d of the %d replacements", found.Count, len(found.Pods))
	}
	problem.Message = fmt.Sprintf("no node is left for %s: %s", which, lacks)
	if found.Cause == placement.DrainRefusal {
		problem.Message = fmt.Sprintf("the default scheduler does not see zones, and could send %s to %s, where %s; set schedulerName: %s",
			which, problem.Node, found.Trial.Message(), d.c.Snapshot.SchedulerName())
	}
	var before []string
	for _, move := range found.Before {
		before = append(before, move.Pod.Name+" goes to "+move.To)
	}
	if len(before) > 0 {
		problem.Message = fmt.Sprintf("if first %s, then %s", text.Some(before, 4), problem.Message)
	}
	return problem
}

// describePods lists the pods that are evicted, and says what that costs some of them.
func (d *draining) describePods() {
	var evicted []*corev1.Pod
	for _, name := range d.Nodes {
		evicted = append(evicted, slices.DeleteFunc(slices.Clone(d.c.Node(name).Pods), func(pod *corev1.Pod) bool { return !placement.DrainEvicts(pod) })...)
	}
	for _, pod := range evicted {
		d.check.Evicted = append(d.check.Evicted, refOf(pod))
	}
	about := func(note string, applies func(*corev1.Pod) bool) {
		var names []string
		for _, pod := range evicted {
			if applies(pod) {
				names = append(names, refOf(pod).String())
			}
		}
		d.notes.add(len(names) > 0, "%s: %s", note, text.Some(names, 3))
	}
	about("lost, for want of a controller", func(pod *corev1.Pod) bool { return d.Force && controllerOf(pod) == "" })
	about("kubectl drain needs --delete-emptydir-data", func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil })
	})
	about("a Job may count the eviction as a failure, and makes no replacement past its backoffLimit", func(pod *corev1.Pod) bool {
		owner := metav1.GetControllerOfNoCopy(pod)
		return owner != nil && owner.Kind == "Job"
	})
	about("the eviction of a gang's member may restart its whole job", func(pod *corev1.Pod) bool {
		_, member := gang.Of(pod)
		return member
	})
	about("the replacement tolerates a cordon, and may come back", placement.ToleratesCordon)
	about("the replacement is judged by its owner's template, which has changed", func(pod *corev1.Pod) bool {
		_, changed := d.templateOf(pod)
		return changed
	})
}

// noteWaitingGangs is needed because the scheduler shows the nodes that it keeps for a gang on no object.
func (d *draining) noteWaitingGangs() {
	waits := slices.ContainsFunc(d.c.Waiting, func(pod *corev1.Pod) bool {
		_, member := gang.Of(pod)
		return member && schedulerOf(pod) == d.c.Snapshot.SchedulerName()
	})
	d.notes.add(waits && d.check.Safe && len(d.check.Evicted) > 0, "a gang waits, and replacements are late while the scheduler keeps their nodes for it")
}

// explainClosedRoom tells of room that was not counted, if the pods lack some.
func (d *draining) explainClosedRoom() {
	if !slices.ContainsFunc(d.check.Problems, func(p answer.DrainProblem) bool {
		return p.Code == string(placement.DrainNoRoom) || p.Code == string(placement.DrainOrder)
	}) {
		return
	}
	terminating := 0
	for _, n := range d.c.Nodes {
		if !slices.Contains(d.Nodes, n.Name) {
			terminating += len(n.Terminating())
		}
	}
	nominated := (&Part{waiting: d.c.Waiting}).nominated()
	d.notes.add(terminating > 0, "the room of %s on other nodes is not counted until it is free", text.Count(terminating, "terminating pod"))
	d.notes.add(len(nominated) > 0, "no room is counted on %s, where the scheduler is making room for a waiting pod", text.Some(nominated, 3))
}
