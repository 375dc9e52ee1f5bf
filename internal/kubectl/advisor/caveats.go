package advisor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/text"
)

// notes are remarks, none of which is repeated.
type notes []string

func (n *notes) add(applies bool, format string, args ...any) {
	if applies {
		n.addAll(fmt.Sprintf(format, args...))
	}
}

func (n *notes) addAll(remarks ...string) {
	for _, remark := range remarks {
		if !slices.Contains(*n, remark) {
			*n = append(*n, remark)
		}
	}
}

// blockers are what stops the parts' pods before any node is tried, quotas and gangs apart.
func (c *Cluster) blockers(s Subject, demands []*demand) []string {
	n := notes(slices.Clone(s.blockers))
	for _, d := range demands {
		spec := &d.Pod.Spec
		if name := spec.RuntimeClassName; name != nil && s.live == nil && c.runtimeClassOf(d.Pod) == nil {
			n.add(!c.Snapshot.Lacks(snapshot.ResourceRuntimeClasses), "there is no RuntimeClass %q; create it or give it with -f, or correct runtimeClassName", *name)
		}
		if gates := spec.SchedulingGates; len(gates) > 0 {
			n.add(true, "the pod has scheduling gate %q; it waits until that is removed", gates[0].Name)
		}
		if err := d.Query.Shape.Misspelt(); err != nil {
			n.addAll(err.Error())
		}
		n.addAll(c.deviceBlockers(d)...)
		if name := schedulerOf(d.Pod); spec.NodeName == "" && name != s.scheduler {
			n.addAll(c.unserved(name)...)
		}
	}
	return n
}

// unserved says why no scheduler will take a pod that names this one. It is empty if one will.
func (c *Cluster) unserved(name string) []string {
	ours := c.Snapshot.SchedulerName()
	absent := len(c.Snapshot.Schedulers) == 0 && !c.Snapshot.Lacks(snapshot.ResourceSchedulers)
	switch {
	case name == ours && absent:
		return []string{fmt.Sprintf("the pod names scheduler %s, which is not installed; create a NUMAResourcesScheduler", name)}
	case name == ours, name == corev1.DefaultSchedulerName, name != nropv1.DefaultSchedulerName && c.showsScheduler(name):
		return nil
	}
	return []string{fmt.Sprintf("the pod names scheduler %s, and no pod shows that anything serves that name; set schedulerName: %s, or install it", name, ours)}
}

// ignoredAfter is far longer than a scheduler takes to look at a new pod.
const ignoredAfter = time.Minute

// showsScheduler looks for another scheduler, which no API lists: for a pod
// of its own, or else for pods that it has tried, and none that it has ignored.
func (c *Cluster) showsScheduler(name string) bool {
	program, tried, ignored := strings.TrimSuffix(name, "-scheduler")+"-scheduler-", false, false
	for i := range c.Snapshot.Pods {
		pod := &c.Snapshot.Pods[i]
		if strings.HasPrefix(pod.Name, program) && podinfo.IsReady(pod) && !podinfo.IsMirror(pod) && pod.Namespace != c.Snapshot.Namespace {
			return true
		}
		if pod.Spec.SchedulerName != name || len(pod.Spec.SchedulingGates) > 0 {
			continue
		}
		seen := pod.Spec.NodeName != "" || podinfo.Condition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
		tried = tried || seen
		ignored = ignored || !seen && isWaiting(pod) && c.Snapshot.Taken.Sub(pod.CreationTimestamp.Time) > ignoredAfter
	}
	return tried && !ignored
}

// goesToUs reports whether Nearside's scheduler gets the part's pods. Routing does not change a pod that exists.
func (c *Cluster) goesToUs(p *Part) bool {
	if p.template == nil && len(p.waiting) > 0 {
		return schedulerOf(p.Pod) == c.Snapshot.SchedulerName()
	}
	return c.routed(p.Pod)
}

// misrouted reports whether the pods need Nearside's scheduler and go to another.
func (c *Cluster) misrouted(p *Part) bool {
	return !c.goesToUs(p) && p.Pod.Spec.NodeName == "" && !numa.NewPod(p.Pod).Indifferent()
}

// caveats are the ways in which the cluster could still do otherwise than an answer says.
func (c *Cluster) caveats(demands []*demand) []string {
	var n notes
	for _, d := range demands {
		spec, name := &d.Pod.Spec, schedulerOf(d.Pod)
		other := "which does not see zones"
		if name != corev1.DefaultSchedulerName {
			other = "whose choices are not predicted"
		}
		n.add(c.misrouted(d.Part), "the pod goes to %s, %s; this answer holds with schedulerName: %s", name, other, c.Snapshot.SchedulerName())
		n.add(spec.NodeName != "", "the pod sets nodeName, so no scheduler protects it, and only %s is open to it", spec.NodeName)
		n.add(len(d.Query.Unchecked) > 0, "not checked, as it is not bound to a known volume: %s", text.Some(d.Query.Unchecked, 3))
		n.addAll(slices.Concat(c.uncheckedClaims(d.Query), tokenNotes(d.Query))...)
		n.add(spec.PriorityClassName != "", "only free room is counted, though class %s may let the pod preempt others", spec.PriorityClassName)
		nominated := d.nominated()
		n.add(len(nominated) > 0, "the scheduler is making room for the pod on %s", text.Some(nominated, 3))
		n.addAll(c.holdNotes(d.Part)...)
		n.add(c.schedulerDown() && c.routed(d.Pod), "the scheduler is not available; run `kubectl numa doctor`")
	}
	n.addAll(c.foreignScheduler()...)
	return n
}

func (c *Cluster) schedulerDown() bool {
	return slices.ContainsFunc(c.Snapshot.Schedulers, func(s nropv1.NUMAResourcesScheduler) bool {
		return meta.IsStatusConditionFalse(s.Status.Conditions, nropv1.ConditionAvailable)
	})
}

// foreignScheduler has a note if the scheduler's resource runs another program than Nearside's.
func (c *Cluster) foreignScheduler() []string {
	for i := range c.Snapshot.Schedulers {
		if s := &c.Snapshot.Schedulers[i]; s.Name == nropv1.SchedulerObjectName && s.Spec.SchedulerImage != "" {
			return []string{fmt.Sprintf("the NUMAResourcesScheduler has an imageSpec, so another program (%.200s) places the pods of %s; "+
				"this answer is that of Nearside's own scheduler, and the other may differ", s.Spec.SchedulerImage, c.Snapshot.SchedulerName())}
		}
	}
	return nil
}

// nominated are the nodes where the scheduler is making room for the part's pods.
func (p *Part) nominated() []string {
	var nodes []string
	for _, pod := range p.waiting {
		if name := pod.Status.NominatedNodeName; name != "" && !slices.Contains(nodes, name) {
			nodes = append(nodes, name)
		}
	}
	return nodes
}

// rivals warns of other pods that could take free room first.
func (c *Cluster) rivals(own func(*corev1.Pod) bool) []string {
	count := 0
	for _, pod := range c.Waiting {
		if !own(pod) && !numa.NewPod(pod).Indifferent() {
			count++
		}
	}
	if count == 0 {
		return nil
	}
	return []string{text.Count(count, "waiting pod") + " may take the room first"}
}
