package spp

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// deletionCause says why a pod must be deleted. It is empty for one that may stay.
func (s *switchSync) deletionCause(pod *corev1.Pod) string {
	i := slices.IndexFunc(s.stack.Processes, func(process *spp.Process) bool { return process.PodName == pod.Name })
	switch {
	case i < 0:
		return "it is no longer declared"
	case podinfo.Ended(pod):
		return "its pod has ended"
	case s.stack.ProcessOf(pod, s.site()) != s.stack.Processes[i]:
		return "its image, arguments or node have changed"
	case s.stack.Processes[i].Dependent && (s.primary().runID() == "" || pod.Annotations[spp.PrimaryAnnotation] != s.primary().runID()):
		return "the primary restarts"
	}
	return ""
}

// dependent reports whether a pod may have the primary's memory mapped. A pod of networking-spp has no annotation, so it counts.
func dependent(pod *corev1.Pod) bool {
	_, marked := pod.Annotations[spp.PrimaryAnnotation]
	return marked || spp.IdentityOf(pod).Role == ""
}

// removePods deletes outdated pods, in the reverse order of starting. The primary waits until no pod has its memory mapped.
func (s *switchSync) removePods(ctx context.Context) error {
	order := slices.Concat([]spp.Role{spp.Ctl, spp.Primary}, spp.Secondaries, []spp.Role{spp.App})
	rank := func(pod *corev1.Pod) int { return slices.Index(order, spp.IdentityOf(pod).Role) }
	slices.SortFunc(s.pods, func(a, b *corev1.Pod) int { return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(a.Name, b.Name)) })
	// One deadline bounds all draining, however many processes hang.
	draining, cancel := context.WithTimeout(ctx, timeoutsPerStep*s.settings.timeout)
	defer cancel()
	var outcomes []error
	for _, pod := range s.pods {
		why := s.deletionCause(pod)
		switch {
		case why == "":
			continue
		case pod.DeletionTimestamp != nil:
		case spp.IdentityOf(pod).Role == spp.Primary && slices.ContainsFunc(s.pods, dependent):
		default:
			outcomes = append(outcomes, s.remove(ctx, pod, why+s.drain(draining, pod)))
		}
		if !slices.ContainsFunc(s.processes, func(proc *liveProcess) bool { return proc.pod == pod }) {
			outcomes = append(outcomes, condition.Waiting(v1.ReasonStarting, "pod %s has yet to go", pod.Name))
		}
	}
	return errors.Join(outcomes...)
}

// drain makes a secondary release its ports. Deleting the pod frees them too, so a failure only yields a remark for the event.
func (s *switchSync) drain(ctx context.Context, pod *corev1.Pod) (remark string) {
	secondary := spp.IdentityOf(pod).Secondary()
	// A process that has outlived its primary must not touch the rings again.
	itsPrimary := func(other *corev1.Pod) bool {
		return other.DeletionTimestamp == nil && spp.RunID(other) != "" && spp.RunID(other) == pod.Annotations[spp.PrimaryAnnotation]
	}
	if secondary.ID == 0 || spp.RunID(pod) == "" || !slices.ContainsFunc(s.pods, itsPrimary) {
		return ""
	}
	if s.ctl == nil {
		return "; it was not drained, as spp-ctl does not answer"
	}
	if err := s.ctl.Retire(ctx, secondary); err != nil {
		return "; it was not drained: " + err.Error()
	}
	return ""
}

func (s *switchSync) remove(ctx context.Context, pod *corev1.Pod, why string) error {
	terminating, err := s.DeletePod(ctx, pod)
	if err != nil {
		return err
	}
	*pod = *terminating // the later steps of this sync must not count on the pod
	s.history.deleted.Insert(pod.UID)
	who := "Pod " + pod.Name
	if identity := spp.IdentityOf(pod); identity.Role != "" {
		who = identity.String()
	}
	s.announce(pod, "Deleted", who+" is deleted", why)
	if pod.Status.Phase == corev1.PodFailed {
		s.pauseAfter(pod)
	}
	return nil
}

// pauseAfter delays a failed pod's successor. A kubelet that refuses the pod would otherwise be sent it again and again.
func (s *switchSync) pauseAfter(pod *corev1.Pod) {
	cause := condition.Blocked(v1.ReasonPodFailing, "pod %s failed, and is made again after a pause: %s %.500s", pod.Name, pod.Status.Reason, pod.Status.Message)
	s.history.fail(pod.Name, "", cause, s.settings.shortInterval(), longestPause)
}
