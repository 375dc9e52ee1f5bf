package controllers

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// shortRun is the longest run of a container whose failure counts as a crash at its start.
const shortRun = time.Minute

// reportCrashes returns an error that needs a person if some of a workload's pods cannot start.
// The reader must be the manager's cache, which keeps each pod's containerFailure as its message.
func reportCrashes(ctx context.Context, cache client.Reader, namespace string, selector map[string]string) error {
	var pods corev1.PodList
	if err := cache.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels(selector)); err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	failing := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil || pod.Status.Message == "" })
	if len(failing) == 0 {
		return nil
	}
	slices.SortFunc(failing, func(a, b corev1.Pod) int { return byName(&a, &b) })
	first, others := &failing[0], ""
	if len(failing) > 1 {
		others = fmt.Sprintf(" (one of %d that fail)", len(failing))
	}
	return condition.Blocked(v1.ReasonRolloutFailed, "pod %s/%s on node %s%s: %s; see its events and logs, and undo any edit that caused this",
		namespace, first.Name, first.Spec.NodeName, others, first.Status.Message)
}

// containerFailure says why one of the pod's containers cannot start or keeps exiting, or is empty.
// The text stays the same while the kubelet goes from trying to backing off, so the status does too.
func containerFailure(pod *corev1.Pod) string {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if cause := failureOf(&c); cause != "" {
			return "container " + c.Name + " " + cause
		}
	}
	return ""
}

func failureOf(c *corev1.ContainerStatus) string {
	var waiting corev1.ContainerStateWaiting
	if c.State.Waiting != nil {
		waiting = *c.State.Waiting
	}
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
		return fmt.Sprintf("cannot pull image %.300q", c.Image)
	case "CreateContainerConfigError", "CreateContainerError":
		return fmt.Sprintf("cannot be created: %.300q", waiting.Message)
	}
	last := c.State.Terminated
	if last == nil {
		last = c.LastTerminationState.Terminated
	}
	if c.Ready || last == nil || c.RestartCount == 0 {
		return ""
	}
	// For a container that a reboot has removed, the kubelet makes up an exit status and gives no times.
	crashed := last.Reason != "ContainerStatusUnknown" && last.ExitCode != 0 && last.FinishedAt.Sub(last.StartedAt.Time) < shortRun
	if !crashed && waiting.Reason != "CrashLoopBackOff" {
		return ""
	}
	text := fmt.Sprintf("keeps exiting with status %d", last.ExitCode)
	if log := strings.TrimSpace(last.Message); log != "" {
		text += fmt.Sprintf(": %.300q", log[strings.LastIndexByte(log, '\n')+1:])
	}
	return text
}
