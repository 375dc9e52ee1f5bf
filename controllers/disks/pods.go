package disks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

const (
	missingDisksRemedy = "copy out what was written at %s, which is lost with the container, and then delete the pod: its successor gets the disks"
	// maxWarnedPods bounds the events of one reconcile.
	maxWarnedPods = 20
)

// selectedPods lists by name the live pods that config selects. They must not be changed.
func selectedPods(ctx context.Context, cached client.Reader, config *v1.DiskConfig) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := cached.List(ctx, &pods, client.InNamespace(config.Namespace), client.MatchingLabels(config.Spec.PodSelector), client.UnsafeDisableDeepCopy)
	selected := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !isLive(&pod) || !disks.Selects(config, &pod) })
	slices.SortFunc(selected, func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return selected, err
}

// podsWithoutDisks returns those of config's pods that have none of its claims.
func podsWithoutDisks(config *v1.DiskConfig, selected []corev1.Pod) (missing []*corev1.Pod) {
	for i := range selected {
		if !slices.ContainsFunc(claimsOf(&selected[i]), func(claim string) bool { return disks.NamesClaim(config, claim) }) {
			missing = append(missing, &selected[i])
		}
	}
	return missing
}

func markMounted(conditions *condition.Set, config *v1.DiskConfig, missing []*corev1.Pod) {
	if len(missing) == 0 {
		conditions.Mark(v1.ConditionDisksMounted, true, "")
		return
	}
	names := make([]string, len(missing))
	for i, pod := range missing {
		names[i] = pod.Name
	}
	conditions.Warn(v1.ConditionDisksMounted, v1.ReasonPodsWithoutDisks, fmt.Sprintf(
		"Pods that did not get their disks when they were created: %s. For each, "+missingDisksRemedy, condition.Names(names), disks.MountPath(config, 0)))
}

// warnPods records an event on the pods too, each time that the condition's message changes.
func (r *DiskConfigReconciler) warnPods(config *v1.DiskConfig, previous []metav1.Condition, missing []*corev1.Pod) {
	if len(missing) == 0 {
		return
	}
	old := meta.FindStatusCondition(previous, v1.ConditionDisksMounted)
	if old != nil && old.Message == meta.FindStatusCondition(config.Status.Conditions, v1.ConditionDisksMounted).Message {
		return
	}
	for _, pod := range missing[:min(len(missing), maxWarnedPods)] {
		r.events.Warning(pod, nil, "DisksMissing", "DiskConfig %s selects this pod, which does not have its disks; "+missingDisksRemedy,
			config.Name, disks.MountPath(config, 0))
	}
}

// markSeparate reports the claims that pods share although their mode gives each pod its own.
func markSeparate(conditions *condition.Set, config *v1.DiskConfig, selected []corev1.Pod) {
	users := map[string]sets.Set[string]{}
	for i := range selected {
		pod := &selected[i]
		for _, claim := range claimsOf(pod) {
			if config.Spec.AvailabilityMode == v1.ReadWriteDaemon && disks.NamesClaim(config, claim) && disks.Given(pod, config, claim) {
				users[claim] = users[claim].Union(sets.New(disks.WorkloadOf(pod)))
			}
		}
	}
	var shared []string
	for _, claim := range sets.List(sets.KeySet(users)) {
		if users[claim].Len() > 1 {
			shared = append(shared, fmt.Sprintf("Claim %s is mounted by %s", claim, condition.Names(sets.List(users[claim]))))
		}
	}
	if len(shared) == 0 {
		conditions.Mark(v1.ConditionDisksSeparate, true, "")
		return
	}
	conditions.Warn(v1.ConditionDisksSeparate, v1.ReasonClaimShared, fmt.Sprintf(
		"%s. To part them, leave one DaemonSet in the claim's annotation %s; the next pod of any other gets an empty disk",
		condition.Sentences(shared), disks.WorkloadAnnotation))
}
