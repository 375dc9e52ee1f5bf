package gang

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// MaxMinimum is the most pods that Kubernetes supports in a cluster.
const MaxMinimum = 150_000

// Need is what a gang lacks of its minimum.
type Need struct {
	// Total is a number of pods. It includes those of Tasks.
	Total int
	// Tasks has the numbers of pods that must be of a certain task.
	Tasks map[string]int
}

// Met reports whether nothing is lacking.
func (n Need) Met() bool { return n.Total == 0 }

// MetBy reports whether the pods would leave nothing lacking.
func (n Need) MetBy(pods []*corev1.Pod) bool { return n.After(pods...).Met() }

// Wants reports whether the pod would bring the gang closer to its minimum.
func (n Need) Wants(pod *corev1.Pod) bool {
	return n.Tasks[pod.Annotations[TaskAnnotation]] > 0 || n.Total > n.ofTasks()
}

// After returns what is lacking once the pods are bound.
func (n Need) After(pods ...*corev1.Pod) Need {
	n.Tasks = maps.Clone(n.Tasks)
	for _, pod := range pods {
		if !n.Wants(pod) {
			continue
		}
		n.Total--
		if task := pod.Annotations[TaskAnnotation]; n.Tasks[task] > 0 {
			n.Tasks[task]--
		}
	}
	return n
}

func (n Need) ofTasks() (sum int) {
	for _, count := range n.Tasks {
		sum += count
	}
	return sum
}

// Lookup returns a PodGroup, or nil if there is none. An error means that it cannot tell.
type Lookup func(Reference) (*PodGroup, error)

// statement is a minimum, and who gives it.
type statement struct {
	Need
	by string
}

// Minimum returns the minimum of a gang, from the labels of its pods and the PodGroups that they name.
// All that give a minimum must agree, except pods that a rollout is replacing. The error is a message for the pods, of which there must be at least one.
func Minimum(pods []*corev1.Pod, lookup Lookup) (Need, error) {
	key, _ := Of(pods[0])
	if key.Name == "" {
		return Need{}, fmt.Errorf("the pod has the label %s but names no gang; add the label %s", MinimumLabel, NameLabel)
	}
	need, err := agreedMinimum(pods, lookup)
	if err != nil {
		return Need{}, fmt.Errorf("gang %s cannot be scheduled: %w", key, err)
	}
	return need, nil
}

func agreedMinimum(pods []*corev1.Pod, lookup Lookup) (Need, error) {
	labelled, err := ofLabels(ofCurrentRevisions(pods))
	if err != nil {
		return Need{}, err
	}
	grouped, missing, err := ofPodGroups(pods, lookup)
	if err != nil {
		return Need{}, err
	}
	// A PodGroup goes first, since only it can have tasks.
	all := append(grouped, labelled...)
	switch {
	case len(all) == 0 && missing != nil:
		return Need{}, fmt.Errorf("%s does not exist; create it", missing)
	case len(all) == 0:
		return Need{}, fmt.Errorf("it has no minimum; give its pods the label %s", MinimumLabel)
	}
	for _, other := range all[1:] {
		if first := all[0]; other.Total != first.Total {
			return Need{}, fmt.Errorf("%s gives the minimum %d, but %s gives %d; make them agree", first.by, first.Total, other.by, other.Total)
		}
	}
	return all[0].Need, nil
}

// ofLabels returns a statement for each value of the label.
func ofLabels(pods []*corev1.Pod) (statements []statement, err error) {
	seen := map[string]bool{}
	for _, pod := range pods {
		value, labelled := pod.Labels[MinimumLabel]
		if !labelled || seen[value] {
			continue
		}
		seen[value] = true
		total, err := strconv.Atoi(value)
		if err != nil || total < 1 || total > MaxMinimum {
			return nil, fmt.Errorf("pod %s has the label %s=%.63q; give a whole number from 1 to %d", pod.Name, MinimumLabel, value, MaxMinimum)
		}
		statements = append(statements, statement{Need{Total: total}, "pod " + pod.Name})
	}
	return statements, nil
}

// ofPodGroups returns a statement for each PodGroup that exists, and the first that does not.
func ofPodGroups(pods []*corev1.Pod, lookup Lookup) (statements []statement, missing *Reference, err error) {
	seen := map[Reference]bool{}
	for _, pod := range pods {
		for _, reference := range References(pod) {
			if seen[reference] {
				continue
			}
			seen[reference] = true
			group, err := lookup(reference)
			if err != nil {
				return nil, nil, fmt.Errorf("%s cannot be read: %w", reference, err)
			}
			if group == nil {
				missing = cmp.Or(missing, &reference)
				continue
			}
			need, err := group.Spec.need(reference.Source)
			if err != nil {
				return nil, nil, fmt.Errorf("%s %w", reference, err)
			}
			statements = append(statements, statement{need, reference.String()})
		}
	}
	return statements, missing, nil
}
