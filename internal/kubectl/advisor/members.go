package advisor

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/text"
)

// FromFile returns the pods that the workload has or would make in this cluster. Its namespace must be set.
func (c *Cluster) FromFile(w workload.Workload) Subject {
	members := c.membersOf(&w)
	if w.Kind == "Pod" && len(members) == 1 && members[0].UID == w.UID && members[0].current {
		s := subjectOf(members[0].Pod)
		s.notes = w.Notes
		return s
	}
	var steps []Subject
	for _, templates := range groupBy(w.Templates, func(t workload.Template) int { return t.Step }) {
		steps = append(steps, c.stepOf(&w, templates, members))
	}
	if len(steps) == 0 {
		return c.stepOf(&w, nil, members)
	}
	slices.SortStableFunc(steps, func(a, b Subject) int { return slices.Compare(b.size(), a.size()) })
	steps[0].otherSteps = steps[1:]
	return steps[0]
}

// size has the devices, CPUs and memory of all of the subject's pods, and their number.
func (s Subject) size() []float64 {
	size := make([]float64, 4)
	for _, part := range s.parts {
		for name, amount := range placement.RequestsOf(part.Pod) {
			i := slices.Index([]bool{numa.IsExtended(name), name == corev1.ResourceCPU, name == corev1.ResourceMemory, name == corev1.ResourcePods}, true)
			if i >= 0 {
				size[i] += float64(amount) * float64(part.Wanted)
			}
		}
	}
	return size
}

// member is one of a workload's pods in the cluster.
type member struct {
	*corev1.Pod
	// template is the one that made it. Current is false if that has changed since.
	template *workload.Template
	current  bool
}

func (c *Cluster) membersOf(w *workload.Workload) []member {
	var members []member
	for i := range c.Snapshot.Pods {
		if pod := &c.Snapshot.Pods[i]; pod.Namespace == w.Namespace {
			if m := memberOf(w, pod); m.template != nil {
				members = append(members, m)
			}
		}
	}
	// Admission or an autoscaler may have changed the pods of an object that nobody has edited. Unless some of its
	// pods wait, as in an update that is stuck, they are the ones that it wants.
	settled := w.Unedited && !slices.ContainsFunc(members, func(m member) bool { return isWaiting(m.Pod) })
	for i := range members {
		m := &members[i]
		sole := !slices.ContainsFunc(w.Templates, func(t workload.Template) bool { return !sameRole(&t, m.template) && t.Owns(m.Pod) })
		m.current = m.current || sole && (settled || w.UID != "" && m.template.Estimated)
	}
	return members
}

// memberOf prefers a template that describes the pod as it is.
func memberOf(w *workload.Workload, pod *corev1.Pod) member {
	m := member{Pod: pod}
	for i := range w.Templates {
		switch t := &w.Templates[i]; {
		case !t.Owns(pod):
		case t.Describes(pod):
			return member{pod, t, true}
		default:
			m.template = cmp.Or(m.template, t)
		}
	}
	return m
}

// sameRole is also true of a template's copies in several steps.
func sameRole(a, b *workload.Template) bool { return a.Name == b.Name && a.Path == b.Path }

func isWaiting(pod *corev1.Pod) bool { return isLive(pod) && pod.Spec.NodeName == "" }

func isLive(pod *corev1.Pod) bool { return !podinfo.Ended(pod) && pod.DeletionTimestamp == nil }

// stepOf returns the subject for templates whose pods run at once.
func (c *Cluster) stepOf(w *workload.Workload, templates []workload.Template, members []member) Subject {
	s := Subject{
		ref: answer.Ref{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name}, members: map[types.UID]bool{},
		notes: slices.Clone(w.Notes), blockers: w.Blockers, whole: w.Whole, ended: w.Ended, scheduler: w.Scheduler,
	}
	for i := range templates {
		t := &templates[i]
		part := Part{Ref: s.ref, Name: t.Name, Pod: c.admitted(t.Pod, w.Namespace), Wanted: t.Replicas, PerNode: t.PerNode, template: t}
		part.Ref.Template = t.Path
		s.parts = append(s.parts, part)
	}
	for _, m := range members {
		s.members[m.UID] = true
		if len(s.parts) > 0 {
			c.assign(s.parts, m, w.UID != "" && !w.Ended)
		}
	}
	for i := range s.parts {
		part := &s.parts[i]
		part.followCluster(w)
		if len(templates) == len(w.Templates) {
			s.notes = append(s.notes, c.update(part)...)
		}
	}
	return s
}

// admitted returns the pod as the API server would store it.
func (c *Cluster) admitted(pod *corev1.Pod, namespace string) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Namespace = namespace
	podinfo.Default(pod, c.Snapshot.LimitRanges, c.runtimeClassOf(pod))
	return pod
}

// runtimeClassOf returns nil if the pod names none, or one that is not known.
func (c *Cluster) runtimeClassOf(pod *corev1.Pod) *nodev1.RuntimeClass {
	for i := range c.Snapshot.RuntimeClasses {
		if class := &c.Snapshot.RuntimeClasses[i]; pod.Spec.RuntimeClassName != nil && class.Name == *pod.Spec.RuntimeClassName {
			return class
		}
	}
	return nil
}

// assign counts a member with its part. One of another step will have ended by then, like one that is outdated.
func (c *Cluster) assign(parts []Part, m member, underWay bool) {
	i := slices.IndexFunc(parts, func(p Part) bool { return sameRole(p.template, m.template) })
	part, current := &parts[max(i, 0)], i >= 0 && m.current
	switch {
	case current && underWay && m.template.RunsOnce && m.Status.Phase == corev1.PodSucceeded:
		part.Wanted = max(part.Wanted-1, 0)
	case current && isWaiting(m.Pod):
		part.waiting = append(part.waiting, m.Pod)
	case !isLive(m.Pod) || c.Node(m.Spec.NodeName) == nil:
	case current:
		part.Running = append(part.Running, m.Pod)
	default:
		part.Replaced = append(part.Replaced, m.Pod)
	}
}

// followCluster takes from the waiting pods what the template does not say: how many are wanted, and what admission adds.
func (p *Part) followCluster(w *workload.Workload) {
	if len(p.waiting) == 0 || p.PerNode {
		return
	}
	first := p.waiting[0]
	surges := p.template.MinAvailable(p.Wanted) == p.Wanted && p.Wanted > 0
	updating := surges && slices.ContainsFunc(p.Running, func(pod *corev1.Pod) bool { return controllerOf(pod) != controllerOf(first) })
	if p.template.Elastic || updating {
		p.Wanted = max(p.Wanted, len(p.Running)+len(p.waiting))
	}
	if w.Unedited || w.UID != "" && p.template.Estimated {
		volumes := p.Pod.Spec.Volumes
		p.Pod = successor(first)
		if p.Wanted-len(p.Running) > 1 { // each pod may have claims of its own
			p.Pod.Spec.Volumes = volumes
		}
	}
}

// controllerOf is empty for a pod without one.
func controllerOf(pod *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.UID
	}
	return ""
}

// update keeps the outdated pods where a rolling update would never end one, and says what becomes of them.
func (c *Cluster) update(p *Part) []string {
	if p.template.Elastic {
		p.Wanted = max(p.Wanted, len(p.Running)+len(p.Replaced)+len(p.waiting))
	}
	if len(p.Replaced) == 0 {
		return nil
	}
	old := text.Count(len(p.Replaced), "running pod")
	needed := c.unavailableNeeded(p, c.newQuery(p.Pod).Query)
	if needed == 0 || len(p.Running) >= p.Wanted {
		return []string{fmt.Sprintf("the template has changed, so the room of its %s is counted as free", old)}
	}
	p.Replaced = nil
	return []string{fmt.Sprintf("the template has changed, but a rolling update keeps its %s until more run; set maxUnavailable to %d to free their room", old, needed)}
}

// unavailableNeeded is the maxUnavailable with which an update to pods like q can end an old pod. It is 0 if the present value will do.
func (c *Cluster) unavailableNeeded(p *Part, q *placement.Query) int {
	running := len(p.Running) + len(p.Replaced)
	if p.template == nil || running == 0 {
		return 0
	}
	lacking := p.template.MinAvailable(p.Wanted) + 1 - running
	if lacking <= 0 {
		return 0
	}
	beside := c.InOrder(placement.Question{Pods: []placement.Replicas{{Query: q, Count: lacking}}, Gradual: lacking > 1})
	if beside.Fits {
		return 0
	}
	return p.Wanted - running - len(beside.Placed) + 1
}
