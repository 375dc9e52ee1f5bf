package advisor

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/cordon"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/text"
)

// moving has the rules for which pods may make room for the subjects of a sharing.
type moving struct {
	*replacer
	shared    *sharing
	localData bool
	// priority is the lowest of the pods that want the room.
	priority int32
	// preemptible caches the results of preemptibleBy.
	preemptible map[*placement.Query][]string
}

// moveOptions takes the replacements from earlier moves that may still wait.
func (s *sharing) moveOptions(limits Search, returning []types.UID) placement.MoveOptions {
	m := &moving{replacer: s.c.newReplacer(), shared: s, localData: limits.LocalData, priority: math.MaxInt32, preemptible: map[*placement.Query][]string{}}
	for _, wanted := range s.question(s.fittings...).Pods {
		m.priority = min(m.priority, s.c.priorityOf(wanted.Query.Pod))
	}
	options := placement.MoveOptions{
		MaxMoves: limits.Moves, Budget: &placement.Budget{Trials: limits.Trials, Progress: limits.Progress},
		DisruptionBudgets: s.c.Snapshot.Budgets, Replace: m.replace, MayWait: m.mayWait,
	}
	var rivals []*corev1.Pod
	for _, pod := range s.c.contending() {
		if slices.Contains(returning, pod.UID) {
			options.Returning = append(options.Returning, s.c.Rival(pod, 1))
		} else if !s.wants(pod) {
			rivals = append(rivals, pod)
		}
	}
	for _, alike := range groupBy(rivals, m.likeness) {
		options.Rivals = append(options.Rivals, s.c.Rival(alike[0], len(alike)))
	}
	return options
}

// wants reports whether a waiting pod is among those for which room is sought.
func (s *sharing) wants(pod *corev1.Pod) bool {
	return slices.ContainsFunc(s.fittings, func(f *fitting) bool { return placement.FindPod(f.Waiting(), pod.UID) != nil })
}

// Waiting returns those of the subject's pods that exist, and have no node.
func (s Subject) Waiting() (pods []*corev1.Pod) {
	for _, part := range s.parts {
		pods = append(pods, part.waiting...)
	}
	return pods
}

// priorityOf does as admission does for a pod that has not been through it. An unknown class counts as 0.
func (c *Cluster) priorityOf(pod *corev1.Pod) int32 {
	if pod.Spec.Priority != nil {
		return *pod.Spec.Priority
	}
	for _, class := range c.Snapshot.Owners.PriorityClasses {
		if name := pod.Spec.PriorityClassName; class.Name == name || name == "" && class.GlobalDefault {
			return class.Value
		}
	}
	return 0
}

func (m *moving) replace(pod *corev1.Pod) (replacement *corev1.Pod, whyNot string) {
	c, next := m.c, m.replacement(pod)
	switch _, inGang := gang.Of(pod); {
	case m.shared.own(pod):
		return nil, "the workload's own"
	case inGang:
		return nil, "member of a gang"
	case c.priorityOf(pod) > m.priority:
		return nil, "higher priority"
	case m.updating(pod):
		return nil, "its owner is being updated"
	case next.Spec.NodeName != "":
		return nil, "its template names the node"
	case !c.routed(next) && (schedulerOf(next) != corev1.DefaultSchedulerName || !numa.NewPod(next).Indifferent()):
		return nil, "another scheduler"
	case c.Snapshot.Lacks(snapshot.ResourceBudgets):
		return nil, "disruption budgets cannot be read"
	case m.whyNotCreated(pod, next) != "":
		return nil, "its replacement could not be created"
	case !m.localData && slices.ContainsFunc(pod.Spec.Volumes, placement.KeepsLocalData):
		return nil, "local data; see --move-local-data"
	}
	if template, _ := m.templateOf(pod); template != nil {
		if whyNot := placement.WhyUnlike(pod, &template.Spec); whyNot != "" {
			return nil, whyNot
		}
	}
	return c.asRouted(next), ""
}

func moveOf(move placement.Move) answer.Move {
	return answer.Move{Pod: refOf(move.Pod), UID: move.Pod.UID, From: move.Pod.Spec.NodeName, To: move.To}
}

// Uncordoned returns the cluster as it is without the cordons of these nodes.
func (c *Cluster) Uncordoned(nodes ...string) *Cluster {
	after := *c
	after.Cluster = c.WithCordons(false, nodes...)
	return &after
}

// cordonNotes tell of the nodes that a plan cannot use because another has cordoned them.
func (c *Cluster) cordonNotes() []string {
	var nodes []string
	for _, n := range c.Nodes {
		if _, ours := cordon.MarkOf(n.Object); ours {
			nodes = append(nodes, n.Name)
		}
	}
	var n notes
	n.add(len(nodes) > 0, "a run of `defrag --apply` has cordoned %s; if it was killed, the next one lifts that", text.Some(nodes, 3))
	return n
}

// Underway is what is left of a plan that is being carried out.
type Underway struct {
	Cordon []string
	Moves  []answer.Move
	// Returning are the replacements that have been seen to wait for the cordons to end.
	Returning []types.UID
}

// Recheck returns the moves that are still needed, which are among the plan's, or why it no longer holds.
// The cluster must be without the plan's own cordons.
func (c *Cluster) Recheck(subjects []Subject, plan Underway, limits Search) (moves []answer.Move, whyNot string) {
	for _, s := range subjects {
		if s.live != nil && !isLive(s.live) && s.live.Spec.NodeName == "" {
			return nil, "pod " + s.ref.String() + " is being deleted"
		}
	}
	c = c.withoutKeptRoom(subjects)
	shared := c.share(subjects, sharingOptions{})
	if blockers := shared.planWithoutMoves().Blockers; len(blockers) > 0 {
		return nil, blockers[0]
	}
	// A pod that has gone by itself needs no move.
	var pods []*corev1.Pod
	for _, move := range plan.Moves {
		n := c.Node(move.From)
		if n == nil {
			return nil, "node " + move.From + " is gone"
		}
		if pod := placement.FindPod(n.Pods, move.UID); pod != nil && isLive(pod) {
			pods = append(pods, pod)
		}
	}
	found, whyNot := c.CheckMoves(shared.question(shared.fittings...), pods, plan.Cordon, shared.moveOptions(limits, plan.Returning))
	for _, move := range found {
		moves = append(moves, moveOf(move))
	}
	return moves, whyNot
}
