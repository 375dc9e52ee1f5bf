package node

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	statusutil "k8s.io/kubernetes/pkg/util/pod"
)

// publish patches the status if it differs from the API object's. The patch
// comes back on the watch, so one made from a stale object is put right.
func (w *worker) publish(ctx context.Context) error {
	w.mu.Lock()
	object := w.object
	if object == nil || podutil.IsPodTerminal(object) {
		w.mu.Unlock()
		return nil
	}
	status := w.status(object)
	w.mu.Unlock()

	_, _, _, err := statusutil.PatchPodStatus(ctx, w.node.client, object.Namespace, object.Name, object.UID, object.Status, *status)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// status keeps what others have written, such as readiness gates. The caller holds w.mu.
func (w *worker) status(object *corev1.Pod) *corev1.PodStatus {
	status := object.Status.DeepCopy()
	status.StartTime, status.NominatedNodeName = &w.startTime, ""
	if w.stopped && w.ending != nil {
		status.Phase, status.Reason, status.Message = w.ending.phase, w.ending.reason, w.ending.message
	}
	if !w.admitted {
		return status
	}
	status.HostIP, status.HostIPs = w.node.address, []corev1.HostIP{{IP: w.node.address}}
	status.PodIP, status.PodIPs = w.address, []corev1.PodIP{{IP: w.address}}

	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	initialized, started, ready := true, true, true
	for _, c := range w.containers {
		current := c.currentStatus()
		if c.init {
			status.InitContainerStatuses = append(status.InitContainerStatuses, current)
			initialized = initialized && c.starts > 0 && (!c.runsOnce() || c.state.Terminated != nil && c.ready)
		} else {
			status.ContainerStatuses = append(status.ContainerStatuses, current)
		}
		started, ready = started && c.starts > 0, ready && current.Ready
	}
	if started && !w.stopped {
		status.Phase = corev1.PodRunning
	}
	w.setCondition(status, corev1.PodReadyToStartContainers, !w.stopped, "")
	w.setCondition(status, corev1.PodInitialized, initialized, "ContainersNotInitialized")
	w.setReadiness(status, ready)
	w.setCondition(status, corev1.PodScheduled, true, "")
	return status
}

func (w *worker) setReadiness(status *corev1.PodStatus, containersReady bool) {
	reason := "ContainersNotReady"
	switch {
	case w.stopped:
		reason = "PodCompleted"
	case containersReady:
		reason = "ReadinessGatesNotReady"
	}
	gateShut := slices.ContainsFunc(w.pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		_, condition := podutil.GetPodCondition(status, gate.ConditionType)
		return condition == nil || condition.Status != corev1.ConditionTrue
	})
	w.setCondition(status, corev1.ContainersReady, containersReady, reason)
	w.setCondition(status, corev1.PodReady, containersReady && !gateShut, reason)
}

// setCondition gives the reason only for a condition that does not hold.
func (w *worker) setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, reason string) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: reason, LastTransitionTime: now()}
	if holds {
		condition.Status, condition.Reason = corev1.ConditionTrue, ""
	}
	i, stored := podutil.GetPodCondition(status, kind)
	if last, known := w.conditions[kind]; known && last.Status == condition.Status {
		condition.LastTransitionTime = last.LastTransitionTime
	} else if !known && stored != nil && stored.Status == condition.Status {
		condition.LastTransitionTime = stored.LastTransitionTime
	}
	w.conditions[kind] = condition
	if stored == nil {
		status.Conditions = append(status.Conditions, condition)
	} else {
		status.Conditions[i] = condition
	}
}
