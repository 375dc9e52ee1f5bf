package advisor

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/text"
)

// Subject is the workload, or the one pod of the cluster, that a question is about.
type Subject struct {
	ref        answer.Ref
	parts      []Part
	otherSteps []Subject
	// live is the cluster's own pod, if the question names one.
	live *corev1.Pod
	// members are the workload's pods in the cluster.
	members map[types.UID]bool

	// These are as in [workload.Workload].
	notes, blockers []string
	whole, ended    bool
	scheduler       string
}

// Part is the pods of one of a subject's templates.
type Part struct {
	Ref answer.Ref
	// Name is the pods' role, if the workload has several.
	Name string
	// Pod is as the API server would store it.
	Pod *corev1.Pod
	// Wanted is how many of the pods run at once. With PerNode, it is one on each node that they may go to.
	Wanted  int
	PerNode bool
	// Running are those of the pods that have a node already. Replaced have one too, but end to make way for new pods.
	Running, Replaced []*corev1.Pod

	// waiting are those of the pods that exist, and have no node.
	waiting []*corev1.Pod
	// template is nil for pods of the cluster.
	template *workload.Template
}

// Ref names the subject.
func (s Subject) Ref() answer.Ref { return s.ref }

// Notes say what was assumed in reading the subject.
func (s Subject) Notes() []string { return s.notes }

// Blockers say why some of the subject's pods cannot be worked out.
func (s Subject) Blockers() []string { return s.blockers }

// Parts are the templates whose pods run at once.
func (s Subject) Parts() []Part { return s.parts }

// OtherSteps are the smaller steps of a workflow, none of which runs beside Parts or beside another.
func (s Subject) OtherSteps() []Subject { return s.otherSteps }

// Replicas returns the pods of a part that have no node yet.
func (c *Cluster) Replicas(p Part) placement.Replicas {
	r := placement.Replicas{Query: c.newQuery(p.Pod).Query, Count: max(p.Wanted-len(p.Running), 0), OnePerNode: p.PerNode}
	if !p.PerNode {
		return r
	}
	r.Closed = map[string]bool{}
	for _, pod := range p.Running {
		r.Closed[pod.Spec.NodeName] = true
	}
	for _, n := range c.Nodes {
		if !r.Closed[n.Name] && r.Query.Check(n).Stage != placement.StageNode {
			r.Count++
		}
	}
	return r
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
	s := Subject{ref: refOf(pod), live: pod, members: map[types.UID]bool{pod.UID: true}}
	part := Part{Ref: s.ref, Pod: successor(pod), Wanted: 1}
	switch s.state() {
	case answer.StatePlaced:
		part.Running = []*corev1.Pod{pod}
	case answer.StateWaiting:
		part.waiting = []*corev1.Pod{pod}
	}
	s.parts = []Part{part}
	return s
}

// WithoutOwned leaves out the waiting pods whose workload is among the subjects, as they would be placed twice.
func WithoutOwned(subjects []Subject) []Subject {
	subjects = slices.Clone(subjects)
	owned := map[*corev1.Pod]bool{}
	for _, s := range subjects {
		if s.live == nil || !isWaiting(s.live) {
			continue
		}
		if i := slices.IndexFunc(subjects, func(other Subject) bool { return other.live == nil && other.members[s.live.UID] }); i >= 0 {
			kept := notes(slices.Clone(subjects[i].notes))
			kept.addAll(s.notes...)
			owned[s.live], subjects[i].notes = true, kept
		}
	}
	return slices.DeleteFunc(subjects, func(s Subject) bool { return owned[s.live] })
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
		return s.stateOfWorkload()
	case ledger.RefusalReason(s.live) != "":
		return answer.StateRefused
	case podinfo.Ended(s.live):
		return answer.StateEnded
	case s.live.Spec.NodeName != "":
		return answer.StatePlaced
	}
	return answer.StateWaiting
}

// stateOfWorkload does not know whether all of the pods have nodes: [fitting.state] does.
func (s Subject) stateOfWorkload() answer.State {
	switch {
	case s.ended:
		return answer.StateEnded
	case slices.ContainsFunc(s.parts, func(p Part) bool { return len(p.Running)+len(p.waiting) > 0 }):
		return answer.StateWaiting
	}
	return answer.StateNew
}
