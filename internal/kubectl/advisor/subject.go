package advisor

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/text"
)

// Subject is the workload, or the one pod of the cluster, that a question is about.
type Subject struct {
	ref   answer.Ref
	parts []Part
	notes []string
	// pod is what is to be placed, and live is the cluster's own pod, if the question names one.
	pod, live *corev1.Pod
	replicas  int
	// missingClass is the pod's RuntimeClass, if the cluster has none of that name.
	missingClass string
}

// Part is the pods of one of a subject's templates.
type Part struct {
	Ref answer.Ref
	// Pod is as the API server would store it.
	Pod *corev1.Pod
	// Wanted is how many of the pods run at once. With PerNode, it is one on each node that they may go to.
	Wanted  int
	PerNode bool
	// Running are those of the pods that have a node already.
	Running []*corev1.Pod
}

// Ref names the subject.
func (s Subject) Ref() answer.Ref { return s.ref }

// Notes say what was assumed in reading the subject.
func (s Subject) Notes() []string { return s.notes }

// Parts are the templates whose pods run at once.
func (s Subject) Parts() []Part { return s.parts }

// OtherSteps are the smaller steps of a workflow, none of which runs beside Parts or beside another.
func (s Subject) OtherSteps() []Subject { return nil }

// Replicas returns the pods of a part that have no node yet.
func (c *Cluster) Replicas(p Part) placement.Replicas {
	r := placement.Replicas{Query: c.newQuery(p.Pod).Query, Count: max(p.Wanted-len(p.Running), 0), OnePerNode: p.PerNode}
	for _, n := range c.Nodes {
		if p.PerNode && r.Query.Check(n).Stage != placement.StageNode {
			r.Count++
		}
	}
	return r
}

// FromFile returns the pods that the workload would make in this cluster. Its namespace must be set.
func (c *Cluster) FromFile(w workload.Workload) Subject {
	s := Subject{ref: answer.Ref{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name}, notes: w.Notes}
	for _, t := range w.Templates {
		part := Part{Ref: s.ref, Pod: t.Pod.DeepCopy(), Wanted: t.Replicas, PerNode: t.PerNode}
		part.Ref.Template, part.Pod.Namespace = t.Path, w.Namespace
		var class *nodev1.RuntimeClass
		if name := part.Pod.Spec.RuntimeClassName; name != nil {
			classes := c.Snapshot.RuntimeClasses
			if i := slices.IndexFunc(classes, func(class nodev1.RuntimeClass) bool { return class.Name == *name }); i >= 0 {
				class = &classes[i]
			} else if !c.Snapshot.Lacks(snapshot.ResourceRuntimeClasses) {
				s.missingClass = *name
			}
		}
		podinfo.Default(part.Pod, c.Snapshot.LimitRanges, class)
		s.parts = append(s.parts, part)
	}
	s.pod, s.replicas = s.parts[0].Pod, s.parts[0].Wanted
	return s
}

// FromCluster returns one of the cluster's pods.
func (c *Cluster) FromCluster(namespace, name string) (Subject, error) {
	var elsewhere []string
	for i := range c.Snapshot.Pods {
		switch pod := &c.Snapshot.Pods[i]; {
		case pod.Name != name:
		case pod.Namespace == namespace:
			return subjectOf(pod), nil
		default:
			elsewhere = append(elsewhere, pod.Namespace)
		}
	}
	remedy := "check its name, and give its namespace with -n"
	if len(elsewhere) > 0 {
		remedy = "there is one in " + text.Some(elsewhere, 3) + ": give the namespace with -n"
	} else if c.Snapshot.Lacks(snapshot.ResourcePods) {
		remedy = "you may not be allowed to list pods there"
	}
	return Subject{}, fmt.Errorf("no pod %q in namespace %q; %s", name, namespace, remedy)
}

func subjectOf(pod *corev1.Pod) Subject {
	part := Part{Ref: refOf(pod), Pod: successor(pod), Wanted: 1}
	return Subject{ref: part.Ref, parts: []Part{part}, pod: part.Pod, live: pod}
}

// successor returns the pod as its controller would make it anew.
func successor(pod *corev1.Pod) *corev1.Pod {
	next := pod.DeepCopy()
	next.Spec.NodeName, next.Status, next.DeletionTimestamp = "", corev1.PodStatus{}, nil
	return next
}

func (s Subject) state() answer.State {
	switch {
	case s.live == nil:
		return answer.StateNew
	case ledger.RefusalReason(s.live) != "":
		return answer.StateRefused
	case podinfo.Ended(s.live):
		return answer.StateEnded
	case s.live.Spec.NodeName != "":
		return answer.StatePlaced
	}
	return answer.StateWaiting
}

func (s Subject) isDaemon() bool { return s.ref.Kind == "DaemonSet" }

// blockers are what stops the pod before any node is tried, quotas apart.
func (c *Cluster) blockers(s Subject) []string {
	var blockers []string
	if s.missingClass != "" {
		blockers = append(blockers, fmt.Sprintf("there is no RuntimeClass %q; create it, or correct runtimeClassName", s.missingClass))
	}
	if gates := s.pod.Spec.SchedulingGates; len(gates) > 0 {
		blockers = append(blockers, fmt.Sprintf("the pod has scheduling gate %q; it waits until that is removed", gates[0].Name))
	}
	absent := len(c.Snapshot.Schedulers) == 0 && !c.Snapshot.Lacks(snapshot.ResourceSchedulers)
	if name := c.Snapshot.SchedulerName(); s.pod.Spec.SchedulerName == name && absent {
		blockers = append(blockers, fmt.Sprintf("the pod names scheduler %s, which is not installed; create a NUMAResourcesScheduler", name))
	}
	return blockers
}

// misrouted reports whether the pod needs Nearside's scheduler and goes to another.
func (c *Cluster) misrouted(s Subject) bool {
	if s.state() == answer.StateWaiting {
		return schedulerOf(s.pod) != c.Snapshot.SchedulerName() && !numa.NewPod(s.pod).Indifferent()
	}
	return !c.routed(s.pod) && s.pod.Spec.NodeName == "" && !numa.NewPod(s.pod).Indifferent()
}

type notes []string

func (n *notes) add(applies bool, format string, args ...any) {
	if applies {
		*n = append(*n, fmt.Sprintf(format, args...))
	}
}

// caveats are the ways in which the cluster could still do otherwise than an answer says.
func (c *Cluster) caveats(s Subject, q query) []string {
	var n notes
	spec := &s.pod.Spec
	n.add(c.misrouted(s), "the pod goes to %s, which does not see zones; this answer holds with schedulerName: %s",
		schedulerOf(s.pod), c.Snapshot.SchedulerName())
	n.add(spec.NodeName != "", "the pod sets nodeName, so no scheduler protects it, and only %s is open to it", spec.NodeName)
	n.add(len(q.Unchecked) > 0, "not checked, as it is not bound to a known volume: %s", text.Some(q.Unchecked, 3))
	n.add(len(spec.ResourceClaims) > 0, "not checked: the pod's resource claims")
	n.add(spec.PriorityClassName != "", "only free room is counted, though class %s may let the pod preempt others", spec.PriorityClassName)
	if s.live != nil {
		nominated := s.live.Status.NominatedNodeName
		n.add(nominated != "" && s.live.Spec.NodeName == "", "the scheduler is making room for the pod on %s", nominated)
	}
	for i := range c.Snapshot.Schedulers {
		down := meta.IsStatusConditionFalse(c.Snapshot.Schedulers[i].Status.Conditions, nropv1.ConditionAvailable)
		n.add(down && c.routed(s.pod), "the scheduler is not available; run `kubectl numa doctor`")
	}
	return n
}

// rivals warns of other pods that could take free room first.
func (c *Cluster) rivals(s Subject) []string {
	count := 0
	for _, pod := range c.Waiting {
		if pod != s.live && !numa.NewPod(pod).Indifferent() {
			count++
		}
	}
	if count == 0 {
		return nil
	}
	return []string{Count(count, "waiting pod") + " may take the room first"}
}
