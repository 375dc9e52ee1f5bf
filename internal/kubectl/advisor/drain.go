package advisor

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/gang"
)

// The causes that do not depend on room.
const (
	causeNoController placement.DrainCause = "no_controller"
	causeNotCreated   placement.DrainCause = "not_created"
	causeScheduler    placement.DrainCause = "scheduler"
	causeGang         placement.DrainCause = "gang"
	causeNodeDown     placement.DrainCause = "node_not_ready"
)

// DrainQuestion asks about a drain, or a rolling reboot.
type DrainQuestion struct {
	// Nodes must exist.
	Nodes []string
	// AtOnce is how many of the nodes a rolling reboot has down. With 0, they are all drained together.
	AtOnce int
	// Force accepts the loss of pods that have no controller.
	Force bool
	// Trials limits each search.
	Trials int
	// Progress, if not nil, is told how many steps of a rolling reboot have been checked.
	Progress func(steps int)
}

// draining works out the answer to a question.
type draining struct {
	*replacer
	DrainQuestion
	check *answer.DrainCheck
	notes notes
	// gangs has the members that count towards each gang's minimum after the drain.
	gangs map[gang.Key][]*corev1.Pod
	// schedulers caches the results of whyUnpredicted.
	schedulers map[string]string
}

// CheckDrain says whether the nodes can be drained without leaving a pod down.
func (c *Cluster) CheckDrain(question DrainQuestion) (*answer.DrainCheck, error) {
	if c.Snapshot.Lacks(snapshot.ResourcePods) || c.Snapshot.Lacks(snapshot.ResourceBudgets) {
		return nil, errors.New("a drain cannot be checked without the pods and disruption budgets of all namespaces; get the right to list both")
	}
	c = c.WithHolds()
	d := &draining{replacer: c.newReplacer(), DrainQuestion: question, schedulers: map[string]string{}, check: &answer.DrainCheck{
		Header: c.Header("DrainCheck"), Nodes: question.Nodes, MaxUnavailable: question.AtOnce, Evicted: []answer.Ref{},
	}}
	d.findGangMembers()
	d.describePods()
	options := placement.DrainOptions{DisruptionBudgets: c.Snapshot.Budgets, Replace: d.replace, Trials: question.Trials}
	for _, pod := range c.contending() {
		options.Waiting = append(options.Waiting, placement.Replacement{Pod: pod, Likeness: d.likeness(pod), Blind: schedulerOf(pod) != c.Snapshot.SchedulerName()})
	}
	if question.AtOnce > 0 {
		d.roll(options)
	} else {
		drain := c.Drain(question.Nodes, options)
		d.record(drain, nil, nil)
		for _, move := range drain.Example {
			d.check.Moves = append(d.check.Moves, moveOf(move))
		}
	}
	d.check.Safe = len(d.check.Problems) == 0
	d.explainClosedRoom()
	d.noteWaitingGangs()
	d.check.Notes = append(d.check.Notes, d.notes...)
	return d.check, nil
}

func (d *draining) roll(options placement.DrainOptions) {
	everyFirstStep := d.c.RollingDrain(d.Nodes, d.AtOnce, options, func(step placement.RollingStep) {
		d.record(step.Drain, step.Nodes, step.Rebooted)
		d.check.Steps++
		if d.Progress != nil {
			d.Progress(d.check.Steps)
		}
	})
	if len(d.check.Problems) > 0 {
		return
	}
	d.notes.add(!everyFirstStep, "there are too many sets of %d nodes to try each as the first step, so the fullest nodes were taken together", d.AtOnce)
	d.notes.add(d.AtOnce < len(d.Nodes), "later steps depend on where the earlier replacements go, and were checked in two plays of the whole reboot; "+
		"to be sure of one, check its nodes just before it")
}

func (d *draining) findGangMembers() {
	d.gangs = map[gang.Key][]*corev1.Pod{}
	for i := range d.c.Snapshot.Pods {
		pod := &d.c.Snapshot.Pods[i]
		key, member := gang.Of(pod)
		if !member || pod.Spec.NodeName == "" {
			continue
		}
		replaced := controllerOf(pod) != ""
		if isLive(pod) && (replaced || !slices.Contains(d.Nodes, pod.Spec.NodeName)) || replaced && pod.Status.Phase == corev1.PodSucceeded {
			d.gangs[key] = append(d.gangs[key], pod)
		}
	}
}

func (d *draining) replace(pod *corev1.Pod) placement.Replacement {
	owner := metav1.GetControllerOfNoCopy(pod)
	switch {
	case isDown(d.c.Node(pod.Spec.NodeName).Object):
		return placement.Replacement{Cause: causeNodeDown, Why: "node " + pod.Spec.NodeName + " is not ready, so its pods cannot end, and a drain would wait for ever"}
	// A ReplicaSet has replaced a pod as soon as it is being deleted.
	case pod.DeletionTimestamp != nil && (owner == nil || owner.Kind == "ReplicaSet"), owner == nil && d.Force:
		return placement.Replacement{}
	case owner == nil:
		return placement.Replacement{Cause: causeNoController, Why: "no controller would make a replacement; --force accepts the loss, as it does for kubectl drain"}
	}
	next := d.replacement(pod)
	if why := d.whyNotCreated(pod, next); why != "" {
		return placement.Replacement{Cause: causeNotCreated, Why: why}
	}
	if why := d.whyUnscheduled(next); why != "" {
		return placement.Replacement{Cause: causeScheduler, Why: why}
	}
	if why := d.whyGangWaits(next); why != "" {
		return placement.Replacement{Cause: causeGang, Why: why}
	}
	scheduled := d.c.asScheduled(next)
	return placement.Replacement{Pod: scheduled, Likeness: fmt.Sprint(d.likeness(scheduled), d.c.routed(next)), Blind: !d.c.routed(next)}
}

func isDown(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}

// whyUnscheduled is empty if the pod goes to a scheduler that runs, and whose choices are known.
func (d *draining) whyUnscheduled(pod *corev1.Pod) string {
	name := schedulerOf(pod)
	if d.c.routed(pod) {
		name = d.c.Snapshot.SchedulerName()
		if foreign := d.c.foreignScheduler(); foreign != nil && !numa.NewPod(pod).Indifferent() {
			return "the NUMAResourcesScheduler has an imageSpec, so a program whose choices are not predicted would place the replacement"
		}
	}
	if _, known := d.schedulers[name]; !known {
		d.schedulers[name] = d.c.whyUnpredicted(name)
	}
	return d.schedulers[name]
}

func (c *Cluster) whyUnpredicted(scheduler string) string {
	switch unserved := c.unserved(scheduler); {
	case scheduler == corev1.DefaultSchedulerName:
		return ""
	case len(unserved) > 0:
		return unserved[0]
	case scheduler != c.Snapshot.SchedulerName():
		return fmt.Sprintf("the replacement would go to scheduler %s, whose choices are not predicted", scheduler)
	case c.schedulerDown():
		return "the scheduler is not available; run `kubectl numa doctor`"
	}
	return ""
}

// whyGangWaits is empty if the gang has enough pods to start anew. They then need room like any others.
func (d *draining) whyGangWaits(pod *corev1.Pod) string {
	key, member := gang.Of(pod)
	if !member || !d.c.routed(pod) && pod.Spec.SchedulingGroup == nil {
		return ""
	}
	members := d.gangs[key]
	minimum, err := gang.Minimum(append([]*corev1.Pod{pod}, members...), d.c.Snapshot.Definitions.PodGroup)
	if err != nil {
		return err.Error()
	}
	if lacking := minimum.After(members...); !lacking.Met() {
		return fmt.Sprintf("gang %s would have %d of the %d pods that it needs to start again", key, minimum.Total-lacking.Total, minimum.Total)
	}
	return ""
}
