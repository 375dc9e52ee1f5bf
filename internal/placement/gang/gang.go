// Package gang says which gang a pod belongs to, how many of its pods must be bound together, and in what words a gang waits.
package gang

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/text"
)

// The labels and annotations by which a pod joins a gang.
const (
	// NameLabel names a gang that needs no PodGroup.
	NameLabel = "pod-group.scheduling.sigs.k8s.io/name"
	// MinimumLabel gives the minimum of that gang.
	MinimumLabel = "pod-group.scheduling.sigs.k8s.io/min-available"
	// CoschedulingLabel names a PodGroup of the coscheduling plugin.
	CoschedulingLabel = "scheduling.x-k8s.io/pod-group"
	// VolcanoAnnotation names a PodGroup of Volcano.
	VolcanoAnnotation = "scheduling.k8s.io/group-name"
	// TaskAnnotation names the pod's task in a PodGroup of Volcano.
	TaskAnnotation = "volcano.sh/task-spec"
)

// PlanAnnotation is stored with the binding of a gang's first pod. It lists the others, each as UID=node.
const PlanAnnotation = "nearside.dev/gang-plan"

// Labels are the labels that make a pod a member of a gang.
var Labels = []string{NameLabel, MinimumLabel, CoschedulingLabel}

// maxName bounds the text that an annotation can put in a message. No object has a longer name.
const maxName = 253

// Key identifies a gang. Pods that give a minimum but name no gang share a key whose Name is empty.
type Key struct{ Namespace, Name string }

func (k Key) String() string { return k.Namespace + "/" + text.Cut(k.Name, maxName) }

// Of returns the pod's gang, if it has one. NameLabel outranks the name of a PodGroup.
func Of(pod *corev1.Pod) (key Key, member bool) {
	if name := pod.Labels[NameLabel]; name != "" {
		return Key{pod.Namespace, name}, true
	}
	if references := References(pod); len(references) > 0 {
		return references[0].Key, true
	}
	_, member = pod.Labels[MinimumLabel]
	return Key{Namespace: pod.Namespace}, member
}

// References lists the PodGroups that a pod names.
func References(pod *corev1.Pod) (references []Reference) {
	names := [...]string{Native: "", Coscheduling: pod.Labels[CoschedulingLabel], Volcano: pod.Annotations[VolcanoAnnotation]}
	if group := pod.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
		names[Native] = *group.PodGroupName
	}
	for source, name := range names {
		if name != "" {
			references = append(references, Reference{Source(source), Key{pod.Namespace, name}})
		}
	}
	return references
}

// Routable reports whether routing leaves the pod's gang as safe as it was. The default scheduler keeps
// promises of a native PodGroup that ours does not, and a scheduler from another image knows no gangs.
func Routable(pod *corev1.Pod, ownScheduler bool) bool {
	_, member := Of(pod)
	return pod.Spec.SchedulingGroup == nil && (ownScheduler || !member)
}

// Short says that a gang has too few pods to be tried.
func (k Key) Short(have, minimum int) string {
	return fmt.Sprintf("gang %s waits for its pods: it has %d of %d that can be scheduled.", k, have, minimum)
}

// NeedsParallel is the remedy for a StatefulSet that creates no pod until the one before it is ready.
const NeedsParallel = "A StatefulSet creates its pods together only with podManagementPolicy: Parallel"

// Shortfall says how many pods of a gang fit together, bound ones included, and what the next one lacks.
func (k Key) Shortfall(fit, minimum int, next, lacks string) string {
	return fmt.Sprintf("gang %s waits for room: %d of %d pods fit. The next is %s: %s", k, fit, minimum, next, lacks)
}

// ReadWait reads the message of a member's PodScheduled condition. Together is set if the member waits with
// the whole gang, and forRoom unless the gang lacks pods or a valid minimum, which no node would give it.
func (k Key) ReadWait(message string) (together, forRoom bool) {
	together = k.Name == "" || strings.HasPrefix(message, "gang "+k.String()+" ")
	return together, !together || strings.HasPrefix(message, "gang "+k.String()+" waits for room:")
}
